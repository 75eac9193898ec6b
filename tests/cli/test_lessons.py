from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.data import generate_bars, write_earnings, write_prices

RELEASE_DATES = [date(2008, 1, 30) + timedelta(91 * quarter) for quarter in range(64)]


def test_lessons_find_a_planted_drift_before_earnings(data, run):
    tickers = ["AAA", "BBB", "CCC"]
    for ticker in tickers:
        bars = generate_bars(ticker, "2007-06-01", volatility=0.01)
        is_planted = np.isin(bars.index.date, [day - timedelta(1) for day in RELEASE_DATES])
        bars.iloc[:, :5] = bars.iloc[:, :5].mul(np.exp(0.04 * is_planted.cumsum()), axis=0)
        write_prices(data, ticker, bars)
        write_earnings(data, ticker, [{"date": day, "timing": "amc"} for day in RELEASE_DATES])
    run("memory", "build", *tickers, "--start", "2008-01-04", "--end", "2023-12-29", "--interval", 7, "--horizons", 7)

    lesson = run("memory", "lessons", "--json").json["lessons"][0]
    assert (lesson["condition"], lesson["measure"], lesson["horizon"]) == ("days to earnings <= 7", "return", 7)
    assert lesson["interval"][0] < lesson["effect"] == pytest.approx(0.04, abs=0.01)
    assert lesson["case_count"] == pytest.approx(3 * 64, abs=3)
    assert run("memory", "lessons", "--as-of", "2008-06-01", "--json").json["lessons"] == []
    for days_before, expected in ((5, True), (40, False)):
        day = RELEASE_DATES[-1] - timedelta(days_before)
        assert ("days to earnings <= 7" in run("memory", "lessons", "--ticker", "aaa", "--as-of", day).out) == expected

    score = run("memory", "score", *tickers, "--start", "2022-01-07", "--end", "2023-09-29", "--json").json
    weekly = score["horizons"]["7"]
    assert weekly["release_forecasts"] == 3 * 7
    assert weekly["release_methods"]["memory"]["pinball"] < 0.7 * weekly["release_methods"]["no_memory"]["pinball"]


def test_empty_memory_has_no_lessons(run):
    assert "No outcome is known yet" in run("memory", "lessons").out
