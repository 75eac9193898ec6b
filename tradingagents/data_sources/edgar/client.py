"""The client of the SEC's endpoints, whose downloads the EDGAR sources share."""

import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

from cachetools import LRUCache

from tradingagents import __version__
from tradingagents.data_sources.edgar.filings import Filing, Submissions, parse_filings, parse_submissions
from tradingagents.data_sources.edgar.succession import KNOWN_PREDECESSORS, Predecessor, is_predecessor, list_candidates
from tradingagents.data_sources.edgar.xbrl import XbrlEntry, parse_entries
from tradingagents.data_sources.errors import NotConfiguredError
from tradingagents.data_sources.keyed_locks import KeyedLocks
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.infrastructure.http import PermanentError, VendorClient
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.calendar import Exchange, get_exchange
from tradingagents.market_data.prices import PriceHistory
from tradingagents.settings import Settings, get_env_name

VENDOR_NAME = "SEC EDGAR"

_SITE_URL = "https://www.sec.gov"
_DATA_URL = "https://data.sec.gov"
_REQUESTS_PER_SECOND = 8  # The SEC allows 10, across both hosts.
_MAX_CACHED_DOWNLOADS = 64
# Sources read the current time separately, and must still share a download.
_FRESHNESS_TOLERANCE = timedelta(minutes=1)
_TICKER_LIST_TTL = timedelta(days=1)
# A long weekend can separate a filing's date from its publication time.
_DATE_MARGIN = timedelta(days=5)


@dataclass(frozen=True)
class FilingIndex:
    """A company's filings and its `predecessor`'s, complete from the requested start to `complete_until`."""

    cik: int
    filings: list[Filing]
    complete_until: datetime
    predecessor: Predecessor | None = None

    def get_cik(self, filing_date: date) -> int:
        """Return the CIK under which the company filed on `filing_date`."""
        return self.predecessor.cik if self.predecessor and filing_date < self.predecessor.succession_date else self.cik


@contextmanager
def translate_parse_errors(description: str) -> Generator[None]:
    """Raise UnavailableError, naming `description`, if the block fails to parse JSON or XML (a SyntaxError)."""
    try:
        yield
    except ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError:
        raise UnavailableError(f"the SEC sent {description} in a form that could not be read") from None


def build_filing_url(cik: int, accession: str, document: str = "") -> str:
    """Return the public URL of `document` in the filing `accession` of company `cik`, regardless of `vendor_urls`."""
    return f"{_SITE_URL}/Archives/edgar/data/{cik}/{accession.replace('-', '')}/{document}"


