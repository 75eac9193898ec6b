import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import generate_bars, write_earnings, write_facts, write_prices
from tests.support.memory_v1 import copy_as_v1
from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.prices import PriceHistory, complete_bars

PERIOD = ("2023-03-01", "2023-12-01")
HISTORY = PriceHistory("KO", complete_bars(generate_bars("KO").rename(columns=str.lower)), get_exchange("KO"), "test")


def build_episodes(settings, *period, **options):
    with HistoricalMemoryBuilder(settings) as builder:
        result = builder.build("KO", *(period or PERIOD), **options)
        return result, sorted(builder.application.memory.episodes, key=lambda episode: episode.date)


def add_dates(stored_dates, start, end, interval):
    rows, _ = SamplingPlan(start, end, (7,), interval).select_rows(HISTORY, stored_dates)
    return stored_dates | {HISTORY.dates[row] for row in rows}


def test_later_end_adds_only_new_dates(settings, data):
    write_prices(data, "KO", generate_bars("KO", start="2020-01-02"))
    results = [build_episodes(settings, None, end)[0] for end in ("2023-06-01", "2023-06-08", "2023-07-01")]
    assert [result.new_samples for result in results] == [25, 0, 1]
    result, episodes = build_episodes(settings, "2023-06-28", "2023-06-28")
    assert (result.samples, len(episodes), episodes[-1].date) == (1, 26, date(2023, 6, 21))


