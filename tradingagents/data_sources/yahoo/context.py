"""Earnings releases and sectors from Yahoo."""

import math
from datetime import UTC, datetime, time
from typing import Any

from tradingagents.data_sources.articles import to_plain_text
from tradingagents.data_sources.sectors import create_profile
from tradingagents.data_sources.yahoo.connection import YahooConnection, translate_yahoo_errors
from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.infrastructure.http import PermanentError, translate_response_errors
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.calendar import Exchange
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.releases import ReleaseRecord, resolve_release_time

_MAX_RELEASES = 100  # Yahoo's limit for one page


class YahooContext:
    """Requests through `connection`, limited by `rate_limiters`. Every fetch raises UnavailableError if it fails."""

    name = "Yahoo"

    def __init__(self, connection: YahooConnection, rate_limiters: RateLimiterRegistry) -> None:
        self._connection = connection
        self._retry_policy = connection.create_retry_policy(rate_limiters)

    def fetch_releases(self, stock: PriceHistory) -> list[ReleaseRecord]:
        """Return the past and scheduled releases of `stock`."""
        return self._retry_policy.call_with_retries(lambda: self._fetch_calendar(stock))

    def fetch_profile(self, ticker: str) -> SecurityProfile | None:
        """Return today's sector and industry of `ticker`, or None if it has none, like a fund."""
        path = f"/v10/finance/quoteSummary/{list_ticker_spellings(ticker)[0]}"
        query = {"modules": "assetProfile", "formatted": "false"}
        body = self._retry_policy.call_with_retries(lambda: self._connection.get_json(path, query))
        with translate_response_errors(self.name):
            profile = body["quoteSummary"]["result"][0].get("assetProfile") or {}
            sector = to_plain_text(profile.get("sector"))
            return create_profile(ticker, sector, to_plain_text(profile.get("industry"))) if sector else None

    def _fetch_calendar(self, stock: PriceHistory) -> list[ReleaseRecord]:
        import yfinance
        from yfinance.data import YfData

        with translate_yahoo_errors():
            YfData.cache_get.cache_clear()  # It never expires, so a refresh would get the first page again.
            ticker = yfinance.Ticker(list_ticker_spellings(stock.ticker)[0], session=self._connection.get_session())
            frame = ticker.get_earnings_dates(limit=_MAX_RELEASES)
            if frame is None:  # for any page without a table, whatever its status
                raise PermanentError("Yahoo lists no earnings dates", 404)
            return [
                _parse_release(timestamp.to_pydatetime(), row, stock.exchange)
                for timestamp, row in zip(frame.index, frame.to_dict("records"), strict=True)
            ]


def _parse_release(timestamp: datetime, row: dict[Any, Any], exchange: Exchange) -> ReleaseRecord:
    # A date without a time can be stored as midnight UTC, which is displayed as the previous evening in New York.
    utc_timestamp = timestamp.astimezone(UTC)
    day, timing = resolve_release_time(utc_timestamp if utc_timestamp.time() == time() else timestamp, exchange)
    numbers = (float(row[heading]) for heading in ("EPS Estimate", "Reported EPS", "Surprise(%)"))
    estimate, actual, percentage = (number if math.isfinite(number) else None for number in numbers)
    return ReleaseRecord(day, timing, estimate, actual, None if percentage is None else percentage / 100)