class EdgarClient:
    """A thread-safe client with the contact and address of `settings`, limited by `rate_limiters`.

    The caller closes it. Every fetch raises NotConfiguredError if `sec_contact` is not set, and UnavailableError if
    the request fails or the SEC does not cover the company.
    """

    def __init__(self, settings: Settings, rate_limiters: RateLimiterRegistry) -> None:
        self._contact = settings.sec_contact
        self._site_url = settings.vendor_urls.get("sec", _SITE_URL)
        self._data_url = settings.vendor_urls.get("sec", _DATA_URL)
        rate_limiter = rate_limiters.get_limiter(self._site_url, "edgar", _REQUESTS_PER_SECOND)
        headers = {"User-Agent": f"TradingAgents/{__version__} {self._contact}"}
        self._http = VendorClient("the SEC", rate_limiter, headers, throttle_statuses=(403,))
        self._downloads: LRUCache[str, tuple[Any, datetime]] = LRUCache(_MAX_CACHED_DOWNLOADS)
        self._url_locks = KeyedLocks()
        self._cache_lock = threading.Lock()

    def close(self) -> None:
        """Close the HTTP client."""
        self._http.close()

    def fetch_filing_index(
        self, stock: PriceHistory, start: datetime, end: datetime, end_margin: timedelta = timedelta()
    ) -> FilingIndex:
        """Return an index of the filings of `stock` in (start, end], and of those known in `end_margin` after it."""
        cik = self._fetch_cik(stock.ticker, stock.exchange)
        index = self._fetch_company_index(cik, start, end, end_margin)
        if (predecessor := self._find_predecessor(cik, end)) is None:
            return index
        earlier = self._fetch_company_index(predecessor.cik, start, end, end_margin)
        filings = [filing for filing in index.filings if filing.filing_date >= predecessor.succession_date]
        filings += [filing for filing in earlier.filings if filing.filing_date < predecessor.succession_date]
        return FilingIndex(cik, filings, min(index.complete_until, earlier.complete_until), predecessor)

    def fetch_submissions(self, ticker: str) -> Submissions:
        """Return the industry and recent filings of `ticker`, as of up to a day ago."""
        cik = self._fetch_cik(ticker, get_exchange(ticker))
        return self._fetch_submissions(cik, datetime.now(UTC) - _TICKER_LIST_TTL)[0]

    def fetch_xbrl_entries(self, index: FilingIndex, through: datetime) -> tuple[list[XbrlEntry], datetime]:
        """Return the XBRL entries of the company of `index`, current as of `through`, and their download time."""
        entries: list[XbrlEntry] = []
        download_times = []
        for cik in sorted({index.cik, index.get_cik(date.min)}):
            url = f"{self._data_url}/api/xbrl/companyfacts/CIK{cik:010}.json"
            with _ignore_not_found():  # A successor has none until its first report.
                company_entries, downloaded_at = self._fetch_cached(url, "financial statements", parse_entries, through)
                entries += [entry for entry in company_entries if index.get_cik(entry.filing_date) == cik]
                download_times.append(downloaded_at)
        if not entries:
            raise UnavailableError("the SEC has no machine-readable statements for this filer")
        return entries, min(download_times)

    def fetch_document(self, public_url: str) -> bytes | None:
        """Return the content of `public_url`, a result of `build_filing_url`, or None if the SEC does not have it."""
        self._require_contact()
        with _ignore_not_found():
            return self._http.get_response(self._site_url + public_url.removeprefix(_SITE_URL)).content
        return None

    def _fetch_company_index(self, cik: int, start: datetime, end: datetime, end_margin: timedelta) -> FilingIndex:
        submissions, complete_until = self._fetch_submissions(cik, end)
        filings = list(submissions.recent_filings)
        for page in submissions.older_pages:
            if page.first_date > (end + end_margin + _DATE_MARGIN).date():
                complete_until = min(complete_until, end)
            elif page.last_date >= (start - _DATE_MARGIN).date():
                url = f"{self._data_url}/submissions/{page.name}"
                filings += self._fetch_cached(url, "a list of filings", parse_filings, end)[0]
        return FilingIndex(cik, filings, complete_until)

    def _find_predecessor(self, cik: int, through: datetime) -> Predecessor | None:
        successor, _ = self._fetch_submissions(cik, through)
        known = KNOWN_PREDECESSORS.get(cik)
        for candidate in [known] if known else list_candidates(successor, self._fetch_tickers().values()):
            with _ignore_not_found():
                submissions, _ = self._fetch_submissions(candidate.cik, through)
                if known or is_predecessor(submissions, successor, candidate.succession_date):
                    return candidate
        return None

    def _fetch_tickers(self) -> dict[str, int]:
        url = f"{self._site_url}/files/company_tickers.json"
        return self._fetch_cached(url, "its list of tickers", _parse_tickers, datetime.now(UTC) - _TICKER_LIST_TTL)[0]

    def _fetch_submissions(self, cik: int, through: datetime) -> tuple[Submissions, datetime]:
        url = f"{self._data_url}/submissions/CIK{cik:010}.json"
        return self._fetch_cached(url, "a list of filings", parse_submissions, through)

    def _fetch_cik(self, ticker: str, exchange: Exchange) -> int:
        if exchange.calendar != "XNYS" or ticker.startswith("^"):
            raise UnavailableError(f"the SEC covers only companies listed in the US, and {ticker} is not one")
        if (cik := self._fetch_tickers().get(list_ticker_spellings(ticker)[0])) is None:
            raise UnavailableError(f"the SEC lists no company with the ticker {ticker}")
        return cik

    def _fetch_cached[T](
        self, url: str, description: str, parse: Callable[[Any], T], through: datetime
    ) -> tuple[T, datetime]:
        """Return the parsed body of `url` and its request time, which is at most a minute before `through`."""
        self._require_contact()
        with self._url_locks.get_lock(url):
            with self._cache_lock:
                download = self._downloads.get(url)
            if download is None or download[1] < through - _FRESHNESS_TOLERANCE:
                requested_at = datetime.now(UTC)
                body = self._http.get_json(url)
                with translate_parse_errors(description):
                    download = parse(body), requested_at
            with self._cache_lock:
                self._downloads[url] = download
            return download

    def _require_contact(self) -> None:
        if not self._contact:
            raise NotConfiguredError(
                f"the SEC asks for a contact with each request: set {get_env_name('sec_contact')} to your email address"
            )


@contextmanager
def _ignore_not_found() -> Generator[None]:
    try:
        yield
    except PermanentError as error:
        if error.status != 404:
            raise


def _parse_tickers(body: Any) -> dict[str, int]:
    return {row["ticker"].upper(): int(row["cik_str"]) for row in body.values()}
