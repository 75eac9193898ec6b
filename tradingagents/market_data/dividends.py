"""Reconciliation of dividends with closes and adjusted closes, so that each dividend counts exactly once."""

import math

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats
from tradingagents.market_data.bar_arrays import (
    BarArrays,
    CloseBasis,
    compute_later_products,
    compute_log_changes,
    count_decimals,
)
from tradingagents.market_data.calendar import MAJOR_CURRENCIES
from tradingagents.market_data.prices import PRICE_COLUMNS

_UNIT_FACTORS = (1.0, 0.01, 100.0, 0.001)
_AMOUNT_TOLERANCE = 0.01
_MIN_YIELD, _MATERIAL_YIELD, _LARGE_YIELD = 0.001, 0.005, 0.2
# A payment date is at most this many rows from its ex-date, and a vendor's duplicate at most that many.
_MAX_PAYMENT_DELAY, _MAX_DUPLICATE_DELAY = 45, 10
_ROUNDING_WINDOW = 21
# Log odds: what one kind of evidence is worth, and the least that decides a question.
_LAYOUT_EVIDENCE, _ROUNDING_EVIDENCE, _MAX_GAP_EVIDENCE, _MIN_EVIDENCE = 2.5, 3.0, 8.0, 1.0


def reconcile_dividends(bars: BarArrays, currency: str, close_basis: CloseBasis) -> None:
    """Make `close` exclude dividends, `adj_close` include them and `dividend` list them, in place.

    Args:
        bars: Split-adjusted bars.
        currency: The currency of the prices.
        close_basis: Whether the source's closes include dividends.

    Raises:
        BarConflictError: The columns disagree about a distribution, and the prices do not show which is right.
    """
    steps = bars.compute_adjustment_steps()
    _check_large_steps(bars, steps)
    if np.isnan(bars["dividend"]).all():
        return
    tolerances = bars.compute_step_tolerances()
    if (steps > 2 * tolerances).any() or abs(steps.sum()) > 2 * tolerances.max():
        _reconcile_with_adjusted_close(bars, steps, tolerances)
    elif rows := _list_dividend_rows(bars):
        if currency in {*MAJOR_CURRENCIES, *MAJOR_CURRENCIES.values()}:
            _convert_dividend_units(bars, rows)
        if close_basis == "adjusted" or _are_dividends_in_closes(bars, rows, close_basis):
            _remove_dividends_from_closes(bars, rows)
        else:
            for row in rows:
                _apply_dividend(bars, row, 0.0)
            bars.record_repair(rows, "adj_close is computed from the dividends.")


def _list_dividend_rows(bars: BarArrays) -> list[int]:
    return [row for row in np.flatnonzero(bars["dividend"] > 0).tolist() if row]


def _check_large_steps(bars: BarArrays, steps: Floats) -> None:
    """Refuse a large adjustment that is negative, or that creates a jump in `adj_close` and removes none."""
    close_changes = compute_log_changes(bars["close"])
    for row in np.flatnonzero(np.abs(steps) > _LARGE_YIELD).tolist():
        adjusted_change = close_changes[row] + steps[row]
        if steps[row] < 0 or abs(adjusted_change) > 2 * abs(close_changes[row]):
            problem = (
                f"changes by {math.expm1(adjusted_change):+.0%} and the close by {math.expm1(close_changes[row]):+.0%}"
                ", which no split or dividend explains. Correct the row, add a split column or remove this column."
            )
            raise bars.make_error(row, "adj_close", problem)


def _reconcile_with_adjusted_close(bars: BarArrays, steps: Floats, tolerances: Floats) -> None:
    close, dividends = bars["close"], bars["dividend"]
    previous_close, stated = np.append(close[0], close[:-1]), dividends.copy()
    # Vendors divide the dividend by the previous close or by the ex-date's close.
    implied, reinvested = -previous_close * np.expm1(-steps), close * np.expm1(steps)
    has_step = steps > 2 * tolerances
    split_factors = compute_later_products(bars["split"])
    converted_rows, replaced_rows, misdated_rows, applied_rows = (list[int]() for _ in range(4))

    def find_factor(amount: float, row: int) -> float | None:
        factors = (*_UNIT_FACTORS, split_factors[row], 1 / split_factors[row]) if has_step[row] else (1.0,)
        for factor in factors:
            # A conversion must match within rounding, or an exchange rate could pass for a split ratio.
            margin = tolerances[row] * previous_close[row] + (factor == 1) * _AMOUNT_TOLERANCE * abs(implied[row])
            if min(abs(amount * factor - implied[row]), abs(amount * factor - reinvested[row])) <= margin:
                return factor
        return None

    for row in _list_dividend_rows(bars):
        factor, stated_yield = find_factor(stated[row], row), stated[row] / previous_close[row]
        if factor == 1:
            continue
        if not has_step[row] and any(
            find_factor(stated[row], other)
            and (not stated[other] > 0 or abs(other - row) <= _MAX_DUPLICATE_DELAY < _compute_mean_interval(has_step))
            for other in np.flatnonzero(has_step).tolist()
            if abs(other - row) <= _MAX_PAYMENT_DELAY
        ):
            dividends[row] = 0
            misdated_rows.append(row)
        elif not has_step[row] or (
            steps[row] < _MIN_YIELD
            and stated_yield < _LARGE_YIELD
            and _weigh_gap(bars, row, stated_yield, steps[row]) > -_MIN_EVIDENCE
        ):
            _apply_dividend(bars, row, steps[row])
            applied_rows.append(row)
        else:
            dividends[row] = stated[row] * factor if factor else implied[row]
            (converted_rows if factor else replaced_rows).append(row)
    missing_rows = np.flatnonzero(has_step & (steps > _MIN_YIELD) & (stated == 0))
    dividends[missing_rows] = implied[missing_rows]
    bars.record_repair(converted_rows, "dividend was in another unit or share basis than close, and is converted.")
    bars.record_repair(replaced_rows, "dividend contradicts adj_close, and is replaced by the amount that it implies.")
    bars.record_repair(misdated_rows, "dividend is ignored, because adj_close shows it on another date.")
    bars.record_repair(applied_rows, "adj_close lacked the dividend, and now includes it.")
    bars.record_repair(missing_rows, "dividend lacked a distribution that adj_close shows, and now includes it.")


