from datetime import date

import numpy as np
import pytest

from tests.policies.neural.samples import create_stock
from tests.support.data import generate_bars
from tradingagents.policies.neural.examples import split_dataset
from tradingagents.policies.neural.hindsight import compute_hindsight_trades
from tradingagents.policies.neural.inputs import Inputs

START, END = date(2022, 1, 1), date(2023, 12, 29)


def flatten_examples(examples):
    batch, trades = examples.get_batch(np.arange(len(examples)))
    return np.concatenate([batch.windows.ravel(), batch.moves.ravel(), trades.ravel()])


def scale_bars_from(bars, day):
    return bars.mul(np.where(bars.index.date >= day, 1.05, 1), axis=0)


def test_examples_do_not_cross_end_or_validation_boundary():
    bars = generate_bars("NVDA")
    original = split_dataset([create_stock(bars)], START, END)
    after_end, at_end, at_boundary = (
        split_dataset([create_stock(scale_bars_from(bars, day))], START, END)
        for day in (date(2024, 1, 2), END, original.validation_from)
    )
    assert np.array_equal(flatten_examples(original.validation), flatten_examples(after_end.validation))
    assert not np.array_equal(flatten_examples(original.validation), flatten_examples(at_end.validation))
    assert np.array_equal(flatten_examples(original.training), flatten_examples(at_boundary.training))
    assert original.last_day == END


def test_excludes_sequences_across_blocking_jump():
    bars = generate_bars("NVDA", volatility=0.01)
    halved = bars.copy()
    halved.loc["2022-06-01":, "Open":"Adj Close"] /= 2
    without_jump, with_jump = (
        split_dataset([create_stock(variant)], START, END).training for variant in (bars, halved)
    )
    assert len(without_jump) - len(with_jump) == 15 + 63 + 50 + 5  # sequence, window, feature lookback, label


def test_hindsight_selects_profitable_side_and_its_extremes():
    bars = generate_bars("NVDA").iloc[:106][["Close"]]
    bars.iloc[100:, 0] = bars.iloc[100, 0] * np.exp([0, 0.01, 0, -0.03, -0.02, -0.01])
    inputs = Inputs(create_stock(bars).get_bars(105, 106))
    (trade,) = compute_hindsight_trades(inputs, np.array([100])) * inputs.usual_move[100]
    np.testing.assert_allclose(trade, [[0, 0.01, 0.03], [0.02, 0.03, 0.01]], atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_constant_prices_without_volume_give_finite_inputs():
    bars = generate_bars("NVDA").assign(Close=10.0, Volume=0)[["Close", "Volume"]]
    assert np.isfinite(flatten_examples(split_dataset([create_stock(bars)], START, END).training)).all()
