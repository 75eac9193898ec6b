"""The context source that combines the vendors, through the archive. An outage leaves the archived data in use."""

import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Protocol

from cachetools import LRUCache
from pydantic import TypeAdapter

from tradingagents.data_sources.archive import Archive, Snapshot
from tradingagents.data_sources.edgar.context import EdgarContext
from tradingagents.data_sources.keyed_locks import KeyedLocks
from tradingagents.data_sources.release_merge import merge_releases
from tradingagents.data_sources.yahoo.context import YahooContext
from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.market_data.calendar import Exchange, can_report_earnings
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.releases import ReleaseRecord
from tradingagents.market_data.series import RISK_FREE_SERIES, VIX_SERIES, MacroSeries
from tradingagents.market_data.sources import PriceSource

_RECORDS_ADAPTER = TypeAdapter(list[ReleaseRecord])
_PROFILE_ADAPTER: TypeAdapter[SecurityProfile | None] = TypeAdapter(SecurityProfile | None)
# ^IRX is the discount rate of the 13-week bill, in percent, as DTB3 is.
_TICKER_BY_SERIES = {VIX_SERIES: "^VIX", RISK_FREE_SERIES: "^IRX"}
_MAX_CALENDAR_AGE = timedelta(hours=1)
_MAX_RELEASES_AGE = timedelta(days=1)
_MAX_PROFILE_AGE = timedelta(days=30)
_FAILURE_COOLDOWN = timedelta(minutes=15)
_MAX_CACHED_TICKERS = 1024


class ReleaseVendor(Protocol):
    """A remote provider of earnings releases."""

    @property
    def name(self) -> str:
        """The display name, which is also part of the archive key."""

    def fetch_releases(self, stock: PriceHistory) -> list[ReleaseRecord]:
        """Return the releases of `stock`, in any order. Raises UnavailableError if the request fails."""