def _compute_mean_interval(has_step: NDArray[np.bool_]) -> float:
    return len(has_step) / max(int(has_step.sum()), 1)


def _apply_dividend(bars: BarArrays, row: int, applied_step: float) -> None:
    """Adjust `adj_close` for the dividend at `row`, replacing the log adjustment `applied_step`."""
    dividend_yield = bars["dividend"][row] / bars["close"][row - 1]
    is_contradicted = dividend_yield > _LARGE_YIELD / 2 and bars.measure_gap(row)[0] < dividend_yield / 3
    if dividend_yield >= 1 or is_contradicted:
        problem = (
            f"is {dividend_yield:.0%} of the previous close, and the price does not fall by it. "
            "Write dividends in the unit of the prices, on their ex-dates."
        )
        raise bars.make_error(row, "dividend", problem)
    bars["adj_close"][:row] *= (1 - dividend_yield) * math.exp(applied_step)


def _convert_dividend_units(bars: BarArrays, rows: list[int]) -> None:
    """Convert dividends between pence and pounds, or the like, where their yields and the price gaps require it."""
    yields = {row: bars["dividend"][row] / bars["close"][row - 1] for row in rows}
    unpaid_rows = [row for row in rows if bars.measure_gap(row)[0] < min(yields[row], 1) / 3]
    if any(yields[row] > _LARGE_YIELD for row in unpaid_rows):
        converted_rows, factor = [row for row in unpaid_rows if yields[row] > _LARGE_YIELD / 4], 0.01
    else:
        converted_rows, factor = [row for row in rows if yields[row] < _MIN_YIELD], 100.0
        if sum(_weigh_gap(bars, row, yields[row] * factor, yields[row]) for row in converted_rows) < _MIN_EVIDENCE:
            return
    bars["dividend"][converted_rows] *= factor
    bars.record_repair(converted_rows, "dividend was in another unit than close, and is converted.")


def _are_dividends_in_closes(bars: BarArrays, rows: list[int], close_basis: CloseBasis) -> bool:
    """Weigh the source's convention, the rounding of the closes and the price gaps on the ex-dates."""
    close = bars["close"]
    yields = bars["dividend"][rows] / close[np.subtract(rows, 1)]
    log_odds = _LAYOUT_EVIDENCE if close_basis == "usually adjusted" else -_LAYOUT_EVIDENCE
    # Traded prices are multiples of a tick. An adjustment adds decimals to the closes before the last ex-date only.
    quoted = close * compute_later_products(bars["split"])
    decimals_before, decimals_after = (
        np.median([count_decimals(price) for price in window[:, None]])
        for window in (quoted[: rows[-1]][-_ROUNDING_WINDOW:], quoted[rows[-1] :][:_ROUNDING_WINDOW])
    )
    if decimals_before > decimals_after + 1:
        log_odds += 3 * _ROUNDING_EVIDENCE
    elif decimals_before == 2:
        # Whole cents with float32 error, as in 178.850006, were not rounded after an adjustment.
        was_rounded = np.allclose(quoted[: rows[-1]], quoted[: rows[-1]].round(2), rtol=1e-9, atol=0)
        log_odds -= _ROUNDING_EVIDENCE if was_rounded else 3 * _ROUNDING_EVIDENCE
    # A large dividend without a gap is more probably in the wrong unit, which _apply_dividend refuses.
    if (yields > _LARGE_YIELD).sum() > (1 if log_odds > 0 else 0):
        return False
    log_odds += sum(_weigh_gap(bars, row, 0.0, float(size)) for row, size in zip(rows, yields, strict=True))
    if abs(log_odds) < _MIN_EVIDENCE and yields.sum() > _MATERIAL_YIELD:
        problem = "may or may not be included in the earlier closes. Export both a close and an adjusted close column."
        raise bars.make_error(rows[int(yields.argmax())], "dividend", problem)
    return log_odds > 0


def _weigh_gap(bars: BarArrays, row: int, expected_yield: float, alternative_yield: float) -> float:
    """Return the log odds that the price at `row` falls by `expected_yield` and not by `alternative_yield`."""
    fall, noise = bars.measure_gap(row)
    drop = -math.expm1(-fall)
    # Student's t with four degrees of freedom, since price gaps have heavy tails.
    expected, alternative = (
        -2.5 * math.log1p(((drop - size) / noise) ** 2 / 4) for size in (expected_yield, alternative_yield)
    )
    return max(-_MAX_GAP_EVIDENCE, min(expected - alternative, _MAX_GAP_EVIDENCE))


def _remove_dividends_from_closes(bars: BarArrays, rows: list[int]) -> None:
    for row in reversed(rows):
        factor = 1 + bars["dividend"][row] / bars["close"][row - 1]
        for name in PRICE_COLUMNS:
            bars[name][:row] *= factor
    bars.record_repair(rows, "the closes included these dividends, so they are adj_close, and prices are restored.")
