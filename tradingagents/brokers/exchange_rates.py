"""Exchange rates, from the prices of currency pairs such as EURUSD=X."""

from contextlib import suppress
from datetime import date

import numpy as np

from tradingagents.domain.errors import InputError
from tradingagents.market_data.market import Market

_MAX_AGE_DAYS = 7
# The currency of each minor unit. All are hundredths.
_MAJOR_CURRENCIES = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ZAC": "ZAR", "ILA": "ILS"}


def get_pair_ticker(source: str, target: str) -> str:
    """Return the ticker whose price is one unit of the currency `source` in `target`, without minor units."""
    return f"{_MAJOR_CURRENCIES.get(source, source)}{_MAJOR_CURRENCIES.get(target, target)}=X"


def find_exchange_rate(market: Market, source: str, target: str, day: date) -> float | None:
    """Return the units of `target` per unit of `source` at the last close up to `day`, or None without a recent one.

    Raises:
        UnavailableError: The price source of `market` failed.
    """
    scale = (100 if target in _MAJOR_CURRENCIES else 1) / (100 if source in _MAJOR_CURRENCIES else 1)
    direct_ticker, inverse_ticker = get_pair_ticker(source, target), get_pair_ticker(target, source)
    if direct_ticker == inverse_ticker:
        return scale
    for ticker, exponent in ((direct_ticker, 1), (inverse_ticker, -1)):
        with suppress(InputError):
            history = market.prices.get_prices(ticker, market.now())
            index = int(np.searchsorted(history.days, np.datetime64(day), side="right")) - 1
            if index >= 0 and (day - history.dates[index]).days <= _MAX_AGE_DAYS:
                return scale * float(history.columns["close"][index] ** exponent)
    return None
