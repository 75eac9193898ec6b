"""Selection of the dates that a memory build samples."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Rows
from tradingagents.domain.base_rate import STANDARD_HORIZONS
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, parse_choice, parse_date, parse_period
from tradingagents.domain.memory import MAX_HORIZON_DAYS
from tradingagents.domain.text import quote_input
from tradingagents.market_data.prices import DAY, MAX_CLOSURE_DAYS, PriceHistory
from tradingagents.market_data.stock import MIN_BARS

Days = NDArray[np.datetime64]

# Horizon and interval, in days.
PRESETS = {"day": (1, 7), "swing": (7, 14), "position": (30, 30), "long": (90, 30)}
_DEFAULT_INTERVAL, _MAX_INTERVAL = 30, 36_500
_DEFAULT_SPAN = timedelta(days=730)


@dataclass(frozen=True)
class SamplingPlan:
    """One sample every `interval` days from `start` to `end`, inclusive, with outcomes at `horizons` in days."""

    start: date
    end: date
    horizons: tuple[int, ...]
    interval: int

    @classmethod
    def from_arguments(
        cls,
        today: date,
        start: DateLike | None = None,
        end: DateLike | None = None,
        horizons: int | str | tuple[int, ...] | list[int] | None = None,
        interval: int | None = None,
        preset: str | None = None,
    ) -> SamplingPlan:
        """Validate the user's arguments, and return the plan.

        Args:
            today: The default of `end`.
            start: The first date; by default 730 days before `end`.
            end: The last date.
            horizons: Days, as numbers or comma-separated text; by default the standard horizons.
            interval: Days between samples; by default 30.
            preset: A key of `PRESETS`, which replaces the defaults of `horizons` and `interval`.

        Raises:
            InputError: An argument is invalid.
        """
        last_date = parse_date(end) if end is not None else today
        first_date, last_date = parse_period(start if start is not None else last_date - _DEFAULT_SPAN, last_date)
        if preset is not None:
            preset_horizon, preset_interval = PRESETS[parse_choice(preset, PRESETS, "preset")]
            horizons = preset_horizon if horizons is None else horizons
            interval = preset_interval if interval is None else interval
        interval = _DEFAULT_INTERVAL if interval is None else interval
        if not isinstance(interval, int) or not 1 <= interval <= _MAX_INTERVAL:
            raise InputError(
                f"interval must be a whole number of days from 1 to {_MAX_INTERVAL:,}, not {quote_input(interval)}."
            )
        return cls(
            first_date, last_date, _parse_horizons(STANDARD_HORIZONS if horizons is None else horizons), interval
        )

    def select_rows(self, history: PriceHistory, stored_dates: Collection[date] = ()) -> tuple[Rows, Counter[str]]:
        """Select the bars to sample.

        Args:
            history: The prices. A sample date uses the last bar on or before it.
            stored_dates: Dates already sampled. New dates continue their spacing, and only fill gaps.

        Returns:
            The row indices, and the number of dates without a bar, by reason.
        """
        first_days = np.array(sorted(stored_dates), dtype="datetime64[D]")
        last_days = _find_last_days(history, first_days)
        start = np.datetime64(self.start) + self._find_offset(first_days, last_days) * DAY
        sample_days = np.arange(start, np.datetime64(self.end) + DAY, self.interval * DAY)
        rows = np.searchsorted(history.days, sample_days, side="right") - 1
        is_too_early = rows < MIN_BARS - 1
        is_stale = ~is_too_early & (sample_days - history.days[rows] > np.timedelta64(MAX_CLOSURE_DAYS, "D"))
        next_session = history.exchange.find_session(history.dates[-1] + timedelta(days=1), 1)
        is_too_late = ~is_too_early & (sample_days >= np.datetime64(next_session))
        skip_counts = Counter(
            {
                f"fewer than {MIN_BARS} days of prices (they begin on {history.dates[0]})": int(is_too_early.sum()),
                f"after the last price ({history.dates[-1]})": int(is_too_late.sum()),
                "in a gap in the prices": int((is_stale & ~is_too_late).sum()),
            }
        )
        is_selected = ~(is_too_early | is_stale | is_too_late) & self._is_in_gap(sample_days, first_days, last_days)
        return np.unique(rows[is_selected]), +skip_counts

    def _find_offset(self, first_days: Days, last_days: Days) -> int:
        """The days from `start` to the grid that reproduces the most stored samples in or next to the period."""
        first_offsets, last_offsets = (
            (days - np.datetime64(self.start)).astype(int) for days in (first_days, last_days)
        )
        is_near = (last_offsets > -self.interval) & (first_offsets < (self.end - self.start).days + self.interval)
        offsets = first_offsets[is_near, None] + np.arange(min(MAX_CLOSURE_DAYS + 1, self.interval))
        matches = offsets[offsets <= last_offsets[is_near, None]] % self.interval
        return int(np.bincount(matches, minlength=1).argmax())

    def _is_in_gap(self, days: Days, first_days: Days, last_days: Days) -> NDArray[np.bool_]:
        """Whether the stored samples around each day are over an interval apart, and half an interval from it."""
        index, day_numbers = np.searchsorted(first_days, days, side="right"), days.astype(int)
        first_day_numbers = np.concatenate([[-np.inf], first_days.astype(int), [np.inf]])
        last_day_numbers = np.append(-np.inf, last_days.astype(int))
        distance = np.minimum(day_numbers - first_day_numbers[index], first_day_numbers[index + 1] - day_numbers)
        return np.asarray(
            (first_day_numbers[index + 1] - last_day_numbers[index] > self.interval) & (2 * distance >= self.interval)
        )


def _find_last_days(history: PriceHistory, days: Days) -> Days:
    """For each trading day, the last calendar day that uses its bar, such as the Sunday after a Friday."""
    next_session = np.datetime64(history.exchange.find_session(history.dates[-1] + timedelta(days=1), 1))
    next_days = np.append(history.days, next_session)[np.searchsorted(history.days, days, side="right")]
    return np.asarray(np.clip(next_days - DAY, days, days + MAX_CLOSURE_DAYS * DAY))


def _parse_horizons(value: object) -> tuple[int, ...]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    parts = text.replace(",", " ").split()
    if not parts or not all(part.isdecimal() and 1 <= int(part) <= MAX_HORIZON_DAYS for part in parts):
        raise InputError(
            f"horizons must be whole days from 1 to {MAX_HORIZON_DAYS}, such as 7,30,90, not {quote_input(value)}."
        )
    return tuple(sorted({int(part) for part in parts}))
