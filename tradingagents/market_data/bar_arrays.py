"""The mutable working copy of daily bars that the cross-checks share."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.errors import InputError

# What a source says about its `close` column: nothing, that it is adjusted by default, or that it is adjusted.
type CloseBasis = Literal["unknown", "usually adjusted", "adjusted"]

# Vendors round their adjustment factors, so adjusted closes are never more exact than this log distance.
_MIN_STEP_TOLERANCE = 1e-4
_MIN_NOISE = 0.002
_DEFAULT_NOISE = 0.02
_NOISE_WINDOW = 30
_MIN_NOISE_SAMPLES = 5
_MEDIAN_TO_DEVIATION = 1.48


class BarConflictError(InputError):
    """The value of `column` on `day` contradicts other values. `problem` continues a sentence about that value."""

    def __init__(self, day: date, column: str, problem: str) -> None:
        super().__init__(day, column, problem)
        self.day, self.column, self.problem = day, column, problem

    def __str__(self) -> str:
        return f"The {self.column} of {self.day} {self.problem}"


@dataclass
class BarArrays:
    """One writable array per bar column, oldest row first, and a description of each repair made to them."""

    index: pd.DatetimeIndex
    columns: dict[str, Floats]
    repairs: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name]

    def make_error(self, row: int, column: str, problem: str) -> BarConflictError:
        """Return the error for the value of `column` at index `row`."""
        return BarConflictError(self.index[row].date(), column, problem)

    def record_repair(self, rows: Rows | list[int], description: str) -> None:
        """Record `description` under the dates of the indices `rows`, unless `rows` is empty."""
        if len(rows):
            self.repairs.append(f"{format_days(self.index[rows])}: {description}")

    def compute_adjustment_steps(self) -> Floats:
        """Return each row's log change of adj_close / close, which is positive for a split or a distribution."""
        return compute_log_changes(self["adj_close"] / self["close"])

    def compute_step_tolerances(self) -> Floats:
        """Return the largest adjustment step, per row, that rounding or the vendor's method can explain."""
        errors = sum(0.5 * 10.0 ** -count_decimals(self[name]) / self[name] for name in ("close", "adj_close"))
        step_sizes = np.abs(self.compute_adjustment_steps())
        # An adjustment by subtraction moves the ratio every day.
        drift = 4 * float(np.median(step_sizes)) if len(self) > _NOISE_WINDOW else 0.0
        return np.maximum(errors + np.roll(errors, 1), max(_MIN_STEP_TOLERANCE, drift))

    def measure_gap(self, row: int) -> tuple[float, float]:
        """Return the log fall from the previous close to the open at `row`, and its usual deviation nearby.

        The close replaces an open that is missing or only repeats the previous close.
        """
        start, stop = max(row - _NOISE_WINDOW, 1), min(row + _NOISE_WINDOW, len(self))
        previous_closes = self["close"][start - 1 : stop - 1]
        has_open = self["open"][row] > 0 and self["open"][row] != self["close"][row - 1]
        falls = np.log(previous_closes / self["open" if has_open else "close"][start:stop])
        samples = np.abs(falls[np.isfinite(falls)])
        noise = _MEDIAN_TO_DEVIATION * np.median(samples) if len(samples) >= _MIN_NOISE_SAMPLES else _DEFAULT_NOISE
        return float(falls[row - start]), max(float(noise), _MIN_NOISE)


def compute_log_changes(values: Floats) -> Floats:
    """Return the log change of each of the positive `values` from the one before it; 0 for the first."""
    logs = np.log(values)
    return np.diff(logs, prepend=logs[:1])


def compute_later_products(factors: Floats) -> Floats:
    """Return, per row, the product of the `factors` of all later rows."""
    return np.append(np.cumprod(factors[:0:-1])[::-1], 1.0)


def count_decimals(prices: Floats) -> int:
    """Return the number of decimals, from 2 to 8, to which `prices` are rounded. Float32 error is ignored."""
    return next((count for count in range(2, 8) if (np.abs(prices.round(count) - prices) <= 2e-7 * prices).all()), 8)


def format_days(days: pd.DatetimeIndex) -> str:
    """Return the only date in `days`, or their count and range."""
    if len(days) == 1:
        return f"{days[0]:%Y-%m-%d}"
    return f"{len(days)} rows from {days.min():%Y-%m-%d} to {days.max():%Y-%m-%d}"
