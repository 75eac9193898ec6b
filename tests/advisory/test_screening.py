from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import generate_bars, write_earnings, write_prices, write_sectors
from tradingagents.advisory.screening_expression import Expression
from tradingagents.advisory.screening_fields import FIELD_TYPES
from tradingagents.domain.errors import InputError
from tradingagents.learning.recall import MemoryRetriever
from tradingagents.services.screen import screen_tickers

VALUES = {"rsi": 25.0, "return_1m": -0.07, "sector": "Energy", "vix": None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RSI<30 AND return_1m == -7%", True),
        ("20 < rsi < 24", False),
        ("rsi = 25 or rsi > 50 and rsi > 60", True),
        ("(rsi = 25 or rsi > 50) and rsi > 60", False),
        ("sector == 'energy' and not rsi > 30", True),
        ("not rsi < 30", False),
        ("vix != 1", False),
        ("not vix > 1", False),
        ("not (vix > 1 or rsi > 30)", False),
        ("vix > 1 or return_1m < rsi", True),
    ],
)
def test_expression_result(text, expected):
    assert Expression(text, FIELD_TYPES).matches(VALUES.get) is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("days_to_earning < 2", "Did you mean days_to_earnings"),
        ("__import__('os')", "Unknown field"),
        ("rsi.real < 3", "at character 4"),
        ("rsi < 9**9**9", "at character 8"),
        ("", "has the end"),
        ("rsi", "one of <"),
        ("(rsi < 3", r"`\)`"),
        ("sector == 3", "one is text"),
        ("sector < 'a'", "text takes"),
        ("(" * 400 + "rsi < 3" + ")" * 400, "nested deeper"),
        ("not " * 200 + "rsi < 3", "nested deeper"),
        ("rsi < 3 or " * 100, "limit is 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_expression_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text, FIELD_TYPES)


@given(st.lists(st.sampled_from(["vix", "vix > 1", "not", "and", "or", "(", ")", "<", "!=", "vix != 2"]), max_size=7))
def test_missing_value_never_matches(tokens):
    with suppress(InputError):
        assert not Expression(" ".join(tokens), FIELD_TYPES).matches(VALUES.get)


@pytest.mark.parametrize("day", [date(2022, 3, 1), date(2024, 2, 15)])
def test_fields_equal_those_of_an_analysis(application, day):
    result = screen_tickers(application, application.create_context(), ["NVDA"], day, show=list(FIELD_TYPES))
    (row,), market = result.rows, application.market
    view = market.build_view(market.get_cutoff("NVDA", day))
    variables = view.situation.variables
    assert {name: row[name] for name in variables} == pytest.approx(variables, abs=1e-9)
    assert (row["return_1y"] is None) == (row["above_sma_200"] is None) == (day.year == 2022)
    forecast = MemoryRetriever(application, application.settings).recall_memories(view, ()).base_rate.get_forecast(30)
    assert (row["q05_30d"], row["share_rose_30d"], row["lessons"]) == (
        forecast.quantiles["q05"],
        forecast.share_rose,
        0,
    )


def test_screen_filters_sorts_and_reports_skipped_tickers(data, run):
    write_prices(data, "OLD", generate_bars("OLD", end="2023-06-01"))
    write_sectors(data, {"AMD": "Technology"})
    write_earnings(data, "NVDA", [{"date": "2024-02-21", "timing": "amc"}])
    write_earnings(data, "AMD", [{"date": "2024-02-16", "timing": "bmo"}])
    write_earnings(data, "TSLA", [{"date": "2024-04-23", "timing": "amc"}])

    def list_tickers(*arguments):
        return [row["ticker"] for row in run("screen", "--all", "--date", "2024-02-15", "--json", *arguments).json]

    assert list_tickers("--where", "days_to_earnings <= 2") == list_tickers("--where", "sector != 'x'") == ["AMD"]
    assert list_tickers("--where", "days_to_earnings > 2") == ["NVDA"]  # TSLA's date is not announced yet
    assert list_tickers("--sort", "-days_to_earnings", "-n", 3) == ["NVDA", "AMD", "SPY"]
    result = run("screen", "--all")
    assert "2024-06-28" in result.out
    assert "4 of 4 stocks" in result.out
    assert "Left out OLD" in result.err
    for arguments in ([], ["MISSING"], ["AMD", "--sort", "rsy"], ["AMD", "--date", "2199-01-01"], ["AMD", "-n", 0]):
        assert run("screen", *arguments).status == 2
