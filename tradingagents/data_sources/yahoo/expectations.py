"""Analysts' estimates and the options-implied move, which Yahoo serves only as of the time of the request."""

import math
from datetime import datetime, timedelta
from typing import Any

from tradingagents.data_sources.articles import require_list, to_plain_text
from tradingagents.data_sources.yahoo.connection import YahooConnection
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.text import format_change, format_price
from tradingagents.infrastructure.http import translate_response_errors
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.storage import from_seconds
from tradingagents.market_data.statement import format_compact

_PERIOD_NAMES = {"0q": "Quarter", "0y": "Year", "+1y": "Year"}
_TARGET_EXPIRY = timedelta(days=30)
_MAX_TRADE_AGE = timedelta(days=4)  # covers a long weekend
# As a fraction of the price. Further away, a straddle's price is mostly intrinsic value.
_MAX_STRIKE_DISTANCE = 0.03


class _YahooReading:
    def __init__(self, connection: YahooConnection, rate_limiters: RateLimiterRegistry) -> None:
        self._connection = connection
        self._retry_policy = connection.create_retry_policy(rate_limiters)

    def _fetch_result(self, path: str, query: dict[str, Any], envelope: str) -> Any:
        body = self._retry_policy.call_with_retries(lambda: self._connection.get_json(path, query))
        return next(iter(require_list(body[envelope]["result"])), {})


class YahooEstimates(_YahooReading):
    """The consensus on earnings, revenue and the price target, through `connection` and `rate_limiters`."""

    name = "Yahoo estimates"
    title = "Analysts' consensus"

    def fetch_text(self, symbol: str, now: datetime) -> str:
        """Return the consensus on `symbol`. Raises UnavailableError if the request fails or there is none."""
        query = {"modules": "earningsTrend,financialData", "formatted": "false"}
        with translate_response_errors("Yahoo"):
            result = self._fetch_result(f"/v10/finance/quoteSummary/{symbol}", query, "quoteSummary")
            periods = (result.get("earningsTrend") or {}).get("trend") or []
            sentences = [_format_period(period) for period in periods if period["period"] in _PERIOD_NAMES]
            sentences.append(_format_target(result.get("financialData") or {}))
        if not any(sentences):
            raise UnavailableError(f"Yahoo lists no estimates for {symbol}")
        return " ".join(filter(None, sentences))


class YahooImpliedMove(_YahooReading):
    """The at-the-money straddle that expires nearest to 30 days ahead, through `connection` and `rate_limiters`."""

    name = "Yahoo options"
    title = "Move implied by options"

    def fetch_text(self, symbol: str, now: datetime) -> str:
        """Return the move of `symbol` as of `now`. Raises UnavailableError if a request fails or no straddle trades."""
        path = f"/v7/finance/options/{symbol}"
        with translate_response_errors("Yahoo"):
            listed = self._fetch_result(path, {}, "optionChain").get("expirationDates") or []
            if not (expiries := [expiry for expiry in listed if from_seconds(expiry) > now]):
                raise UnavailableError(f"Yahoo lists no options on {symbol}")
            expiry = min(expiries, key=lambda seconds: abs(from_seconds(seconds) - now - _TARGET_EXPIRY))
            result = self._fetch_result(path, {"date": expiry}, "optionChain")
            price, chain = float(result["quote"]["regularMarketPrice"]), result["options"][0]
            calls, puts = (_get_prices_by_strike(chain[side], now) for side in ("calls", "puts"))
            strikes = [strike for strike in calls if strike in puts and abs(strike / price - 1) <= _MAX_STRIKE_DISTANCE]
            if not strikes:
                raise UnavailableError(f"no straddle on {symbol} has a current price near the money")
            strike = min(strikes, key=lambda candidate: abs(candidate - price))
            return (
                f"The at-the-money straddle that expires on {from_seconds(chain['expirationDate']).date()} costs "
                f"{(calls[strike] + puts[strike]) / price:.1%} of the price: the expected size of the move, up or down."
            )


def _get_number(fields: dict[str, Any], key: str) -> float | None:
    """Some modules wrap a number as `{"raw": 1.5}` even with `formatted=false`, and a missing one is `{}`."""
    value = fields.get(key)
    value = value.get("raw") if isinstance(value, dict) else value
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _format_period(period: dict[str, Any]) -> str:
    earnings, revenue, trend = (period.get(key) or {} for key in ("earningsEstimate", "revenueEstimate", "epsTrend"))
    parts = []
    # Without analysts, Yahoo gives 0 for an estimate.
    if (count := _get_number(earnings, "numberOfAnalysts")) and (eps := _get_number(earnings, "avg")) is not None:
        parts.append(f"EPS {eps:.2f} {to_plain_text(earnings.get('earningsCurrency'))}".strip())
        parts.append(f"{count:.0f} analysts")
        if earlier_eps := _get_number(trend, "30daysAgo"):
            parts.append(f"revised {format_change((eps - earlier_eps) / abs(earlier_eps))} in 30 days")
    if amount := _get_number(revenue, "avg"):
        parts.append(f"revenue {format_compact(amount)} {to_plain_text(revenue.get('revenueCurrency'))}".strip())
    if not parts or not period.get("endDate"):
        return ""
    return f"{_PERIOD_NAMES[period['period']]} to {to_plain_text(period['endDate'])}: {', '.join(parts)}."


def _format_target(fields: dict[str, Any]) -> str:
    target, count = _get_number(fields, "targetMeanPrice"), _get_number(fields, "numberOfAnalystOpinions")
    return f"Mean price target of {format_price(target)} from {count:.0f} analysts." if target and count else ""


def _get_prices_by_strike(contracts: Any, now: datetime) -> dict[float, float]:
    prices = {}
    for contract in require_list(contracts):
        bid, ask, last_price = (_get_number(contract, key) or 0 for key in ("bid", "ask", "lastPrice"))
        if 0 < bid <= ask:
            prices[float(contract["strike"])] = (bid + ask) / 2
        # Outside trading hours, the bid and the ask are zero.
        elif last_price > 0 and now - from_seconds(contract.get("lastTradeDate") or 0) <= _MAX_TRADE_AGE:
            prices[float(contract["strike"])] = last_price
    return prices
