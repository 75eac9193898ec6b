"""Axis scales and tick positions."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

# A position in data units, and its label.
type Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    """An axis from `low` to `high` in data units, which is logarithmic if `is_log` is true."""

    low: float
    high: float
    is_log: bool = False

    @classmethod
    def from_values(cls, values: Collection[float], margin: float = 0.06) -> Scale:
        """Return a linear scale over `values`, padded at both ends by the fraction `margin` of their range."""
        low, high = min(values), max(values)
        padding = (high - low) * margin or abs(high) * 0.01 or 0.01
        return cls(low - padding, high + padding)

    def to_fraction(self, value: float) -> float:
        """Return the position of `value`, from 0 at `low` to 1 at `high`, clamped to that range."""
        value = min(max(value, self.low), self.high)
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def choose_tick_step(span: float, max_count: int) -> float:
    """Return the smallest step of 1, 2 or 5 times a power of ten that divides `span` into `max_count` or fewer."""
    power = 10.0 ** math.floor(math.log10(span / max_count))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * max_count >= span)


def build_number_ticks(scale: Scale, max_count: int = 7, is_percent: bool = False) -> list[Tick]:
    """Return about `max_count` round ticks on `scale`, labelled as signed percentages if `is_percent` is true."""
    if scale.is_log:
        return _build_log_ticks(scale, max_count)
    step = choose_tick_step(scale.high - scale.low, max_count)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9) - (2 if is_percent else 0))
    format_spec = f"+z,.{decimals}%" if is_percent else f"z,.{decimals}f"
    multiples = range(math.ceil(scale.low / step), math.floor(scale.high / step) + 1)
    return [(multiple * step, format(multiple * step, format_spec) if multiple else "0") for multiple in multiples]


def _build_log_ticks(scale: Scale, max_count: int) -> list[Tick]:
    exponents = range(math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high)) + 1)
    values = [
        value
        for exponent in exponents
        for factor in (1, 2, 5)
        if scale.low <= (value := factor * 10.0**exponent) <= scale.high
    ]
    return [
        (value, f"{value:,.0f}" if value >= 1 else f"{value:g}") for value in values[:: len(values) // max_count + 1]
    ]


def build_date_ticks(first: date, last: date, max_count: int = 6) -> list[Tick]:
    """Return up to `max_count` ticks from `first` to `last`, as day ordinals of days, month starts or year starts."""
    day_count = (last - first).days
    if day_count < 70:
        tick_days = map(
            date.fromordinal, range(first.toordinal(), last.toordinal() + 1, day_count // (max_count - 1) + 1)
        )
        return [(day.toordinal(), f"{day:%b} {day.day}") for day in tick_days]
    months = range(first.year * 12 + first.month, last.year * 12 + last.month)
    step = next((size for size in (1, 2, 3, 6, 12, 24, 60) if len(months) <= size * max_count), 240)
    starts = [date(month // 12, month % 12 + 1, 1) for month in months if month % step == 0]
    return [(day.toordinal(), f"{day:%Y}" if day.month == 1 else f"{day:%b}") for day in starts]
