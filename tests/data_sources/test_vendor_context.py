from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.data import generate_bars
from tests.support.server import Response, serve_http
from tests.support.vendors import create_history, load_recording, parse_utc
from tests.support.yahoo import build_chart, build_earnings_page, serve_yahoo
from tradingagents.data_sources.edgar.context import select_release_filings
from tradingagents.data_sources.edgar.filings import parse_submissions
from tradingagents.data_sources.release_merge import merge_releases
from tradingagents.data_sources.vendors import create_vendor_sources
from tradingagents.domain.context import SecurityProfile
from tradingagents.market_data.releases import ReleaseRecord
from tradingagents.settings import load_settings

pytestmark = pytest.mark.usefixtures("sleep_durations")

CALENDAR_PATH = "/calendar/earnings"
PROFILE_PATH = "/v10/finance/quoteSummary/NVDA"
SUBMISSIONS_PATH = "/submissions/CIK0000000007.json"
CALENDAR = [
    ("July 23, 2024 at 4 PM EDT", "0.62", "-", "-"),
    ("April 23, 2024 at 6 AM EDT", "0.5", "0.45", "-10"),
    ("January 23, 2024 at 7 PM EST", "0.8", "1", "+25"),
]


def build_submissions(*rows):
    """A row is the form, the acceptance time and, for a periodic report, its period."""
    columns = {
        "accessionNumber": [str(index) for index in range(len(rows))],
        "form": [row[0] for row in rows],
        "filingDate": [row[1][:10] for row in rows],
        "acceptanceDateTime": [f"{row[1]}:00.000Z" for row in rows],
        "reportDate": [row[2] if len(row) > 2 else row[1][:10] for row in rows],
        "items": ["2.02,9.01" if row[0] == "8-K" else "" for row in rows],
    }
    return {"sic": "3674", "sicDescription": "Semiconductors", "filings": {"recent": columns}}


@dataclass
class FakeVendors:
    """`bodies` maps a path to its response. Yahoo's charts are in `charts`, by symbol."""

    bodies: dict = field(default_factory=lambda: {"/files/company_tickers.json": {0: {"ticker": "NVDA", "cik_str": 7}}})
    charts: dict = field(default_factory=dict)
    paths: list = field(default_factory=list)
    config: dict = field(default_factory=dict)
    exit_stack: ExitStack = field(default_factory=ExitStack)

    def __call__(self, request):
        self.paths.append(request.path)
        if request.path not in self.bodies:
            return serve_yahoo(self.charts)(request)
        body = self.bodies[request.path]
        return body if isinstance(body, Response) else Response(body)

    def open_context(self, now):
        context = create_vendor_sources(load_settings(self.config), self.exit_stack, None)[2]
        context.clock = lambda: parse_utc(now)
        return context

    def list_releases(self, now):
        """Query through new clients and the same archive, as a new process does."""
        releases = self.open_context(now).get_releases(create_history(), parse_utc(now))
        return [(str(release.date), release.timing, release.surprise) for release in releases or ()]


@pytest.fixture
def vendors(monkeypatch):
    fake = FakeVendors()
    monkeypatch.setenv("ALPHA_VANTAGE_API_KEY", "key")
    with serve_http(fake) as url, fake.exit_stack:
        urls = dict.fromkeys(("alpaca", "alpha_vantage", "fred", "reddit", "sec", "yahoo"), url)
        fake.config = {"vendor_urls": urls, "sec_contact": "user@example.com", "llm_provider": "rules"}
        yield fake


def test_yahoo_releases_are_archived_refreshed_and_survive_an_outage(vendors):
    vendors.bodies[CALENDAR_PATH] = build_earnings_page(CALENDAR)
    past_releases = [("2024-01-24", None, 0.25), ("2024-04-23", "bmo", -0.1)]
    assert vendors.list_releases("2024-06-01") == [*past_releases, ("2024-07-23", "amc", None)]
    vendors.list_releases("2024-06-01T00:30")
    assert (vendors.paths.count(CALENDAR_PATH), vendors.paths.count("/query")) == (1, 0)
    vendors.bodies[CALENDAR_PATH] = build_earnings_page([("August 20, 2024 at 4 PM EDT", "0.5", "0.6", "20")])
    expected = [*past_releases, ("2024-08-20", "amc", 0.2)]
    assert vendors.list_releases("2024-09-01") == expected
    for failure in (Response(b"down", 500), Response(b"", 429), b"<table><tr><td>1</td></tr></table>"):
        vendors.bodies[CALENDAR_PATH] = failure
        assert vendors.list_releases("2024-10-01") == expected


