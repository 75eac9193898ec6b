"""95% intervals for the mean result of decisions whose holding periods overlap. docs/runs.md has the method."""

import math
from collections.abc import Sequence
from datetime import date

import numpy as np
from scipy.special import stdtrit

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.scores import Interval

MIN_PERIOD_COUNT = 8


def assign_periods(windows: Sequence[tuple[date, int]]) -> Ints:
    """Return a period index for each (date, horizon in days) in `windows`, which are sorted by date.

    A period is as long as its longest horizon, so a window overlaps only those of its own and the adjacent periods.
    """
    indices, index, start, length = [], -1, date.min, 0
    for day, horizon in windows:
        if (day - start).days >= length:
            index, start, length = index + 1, day, 0
        length = max(length, horizon)
        indices.append(index)
    return np.array(indices, dtype=np.int64)


def count_effective_periods(periods: Ints) -> int:
    """Return the number of equally large periods that are as informative as `periods`, from `assign_periods`."""
    return round(len(periods) ** 2 / float(np.square(np.bincount(periods)).sum()))


def estimate_mean(values: Floats, periods: Ints) -> Interval:
    """Return the mean of `values`, which fall in `periods`. With too few periods, the interval has no bounds."""
    mean, period_count = float(values.mean()), count_effective_periods(periods)
    if period_count < MIN_PERIOD_COUNT:
        return Interval(mean, None, None)
    half_width = _get_critical_value(period_count) * math.sqrt(_estimate_variance(values, periods))
    return Interval(mean, mean - half_width, mean + half_width)


def estimate_share(values: Floats, periods: Ints) -> Interval:
    """Return the share of ones in `values` as `estimate_mean` does, but with Wilson's interval, within [0, 1]."""
    share, period_count = float(values.mean()), count_effective_periods(periods)
    if period_count < MIN_PERIOD_COUNT:
        return Interval(share, None, None)
    # Equal values say nothing about their correlation, so each period then counts once.
    sample_size = share * (1 - share) / _estimate_variance(values, periods) if 0 < share < 1 else period_count
    weight = _get_critical_value(period_count) ** 2 / sample_size
    center = (share + weight / 2) / (1 + weight)
    half_width = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
    return Interval(share, min(max(center - half_width, 0.0), share), max(min(center + half_width, 1.0), share))


def _get_critical_value(period_count: int) -> float:
    return float(stdtrit(period_count - 1, 0.975))


def _estimate_variance(values: Floats, periods: Ints) -> float:
    """Return the variance of the mean: clustered by period, and never below that of independent values."""
    count = len(values)
    sums = np.bincount(periods, values - values.mean()) / np.sqrt(1 - np.bincount(periods) / count)
    adjacent_covariance = max(float(sums[1:] @ sums[:-1]), 0.0)
    return max((float(sums @ sums) + 2 * adjacent_covariance) / count**2, float(values.var(ddof=1)) / count)
