import math
from dataclasses import replace
from datetime import UTC, date, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import generate_bars, write_facts, write_prices
from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import FEATURE_COUNT
from tradingagents.market_data.market import NO_EARNINGS_NOTE, Market

DAY = date(2024, 2, 15)


def build_view(settings, ticker="NVDA", day=DAY, now=None):
    with Application(settings, clock=lambda: now or datetime.now(UTC)) as application:
        return application.market.build_view(application.market.get_cutoff(ticker, day))


@given(st.integers(30, 600))
def test_view_does_not_depend_on_later_prices(settings, tmp_path, row_count):
    for ticker in ("AMD", "SPY"):
        bars = write_prices(tmp_path / f"cut{row_count}", ticker, generate_bars(ticker).iloc[:row_count])
    day = bars.index[-1].date()
    assert build_view(settings.with_changes(data_dir=tmp_path / f"cut{row_count}"), "AMD", day) == build_view(
        settings, "AMD", day
    )


def test_excludes_news_and_filings_after_close(settings):
    feeds = build_view(settings).feeds
    assert [fact.title[:9] for fact in feeds["news"].items] == ["NVDA wins", "NVDA upgr"]
    assert [fact.form for fact in feeds["filing"].items] == ["10-Q"]


def test_date_only_fact_is_visible_from_next_day(settings):
    forms = [
        [fact.form for fact in build_view(settings, day=date(2024, 2, day)).feeds["filing"].items] for day in (21, 22)
    ]
    assert ["10-K" in day_forms for day_forms in forms] == [False, True]


def test_half_day_uses_early_close(settings, data):
    rows = [{"published_at": f"2023-11-24T{hour}:30:00Z", "title": f"NVDA story at {hour}"} for hour in (17, 18)]
    write_facts(data, "news", "NVDA", rows)
    assert [fact.title for fact in build_view(settings, day=date(2023, 11, 24)).feeds["news"].items] == [
        "NVDA story at 17"
    ]


def test_holiday_resolves_to_previous_session(settings):
    view = build_view(settings, day=date(2024, 2, 19))
    assert view.date == date(2024, 2, 16)
    assert "shut on 2024-02-19" in view.notes[0]


def test_open_session_uses_current_time_and_previous_bar(settings):
    now = datetime(2024, 2, 15, 18, tzinfo=UTC)
    view = build_view(settings, now=now)
    assert (view.date, view.as_of, view.bars[-1].day) == (DAY, now, date(2024, 2, 14))
    assert len(view.feeds["news"].items) == 1


@pytest.mark.parametrize("day", [date(2024, 9, 2), date(2199, 1, 1), date(2022, 1, 10)])
def test_rejects_date_without_prices_and_reports_last_date(settings, day):
    with pytest.raises(InputError, match="2024-06-28"):
        build_view(settings, day=day)


def test_builds_view_from_closes_without_benchmark(settings, tmp_path):
    (tmp_path / "flat").mkdir()
    generate_bars("KO", "2023-10-02")[["Close"]].to_csv(tmp_path / "flat" / "ko.csv")
    view = build_view(settings.with_changes(data_dir=tmp_path / "flat"), "KO")
    assert "sma_50" in view.indicators
    assert not {"sma_200", "atr_14", "volume_ratio"} & set(view.indicators)
    assert len(view.situation.features) == FEATURE_COUNT
    assert all(map(math.isfinite, view.situation.sigmas + view.situation.features))
    assert view.notes == ("The benchmark, SPY, is unavailable.", NO_EARNINGS_NOTE)


def test_outcomes_match_direct_calculation(application, data):
    bars = generate_bars("KO")
    bars.loc[:"2024-02-20", "Adj Close"] *= 0.98  # a dividend inside the window
    write_prices(data, "KO", bars)
    stock = application.market.get_cutoff("KO", DAY).stock
    (outcome,) = stock.compute_outcomes(np.array([bars.index.get_loc("2024-02-15")]), 30)
    # Thirty days on is a Saturday.
    closes, market = (frame["Adj Close"]["2024-02-15":"2024-03-18"] for frame in (bars, generate_bars("SPY")))
    assert outcome.known_at == datetime(2024, 3, 18, 20, tzinfo=UTC)
    assert outcome.total_return == pytest.approx(closes.iloc[-1] / closes.iloc[0] - 1)
    assert outcome.excess_return == pytest.approx(closes.iloc[-1] / closes.iloc[0] - market.iloc[-1] / market.iloc[0])
    assert outcome.drawdown == pytest.approx(closes.min() / closes.iloc[0] - 1)
    assert outcome.run_up == pytest.approx(closes.max() / closes.iloc[0] - 1)


def test_boundary_of_missing_sessions_is_three(application):
    # The prices end on Friday 2024-06-28, and July 4 is a holiday.
    assert application.market.get_cutoff("NVDA", date(2024, 7, 3)).date == date(2024, 6, 28)
    with pytest.raises(InputError, match="near 2024-07-05"):
        application.market.get_cutoff("NVDA", date(2024, 7, 5))


def test_boundary_of_history_length_is_thirty_bars(application):
    days = generate_bars("NVDA").index.date
    assert application.market.get_cutoff("NVDA", days[29]).row == 29
    with pytest.raises(InputError, match="has 29"):
        application.market.get_cutoff("NVDA", days[28])


@pytest.mark.parametrize(("name_day", "expected_name"), [(1, "Nvidia"), (19, "Nvidia"), (20, "")])
def test_boundary_of_company_name_is_four_days_after_cutoff(application, name_day, expected_name):
    name_known_at = datetime(2024, 2, name_day, 21, tzinfo=UTC)
    history = application.market.prices.get_prices("NVDA", name_known_at)
    history = replace(history, name="Nvidia", name_known_at=name_known_at)
    market = Market(SimpleNamespace(get_prices=lambda *_: history), [], application.market.risk_model)
    assert market.build_view(market.get_cutoff("NVDA", DAY)).name == expected_name
