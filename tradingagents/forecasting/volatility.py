"""Forecast the scale of a ticker's coming returns, and describe its state for the analog search.

Every row depends only on the rows up to it. The constants come from `scripts/fit_volatility.py`.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.market import SIGMA_HORIZONS

Coefficients = Mapping[int, Sequence[float]]
# One array for each name, with one value per bar.
Predictors = Mapping[str, Floats]

HORIZONS = SIGMA_HORIZONS
FEATURES = ("volatility", "volatility_change", "trend", "below_peak", "earnings", "market_trend")
HALF_LIVES = (2, 10, 60, 750)
LEVELS = tuple(f"level_{half_life}" for half_life in HALF_LIVES)

# Per horizon in days: a weight for each of LEVELS, then a slope for each adjustment predictor.
# Close-to-close returns are noisier than ranges, so they need longer averages and have a separate fit.
WITH_RANGES: Coefficients = {
    1: (0.393, 0.406, 0.165, 0.007, -0.06, 0.032, 0.175),
    7: (0.188, 0.324, 0.3, 0.102, -0.061, 0.089, 0.235),
    30: (0.167, 0.044, 0.494, 0.18, -0.039, 0.117, 0.236),
    90: (0.075, 0.0, 0.528, 0.261, -0.031, 0.094, 0.208),
}
CLOSE_ONLY: Coefficients = {
    1: (0.056, 0.642, 0.2, 0.08, -0.087, 0.035, 0.104),
    7: (0.021, 0.431, 0.308, 0.158, -0.075, 0.089, 0.15),
    30: (0.067, 0.129, 0.468, 0.228, -0.045, 0.117, 0.153),
    90: (0.039, 0.023, 0.514, 0.297, -0.032, 0.093, 0.181),
}

# The same for rows with earnings dates. Their LEVELS omit the bars that a release affected.
WITH_RANGES_AND_DATES: Coefficients = {
    1: (0.32, 0.541, 0.098, 0.015, -0.063, 0.02, 0.197, 0.476),
    7: (0.141, 0.437, 0.263, 0.074, -0.073, 0.069, 0.563, 0.463),
    30: (0.096, 0.265, 0.401, 0.124, -0.052, 0.08, 0.879, 0.214),
    90: (0.075, 0.123, 0.531, 0.155, -0.048, 0.06, 1.333, 0.015),
}
CLOSE_ONLY_AND_DATES: Coefficients = {
    1: (0.05, 0.77, 0.067, 0.089, -0.085, 0.023, 0.239, 0.669),
    7: (0.019, 0.534, 0.232, 0.123, -0.085, 0.07, 0.584, 0.576),
    30: (0.027, 0.312, 0.368, 0.173, -0.059, 0.083, 1.064, 0.324),
    90: (0.023, 0.126, 0.511, 0.205, -0.051, 0.07, 1.625, 0.127),
}
# A release's move: weights for the stock's own past reactions and for its ordinary volatility.
RELEASE_WEIGHTS = (1.035, 1.844)

RELEASE_PREDICTORS = ("own_reactions", "pooled_reactions")
_REACTION_HALF_LIFE, _PRIOR_REACTION_COUNT = 16, 4
_MIN_BARS_BEFORE_REACTION, _MAX_REACTION_LEVELS = 20, 12
# The change of the VIX that the stock's own volatility change and trend imply, by least squares.
_VIX_PER_VOLATILITY_CHANGE, _VIX_PER_TREND = 0.78, -0.06

# These put a true range and an absolute return on one scale, near a daily standard deviation.
_PER_TRUE_RANGE = 0.67
_PER_ABSOLUTE_RETURN = 1.3
_MIN_MOVE = 1e-4
_STALE_BARS = 5
# Earnings recur every 13 weeks, and more exactly every 52 weeks.
_QUARTER_DAYS = 91
_QUARTERS_BACK = np.arange(1, 13)
_QUARTER_WEIGHTS = 0.9**_QUARTERS_BACK * np.where(_QUARTERS_BACK % 4 == 0, 2.5, 1.0)


def compute_risk_table(bars: pd.DataFrame, benchmark: pd.Series | None) -> pd.DataFrame:
    """Return per bar `sigma_<days>` for each of HORIZONS, `release_move`, and FEATURES, scaled for Euclidean distance.

    `bars` is as for `compute_predictors`. `benchmark` holds closes on the same index.
    """
    table = compute_predictors(bars)
    sigmas = {f"sigma_{horizon}": compute_sigma(table, horizon) for horizon in HORIZONS}
    columns = sigmas | {"release_move": compute_release_move(table)} | _compute_features(table, benchmark)
    return pd.DataFrame(columns, index=bars.index)


def compute_predictors(bars: pd.DataFrame) -> Predictors:
    """Return the inputs of `compute_sigma` for `bars`, which has adjusted `open`, `high`, `low` and `close`.

    It may also have `vix_change`, and the columns of `EarningsCalendar.compute_columns`.
    """
    days = bars.index.to_numpy(dtype="datetime64[D]").astype(np.int64)
    close = _to_valid_prices(bars["close"].where(bars["close"] > 0).ffill())
    previous = _lag_values(close)
    change = np.log(close / previous)
    move, gap, has_range = _compute_moves(bars, close, previous)
    is_reaction = _get_optional_column(bars, "is_reaction") == 1
    ordinary_move = np.where(is_reaction, np.nan, move)
    # Winsorise: one jump, genuine or not, has little predictive value.
    capped = np.fmin(ordinary_move, 3 * _lag_values(_compute_level(ordinary_move, 30)))
    capped[np.isnan(ordinary_move)] = np.nan
    levels = {name: _compute_level(capped, half_life) for name, half_life in zip(LEVELS, HALF_LIVES, strict=True)}
    medium_level = levels["level_60"]
    peak = pd.Series(close).rolling(120, min_periods=1).max().to_numpy()
    # A long gap is missing data, and must not lower the estimated bar frequency.
    spacing = np.minimum(days - _lag_values(days.astype(np.float64)), 7)
    columns = levels | {
        "trend": _clip_values(_compute_ewma(change, 10) * 5 / medium_level, 4),
        "below_peak": _clip_values(np.log(peak / close) / (medium_level * np.sqrt(120)), 3),
        "bars_per_day": 1 / np.fmax(_compute_ewma(spacing, 250), 1),
        "share_with_range": _compute_ewma(has_range.astype(np.float64), 10),
    }
    volatility_change = np.log(levels["level_10"] / medium_level)
    implied_vix_change = _VIX_PER_VOLATILITY_CHANGE * volatility_change + _VIX_PER_TREND * columns["trend"]
    columns |= {
        "vix_excess": _clip_values(np.log(_get_optional_column(bars, "vix_change")) - implied_vix_change, 1),
        "persistence": _compute_persistence(np.where(is_reaction, 0, change), levels["level_10"]),
    }
    columns |= {f"releases_{horizon}": _get_optional_column(bars, f"releases_{horizon}") for horizon in HORIZONS}
    columns |= _compute_reaction_sizes(
        _get_optional_column(bars, "reaction"), np.sqrt(medium_level * levels["level_750"])
    )
    return columns | _compute_earnings_seasonality(days, move + gap)


def list_adjustment_predictors(horizon: int, *, has_dates: bool) -> list[str]:
    """Return the predictors that scale the mean of LEVELS for `horizon` calendar days, with or without dates."""
    return ["trend", "below_peak", *(["persistence", "vix_excess"] if has_dates else [f"earnings_{horizon}"])]


def count_bars_in_horizon(bars_per_day: Floats, horizon: int) -> Floats:
    """Return for each value of `bars_per_day` the expected bar count in `horizon` calendar days, at least 1."""
    return np.maximum(horizon * bars_per_day, 1.0)


def compute_release_move(table: Predictors) -> Floats:
    """Return per row of the predictor `table` the scale of the log return that one release causes."""
    own, pooled = (table[name] for name in RELEASE_PREDICTORS)
    return RELEASE_WEIGHTS[0] * own + RELEASE_WEIGHTS[1] * pooled


def compute_sigma(table: Predictors, horizon: int) -> Floats:
    """Return per row of the predictor `table` the scale of the log return over `horizon`, one of HORIZONS."""
    release_counts = table[f"releases_{horizon}"]
    with_dates = np.hypot(
        _compute_base_sigma(table, horizon, has_dates=True), np.sqrt(release_counts) * compute_release_move(table)
    )
    return np.where(np.isnan(release_counts), _compute_base_sigma(table, horizon, has_dates=False), with_dates)


def _compute_base_sigma(table: Predictors, horizon: int, *, has_dates: bool) -> Floats:
    names = [*LEVELS, *list_adjustment_predictors(horizon, has_dates=has_dates)]
    with_ranges, close_only = (
        _compute_bar_sigma(table, names, coefficients[horizon])
        for coefficients in ((WITH_RANGES_AND_DATES, CLOSE_ONLY_AND_DATES) if has_dates else (WITH_RANGES, CLOSE_ONLY))
    )
    range_fraction = table["share_with_range"]
    per_bar = range_fraction * with_ranges + (1 - range_fraction) * close_only
    return per_bar * np.sqrt(count_bars_in_horizon(table["bars_per_day"], horizon))


def _compute_bar_sigma(table: Predictors, names: Sequence[str], coefficients: Sequence[float]) -> Floats:
    # Summed by column: a matrix product may round a row differently when the table grows.
    terms = [value * table[name] for name, value in zip(names, coefficients, strict=True)]
    level, log_adjustment = sum(terms[: len(LEVELS)]), sum(terms[len(LEVELS) :])
    return np.asarray(level * np.exp(log_adjustment), dtype=np.float64)


def _compute_features(table: Predictors, benchmark: pd.Series | None) -> dict[str, Floats]:
    short_level, medium_level, long_level = (table[name] for name in LEVELS[1:])
    releases = table["releases_7"]
    return {
        "volatility": _clip_values(np.log(medium_level / 0.018) / 0.45, 4),
        "volatility_change": _clip_values(np.log(short_level / long_level) / 0.35, 4),
        "trend": table["trend"],
        "below_peak": table["below_peak"] / 0.5,
        "earnings": np.where(np.isnan(releases), table["earnings_7"] / 0.3, 3 * releases),
        # At full weight, the analogs cluster in the same few weeks and forecast worse.
        "market_trend": 0.25 * _compute_market_trend(benchmark, len(releases)),
    }


def _compute_market_trend(benchmark: pd.Series | None, row_count: int) -> Floats:
    if benchmark is None:
        return np.zeros(row_count)
    close = _to_valid_prices(benchmark)
    change = np.log(close / _lag_values(_to_valid_prices(pd.Series(close).ffill())))
    trend = _clip_values(_compute_ewma(change, 10) * 4 / _compute_level(np.abs(change), 10), 3)
    # Ignore a benchmark with too few recent observations.
    has_recent_data = pd.Series(change).rolling(30, min_periods=1).count().to_numpy() >= 15
    return np.where(has_recent_data, trend, 0.0)


def _compute_moves(bars: pd.DataFrame, close: Floats, previous: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Return each bar's size, its overnight gap, and whether it has a usable high and low."""
    opening, high, low = (_to_valid_prices(bars[name]) for name in ("open", "high", "low"))
    absolute = np.abs(np.log(close / previous))
    true_range = np.log(np.maximum(high, np.maximum(close, previous)))
    true_range -= np.log(np.minimum(low, np.minimum(close, previous)))
    # A range much larger than the close-to-close returns is usually a data error.
    has_range = (high > low) & (true_range <= 2 * absolute + 15 * _compute_level(absolute, 30))
    move = np.where(has_range, _PER_TRUE_RANGE * true_range, _PER_ABSOLUTE_RETURN * absolute)
    gap = np.where(has_range, np.minimum(np.abs(np.log(opening / previous)), true_range), 0.0)
    # A constant price is halted or stale, not low-risk: NaN preserves the previous estimate.
    is_stale = pd.Series(move).rolling(_STALE_BARS).max().to_numpy() == 0
    return np.where(is_stale, np.nan, move), np.nan_to_num(gap), has_range


