"""Daily prices from Yahoo Finance, through yfinance, with a disk cache."""

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache

from tradingagents.data_sources.keyed_locks import KeyedLocks
from tradingagents.data_sources.yahoo.connection import TIMEOUT_SECONDS, YahooConnection, translate_yahoo_errors
from tradingagents.data_sources.yahoo.merge import merge_bars
from tradingagents.domain.arrays import Floats
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.http import PermanentError, translate_response_errors
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.storage import lock_file, to_seconds, write_text
from tradingagents.market_data.bar_arrays import BarConflictError
from tradingagents.market_data.bar_checks import check_bars
from tradingagents.market_data.calendar import Exchange, get_exchange
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory, complete_bars

_COLUMN_NAMES = {
    "Open": "open",
    "High": "high",
    "Low": "low",
    "Close": "close",
    "Adj Close": "adj_close",
    "Volume": "volume",
    "Dividends": "dividend",
    "Stock Splits": "split",
}
_MAX_CACHED_TICKERS = 1024
# Per ticker, interval and process. Yahoo can lack bars permanently, and a backtest requests them at every step.
_MAX_PARTIAL_REPLIES = 3
_RETRY_INTERVAL_SECONDS = 900
# A bar is final this long after the close: most exchanges' quotes are delayed by 15 to 20 minutes, and an auction
# sets the closing price. US quotes are not delayed.
_FINAL_BAR_DELAY, _US_FINAL_BAR_DELAY = timedelta(minutes=30), timedelta(minutes=15)
# A reply with fewer bars, and no listing date to explain it, is presumed to be truncated.
_MIN_PLAUSIBLE_BARS = 30


@dataclass(frozen=True, eq=False, kw_only=True)
class _StaleHistory(PriceHistory):
    """A cached history that could not be updated."""

    final_until: datetime

    def align_closes(self, other: PriceHistory) -> Floats:
        """Return the closes on the days of `other`, with NaN after `final_until` instead of a forward fill."""
        return np.where(other.closes_at <= to_seconds(self.final_until), super().align_closes(other), np.nan)


@dataclass(frozen=True)
class _CacheEntry:
    final_until: datetime  # Bars that close later were provisional at the download.
    history: PriceHistory
    is_partial: bool  # The last reply lacked bars, so the download is repeated.

    @cached_property
    def stale_history(self) -> PriceHistory:
        values = {field.name: getattr(self.history, field.name) for field in fields(self.history)}
        values["source"] = "Yahoo is unavailable, and its saved copy"  # The subject of "has no price for ...".
        values["is_stale"] = True
        return _StaleHistory(**values, final_until=self.final_until)


