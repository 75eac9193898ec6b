"""Comparing a statement's prices with a price history, which may be adjusted for later splits."""

from collections.abc import Mapping
from datetime import date
from functools import reduce

import numpy as np

from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.splits import SPLIT_RATIOS

# Several later splits multiply, as 7-for-1 and 4-for-1 do to 28.
_FORWARD_RATIOS = np.array(
    sorted({2**twos * 3**threes * other for twos in range(-3, 8) for threes in range(4) for other in (1, 5, 7)})
)
_CUMULATIVE_RATIOS = np.union1d(SPLIT_RATIOS, _FORWARD_RATIOS[(_FORWARD_RATIOS >= 1.5) & (_FORWARD_RATIOS <= 1000)])
_PRICE_ROUNDING = 0.0051
_CLOSE_TOLERANCE = 0.002
_MIN_DATING_TICKERS = 2


def find_split_ratio(history: PriceHistory, index: int, stated_price: float) -> float:
    """Return the history's shares per share of a statement that has `stated_price` on the bar at `index`.

    The result is 1 unless `stated_price` over a split ratio is that day's close, the previous close, or within that
    day's range.
    """
    span = slice(max(index - 1, 0), index + 1)
    for close in (history.columns["close"][span] * history.split_factors[span])[::-1]:
        for ratio in (1.0, *_CUMULATIVE_RATIOS):
            if abs(stated_price / ratio / close - 1) <= _CLOSE_TOLERANCE:
                return float(ratio)
    low, high = (history.columns[name][index] * history.split_factors[index] for name in ("low", "high"))
    ratios = [float(ratio) for ratio in (1.0, *SPLIT_RATIOS) if low <= stated_price / ratio <= high]
    return ratios[0] if len(ratios) == 1 else 1.0


def infer_statement_date(histories: Mapping[str, PriceHistory], stated_prices: Mapping[str, float]) -> date | None:
    """Return the only day on which every ticker in `stated_prices` closed at its price, allowing for later splits.

    Returns:
        None if there is no such day, or more than one, or too few tickers to exclude a coincidence.
    """
    if len(stated_prices) < _MIN_DATING_TICKERS:
        return None
    matches = [_find_matching_days(histories[ticker], price) for ticker, price in stated_prices.items()]
    days = reduce(set.intersection, (any_days for any_days, _ in matches))
    # With a free ratio for every ticker, some day matches by chance.
    days &= set().union(*(exact_days for _, exact_days in matches))
    return days.pop() if len(days) == 1 else None


def _find_matching_days(history: PriceHistory, price: float) -> tuple[set[date], set[date]]:
    closes = history.columns["close"] * history.split_factors
    is_match = np.abs(np.outer(closes, [1.0, *_CUMULATIVE_RATIOS]) - price) <= _PRICE_ROUNDING
    any_indexes, exact_indexes = np.flatnonzero(is_match.any(axis=1)), np.flatnonzero(is_match[:, 0])
    return {history.dates[index] for index in any_indexes}, {history.dates[index] for index in exact_indexes}
