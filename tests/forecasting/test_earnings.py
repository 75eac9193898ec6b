from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.data import generate_bars
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.domain.episode_pool import EMPTY_POOL
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.context import StockContext
from tradingagents.market_data.earnings_calendar import estimate_next_date
from tradingagents.market_data.prices import PriceHistory, complete_bars
from tradingagents.market_data.stock import Stock

# Wednesdays, 13 weeks apart. The last is 2024-04-24.
DATES = [date(2019, 1, 30) + timedelta(91 * quarter) for quarter in range(22)]
BARS = generate_bars("ACME", "2018-06-01", volatility=0.01).rename(columns=str.lower).drop(columns="adj close")


def create_release(day, timing="amc"):
    known_at = datetime.combine(day, time(12 if timing == "bmo" else 22), UTC)
    return EarningsRelease(day, timing, datetime.combine(day - timedelta(14), time(), UTC), known_at, surprise=0.05)


def create_stock(timing="amc", jump=0.1, releases=None, row_count=None):
    """Return a stock that moves by the log return `jump`, with alternating signs, on each of DATES."""
    bars = BARS.copy()
    for index, day in enumerate(DATES):
        is_after = bars.index >= pd.Timestamp(day + timedelta(timing != "bmo"))
        bars.loc[is_after, ["open", "high", "low", "close"]] *= np.exp(jump * (-1) ** index)
    history = PriceHistory("ACME", complete_bars(bars.iloc[:row_count]), get_exchange("ACME"), "test")
    releases = [create_release(day, timing) for day in DATES] if releases is None else releases
    return Stock(history, None, compute_risk_table, context=StockContext(tuple(releases)))


def get_situation(stock, day):
    row = stock.history.dates.index(day)
    return stock.get_situation(row, {}, stock.history.get_close_time(row))


def get_outlook(stock, day):
    row = stock.history.dates.index(day)
    return stock.get_earnings_outlook(row, stock.history.get_close_time(row))


def compute_forecast(stock, day, horizon=7):
    model = BaseRateModel(EMPTY_POOL)
    return model.compute_base_rate("ACME", get_situation(stock, day), EMPTY_POOL.ids, 0, [horizon]).get_forecast(
        horizon
    )


@pytest.mark.parametrize(
    ("timing", "expected"), [("bmo", [0, 1, 0, 0]), ("amc", [0, 0, 1, 0]), (None, [0, 0.5, 0.5, 0])]
)
def test_timing_selects_the_affected_session(timing, expected):
    stock = create_stock(timing)
    days = [DATES[-1] + timedelta(offset) for offset in (-2, -1, 0, 1)]
    assert [compute_forecast(stock, day, 1).release_probability for day in days] == expected


def test_release_widens_its_own_week_only():
    stock, quiet_stock = create_stock(), create_stock(jump=0)
    before, after = DATES[-1] - timedelta(2), DATES[-1] + timedelta(2)
    forecast = compute_forecast(stock, before)
    assert forecast.quantiles["q05"] < -0.1 < 0.11 < forecast.quantiles["q95"]
    assert -0.2 < forecast.bad_case_gap < -0.1
    assert get_situation(stock, before).description.endswith("earnings within a week")
    assert get_situation(stock, after).description.endswith("earnings just reported")
    assert compute_forecast(stock, after).bad_case_gap == 0
    assert get_situation(stock, after).sigmas[1] == pytest.approx(get_situation(quiet_stock, after).sigmas[1], rel=0.35)


def test_custom_horizon_steps_at_the_release():
    situation = get_situation(create_stock(), DATES[-1] - timedelta(12))
    assert [situation.release_risk.get_count(horizon) for horizon in (12, 13)] == [0, 1]
    added_variance = situation.get_usual_move(13) ** 2 - situation.get_usual_move(12) ** 2
    assert added_variance == pytest.approx(situation.release_risk.move**2, rel=0.03)


def test_unannounced_date_is_estimated_and_mixed():
    stock = create_stock(releases=[*map(create_release, DATES[:-1]), create_release(DATES[-1] + timedelta(20))])
    day = DATES[-1] - timedelta(29)
    outlook = get_outlook(stock, day)
    assert (outlook.next_date, outlook.timing, outlook.is_estimate) == (DATES[-1], "amc", True)
    assert 0.4 < compute_forecast(stock, day, 30).release_probability < 0.7
    assert get_outlook(stock, DATES[-1] + timedelta(1)).next_date == DATES[-1] + timedelta(2)
    outlook = get_outlook(stock, DATES[-1] + timedelta(6))
    assert (outlook.next_date, outlook.is_estimate) == (DATES[-1] + timedelta(20), False)


def test_reaction_is_known_only_after_its_session():
    stock = create_stock("bmo")
    closes, row = stock.history.columns["close"], stock.history.dates.index(DATES[-1])
    before_open = stock.get_earnings_outlook(row - 1, datetime.combine(DATES[-1], time(13), UTC)).past_reactions[-1]
    assert (before_open.date, before_open.surprise, before_open.move) == (DATES[-1], 0.05, None)
    assert get_outlook(stock, DATES[-1]).past_reactions[-1].move == pytest.approx(closes[row] / closes[row - 1] - 1)


def test_missing_or_stale_dates_give_no_release_risk():
    day = date(2024, 3, 1)
    assert get_outlook(create_stock(releases=[]), day) is None
    assert get_outlook(create_stock(), date(2018, 12, 3)) is None
    stale_stock = create_stock(releases=[*map(create_release, DATES[:4])])
    assert get_outlook(stale_stock, day).next_date is None
    assert get_situation(stale_stock, day).release_risk is None


@settings(max_examples=8)
@given(st.sampled_from(DATES), st.integers(-15, 3), st.sampled_from(["bmo", "amc", None]))
def test_situation_ignores_later_bars_results_and_announcements(day, offset, timing):
    stock = create_stock(timing)
    row = stock.history.dates.index(day) + offset
    as_of, day = stock.history.get_close_time(row), stock.history.dates[row]
    releases = [
        release if release.known_at <= as_of else replace(release, surprise=-0.9)
        for release in stock.context.releases
        if release.announced_at <= as_of
    ]
    truncated = create_stock(timing, releases=releases, row_count=row + 1)
    assert get_situation(truncated, day) == get_situation(stock, day)
    assert get_outlook(truncated, day) == get_outlook(stock, day)


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (["2023-02-01"], "2023-05-03"),
        (["2023-02-21", "2023-04-25", "2023-07-25", "2023-10-24"], "2024-02-20"),
        (["2022-02-15", "2022-08-02", "2023-02-14"], "2023-08-01"),
    ],
)
def test_estimate_follows_the_previous_year(dates, expected):
    assert estimate_next_date([date.fromisoformat(day) for day in dates]) == date.fromisoformat(expected)
