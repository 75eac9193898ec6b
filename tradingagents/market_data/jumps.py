"""Detection of one-day jumps that resemble an unadjusted split or spin-off, without look-ahead."""

import math
from dataclasses import dataclass
from datetime import date
from fractions import Fraction

import numpy as np
import pandas as pd

from tradingagents.domain.arrays import Floats
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import format_change
from tradingagents.market_data.splits import find_nearest_split_ratio

_MIN_LOG_JUMP = math.log(1.3)
_BASELINE_BARS = 20
_DEFAULT_SIGMA = 0.02
_SIGMAS_PER_MEDIAN_MOVE = 1.48
# The largest difference between the log returns of the close and the adjusted close that counts as the same move.
_MAX_MOVE_DIFFERENCE = 0.05
# A dividend above this fraction of the close may be a spin-off, which some vendors adjust for twice.
_MAX_ORDINARY_YIELD = 0.1


@dataclass(frozen=True)
class Jump:
    """A suspected data error. If `blocks_outcomes` is true, results that depend on its day are refused.

    `row` is the bar index, and `change` is the one-day return as a fraction.
    """

    row: int
    day: date
    change: float
    cause: str
    blocks_outcomes: bool

    @property
    def summary(self) -> str:
        """A clause that gives the move, its date and its probable cause."""
        qualifier = "looks like" if self.blocks_outcomes else "may be real, or"
        return f"the one-day move of {format_change(self.change)} on {self.day} {qualifier} an unadjusted {self.cause}"

    @property
    def fix_text(self) -> str:
        """A sentence that says which change to the price file resolves the jump."""
        return (
            f"Use adjusted prices, or give the price file a Split column whose value on {self.day} is the new shares "
            "per old share, or 1 if the move is real."
        )

    @property
    def warning_text(self) -> str:
        """The summary as a complete warning, with the fix."""
        effect = (
            "Results that depend on that day are refused."
            if self.blocks_outcomes
            else "Figures that span that day count it as real."
        )
        return f"{self.summary[0].upper()}{self.summary[1:]}. {effect} {self.fix_text}"

    def create_error(self, ticker: str) -> InputError:
        """Return the error that refuses a result of `ticker` that depends on this jump's day."""
        return InputError(f"The result depends on a suspect price of {ticker}: {self.summary}. {self.fix_text}")


@dataclass(frozen=True)
class _JumpFeatures:
    """Moves are log returns. A missing value is NaN, so every comparison with it is false."""

    move: float
    opening_gap: float
    range: float
    sigma: float
    relative_range: float
    relative_volume: float


def find_jumps(bars: pd.DataFrame) -> tuple[Jump, ...]:
    """Return the suspect jumps in `bars`, which has the columns of `complete_bars`, oldest first.

    A move that the source's split column or adjusted close confirms is real, and is not returned.
    """
    columns = {name: bars[name].to_numpy() for name in ("open", "high", "low", "close", "adj_close", "volume")}
    moves = np.append(np.nan, np.diff(np.log(columns["adj_close"])))
    ranges = np.log(columns["high"] / columns["low"])
    ranges[ranges <= 0] = np.nan  # some files copy the close into every column
    jumps = []
    for row in np.flatnonzero(np.abs(moves) >= _MIN_LOG_JUMP).tolist():
        if _is_confirmed(bars.iloc[row - 1], bars.iloc[row]):
            continue
        sigma = _SIGMAS_PER_MEDIAN_MOVE * _compute_trailing_median(np.abs(moves), row)
        day = _JumpFeatures(
            move=moves[row],
            opening_gap=moves[row] - math.log(columns["close"][row] / columns["open"][row]),
            range=ranges[row],
            sigma=_DEFAULT_SIGMA if math.isnan(sigma) else sigma,
            relative_range=ranges[row] / _compute_trailing_median(ranges, row),
            relative_volume=columns["volume"][row] / _compute_trailing_median(columns["volume"], row),
        )
        if classification := _classify_jump(day):
            jumps.append(Jump(row, bars.index[row].date(), math.expm1(day.move), *classification))
    return tuple(jumps)


def _is_confirmed(previous: pd.Series, bar: pd.Series) -> bool:
    adjustment_change = math.log(bar["adj_close"] / previous["adj_close"] * previous["close"] / bar["close"])
    if abs(adjustment_change) > _MAX_MOVE_DIFFERENCE or bar["dividend"] > _MAX_ORDINARY_YIELD * bar["close"]:
        return False
    if bar["split"] != 1:
        return False  # the jump remains after the adjustment, so it contradicts the recorded ratio
    return bool(bar["has_split_record"] or (bar["has_adjusted_close"] and previous["has_adjusted_close"]))


def _compute_trailing_median(values: Floats, row: int) -> float:
    window = values[max(row - _BASELINE_BARS, 0) : row]
    window = window[window > 0]
    return float(np.median(window)) if len(window) >= 5 else math.nan


def _classify_jump(features: _JumpFeatures) -> tuple[str, bool] | None:
    """Return the probable cause and whether it blocks outcomes, or None for a genuine move."""
    overnight = features.move if math.isnan(features.opening_gap) else features.opening_gap
    ratio = float(find_nearest_split_ratio(np.exp([-overnight]))[0])
    shares = Fraction(ratio).limit_denominator(100)
    split = f"{shares.numerator}-for-{shares.denominator} split"
    ratio_error, size = abs(overnight + math.log(ratio)), abs(features.move)
    # Genuine falls of 1/3 are common, of 1/2 rare and of 2/3 very rare, so the thresholds depend on the ratio.
    is_three_for_two, is_factor_of_two = ratio == 1.5, ratio in (2, 0.5)
    # A split multiplies volume by its ratio; a crash multiplies it by much more.
    has_volume_spike = features.relative_volume / max(ratio, 1) > (2.8 if is_three_for_two else 5)

    if math.isnan(features.range):
        if has_volume_spike or size < 5 * features.sigma:
            return None
        if (
            ratio_error < (0.02 if is_three_for_two else 0.035 if is_factor_of_two else 0.12)
            and size > (15 if is_three_for_two else 8) * features.sigma
        ):
            return split, True
        if ratio_error < 0.08:
            return split, False
        return ("split or spin-off", False) if size > 20 * features.sigma else None

    has_wide_range = features.relative_range > (3 if is_three_for_two else 4) and features.range > 0.15 * size
    tolerance = (
        min(max(3 * features.sigma, 0.04), 0.06 if is_three_for_two else 0.1)
        if is_three_for_two or is_factor_of_two
        else 0.15
    )
    if ratio_error < tolerance and not has_wide_range and not has_volume_spike and features.range < 0.5 * size:
        return split, True
    # A spin-off has no fixed ratio, but is an overnight level shift with a narrow intraday range. So is a
    # takeover bid, on far more volume.
    if features.range < 0.15 * size and size > 15 * features.sigma:
        return "split or spin-off", bool(size > 25 * features.sigma and features.relative_volume < 8)
    return None
