from datetime import UTC, date, datetime

import pytest

from tests.support.data import generate_bars, write_facts, write_prices
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.market_data.calendar import _LISTINGS, get_exchange


@pytest.mark.parametrize(
    ("ticker", "benchmark", "currency", "requested_date", "expected_as_of"),
    [
        ("0700.HK", "^HSI", "HKD", "2024-02-13", "2024-02-09T04:00"),  # a half day before the lunar new year
        ("600519.SS", "000001.SS", "CNY", "2024-02-13", "2024-02-08T07:00"),
        ("BRK.B", "SPY", "USD", "2024-02-19", "2024-02-16T21:00"),
        ("ETH-USD", "BTC-USD", "USD", "2024-02-18", "2024-02-18T23:59:59"),
        ("BTC-USD", "BTC-USD", "USD", "2024-02-17", "2024-02-17T23:59:59"),
    ],
)
def test_uses_exchange_calendar_currency_and_benchmark(
    application, data, ticker, benchmark, currency, requested_date, expected_as_of
):
    for name in (ticker, benchmark):
        write_prices(data, name)
    assert HistoricalMemoryBuilder(application).build(ticker, "2023-06-01", "2023-12-01").samples == 7
    graph = TradingAgentsGraph(config=application)
    view = graph.propagate(ticker.lower(), requested_date)[0]["run"].briefing.market
    assert (view.benchmark, view.currency) == (benchmark, currency)
    assert view.as_of == datetime.fromisoformat(expected_as_of).replace(tzinfo=UTC)
    (settlement,) = graph.reflect().settlements
    assert settlement.excess_return is not None


def test_filters_news_at_local_close(application, data):
    write_prices(data, "0700.HK")
    times = {"before": "2024-03-05T15:59:00+08:00", "after": "2024-03-05T09:00:00Z"}
    write_facts(
        data,
        "news",
        "0700.HK",
        [{"published_at": published_at, "title": title} for title, published_at in times.items()],
    )
    view = TradingAgentsGraph(config=application).propagate("0700.HK", "2024-03-05")[0]["run"].briefing.market
    assert [fact.title for fact in view.feeds["news"].items] == ["before"]


def test_uses_previous_close_of_later_closing_benchmark(settings, data, open_application):
    write_prices(data, "0700.HK")
    graph = TradingAgentsGraph(config=open_application(settings.with_changes(benchmark_ticker="SPY")))
    view, spy = graph.propagate("0700.HK", "2024-03-06")[0]["run"].briefing.market, generate_bars("SPY")["Close"]
    assert view.indicators["benchmark_return_1w"] == pytest.approx(spy["2024-03-05"] / spy["2024-02-27"] - 1)


def test_prompt_keeps_significant_digits_of_small_prices(application, data):
    bars = write_prices(data, "SHIB-USD", generate_bars("SHIB-USD")[["Close"]] / 1e7)
    record = TradingAgentsGraph(config=application).propagate("SHIB-USD", "2024-02-15")[0]["run"]
    prompt_price = record.transcript[0].prompt.split("Last close ")[1].split()[0]
    assert float(prompt_price) == pytest.approx(bars["Close"]["2024-02-15"], rel=1e-4)


def test_every_listed_calendar_exists():
    import exchange_calendars

    assert {code for code, _, _ in _LISTINGS.values()} <= set(exchange_calendars.get_calendar_names())
    assert get_exchange("ABC.ZZ", "Asia/Dubai").get_close_time(date(2024, 2, 15)).hour == 19
