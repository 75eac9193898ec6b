"""Earnings releases and sectors from a company's list of filings."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from operator import attrgetter

from tradingagents.data_sources.articles import to_plain_text
from tradingagents.data_sources.edgar.client import VENDOR_NAME, EdgarClient, translate_parse_errors
from tradingagents.data_sources.edgar.filings import PERIODIC_FORMS, Filing
from tradingagents.data_sources.sectors import create_profile, find_sic_sector
from tradingagents.domain.context import SecurityProfile
from tradingagents.market_data.calendar import Exchange
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.releases import ReleaseRecord, resolve_release_time

# The longest time from an item 2.02 filing to the periodic report of its period.
MAX_REPORT_DELAY = timedelta(days=120)

# A bank's list has many pages for each year, and each is a request.
_HISTORY_SPAN = timedelta(days=5 * 365)
# The 8-K may follow the periodic report by a weekend.
_MAX_DELAY = timedelta(days=3)
_YEAR = timedelta(weeks=52)
_ANNIVERSARY_TOLERANCE = timedelta(days=10)


class EdgarContext:
    """Requests through `client`. Every fetch raises UnavailableError if it fails."""

    name = VENDOR_NAME

    def __init__(self, client: EdgarClient) -> None:
        self._client = client

    def fetch_releases(self, stock: PriceHistory) -> list[ReleaseRecord]:
        """Return the dates and timings of the releases of `stock` in at least the last five years."""
        now = datetime.now(UTC)
        index = self._client.fetch_filing_index(stock, now - _HISTORY_SPAN, now)
        with translate_parse_errors("a list of filings"):
            return [_create_record(filing, stock.exchange) for filing in select_release_filings(index.filings)]

    def fetch_profile(self, ticker: str) -> SecurityProfile | None:
        """Return the sector nearest to the SIC code of `ticker`, or None if there is none."""
        submissions = self._client.fetch_submissions(ticker)
        sector = find_sic_sector(submissions.sic_code)
        return create_profile(ticker, sector, to_plain_text(submissions.sic_description)) if sector else None


def select_release_filings(filings: Sequence[Filing]) -> list[Filing]:
    """Return the 8-Ks among `filings` that release a period's results, oldest first.

    Item 2.02 also covers pre-announcements and delivery figures. The release is the last such 8-K between a period's
    end and its periodic report. Until that report is filed, it is one that follows a release by about a year.

    Raises:
        ValueError: A report's period is not a date.
    """
    filings = sorted(filings, key=attrgetter("known_at"))
    candidates = [filing for filing in filings if filing.has_results_item]
    reports = [filing for filing in filings if filing.form in PERIODIC_FORMS and filing.period]
    releases: dict[Filing, None] = {}
    for report in reports:
        later = [filing for filing in candidates if filing.filing_date > date.fromisoformat(report.period)]
        if matches := [filing for filing in later if filing.filing_date <= report.filing_date + _MAX_DELAY]:
            releases[matches[-1]] = None
    pending = [
        filing
        for filing in candidates
        if reports
        and filing.filing_date > reports[-1].filing_date + _MAX_DELAY
        and any(abs(filing.filing_date - _YEAR - past.filing_date) <= _ANNIVERSARY_TOLERANCE for past in releases)
    ]
    return [*releases, *pending[-1:]]


def list_unclassified_filings(filings: Sequence[Filing], today: date) -> list[Filing]:
    """Return the item 2.02 `filings` for which `select_release_filings` may still change its result after `today`."""
    deadlines = [filing.filing_date + _MAX_DELAY for filing in filings if filing.form in PERIODIC_FORMS]
    settled_through = max([today - MAX_REPORT_DELAY, *(day for day in deadlines if day < today)])
    return [filing for filing in filings if filing.has_results_item and filing.filing_date > settled_through]


def _create_record(filing: Filing, exchange: Exchange) -> ReleaseRecord:
    # `known_at` can be up to five hours late, so a release before the open may get no timing, but never the reverse.
    day, timing = resolve_release_time(filing.known_at.astimezone(exchange.zone), exchange)
    has_time = filing.known_at != exchange.get_next_midnight(filing.filing_date)
    if day > filing.filing_date:
        return ReleaseRecord(filing.filing_date, "amc" if has_time else None)
    return ReleaseRecord(day, timing)