def _compute_persistence(change: Floats, level: Floats) -> Floats:
    """Return the log ratio of 10-bar returns to what daily moves imply. It is positive for a stock that trends."""
    sizes = _PER_ABSOLUTE_RETURN * np.abs(pd.Series(change).rolling(10).sum().to_numpy()) / np.sqrt(10)
    bar_counts = np.minimum(np.arange(len(change)), 700)
    # Shrunk toward 1 with the weight of 150 bars.
    ratio = (_compute_ewma(np.minimum(sizes / level, 3), 500) * bar_counts + 150) / (bar_counts + 150)
    return _clip_values(np.log(ratio), 0.3)


def _compute_reaction_sizes(reactions: Floats, level: Floats) -> dict[str, Floats]:
    """Return RELEASE_PREDICTORS: the past `reactions` rescaled to today's `level`, and that level, each weighted."""
    rows = np.flatnonzero(np.isfinite(reactions))
    rows = rows[rows > _MIN_BARS_BEFORE_REACTION]
    # The level omits reaction bars, so it is that of the bar before the release.
    sizes = np.minimum(np.sqrt(np.pi / 2) * np.abs(np.log1p(reactions[rows])) / level[rows], _MAX_REACTION_LEVELS)
    counts = np.searchsorted(rows, np.arange(len(level)), side="right")
    decay = 0.5 ** (1 / _REACTION_HALF_LIFE)
    weights = (1 - decay**counts) / (1 - decay)
    own_weights = weights / (weights + _PRIOR_REACTION_COUNT)
    mean_sizes = np.append(0.0, _compute_ewma(sizes, _REACTION_HALF_LIFE))[counts]
    return dict(zip(RELEASE_PREDICTORS, (own_weights * mean_sizes * level, (1 - own_weights) * level), strict=True))


