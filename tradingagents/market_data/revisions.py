"""Distinguishing a corrected close from a price history that was re-adjusted for a split or dividends."""

import math
from collections.abc import Mapping
from datetime import date

import numpy as np

from tradingagents.domain.account import Revision
from tradingagents.market_data.splits import find_nearest_split_ratio

# The largest log distance of a day's ratio from the common one. It allows for dividends and an intraday close.
_LOG_TOLERANCE = 0.12
# A smaller common factor is within the error of prices that are rounded to cents.
_MIN_DISTRIBUTION = 5e-4
# The largest spread between the days' factors, as a fraction of the adjustment.
_MAX_RELATIVE_SPREAD = 0.2


def classify_revision(recorded: Mapping[date, float], current: dict[date, float]) -> Revision | None:
    """Classify a change of closes. A re-adjustment scales every close equally, and a correction does not.

    Args:
        recorded: The closes that the account recorded, by day.
        current: The source's closes for those of the days that it still has.

    Returns:
        None if the last recorded close is unchanged or missing from `current`.
    """
    last_day = max(recorded)
    if last_day not in current or math.isclose(recorded[last_day], current[last_day]):
        return None
    ratios = np.array([recorded[day] / current[day] for day in sorted(current)])
    split = float(find_nearest_split_ratio(ratios[:1])[0])
    if np.abs(np.log(ratios / split)).max() > _LOG_TOLERANCE:
        split = 1.0
    factors = ratios[:-1] / split  # the last close may have been corrected as well
    if len(factors) > 1:
        factor = float(factors.mean())
        is_uniform = abs(factor - 1) > max(_MIN_DISTRIBUTION, np.ptp(factors) / _MAX_RELATIVE_SPREAD)
        if is_uniform and abs(math.log(ratios[-1] / split / factor)) <= _LOG_TOLERANCE:
            return Revision(current, split, factor)
    return Revision(current, split)