@given(st.integers(0, 60), st.integers(1, 45), st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_sliding_window_preserves_spacing(offset, interval, shifts):
    first = start = date(2022, 6, 1) + timedelta(offset)
    stored_dates = original = add_dates(set(), start, start + timedelta(365), interval)
    for shift in shifts:
        start += timedelta(shift)
        stored_dates = add_dates(stored_dates, start, start + timedelta(365), interval)
        assert add_dates(stored_dates, start, start + timedelta(365), interval) == stored_dates
    assert all(day > max(original) for day in stored_dates - original)
    assert abs(len(stored_dates) - len(add_dates(set(), first, start + timedelta(365), interval))) <= 1


def test_shorter_interval_or_earlier_start_adds_samples():
    start, end = date(2023, 1, 4), date(2023, 12, 6)
    biweekly_dates = add_dates(set(), start, end, 14)
    assert add_dates(biweekly_dates, date(2023, 1, 2), end, 7) == {start + timedelta(7 * week) for week in range(49)}
    assert add_dates(biweekly_dates, date(2022, 12, 1), end, 14) - biweekly_dates == {
        date(2022, 12, 7),
        date(2022, 12, 21),
    }
    assert add_dates(biweekly_dates, start, end, 30) == biweekly_dates


@given(st.integers(0, 29))
def test_stored_grids_are_not_interleaved(offset):
    stored_dates = add_dates(set(), date(2022, 4, 1), date(2023, 1, 1), 30)
    second = add_dates(set(), max(stored_dates) + timedelta(5 + offset), date(2024, 1, 1), 30)
    assert len(add_dates(stored_dates | second, min(stored_dates), max(second), 30) - stored_dates - second) <= 1


def write_inputs(data, defect=None):
    stock, benchmark = generate_bars("KO"), generate_bars("SPY")
    for bars in (stock, benchmark):
        for day in bars.index[30::63]:
            bars.loc[:day, "Adj Close"] *= 0.992
    stock = {
        "no adjusted close": stock.drop(columns="Adj Close"),
        "adjusted close copied": stock.assign(**{"Adj Close": stock["Close"]}),
        "closes only": stock[["Close"]],
        "no ranges": stock[["Close", "Adj Close"]],
        "short history": stock["2022-12-01":],
    }.get(defect, stock)
    write_prices(data, "KO", stock.round(4))
    write_prices(data, "SPY", benchmark[["Close"]] if defect == "unadjusted benchmark" else benchmark.round(4))
    titles = ["KO falls"] + ["KO surges and beats as demand surges"] * (0 if defect == "less news" else 5)
    write_facts(data, "news", "KO", [{"published_at": "2023-03-28", "title": title} for title in titles])
    if defect == "no news":
        shutil.rmtree(data / "news")
    if defect == "no benchmark":
        (data / "prices" / "SPY.csv").unlink()


def flatten_numbers(episodes):
    fields = ("total_return", "excess_return", "drawdown", "run_up")
    return np.array(
        [
            [*episode.situation.sigmas, *episode.situation.features]
            + [getattr(outcome, field) for outcome in episode.outcomes for field in fields]
            for episode in episodes
        ]
    )


DEFECTS = (
    *("no adjusted close", "adjusted close copied", "closes only", "no ranges", "short history"),
    *("no benchmark", "unadjusted benchmark", "no news", "less news"),
)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("defect", DEFECTS)
def test_less_complete_data_changes_no_episode(settings, data, tmp_path, defect, version):
    write_inputs(data)
    _, expected = build_episodes(settings)
    if version == 1:
        settings = copy_as_v1(settings, settings.with_changes(memory_dir=tmp_path / "v1"))
    write_inputs(data, defect)
    result, episodes = build_episodes(settings)
    assert (result.corrected, episodes) == (0, expected)


# Format 1 does not record the number of articles, so its news phrase is not replaced.
@pytest.mark.parametrize(
    ("defect", "version"),
    [(defect, version) for defect in DEFECTS for version in (1, 2) if (defect, version) != ("less news", 1)],
)
def test_more_complete_data_corrects_episodes(settings, data, tmp_path, defect, version):
    write_inputs(data, defect)
    build_episodes(settings)
    if version == 1:
        settings = copy_as_v1(settings, settings.with_changes(memory_dir=tmp_path / "v1"))
    write_inputs(data)
    result, episodes = build_episodes(settings)
    _, expected = build_episodes(settings.with_changes(memory_dir=tmp_path / "fresh"))
    assert result.corrected > 0
    if (defect, version) == ("short history", 1):  # only a description reveals a short history
        episodes, expected = episodes[:5], expected[:5]
    assert [episode.situation.description for episode in episodes] == [
        episode.situation.description for episode in expected
    ]
    assert flatten_numbers(episodes) == pytest.approx(flatten_numbers(expected), abs=1e-5)


def test_rebuild_adds_benchmark_and_preserves_dividends(settings, data, tmp_path):
    for defect in ("no benchmark", "no adjusted close"):
        write_inputs(data, defect)
        _, episodes = build_episodes(settings)
    write_inputs(data)
    _, expected = build_episodes(settings.with_changes(memory_dir=tmp_path / "fresh"))
    assert flatten_numbers(episodes) == pytest.approx(flatten_numbers(expected))


def test_edited_news_with_same_count_is_reread(settings, data):
    write_prices(data, "KO")
    for title, expected in (("KO surges", "positive news"), ("KO plunges", "negative news")):
        write_facts(data, "news", "KO", [{"published_at": "2023-02-27", "title": title}])
        assert build_episodes(settings)[1][0].situation.description.endswith(expected)


def test_rebuild_adds_earnings_and_conditions_to_format_1_and_never_removes_them(settings, data, tmp_path):
    write_inputs(data)
    build_episodes(settings)
    settings = copy_as_v1(settings, settings.with_changes(memory_dir=tmp_path / "v1"))
    with closing(sqlite3.connect(settings.memory_path / "memory.sqlite")) as connection, connection:
        # Format 1 has only the four sigmas and six features.
        connection.execute(
            "REPLACE INTO episodes SELECT id, ticker, date, description, bullish, bearish, substr(state, 1, 80) "
            "FROM episodes"
        )
    write_earnings(data, "KO", [{"date": date(2022, 4, 27) + timedelta(91 * quarter)} for quarter in range(9)])
    _, expected = build_episodes(settings.with_changes(memory_dir=tmp_path / "fresh"))
    assert all(episode.situation.release_risk and "rsi" in episode.situation.variables for episode in expected)
    assert build_episodes(settings)[1] == expected
    shutil.rmtree(data / "earnings")
    assert build_episodes(settings)[1] == expected