def _compute_earnings_seasonality(days: Ints, size: Floats) -> dict[str, Floats]:
    """Estimate earnings seasonality: the excess volatility of the same window in each past quarter."""
    surprise = np.nan_to_num(np.clip(size / _lag_values(_compute_level(size, 10)) - 1.5, 0, 4))
    total = np.concatenate([[0.0], np.cumsum(surprise - _compute_ewma(surprise, 120))])
    seasonality = {horizon: np.zeros(len(days)) for horizon in HORIZONS}
    # By calendar day from `origin`, the number of earlier bars. A lookup is faster than a search for each window.
    origin = days.min(initial=0) - _QUARTERS_BACK[-1] * _QUARTER_DAYS
    earlier_counts = np.append(0, np.cumsum(np.bincount(days - origin)))
    for quarters, weight in zip(_QUARTERS_BACK, _QUARTER_WEIGHTS / _QUARTER_WEIGHTS.sum(), strict=True):
        window_starts = days - quarters * _QUARTER_DAYS - origin
        start_totals = total[earlier_counts[window_starts + 1]]
        for horizon in HORIZONS:
            # No horizon exceeds a quarter, so the window ends today at the latest.
            seasonality[horizon] += weight * (total[earlier_counts[window_starts + horizon] + 1] - start_totals)
    return {f"earnings_{horizon}": _clip_values(seasonality[horizon] / np.sqrt(horizon / 7), 2) for horizon in HORIZONS}


def _to_valid_prices(column: pd.Series) -> Floats:
    values = column.to_numpy(dtype=np.float64)
    return np.where(np.isfinite(values) & (values > 0), values, np.nan)


def _get_optional_column(bars: pd.DataFrame, name: str) -> Floats:
    return bars[name].to_numpy(dtype=np.float64) if name in bars else np.full(len(bars), np.nan)


def _lag_values(values: Floats) -> Floats:
    return np.concatenate([[np.nan], values])[:-1]


def _compute_ewma(values: Floats, half_life: int) -> Floats:
    return pd.Series(values).ewm(halflife=half_life, ignore_na=True).mean().to_numpy(dtype=np.float64)


def _compute_level(sizes: Floats, half_life: int) -> Floats:
    return np.fmax(_compute_ewma(sizes, half_life), _MIN_MOVE)


def _clip_values(values: Floats, limit: float) -> Floats:
    return np.clip(np.nan_to_num(values), -limit, limit)
