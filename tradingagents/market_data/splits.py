"""Standard split ratios, and the adjustment of bars for the splits that their own columns prove."""

import math

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.market_data.bar_arrays import BarArrays, compute_later_products, compute_log_changes
from tradingagents.market_data.prices import PRICE_COLUMNS

_INTEGER_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100], dtype=float)
# New shares per old share. 2-for-3 is omitted, because it is much rarer than a genuine 50% rise.
SPLIT_RATIOS = np.concatenate([[1.5], _INTEGER_RATIOS, 1 / _INTEGER_RATIOS])

# The ratios that an adjusted close can prove, most common first.
_FORWARD_RATIOS = np.array([*_INTEGER_RATIOS, 3 / 2, 5 / 4, 4 / 3, 5 / 2, 5 / 3, 7 / 4, 7 / 2, *range(9, 1001)])
_EXACT_RATIOS = np.concatenate([_FORWARD_RATIOS, 1 / _FORWARD_RATIOS])
_STOCK_DIVIDEND_RATIOS = np.array([1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.6, 1.8])
_MIN_SPLIT_STEP = 0.04
_MAX_ORDINARY_YIELD = 0.1
# A log change that no ordinary day has.
_LARGE_MOVE = 0.2
_MAX_DATE_ERROR_ROWS = 3


def find_nearest_split_ratio(ratios: Floats) -> Floats:
    """Return the nearest of SPLIT_RATIOS, in log distance, to each of `ratios` (new shares per old share)."""
    nearest: Floats = SPLIT_RATIOS[np.abs(np.log(ratios[:, None] / SPLIT_RATIOS)).argmin(axis=1)]
    return nearest


def adjust_for_splits(bars: BarArrays, has_split_column: bool, is_usually_adjusted: bool) -> None:
    """Adjust `bars`, in place, for each split in its `split` column or proved by its `adj_close`, at most once.

    Args:
        bars: The bars. Each split may already be applied to the prices, the adjusted closes, both or neither.
        has_split_column: The source lists splits, so a `split` of 1 states that there was none.
        is_usually_adjusted: The default for a split too small to see in the prices.

    Raises:
        BarConflictError: The prices do not show whether a split is applied, or contradict it.
    """
    splits, steps = bars["split"], bars.compute_adjustment_steps()
    if (splits[1:] == 1).all() and (np.abs(steps) < _MIN_SPLIT_STEP).all():
        return
    if len(rows := np.flatnonzero((splits[1:] != 1) & (splits[1:] == splits[:-1]))):
        problem = "repeats the previous row's ratio. Give each split once, on its ex-date, not as a running factor."
        raise bars.make_error(rows.item(0) + 1, "split", problem)
    proved_rows = _record_implied_splits(bars, steps, has_split_column)
    for row in np.flatnonzero(splits != 1).tolist():
        if row and row not in proved_rows:
            _correct_declared_split(bars, row, proved_rows)
    is_traded_by_row = _classify_splits(bars, steps, proved_rows, is_usually_adjusted)
    price_ratios, adjusted_ratios = np.ones(len(bars)), np.ones(len(bars))
    for row, is_traded in is_traded_by_row.items():
        if is_traded:
            price_ratios[row] = splits[row]
            if row not in proved_rows and not _is_nearer(steps[row], math.log(splits[row]), 0):
                adjusted_ratios[row] = splits[row]
        elif steps[row] < -_LARGE_MOVE and _is_nearer(-steps[row], math.log(splits[row]), 0):
            adjusted_ratios[row] = splits[row]
    price_factors = compute_later_products(price_ratios)
    for name in (*PRICE_COLUMNS, "dividend"):
        bars[name][:] /= price_factors
    bars["volume"][:] *= price_factors
    bars["adj_close"][:] /= compute_later_products(adjusted_ratios)


def _record_implied_splits(bars: BarArrays, steps: Floats, has_split_column: bool) -> set[int]:
    """Write the splits that `adj_close` has and `close` lacks to `split`, and return their rows."""
    splits, tolerances, rows = bars["split"], bars.compute_step_tolerances(), set()
    falls = -compute_log_changes(bars["close"])
    for row in np.flatnonzero((np.abs(steps) > _MIN_SPLIT_STEP) | (splits != 1)).tolist():
        declared_step = math.log(splits[row])
        if splits[row] != 1 and abs(steps[row] - declared_step) <= tolerances[row] < abs(declared_step) / 2:
            rows.add(row)
            continue
        ratio = _find_implied_ratio(bars, row, steps, tolerances)
        if ratio is None or (abs(steps[row]) > _LARGE_MOVE and not _is_nearer(falls[row], math.log(ratio), 0)):
            continue
        # The split column denies a split, and no dividend column denies a distribution of that size.
        if has_split_column and splits[row] == 1 and 1 < ratio < 2 and np.isnan(bars["dividend"]).all():
            continue
        if splits[row] != 1 and not math.isclose(splits[row], ratio):
            bars.record_repair([row], f"split was {splits[row]:g}, and adj_close shows {ratio:g}.")
        splits[row] = ratio
        rows.add(row)
    return rows


