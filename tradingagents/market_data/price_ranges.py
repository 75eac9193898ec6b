"""Checks of each bar's open, high, low and close against each other and against the adjacent closes."""

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.market_data.bar_arrays import BarArrays, compute_log_changes

_RANGE_COLUMNS = ("open", "high", "low")
# Pence against pounds, and a thousands separator read as a decimal mark.
_UNIT_EXPONENTS = (2, 3)
_UNIT_TOLERANCE = np.log10(1.5)
# Longer runs between opposite jumps may be a reverse split and a later collapse.
_MAX_UNIT_RUN = 260
# The ratios by which a price may lie outside its bar's range, or away from both adjacent closes.
_MAX_ROUNDING_EXCESS, _MAX_RANGE_EXCESS, _MAX_SPIKE_EXCESS = 1.005, 1.05, 1.2
_MAX_CLOSE_DISTANCE = 4.0
_MIN_SYSTEMATIC_SHARE, _MIN_SYSTEMATIC_ROWS = 0.2, 10


def repair_closes(bars: BarArrays) -> None:
    """Rescale the closes and adjusted closes of `bars` that are in another unit than the rest, in place."""
    close, adjusted = bars["close"], bars["adj_close"]
    for name in ("close", "adj_close"):
        jumps = _find_unit_exponents(np.exp(compute_log_changes(bars[name]))) * (bars["split"] == 1)
        levels, jump_rows = np.cumsum(jumps), np.flatnonzero(jumps)
        if len(jump_rows) < 2 or (len(jump_rows) == 2 and np.ptp(jump_rows) > _MAX_UNIT_RUN):
            continue
        values, counts = np.unique(levels, return_counts=True)
        if len(values) == 2:
            exponents = levels - values[counts.argmax()]
            bars[name][:] /= 10.0**exponents
            bars.record_repair(np.flatnonzero(exponents), f"{name} was in another unit, and is rescaled.")
    # The first and last closes have one neighbour, so their own range must confirm it.
    for row, neighbour in ((0, 1), (len(bars) - 1, len(bars) - 2)) if len(bars) > 1 else ():
        ratios = close[row] / np.array([close[neighbour], bars["high"][row], bars["low"][row]])
        exponents = _find_unit_exponents(ratios)
        if exponents[0] and (exponents == exponents[0]).all():
            close[row] /= 10.0 ** exponents[0]
            adjusted[row] /= 10.0 ** _find_unit_exponents(adjusted[[row]] / adjusted[neighbour])[0]
            bars.record_repair([row], "close was in another unit, and is rescaled.")
    _repair_adjusted_spikes(bars)


def repair_ranges(bars: BarArrays) -> None:
    """Rescale or remove the opens, highs and lows of `bars` that its other prices contradict, in place.

    Raises:
        BarConflictError: A close is far outside its range, and the adjacent closes agree with the range.
    """
    close, high, low = bars["close"], bars["high"], bars["low"]
    previous_close = np.append(close[0], close[:-1])
    for name in _RANGE_COLUMNS:
        prices = bars[name]
        exponents = _find_unit_exponents(prices / close)
        # After a fall of 99% within a day, the open and the high are near the previous close and the low is not.
        is_collapse = (exponents > 0) & (prices < 2 * previous_close) & (low < 2 * close) & (previous_close > 4 * close)
        exponents[is_collapse] = 0
        prices /= 10.0**exponents
        bars.record_repair(np.flatnonzero(exponents), f"{name} was in another unit than close, and is rescaled.")
    rows = np.flatnonzero(high < low)
    if len(rows) > len(bars) / 2:
        high[rows], low[rows] = low[rows], high[rows]
        bars.record_repair(rows, "high and low were swapped.")
    _check_close_in_range(bars)
    lower, upper = np.minimum(close, previous_close), np.maximum(close, previous_close)
    for name in _RANGE_COLUMNS:
        is_invalid = _compute_excess(bars[name], lower, upper) > _MAX_CLOSE_DISTANCE
        if name == "open":
            is_invalid |= (_compute_excess(bars[name], low, high) > _MAX_RANGE_EXCESS) & (
                _compute_excess(bars[name], lower, upper) > _MAX_RANGE_EXCESS
            )
        bars[name][is_invalid] = np.nan
        bars.record_repair(np.flatnonzero(is_invalid), f"{name} contradicts the other prices, and is ignored.")


def _repair_adjusted_spikes(bars: BarArrays) -> None:
    """Resolve a one-row change of adj_close / close, which no split or dividend causes."""
    steps = bars.compute_adjustment_steps()
    is_spike = (np.abs(steps[:-1]) > 0.05) & (np.abs(steps[:-1] + steps[1:]) < 0.1 * np.abs(steps[:-1]))
    for row in np.flatnonzero(is_spike).tolist():
        close, adjusted = (bars[name][row - 1 : row + 2] for name in ("close", "adj_close"))
        close_spike, adjusted_spike = (abs(np.diff(np.log(prices), 2)[0]) for prices in (close, adjusted))
        if close_spike > adjusted_spike:
            raise bars.make_error(row, "close", "contradicts the adjusted close and the adjacent rows. Correct it.")
        adjusted[1] = close[1] * adjusted[0] / close[0]
        bars.record_repair([row], "adj_close contradicts close and the adjacent rows, and is recomputed.")


def _check_close_in_range(bars: BarArrays) -> None:
    close, high, low = bars["close"], bars["high"], bars["low"]
    excess = _compute_excess(close, low, high)
    outside_rows = np.flatnonzero(excess > _MAX_ROUNDING_EXCESS)
    if len(outside_rows) >= max(_MIN_SYSTEMATIC_SHARE * len(bars), _MIN_SYSTEMATIC_ROWS):
        # Adjusted closes beside as-traded ranges: an order would fill on one basis and be valued on the other.
        rows = np.arange(outside_rows[-1] + 1)
    else:
        rows = np.flatnonzero(excess > _MAX_RANGE_EXCESS)
        for row in np.flatnonzero(excess > _MAX_SPIKE_EXCESS).tolist():
            adjacent_closes = close[[index for index in (row - 1, row + 1) if 0 <= index < len(bars)]]
            adjacent_excess = _compute_excess(adjacent_closes, low[[row]], high[[row]])
            if low[row] <= high[row] and (adjacent_excess < np.sqrt(excess[row])).all():
                problem = f"is outside the day's range of {low[row]:g} to {high[row]:g}. Correct the row."
                raise bars.make_error(row, "close", problem)
    for name in _RANGE_COLUMNS:
        bars[name][rows] = np.nan
    bars.record_repair(rows, "close is outside the range, so open, high and low are ignored.")


def _compute_excess(prices: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return the ratio by which each price is outside its bounds: at most 1 inside them, NaN if unknown."""
    return np.fmax(prices / upper, lower / prices)


def _find_unit_exponents(ratios: Floats) -> Floats:
    """Return the power of ten of each ratio that is a change of unit, and 0 for the others."""
    logs = np.log10(ratios)
    exponents = logs.round()
    is_unit = np.isin(np.abs(exponents), _UNIT_EXPONENTS) & (np.abs(logs - exponents) < _UNIT_TOLERANCE)
    return np.where(is_unit, exponents, 0.0)
