"""A statistic over the episodes that met a named condition."""

from dataclasses import dataclass
from typing import Literal

Measure = Literal["return", "volatility"]


@dataclass(frozen=True, slots=True)
class Lesson:
    """An effect that survived the test for false discovery, among the outcomes known at an instant.

    Attributes:
        condition: The condition, in words.
        measure: What the effect is on.
        horizon: The horizon, in calendar days.
        effect: A fraction. For `return`, the return beyond the usual one; for `volatility`, how much larger the moves
            were than their forecast.
        interval: The 95% interval of `effect`.
        case_count: The number of episodes that met the condition.
    """

    condition: str
    measure: Measure
    horizon: int
    effect: float
    interval: tuple[float, float]
    case_count: int

    @property
    def id(self) -> str:
        """The identifier by which a role cites it. It does not change as cases are added."""
        return f"condition:{self.measure}:{self.horizon}:{self.condition}"
