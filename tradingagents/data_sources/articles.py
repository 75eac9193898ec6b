"""Parsing that the vendors of news and posts share."""

import html
from typing import Any

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.text import collapse_whitespace, truncate_text
from tradingagents.market_data.calendar import is_crypto_ticker
from tradingagents.market_data.prices import PriceHistory

_MAX_TEXT_CHARS = 2000


def to_plain_text(text: str | None) -> str:
    """Return `text` with HTML entities decoded and whitespace collapsed, truncated to 2,000 characters."""
    return truncate_text(collapse_whitespace(html.unescape(text or "")), _MAX_TEXT_CHARS)


def require_list(items: Any) -> list[Any]:
    """Return `items`. Raises TypeError unless it is a list, so that null or `{}` is not read as an empty result."""
    if not isinstance(items, list):
        raise TypeError(f"Expected a list, got {type(items).__name__}.")
    return items


def get_coin_symbol(stock: PriceHistory) -> str | None:
    """Return the coin symbol of `stock`, such as BTC for BTC-USD, or None for a US listing.

    Raises:
        UnavailableError: `stock` is neither. Its symbol without the suffix could identify another company.
    """
    if is_crypto_ticker(stock.ticker):
        return stock.ticker.rpartition("-")[0]
    if stock.exchange.calendar != "XNYS" or stock.ticker.startswith("^"):
        raise UnavailableError("it covers only US listings and crypto")
    return None
