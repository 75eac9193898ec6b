"""Detection of bars that a source writes for days without trading, without look-ahead."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def find_halted_bars(bars: pd.DataFrame) -> NDArray[np.bool_]:
    """Return, per row of `bars` (the columns of `complete_bars`), whether nothing traded on that day.

    Such a bar has no volume although an earlier bar has, and it repeats the previous close or has a single price
    although an earlier bar has a range. A series that never reports volume, such as an index, has none.
    """
    volume, has_range = bars["volume"], bars["high"] > bars["low"]
    lacks_volume = ((volume == 0) | (volume.isna() & ~has_range)) & (volume > 0).cummax()
    repeats_close = np.isclose(bars["close"], bars["close"].shift(), rtol=1e-9, atol=0)
    has_single_price = (volume == 0) & (bars["high"] == bars["low"]) & has_range.cummax()
    return np.asarray(lacks_volume & (has_single_price | repeats_close))