class VendorContext:
    """Releases, sectors and series from the vendors. Thread-safe. No method raises an error for an outage.

    Args:
        archive: Stores what the vendors sent.
        prices: The source of the indices that stand for series.
        yahoo: The preferred source of releases and sectors.
        edgar: Confirms the dates of releases, and gives a sector if Yahoo does not.
        fallback: A vendor with a small quota, which is requested only if Yahoo has no results of a stock.
        clock: Returns the current time.
    """

    def __init__(
        self,
        archive: Archive,
        prices: PriceSource,
        yahoo: YahooContext,
        edgar: EdgarContext,
        fallback: ReleaseVendor | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._archive, self._prices = archive, prices
        self._yahoo, self._edgar, self._fallback = yahoo, edgar, fallback
        self.clock = clock
        self._locks, self._failures_lock = KeyedLocks(), threading.Lock()
        self._failure_times: LRUCache[str, datetime] = LRUCache(_MAX_CACHED_TICKERS)
        self._parse_records = lru_cache(_MAX_CACHED_TICKERS)(lambda body: tuple(_RECORDS_ADAPTER.validate_json(body)))
        self._create_releases = lru_cache(_MAX_CACHED_TICKERS)(_create_releases)
        self._create_series = lru_cache(2 * len(_TICKER_BY_SERIES))(_create_series)

    def get_releases(self, stock: PriceHistory, through: datetime) -> tuple[EarningsRelease, ...] | None:
        """Return the merged releases of `stock`, or None. Lists that are stale at `through` are refreshed."""
        if not can_report_earnings(stock.ticker):
            return None
        through = min(through, self.clock())
        estimated, fetched_at = self._get_records(self._yahoo, stock, through - _MAX_CALENDAR_AGE)
        if self._fallback:
            is_covered = fetched_at is not None and fetched_at >= through - _MAX_RELEASES_AGE
            has_results = is_covered and any(record.eps_actual is not None for record in estimated)
            stale_before = None if has_results else through - _MAX_RELEASES_AGE
            estimated += self._get_records(self._fallback, stock, stale_before)[0]
        filed, _ = self._get_records(self._edgar, stock, through - _MAX_RELEASES_AGE)
        return self._create_releases(estimated, filed, stock.exchange) or None

    def get_profile(self, ticker: str) -> SecurityProfile | None:
        """Return Yahoo's sector of `ticker`, or else that of its SIC code, or None."""
        for vendor in (self._yahoo, self._edgar) if can_report_earnings(ticker) else ():
            download = partial(_download_profile, vendor, ticker)
            snapshot = self._get_snapshot(f"{vendor.name}:profile", ticker, self.clock() - _MAX_PROFILE_AGE, download)
            if snapshot and (profile := _PROFILE_ADAPTER.validate_json(snapshot.body)):
                return profile
        return None

    def get_series(self, name: str, through: datetime) -> MacroSeries | None:
        """Return VIXCLS or DTB3 up to `through`, from Yahoo's index. Any other `name`, or an outage, gives None."""
        if not (ticker := _TICKER_BY_SERIES.get(name)):
            return None
        history = self._try_request(ticker, lambda: self._prices.get_prices(ticker, through))
        return self._create_series(name, history) if history else None

    def list_probes(self, stock: PriceHistory) -> dict[str, Callable[[], object]]:
        """Return, by name, one request about `stock` for each client. Each raises UnavailableError if it fails."""
        vendors: list[ReleaseVendor] = [self._yahoo, self._edgar, *([self._fallback] if self._fallback else [])]
        probes: dict[str, Callable[[], object]] = {
            f"{vendor.name} earnings": partial(vendor.fetch_releases, stock) for vendor in vendors
        }
        return probes | {f"{self._yahoo.name} sector": partial(self._yahoo.fetch_profile, stock.ticker)}

    def _get_records(
        self, vendor: ReleaseVendor, stock: PriceHistory, stale_before: datetime | None
    ) -> tuple[tuple[ReleaseRecord, ...], datetime | None]:
        def download(previous: Snapshot | None) -> str:
            if not (records := vendor.fetch_releases(stock)):
                raise UnavailableError(f"{vendor.name} lists no releases")
            if previous:  # Vendors list only the latest releases. A date that was only scheduled may have moved.
                end = min(previous.fetched_at.date(), *(record.day for record in records))
                records += [record for record in self._parse_records(previous.body) if record.day < end]
            return _RECORDS_ADAPTER.dump_json(records).decode()

        snapshot = self._get_snapshot(f"{vendor.name}:earnings", stock.ticker, stale_before, download)
        return (self._parse_records(snapshot.body), snapshot.fetched_at) if snapshot else ((), None)

    def _get_snapshot(
        self, source: str, ticker: str, stale_before: datetime | None, download: Callable[[Snapshot | None], str]
    ) -> Snapshot | None:
        """Return the archived snapshot, after a download if it is missing or stale. `stale_before` None means never."""
        key = f"{source}:{ticker}"
        with self._locks.get_lock(key):
            snapshot = self._archive.get_snapshot(source, ticker)
            if stale_before is None or (snapshot and snapshot.fetched_at >= stale_before):
                return snapshot
            if downloaded := self._try_request(key, lambda: Snapshot(self.clock(), download(snapshot))):
                self._archive.save_snapshot(source, ticker, downloaded)
            return downloaded or snapshot

    def _try_request[T](self, key: str, request: Callable[[], T]) -> T | None:
        """Return None if `request` fails or recently failed. A backtest would otherwise repeat it at every step."""
        with self._failures_lock:
            failed_at = self._failure_times.get(key)
        if failed_at and self.clock() - failed_at < _FAILURE_COOLDOWN:
            return None
        try:
            return request()
        except InputError, UnavailableError:
            with self._failures_lock:
                self._failure_times[key] = self.clock()
            return None


def _download_profile(vendor: YahooContext | EdgarContext, ticker: str, previous: Snapshot | None) -> str:
    profile = vendor.fetch_profile(ticker)
    return previous.body if previous and profile is None else _PROFILE_ADAPTER.dump_json(profile).decode()


def _create_releases(
    estimated: Sequence[ReleaseRecord], filed: Sequence[ReleaseRecord], exchange: Exchange
) -> tuple[EarningsRelease, ...]:
    return tuple(record.to_release(exchange) for record in merge_releases(estimated, filed))


def _create_series(name: str, history: PriceHistory) -> MacroSeries:
    return MacroSeries.from_observations(name, history.bars["close"])
