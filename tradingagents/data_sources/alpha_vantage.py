"""Timestamped news and earnings releases from Alpha Vantage. Its undated sentiment scores are discarded."""

import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from tradingagents.data_sources.archive import FetchResult
from tradingagents.data_sources.articles import get_coin_symbol, require_list, to_plain_text
from tradingagents.data_sources.keyed_vendor import KeyedVendor
from tradingagents.domain.earnings import Timing
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.http import ThrottledError, translate_response_errors
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.releases import ReleaseRecord

# Timestamps have no zone. New York time is a later instant than UTC, so known_at is not early in either case.
_TIME_ZONE = ZoneInfo("America/New_York")
_DST_SHIFT = timedelta(hours=1)
_EARLIEST_NEWS_TIME = datetime(2022, 3, 1, tzinfo=UTC)
_PAGE_SIZE = 1000
_DEFAULT_PAGE_SIZE = 50  # Truncation is not flagged, so any response of at least this size may be truncated.
_QUOTA_COOLDOWN_SECONDS = 3600
_NOTICE_FIELDS = ("Information", "Note", "Error Message")
_NO_ARTICLES_NOTICE = "no articles found"
# A burst notice also advertises the daily limit, so these are tested first.
_BURST_PHRASES = ("per second", "per minute", "spreading out", "more sparingly", "burst")
_TIMINGS: dict[str, Timing] = {"pre-market": "bmo", "post-market": "amc"}


class AlphaVantageNews(KeyedVendor):
    """News about US listings and crypto, from March 2022, and US companies' earnings releases."""

    name = "Alpha Vantage"
    kind: FactKind = "news"
    variables = ("ALPHA_VANTAGE_API_KEY",)
    default_url = "https://www.alphavantage.co"
    requests_per_second = 0.8

    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return the vendor's symbol for `stock`. Raises UnavailableError if the vendor does not cover it."""
        coin = get_coin_symbol(stock)
        return f"CRYPTO:{coin}" if coin else list_ticker_spellings(stock.ticker)[0]

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Iterator[FetchResult]:
        """Yield the articles about `stock` in (start, end], newest first, as the daily quota is small.

        Raises:
            UnavailableError: A request failed, or the vendor does not cover `stock`.
        """
        start = max(start, _EARLIEST_NEWS_TIME)
        while start < end:
            facts = self._fetch_page(self.get_archive_key(stock), start, end)
            oldest_time = min(fact.known_at for fact in facts) if len(facts) >= _DEFAULT_PAGE_SIZE else start
            if oldest_time >= end:
                raise UnavailableError(f"{self.name} did not keep to the dates asked for")
            yield FetchResult(facts, max(oldest_time, start), end)
            end = oldest_time

    def fetch_releases(self, stock: PriceHistory) -> list[ReleaseRecord]:
        """Return the past releases of `stock`. Raises UnavailableError if the request fails or it is not covered."""
        query = {"function": "EARNINGS", "symbol": self.get_archive_key(stock), "apikey": self._keys[0]}
        with translate_response_errors(self.name):
            body = self._client.get_json(f"{self._url}/query", query, self._raise_for_notice)
            return [_parse_release(item) for item in require_list(body["quarterlyEarnings"])]

    def _fetch_page(self, symbol: str, start: datetime, end: datetime) -> list[Fact]:
        query = {
            "function": "NEWS_SENTIMENT",
            "tickers": symbol,
            "time_from": f"{(start - _DST_SHIFT).astimezone(_TIME_ZONE):%Y%m%dT%H%M}",
            "time_to": f"{(end + timedelta(minutes=1)).astimezone(_TIME_ZONE):%Y%m%dT%H%M}",
            "sort": "LATEST",
            "limit": _PAGE_SIZE,
            "apikey": self._keys[0],
        }
        with translate_response_errors(self.name):
            body = self._client.get_json(f"{self._url}/query", query, self._raise_for_notice)
            return (
                []
                if _NO_ARTICLES_NOTICE in _get_notice(body)
                else [_parse_article(item) for item in require_list(body["feed"])]
            )

    def _raise_for_notice(self, body: Any) -> None:
        """A notice has no error code and can contain the key, so it is classified by its text and never quoted."""
        notice = _get_notice(body)
        if not notice or _NO_ARTICLES_NOTICE in notice:
            return
        if any(phrase in notice for phrase in _BURST_PHRASES):
            raise ThrottledError(f"{self.name} asked for fewer requests")
        if "per day" in notice or "rate limit" in notice:
            reason = f"{self.name}'s daily limit is used up"
            self._client.retry_policy.open_circuit(reason, _QUOTA_COOLDOWN_SECONDS)
            raise UnavailableError(reason)
        if "apikey" in notice or "api key" in notice or "premium" in notice:
            raise UnavailableError(f"{self.name} refused the key; check {self.variables[0]}")
        raise UnavailableError(f"{self.name} refused the request, and may not know the ticker")


def _get_notice(body: Any) -> str:
    return "" if "feed" in body else " ".join(str(body[field]) for field in _NOTICE_FIELDS if field in body).lower()


def _parse_article(item: dict[str, Any]) -> Fact:
    published_at = datetime.fromisoformat(item["time_published"]).replace(tzinfo=_TIME_ZONE)
    # A time that a daylight saving transition repeats or skips is ambiguous. Use the later instant.
    known_at = max(published_at.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    return Fact(
        "news",
        known_at,
        to_plain_text(item["title"]),
        to_plain_text(item.get("summary")),
        to_plain_text(item.get("source")) or AlphaVantageNews.name,
        url=collapse_whitespace(item.get("url") or ""),
    )


def _parse_release(item: dict[str, Any]) -> ReleaseRecord:
    def parse_number(key: str, divisor: float = 1) -> float | None:
        number = math.nan if item.get(key) in (None, "None", "") else float(item[key])
        return number / divisor if math.isfinite(number) else None

    return ReleaseRecord(
        date.fromisoformat(item["reportedDate"]),
        _TIMINGS.get(item.get("reportTime", "")),
        parse_number("estimatedEPS"),
        parse_number("reportedEPS"),
        parse_number("surprisePercentage", 100),
    )
