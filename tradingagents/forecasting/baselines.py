"""The volatility forecasts that the base rate must beat: RiskMetrics EWMA, and HAR on daily ranges.

Each gives a scale. Its forecast is today's scale times the pooled quantiles of known outcomes, each
divided by the scale of its own day, so constant factors cancel.
"""

import numpy as np
import pandas as pd

from tradingagents.domain.arrays import Floats, Ints

EWMA_DECAY = 0.94
HAR_WINDOWS = (1, 5, 22)
_MIN_VARIANCE = 1e-8
_MIN_CASES = 100


def compute_ewma_scale(close: pd.Series) -> Floats:
    """Return the RiskMetrics daily standard deviation of log returns known at each value of `close`."""
    squared = pd.Series(np.log(close.to_numpy(dtype=np.float64))).diff() ** 2
    return _compute_deviation(squared.ewm(alpha=1 - EWMA_DECAY).mean())


def compute_daily_variance(bars: pd.DataFrame) -> pd.Series:
    """Return per row of `bars` the squared overnight gap plus Garman-Klass; without a range, the squared return."""
    prices = bars[["open", "high", "low", "close"]]
    logs = prices.where(prices > 0).transform(np.log)
    previous = logs["close"].shift()
    opening = logs["open"].fillna(previous)
    log_range, open_to_close = logs["high"] - logs["low"], logs["close"] - opening
    range_variance = (opening - previous) ** 2 + 0.5 * log_range**2 - (2 * np.log(2) - 1) * open_to_close**2
    variance: pd.Series = range_variance.where((log_range > 0) & (range_variance > 0), (logs["close"] - previous) ** 2)
    return variance


def build_har_regressors(variance: pd.Series) -> Floats:
    """Return per bar a constant and the log volatility of the last day, week and month, from daily `variance`."""
    averages = [_compute_deviation(variance.rolling(window, min_periods=1).mean()) for window in HAR_WINDOWS]
    return np.column_stack([np.ones(len(variance)), *np.log(averages)])


def build_har_target(variance: pd.Series, horizon: int) -> Floats:
    """Return the log daily volatility from `variance` over the next `horizon` calendar days; NaN if incomplete."""
    days = variance.index.to_numpy(dtype="datetime64[D]").astype(np.int64)
    ends = np.searchsorted(days, days + horizon)
    starts = np.flatnonzero(ends < len(days))
    cumulative_variance = variance.fillna(0).cumsum().to_numpy()
    realised = np.full(len(days), np.nan)
    realised[starts] = (cumulative_variance[ends[starts]] - cumulative_variance[starts]) / (ends[starts] - starts)
    return np.log(_compute_deviation(pd.Series(realised)))


def compute_har_scale(regressors: Floats, target: Floats, known_on: Ints, today: int) -> Floats:
    """Regress `target` on `regressors`, pooled over tickers, and return the daily scale of every case.

    Only cases with `known_on` <= `today`, both day numbers, are fitted. The fit is in logs, which forecast better than
    volatilities or variances on data before 2014.
    """
    monthly = regressors[:, -1]
    is_known = (known_on <= today) & np.isfinite(target) & np.isfinite(monthly)
    if is_known.sum() < _MIN_CASES:
        return np.exp(monthly)
    coefficients = np.linalg.lstsq(regressors[is_known], target[is_known])[0]
    return np.asarray(np.exp(regressors @ coefficients), dtype=np.float64)


def _compute_deviation(variance: pd.Series) -> Floats:
    return np.asarray(np.sqrt(np.maximum(variance.to_numpy(dtype=np.float64), _MIN_VARIANCE)))
