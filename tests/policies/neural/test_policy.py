from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from tests.policies.neural.samples import create_random_weights
from tests.support.data import generate_bars, write_prices
from tradingagents.domain.decision import Briefing
from tradingagents.domain.events import ProgressUpdated, ignore_event
from tradingagents.domain.orders import reconcile_decision
from tradingagents.evaluation.backtest import Backtest
from tradingagents.policies.neural.inputs import Inputs
from tradingagents.policies.neural.policy import NeuralPolicy
from tradingagents.policies.neural.weights import write_weights


def build_briefing(market, day=date(2024, 2, 15)):
    return Briefing(market.build_view(market.get_cutoff("NVDA", day), ()), 7, {}, None)


@pytest.mark.parametrize("day", [date(2022, 2, 14), date(2022, 6, 1), date(2024, 2, 15)])
@pytest.mark.parametrize("columns", [slice(None), ["Close"]], ids=["full", "close-only"])
def test_briefing_inputs_equal_training_inputs(application, data, day, columns):
    write_prices(data, "NVDA", generate_bars("NVDA").loc[:, columns])
    cutoff, bars = application.market.get_cutoff("NVDA", day), build_briefing(application.market, day).market.bars
    bar_count = len(cutoff.stock.history)
    training_batch = Inputs(cutoff.stock.get_bars(bar_count - 1, bar_count)).get_windows(np.array([cutoff.row]))
    policy_batch = Inputs(bars).get_windows(np.array([len(bars) - 1]))
    np.testing.assert_allclose(policy_batch.windows, training_batch.windows, atol=1e-6)
    np.testing.assert_allclose(policy_batch.moves, training_batch.moves, atol=1e-6)


@pytest.mark.parametrize(
    ("buy_bias", "held_weight", "allow_short", "action", "weight"),
    [
        (5, 0.0, False, "BUY", 0.1),
        (5, 0.104, False, "BUY", 0.104),
        (5, 0.15, False, "SELL", 0.1),
        (-5, 0.0, False, "HOLD", 0.0),
        (-5, 0.1, False, "SELL", 0.0),
        (-5, 0.1, True, "SELL", -0.1),
        (-5, -0.15, True, "BUY", -0.1),
    ],
)
def test_decision_is_consistent_with_weight_and_levels(application, buy_bias, held_weight, allow_short, action, weight):
    briefing = replace(build_briefing(application.market), held_weight=held_weight, allow_short=allow_short)
    decision = NeuralPolicy(create_random_weights(buy_bias=buy_bias), 0.1).decide(briefing).decision
    assert (decision.action, decision.target_weight) == (action, pytest.approx(weight))
    assert bool(decision.stop_loss) == bool(decision.take_profit) == bool(weight)
    assert reconcile_decision(decision, briefing.market.close, held_weight, allow_short) == decision


@pytest.fixture
def create_backtest(settings, open_application):
    def create(path, weights, listener=ignore_event, **changes):
        write_weights(path, weights)
        application = open_application(settings.with_changes(weights=path, allow_short=True, **changes))
        return Backtest(
            "NVDA AMD", "2024-01-02", "2024-02-15", "neural", every=2, config=application, listener=listener
        )

    return create


def test_resumed_backtest_equals_uninterrupted_backtest(create_backtest, tmp_path):
    def interrupt_midway(event):
        if isinstance(event, ProgressUpdated) and event.completed_count == event.total_count // 2:
            raise KeyboardInterrupt

    path, other_home = tmp_path / "agent", tmp_path / "elsewhere"
    (uninterrupted,) = create_backtest(path, create_random_weights()).run().policies
    with pytest.raises(KeyboardInterrupt):
        create_backtest(path, create_random_weights(), interrupt_midway, home=other_home).run()
    (resumed,) = create_backtest(path, create_random_weights(), home=other_home).run().policies
    assert len(set(uninterrupted.equity)) > 10
    assert resumed.equity == uninterrupted.equity


def test_changed_weights_give_new_backtest(create_backtest, tmp_path):
    long, short = (
        create_backtest(tmp_path / "agent", create_random_weights(buy_bias=buy_bias)).run() for buy_bias in (5, -5)
    )
    assert long.id != short.id
    assert long.policies[0].equity != short.policies[0].equity


def test_position_limit_applies(create_backtest, tmp_path):
    backtest = create_backtest(tmp_path / "agent", create_random_weights(buy_bias=5), max_position=0.01)
    equity = np.array(backtest.run().policies[0].equity)
    assert 0 < np.abs(equity[1:] / equity[:-1] - 1).max() < 0.002