def test_alpha_vantage_and_sec_are_merged_when_yahoo_is_down(vendors):
    quarter = {"reportedDate": "2024-04-23", "reportedEPS": "0.45", "estimatedEPS": "0.5", "surprisePercentage": "-10"}
    unestimated = {"reportedDate": "2023-10-18", "reportedEPS": "1", "estimatedEPS": "None", "reportTime": "pre-market"}
    vendors.bodies["/query"] = {"quarterlyEarnings": [quarter, unestimated]}
    vendors.bodies[SUBMISSIONS_PATH] = build_submissions(
        ("8-K", "2024-01-02T09:05"),
        ("8-K", "2024-01-24T07:00"),
        ("10-K", "2024-01-29T17:00", "2023-12-31"),
        ("8-K", "2024-04-02T09:05"),
        ("8-K", "2024-04-23T20:10"),
        ("10-Q", "2024-04-24T06:10", "2024-03-31"),
    )
    assert vendors.list_releases("2024-06-01") == [
        ("2023-10-18", "bmo", None),
        ("2024-01-24", "bmo", None),
        ("2024-04-23", "amc", -0.1),
    ]


def test_release_without_its_report_needs_an_anniversary():
    rows = [
        ("8-K", "2023-07-02T09:05"),
        ("8-K", "2023-07-19T16:10"),
        ("10-Q", "2023-07-24T06:10", "2023-06-30"),
        ("8-K", "2024-07-02T09:05"),
        ("8-K", "2024-07-23T16:10"),
    ]
    for count, expected in ((4, ["2023-07-19"]), (5, ["2023-07-19", "2024-07-23"])):
        filings = parse_submissions(build_submissions(*rows[:count])).recent_filings
        assert [str(filing.filing_date) for filing in select_release_filings(filings)] == expected


def test_recorded_delivery_figures_are_not_releases():
    filings = parse_submissions(load_recording("sec/submissions_TSLA.json")).recent_filings
    days = [str(filing.filing_date) for filing in select_release_filings(filings)]
    assert days[-5:] == ["2025-01-29", "2025-04-22", "2025-07-23", "2025-10-22", "2026-01-28"]


def test_recorded_alpha_vantage_earnings(vendors):
    vendors.bodies["/query"] = load_recording("alphavantage/EARNINGS.json")
    assert vendors.list_releases("2026-06-01")[-1] == ("2026-04-22", "amc", pytest.approx(0.055249))


def test_failed_requests_are_not_repeated_at_every_step(vendors):
    context, now = vendors.open_context("2024-06-01"), parse_utc("2024-06-01")

    def query_all():
        return context.get_releases(create_history(), now), context.get_profile("NVDA"), context.get_series("DTB3", now)

    assert query_all() == (None, None, None)
    request_count = len(vendors.paths)
    assert (query_all(), len(vendors.paths)) == ((None, None, None), request_count)


def test_sector_falls_back_to_the_sic_code(vendors):
    vendors.bodies[SUBMISSIONS_PATH] = build_submissions()
    profile = vendors.open_context("2024-06-01").get_profile("NVDA")
    assert profile == SecurityProfile("Information Technology", "Semiconductors", "XLK")


def test_view_from_vendors_has_earnings_sector_and_vix(vendors, open_application):
    vendors.charts = {symbol: build_chart(symbol, generate_bars(symbol)) for symbol in ("NVDA", "SPY", "XLK", "^VIX")}
    vendors.bodies[CALENDAR_PATH] = build_earnings_page(CALENDAR)
    vendors.bodies[PROFILE_PATH] = {"quoteSummary": {"result": [{"assetProfile": {"sector": "Technology"}}]}}
    market = open_application(vendors.config).market
    view = market.build_view(market.get_cutoff("NVDA", date(2024, 4, 22)), ())
    assert (view.earnings.next_date, view.earnings.is_estimate, view.name) == (date(2024, 4, 23), False, "")
    assert view.context.sector_state.ticker == "XLK"
    assert view.context.vix == generate_bars("^VIX").loc["2024-04-19", "Close"]
    assert market.get_series("UNRATE", datetime.now(UTC)) is None


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12))
def test_two_vendors_give_one_release_each_quarter_on_the_later_date(offsets):
    def create_record(quarter, offset, eps_actual=None):
        return ReleaseRecord(date(2020, 1, 20) + timedelta(days=91 * quarter + offset), eps_actual=eps_actual)

    estimated = [create_record(quarter, pair[0], 1.0) for quarter, pair in enumerate(offsets)]
    filed = [create_record(quarter, pair[1]) for quarter, pair in enumerate(offsets)]
    expected = [create_record(quarter, max(pair), 1.0) for quarter, pair in enumerate(offsets)]
    assert merge_releases(estimated[::-1], filed) == expected
