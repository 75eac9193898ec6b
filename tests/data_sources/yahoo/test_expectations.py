from contextlib import closing
from datetime import date, timedelta

import pytest

from tests.support.server import Response, serve_http
from tests.support.vendors import parse_utc
from tests.support.yahoo import serve_yahoo
from tradingagents.agents.evidence_text import format_facts
from tradingagents.application import Application
from tradingagents.data_sources.archive import Archive
from tradingagents.data_sources.live_source import LiveSource
from tradingagents.data_sources.yahoo.connection import YahooConnection
from tradingagents.data_sources.yahoo.expectations import YahooEstimates, YahooImpliedMove
from tradingagents.evaluation.leak_detection import LeakDetector
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry

pytestmark = pytest.mark.usefixtures("sleep_durations")

TODAY = date(2024, 2, 15)
EXPIRIES = [int(parse_utc(day).timestamp()) for day in ("2024-02-16", "2024-03-15", "2024-06-21")]
QUARTER = {
    "period": "0q",
    "endDate": "2024-03-31",
    "earningsEstimate": {"avg": {"raw": 1.1}, "numberOfAnalysts": {"raw": 12}, "earningsCurrency": "USD"},
    "epsTrend": {"30daysAgo": {"raw": 1.0}},
}
UNCOVERED_YEAR = {
    "period": "0y",
    "endDate": "2024-12-31",
    "earningsEstimate": {"avg": {"raw": 0}, "numberOfAnalysts": {}},
}
SUMMARY = {
    "earningsTrend": {"trend": [QUARTER, UNCOVERED_YEAR]},
    "financialData": {"targetMeanPrice": 120.0, "numberOfAnalystOpinions": 9},
}


def build_chain(expiry):
    traded_at = int(parse_utc("2024-02-15 20:00").timestamp())
    calls = [{"strike": 100, "bid": 3.9, "ask": 4.1, "lastPrice": 9}, {"strike": 101, "bid": 3.4, "ask": 3.6}]
    puts = [
        {"strike": 100, "bid": 0, "ask": 0, "lastPrice": 3.07, "lastTradeDate": traded_at},
        {"strike": 101, "bid": 0, "ask": 0, "lastPrice": 20, "lastTradeDate": traded_at - 30 * 86_400},
    ]
    options = [{"expirationDate": expiry, "calls": calls, "puts": puts}]
    return {"expirationDates": EXPIRIES, "quote": {"regularMarketPrice": 101}, "options": options}


@pytest.fixture
def desk(settings, tmp_path):
    """Yields an application whose clock ticks at each request, its current time in a list, and the request paths."""
    times, paths = [parse_utc("2024-02-15 22:00")], []

    def handle_request(request):
        if "quoteSummary" in request.path:
            body = {"quoteSummary": {"result": [SUMMARY]}}
        elif "options" in request.path:
            body = {"optionChain": {"result": [build_chain(int(request.query.get("date", EXPIRIES[0])))]}}
        else:
            return serve_yahoo({})(request)
        paths.append(request.path)
        times[0] += timedelta(seconds=2)
        return Response(body)

    with (
        serve_http(handle_request) as url,
        closing(YahooConnection(tmp_path / "yahoo", url=url)) as connection,
        closing(Archive(tmp_path)) as archive,
        Application(settings, clock=lambda: times[0]) as application,
    ):
        vendors = [vendor_type(connection, RateLimiterRegistry()) for vendor_type in (YahooEstimates, YahooImpliedMove)]
        market = application.market
        market.fact_sources = [*market.fact_sources, *(LiveSource(vendor, archive, market.now) for vendor in vendors)]
        yield application, times, paths


def format_expectations(application, day):
    market = application.market
    return format_facts(market.build_view(market.get_cutoff("NVDA", day)), ["estimate"])


def test_today_has_estimates_and_implied_move_and_rerun_is_identical(desk):
    application, times, paths = desk
    text = format_expectations(application, None)
    assert (
        "Quarter to 2024-03-31: EPS 1.10 USD, 12 analysts, revised +10.0% in 30 days. Mean price target of 120" in text
    )
    assert "expires on 2024-03-15 costs 7.0% of the price" in text  # (4.00 + 3.07) / 101
    assert (format_expectations(application, TODAY), len(paths)) == (text, 3)
    times[0] += timedelta(hours=2)
    assert (format_expectations(application, TODAY), len(paths)) == (text, 6)


def test_past_date_has_no_estimates_even_if_archived(desk):
    application, times, paths = desk
    format_expectations(application, None)
    times[0] += timedelta(days=1)
    assert (format_expectations(application, TODAY), len(paths)) == ("", 3)


def test_audit_of_today_covers_estimates(desk):
    application, _, _ = desk
    result = LeakDetector(application, "NVDA", TODAY).find_leaks()
    assert ("estimate" in result.checked, result.leaks) == (True, [])