def _find_implied_ratio(bars: BarArrays, row: int, steps: Floats, tolerances: Floats) -> float | None:
    """Return the split ratio that equals the adjustment step at `row`, net of any dividend, within rounding."""
    dividend_step = math.log1p(np.nan_to_num(bars["dividend"][row]) / bars["close"][row])
    step, tolerance = steps[row], tolerances[row]
    ratios = _EXACT_RATIOS
    if bars["dividend"][row] == 0:
        ratios = np.append(ratios, _STOCK_DIVIDEND_RATIOS)
    candidates = [(step, tolerance, ratios)] if dividend_step < _MAX_ORDINARY_YIELD else []
    if dividend_step:
        candidates.append((step - dividend_step, tolerance + 0.1 * min(dividend_step, _MAX_ORDINARY_YIELD), ratios))
    if dividend_step < _MAX_ORDINARY_YIELD:
        # The day may also be the ex-date of a regular dividend, whose size the other ex-dates give.
        regular_steps = steps[(steps > 2 * tolerances) & (steps < _MIN_SPLIT_STEP)]
        if len(regular_steps) and bars["dividend"][row] != 0:
            regular_step = float(np.median(regular_steps))
            candidates.append((step - regular_step, tolerance + regular_step / 2, SPLIT_RATIOS[1:]))
    for target, max_distance, allowed_ratios in candidates:
        is_match = np.abs(np.log(allowed_ratios) - target) <= max_distance
        if is_match.any() and abs(target) > 5 * max_distance:
            return float(allowed_ratios[is_match.argmax()])
    return None


def _correct_declared_split(bars: BarArrays, row: int, proved_rows: set[int]) -> None:
    """Invert the split at `row` if it is old shares per new share, or move it to the nearby row that shows it."""
    splits = bars["split"]
    ratio = float(splits[row])
    size = math.log(ratio)
    if abs(size) < _LARGE_MOVE:
        return
    fall = bars.measure_gap(row)[0]
    if abs(fall + size) < abs(size) / 4:
        splits[row] = 1 / ratio
        bars.record_repair([row], f"split was {ratio:g}, and the prices show its inverse, {1 / ratio:g}.")
    elif abs(fall) < abs(size) / 2:
        for other in range(max(row - _MAX_DATE_ERROR_ROWS, 1), min(row + _MAX_DATE_ERROR_ROWS + 1, len(bars))):
            is_free = splits[other] == 1 or (other in proved_rows and math.isclose(splits[other], ratio))
            if is_free and abs(bars.measure_gap(other)[0] - size) < min(abs(size) / 6, _LARGE_MOVE):
                splits[row], splits[other] = 1, ratio
                bars.record_repair([row], f"the prices show this split on {bars.index[other]:%Y-%m-%d}.")
                return


def _classify_splits(
    bars: BarArrays, steps: Floats, proved_rows: set[int], is_usually_adjusted: bool
) -> dict[int, bool]:
    """Return, for the row of each split, whether the closes before it are as traded."""
    is_traded_by_row, unclear_rows = dict.fromkeys(proved_rows, True), {}
    for row in np.flatnonzero(bars["split"] != 1).tolist():
        if not row or row in proved_rows:
            continue
        size, (fall, noise) = math.log(bars["split"][row]), bars.measure_gap(row)
        near, far = sorted([abs(fall), abs(fall - size)])
        if abs(size) > _MIN_SPLIT_STEP and abs(steps[row] - size) < abs(size) / 4:
            is_traded_by_row[row] = True
        elif far > max(3 * near, 5 * noise) and (near < 2 * _LARGE_MOVE or abs(size) > 1.5):
            is_traded_by_row[row] = _is_nearer(fall, size, 0)
        elif near > max(_LARGE_MOVE, 5 * noise):
            problem = (
                f"does not fit the price, which is {math.exp(-fall):.3g} times the previous close. "
                "Correct the ratio or the prices."
            )
            raise bars.make_error(row, "split", problem)
        else:
            unclear_rows[row] = _is_nearer(fall, size, 0) if far > 2 * near else None
    conventions = set(is_traded_by_row.values())
    has_adjusted_close = bool((bars["adj_close"] != bars["close"]).any())
    for row, is_probably_traded in unclear_rows.items():
        if len(conventions) == 1:
            is_traded_by_row[row] = True in conventions
        elif has_adjusted_close or is_usually_adjusted:
            is_traded_by_row[row] = _is_nearer(steps[row], math.log(bars["split"][row]), 0)
        elif is_probably_traded is not None:
            is_traded_by_row[row] = is_probably_traded
        else:
            problem = "may or may not be applied to the earlier prices. Add an adjusted close column."
            raise bars.make_error(row, "split", problem)
    return is_traded_by_row


def _is_nearer(value: float, target: float, alternative: float) -> bool:
    return bool(abs(value - target) < abs(value - alternative))
