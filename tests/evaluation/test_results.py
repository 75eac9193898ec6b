import pytest

from tradingagents.evaluation.backtest import Backtest
from tradingagents.evaluation.results import compute_daily_returns


def test_bankrupt_account_loses_everything_and_does_not_recover():
    assert compute_daily_returns((100.0, 50.0, -10.0, 20.0, 40.0)).tolist() == [-0.5, -1, 0, 0]


def test_cutoff_day_belongs_to_period_before_cutoff(settings):
    config = settings.with_changes(model_cutoff="2024-02-15")
    with Backtest("AMD", "2024-02-12", "2024-02-23", "buy-and-hold", config=config) as backtest:
        (result,) = backtest.run().policies
    assert result.before_cutoff.total_return == pytest.approx(result.equity[3] / 100_000 - 1)
    assert result.after_cutoff.total_return == pytest.approx(result.equity[-1] / result.equity[3] - 1)
