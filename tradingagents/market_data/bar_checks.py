"""Cross-checks of the columns of daily bars, from any source."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tradingagents.market_data.bar_arrays import BarArrays, CloseBasis
from tradingagents.market_data.dividends import reconcile_dividends
from tradingagents.market_data.price_ranges import repair_closes, repair_ranges
from tradingagents.market_data.prices import COLUMNS, complete_bars
from tradingagents.market_data.splits import adjust_for_splits


@dataclass(frozen=True)
class CheckedBars:
    """Consistent `bars`, as `PriceHistory` takes them, and a sentence for each of the `repairs` that they needed."""

    bars: pd.DataFrame
    repairs: tuple[str, ...]


def check_bars(frame: pd.DataFrame, currency: str = "", close_basis: CloseBasis = "unknown") -> CheckedBars:
    """Check the columns of `frame` against each other, and return split-adjusted bars with all COLUMNS.

    Args:
        frame: Bars by date, as traded or adjusted. Only `close` is required; omit a column that the source lacks.
        currency: The currency of the prices, which tells whether dividends may be in another unit of it.
        close_basis: Whether the source adjusts `close` for splits and, if it gives no `adj_close`, for dividends.

    Raises:
        BarConflictError: Values contradict each other, and no other column or row resolves the conflict.
    """
    bars = complete_bars(frame)
    if bars.empty:
        return CheckedBars(bars, ())
    arrays = BarArrays(pd.DatetimeIndex(bars.index), {name: bars[name].to_numpy(copy=True) for name in COLUMNS})
    for name in ("volume", "dividend"):
        if len(rows := np.flatnonzero(arrays[name] < 0)):
            raise arrays.make_error(rows.item(0), name, "is negative. Correct it, or leave the cell empty.")
    repair_closes(arrays)
    repair_ranges(arrays)
    adjust_for_splits(arrays, has_split_column="split" in frame, is_usually_adjusted=close_basis != "unknown")
    reconcile_dividends(arrays, currency, "unknown" if "adj_close" in frame else close_basis)
    return CheckedBars(bars.assign(**arrays.columns), tuple(arrays.repairs))
