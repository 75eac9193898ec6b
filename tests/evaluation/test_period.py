from datetime import date

import pytest

from tradingagents.domain.errors import InputError
from tradingagents.evaluation.period import BacktestPeriod

START, END = date(2024, 2, 12), date(2024, 2, 23)


def test_period_includes_both_ends_and_decides_every_third_session(application):
    period = BacktestPeriod.from_market(application.market, ["AMD"], START, END, 3)
    assert [day.day for day in period.days] == [12, 13, 14, 15, 16, 20, 21, 22, 23]
    assert [day.day for day, _ in period.decision_days] == [12, 15, 21]


def test_training_rows_end_on_session_before_start(application):
    period = BacktestPeriod.from_market(application.market, ["AMD"], START, END, 1)
    dates = period.stocks["AMD"].history.dates
    assert [dates[row] for row in period.get_training_rows("AMD", 2)] == [date(2024, 2, 8), date(2024, 2, 9)]


def test_rejects_decision_interval_below_one(application):
    with pytest.raises(InputError, match="--every must be at least 1 trading day, not 0"):
        BacktestPeriod.from_market(application.market, ["AMD"], START, END, 0)