class YahooPrices:
    """Prices through `connection`, limited by `rate_limiters`. `clock` returns the current time. Thread-safe."""

    def __init__(
        self,
        connection: YahooConnection,
        rate_limiters: RateLimiterRegistry,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._connection = connection
        self._clock = clock
        self._retry_policy = connection.create_retry_policy(rate_limiters)
        self._download_locks = KeyedLocks()
        self._cache_lock = threading.Lock()
        self._entries: LRUCache[str, _CacheEntry] = LRUCache(_MAX_CACHED_TICKERS)
        self._partial_reply_counts: LRUCache[tuple[str, int], int] = LRUCache(_MAX_CACHED_TICKERS)

    def get_prices(self, ticker: str, through: datetime) -> PriceHistory:
        """Return the daily history of `ticker`, downloading it unless a complete cached one reaches `through`.

        If Yahoo fails, or its reply cannot extend the cached history, that history is returned with `is_stale` set.

        Raises:
            InputError: Yahoo has no such ticker.
            UnavailableError: Yahoo failed, and nothing is cached.
        """
        symbol = list_ticker_spellings(ticker)[0]
        path = self._connection.cache_directory / f"{symbol}.json"
        with self._download_locks.get_lock(symbol):
            with self._cache_lock:
                entry = self._entries.get(ticker)
            entry = entry or _read_entry(ticker, path)
            if entry is None or self._needs_download(entry, through):
                try:
                    entry = self._update_entry(ticker, path, entry)
                except UnavailableError as error:
                    if entry is None:
                        if isinstance(error, PermanentError) and error.status == 404:
                            raise InputError(f"Yahoo has no prices for {ticker}. Check the ticker.") from None
                        raise UnavailableError(f"The prices of {ticker} are unavailable, as {error}.") from None
            with self._cache_lock:
                self._entries[ticker] = entry
            return entry.history if self._is_current(entry, through) else entry.stale_history

    def _is_current(self, entry: _CacheEntry, through: datetime) -> bool:
        exchange = entry.history.exchange
        return entry.final_until >= exchange.get_last_close_time(min(through, self._clock() - _get_bar_delay(exchange)))

    def _needs_download(self, entry: _CacheEntry, through: datetime) -> bool:
        retry_key = self._get_retry_key(entry)
        with self._cache_lock:
            if self._partial_reply_counts.get(retry_key, 0) >= _MAX_PARTIAL_REPLIES:
                return False
        return entry.is_partial or not self._is_current(entry, through)

    def _get_retry_key(self, entry: _CacheEntry) -> tuple[str, int]:
        return entry.history.ticker, to_seconds(self._clock()) // _RETRY_INTERVAL_SECONDS

    def _update_entry(self, ticker: str, path: Path, cached: _CacheEntry | None) -> _CacheEntry:
        # Download the full history, because a split or dividend changes every earlier adjusted price.
        text = self._download_json(list_ticker_spellings(ticker)[0], cached.history if cached else None)
        with translate_response_errors("Yahoo"):
            downloaded = _parse_entry(ticker, text)
        if downloaded.is_partial or (cached and _lacks_cached_bars(downloaded, cached)):
            retry_key = self._get_retry_key(downloaded)
            with self._cache_lock:
                self._partial_reply_counts[retry_key] = self._partial_reply_counts.get(retry_key, 0) + 1
        with lock_file(self._connection.cache_directory / "prices.lock"):
            cached = _read_entry(ticker, path) or cached  # Another process may have written it meanwhile.
            if cached and _lacks_cached_bars(downloaded, cached):
                bars = merge_bars(cached.history.bars, downloaded.history.bars)
                if bars is None:
                    return cached
                days = pd.DatetimeIndex(bars.index).strftime("%Y-%m-%d").tolist()
                text = json.dumps(json.loads(text) | {"days": days, "bars": bars.to_dict("list"), "is_partial": True})
                downloaded = _parse_entry(ticker, text)
            write_text(path, text)
        return downloaded

    def _download_json(self, symbol: str, previous: PriceHistory | None) -> str:
        fetched_at = self._clock()
        chart = self._retry_policy.call_with_retries(lambda: self._fetch_chart(symbol))
        # Yahoo serves only the current name, so name_known_at is the first download that returned it.
        name_known_at = previous.name_known_at if previous and previous.name == chart["name"] else None
        timestamps = {"fetched_at": fetched_at.isoformat(), "name_known_at": (name_known_at or fetched_at).isoformat()}
        return json.dumps(timestamps | chart)

    def _fetch_chart(self, symbol: str) -> dict[str, Any]:
        import yfinance
        from yfinance.exceptions import YFTickerMissingError

        with translate_yahoo_errors():
            stock = yfinance.Ticker(symbol, session=self._connection.get_session())
            try:
                frame = stock.history(period="max", auto_adjust=False, timeout=TIMEOUT_SECONDS)
            except YFTickerMissingError:
                # yfinance also raises this for some outages, which a direct request distinguishes.
                self._connection.get_json(f"/v8/finance/chart/{symbol}", {"range": "1d", "interval": "1d"})["chart"]
                frame = pd.DataFrame()
            if frame.empty:
                raise PermanentError("Yahoo has none", 404)
            metadata = stock.get_history_metadata()
            frame = frame[~frame.index.normalize().duplicated(keep="last")]
            return {
                "name": collapse_whitespace(metadata.get("longName") or metadata.get("shortName") or ""),
                "currency": collapse_whitespace(metadata.get("currency") or ""),
                "zone": metadata.get("exchangeTimezoneName") or "UTC",
                "is_partial": _is_truncated(pd.DatetimeIndex(frame.index[frame["Close"] > 0]), metadata),
                "days": frame.index.strftime("%Y-%m-%d").tolist(),
                "bars": {
                    column: frame[yahoo_column].tolist()
                    for yahoo_column, column in _COLUMN_NAMES.items()
                    if yahoo_column in frame
                },
            }


def _is_truncated(days: pd.DatetimeIndex, metadata: Mapping[str, Any]) -> bool:
    """Compare `days` with the first and latest trade times in the reply's `metadata`."""
    first_trade, latest_trade = metadata.get("firstTradeDate"), metadata.get("regularMarketTime")
    if days.empty or (isinstance(latest_trade, datetime) and days[-1].date() < latest_trade.date()):
        return True
    if isinstance(first_trade, datetime):
        return bool(days[0].date() - first_trade.date() > timedelta(days=MAX_CLOSURE_DAYS))
    return len(days) < _MIN_PLAUSIBLE_BARS


def _lacks_cached_bars(downloaded: _CacheEntry, cached: _CacheEntry) -> bool:
    return not cached.history.bars.index.isin(downloaded.history.bars.index).all()


def _read_entry(ticker: str, path: Path) -> _CacheEntry | None:
    """Return None if the file is missing or corrupt, which causes a download."""
    try:
        with translate_response_errors("The cache"):
            return _parse_entry(ticker, path.read_text(encoding="utf-8"))
    except OSError, UnavailableError:
        return None


def _parse_entry(ticker: str, text: str) -> _CacheEntry:
    document = json.loads(text)
    fetched_at = datetime.fromisoformat(document["fetched_at"])
    name_known_at = datetime.fromisoformat(document.get("name_known_at", document["fetched_at"]))
    exchange = get_exchange(ticker, document["zone"])
    exchange = replace(exchange, currency=document["currency"] or exchange.currency)
    bars = complete_bars(pd.DataFrame(document["bars"], index=pd.DatetimeIndex(document["days"])))
    if bars.empty:
        raise ValueError(f"The history of {ticker} has no closing prices.")
    is_partial = bool(document.get("is_partial", len(bars) < _MIN_PLAUSIBLE_BARS))
    final_until = fetched_at - _get_bar_delay(exchange)
    history = PriceHistory(ticker, bars, exchange, "Yahoo", collapse_whitespace(document["name"]), name_known_at)
    history = history.truncate_at(final_until)
    history = replace(history, bars=_repair_bars(history.bars, exchange.currency))
    return _CacheEntry(final_until, history, is_partial or _lacks_last_bar(history, final_until))


def _get_bar_delay(exchange: Exchange) -> timedelta:
    return _US_FINAL_BAR_DELAY if exchange.calendar == "XNYS" else _FINAL_BAR_DELAY


def _lacks_last_bar(history: PriceHistory, final_until: datetime) -> bool:
    """A null bar is absent from `history`. A longer gap than any closure means a delisting or a suspension."""
    if not len(history):
        return False
    gap = history.exchange.get_last_close_time(final_until) - history.get_close_time(len(history) - 1)
    return timedelta(0) < gap <= timedelta(days=MAX_CLOSURE_DAYS)


def _repair_bars(bars: pd.DataFrame, currency: str) -> pd.DataFrame:
    """Drop a bar whose close is contradicted, and all bars up to any other conflict: users cannot correct Yahoo."""
    while True:
        try:
            return check_bars(bars, currency, "usually adjusted").bars
        except BarConflictError as error:
            day = pd.Timestamp(error.day)
            bars = bars.drop(day) if error.column == "close" else bars[bars.index > day]
            if len(bars) < _MIN_PLAUSIBLE_BARS:
                raise UnavailableError(f"Yahoo's {error.column} on {error.day} contradicts its other values") from None
