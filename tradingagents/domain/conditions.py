"""Named conditions: thresholds on the variables that describe an episode, and pairs of thresholds."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.variables import VARIABLE_INDICES, VARIABLES, Variable


@dataclass(frozen=True, slots=True)
class Threshold:
    """The test `value >= bound` on `variable` if `is_lower_bound`, and otherwise `value <= bound`."""

    variable: Variable
    bound: float
    is_lower_bound: bool

    def __str__(self) -> str:
        operator = ">=" if self.is_lower_bound else "<="
        return f"{self.variable.label} {operator} {self.variable.number_format.format(self.bound)}"


def _list_conditions() -> list[tuple[Threshold, ...]]:
    singles = [
        (Threshold(variable, bound, is_lower_bound),)
        for variable in VARIABLES
        for bounds, is_lower_bound in ((variable.upper_bounds, False), (variable.lower_bounds, True))
        for bound in bounds
    ]
    paired = [
        Threshold(variable, bound, bool(index))
        for variable in VARIABLES
        for index, bound in enumerate(variable.pair_bounds)
    ]
    # The result of a release matters together with its age.
    post_earnings = [
        (Threshold(VARIABLES[VARIABLE_INDICES["days_since_earnings"]], days, False), threshold)
        for days in (7, 30)
        for (threshold,) in singles
        if threshold.variable.name in ("last_surprise", "last_reaction")
    ]
    pairs = [(first, second) for first, second in combinations(paired, 2) if first.variable != second.variable]
    return [*singles, *post_earnings, *pairs]


# A condition holds if all of its one or two thresholds do.
CONDITIONS = tuple(_list_conditions())

_THRESHOLDS = {
    threshold: index for index, threshold in enumerate(dict.fromkeys(part for parts in CONDITIONS for part in parts))
}
_VARIABLE_ROWS = np.array([VARIABLE_INDICES[threshold.variable.name] for threshold in _THRESHOLDS])
_SIGNS = np.array([[1 if threshold.is_lower_bound else -1] for threshold in _THRESHOLDS], np.float32)
_SIGNED_BOUNDS = _SIGNS * np.array([[threshold.bound] for threshold in _THRESHOLDS], np.float32)
_FIRST, _LAST = (np.array([_THRESHOLDS[parts[index]] for parts in CONDITIONS]) for index in (0, -1))


def format_condition(index: int) -> str:
    """Return the name of `CONDITIONS[index]`, such as "RSI <= 35 and VIX >= 25"."""
    return " and ".join(map(str, CONDITIONS[index]))


def evaluate_conditions(values: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return whether each of CONDITIONS (rows) holds in each case (columns), given `values` of VARIABLES by case.

    A condition on a NaN value does not hold.
    """
    holds = _SIGNS * values[_VARIABLE_ROWS] >= _SIGNED_BOUNDS
    return np.asarray(holds[_FIRST] & holds[_LAST])
