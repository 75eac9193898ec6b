"""A stock's earnings releases, aligned with its bars. No row depends on a release that is unannounced at its close."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np

from tradingagents.domain.arrays import Bools, Floats, Ints
from tradingagents.domain.earnings import EarningsOutlook, EarningsReaction, EarningsRelease
from tradingagents.domain.market import SIGMA_HORIZONS
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory

PAST_REACTION_COUNT = 8

_QUARTER_DAYS, _YEAR_DAYS = 91, 364
# An estimate that has been overdue for this long is replaced by the one a quarter later.
_MAX_OVERDUE_DAYS = 30
# With no release for this long, the next one is not estimated.
_MAX_AGE_DAYS = 400
# The error of an estimated date has a Cauchy distribution with this scale, since a few dates move by weeks.
_ERROR_SCALE_DAYS = 2
_MIN_PROBABILITY = 0.05


def estimate_next_date(dates: Sequence[date]) -> date:
    """Return the likely date of the release after `dates`, which are ascending and not empty.

    It is 52 weeks after the corresponding release of the year before, and without one 13 weeks after the last.
    """
    last = dates[-1]
    anniversaries = [day + timedelta(_YEAR_DAYS) for day in dates[-6:]]
    gaps = [(day - last).days for day in anniversaries]
    # A company that reports twice a year has only two releases in a year, the earlier about 26 weeks before the last.
    is_half_yearly = len(dates) >= 3 and abs((last - dates[-3]).days - _YEAR_DAYS) < _MAX_OVERDUE_DAYS
    period = _QUARTER_DAYS * (1 + is_half_yearly)
    return last + timedelta(next((gap for gap in gaps if abs(gap - period) < _MAX_OVERDUE_DAYS), period))


class EarningsCalendar:
    """The `releases` of a stock, oldest first and not empty, on the bars of its `history`."""

    def __init__(self, history: PriceHistory, releases: Sequence[EarningsRelease]) -> None:
        self._history, self._releases = history, releases
        self._days = history.days.astype(np.int64)
        self._dates = [release.date for release in releases]
        self._announced_at = np.array([to_seconds(release.announced_at) for release in releases])
        # The last close before the release is that of the previous session for `bmo`, and of its date for `amc`.
        self._earliest_days = self._find_sessions([release.timing != "amc" for release in releases])
        self._latest_days = self._find_sessions([release.timing == "bmo" for release in releases])
        self._first_rows = np.searchsorted(self._days, self._earliest_days, side="right")
        self._last_rows = np.searchsorted(self._days, self._latest_days, side="right")

    def _find_sessions(self, days_back: Sequence[int]) -> Ints:
        find_session = self._history.exchange.find_session
        sessions = [find_session(day - timedelta(back), -1) for day, back in zip(self._dates, days_back, strict=True)]
        return np.array(sessions, "datetime64[D]").astype(np.int64)

    @cached_property
    def _moves(self) -> Floats:
        """Per release, the return over the sessions that it affected; NaN if the bars do not cover them."""
        prices, last_row = self._history.columns["adj_close"], len(self._days) - 1
        starts, ends = np.maximum(self._first_rows - 1, 0), np.minimum(self._last_rows, last_row)
        is_covered = (self._first_rows > 0) & (self._last_rows <= last_row)
        is_covered &= self._days[ends] - self._days[starts] <= MAX_CLOSURE_DAYS
        return np.where(is_covered, prices[ends] / prices[starts] - 1, np.nan)

    def get_outlook(self, row: int, as_of: datetime) -> EarningsOutlook | None:
        """Return what is known at `as_of`, when `row` is the last closed bar; None if no release is known."""
        count = bisect_right(self._releases, as_of, key=lambda release: release.known_at)
        reactions = tuple(
            EarningsReaction(
                release.date,
                release.timing,
                float(self._moves[index])
                if self._last_rows[index] <= row and np.isfinite(self._moves[index])
                else None,
                release.surprise,
            )
            for index, release in list(enumerate(self._releases[:count]))[-PAST_REACTION_COUNT:]
        )
        if upcoming := next((release for release in self._releases[count:] if release.announced_at <= as_of), None):
            return EarningsOutlook(upcoming.date, upcoming.timing, False, reactions)
        if not count:
            return None
        exchange = self._history.exchange
        today = exchange.get_local_date(as_of)
        if (today - self._dates[count - 1]).days > _MAX_AGE_DAYS:
            return EarningsOutlook(None, None, True, reactions)
        estimate = estimate_next_date(self._dates[:count])
        estimate += timedelta(int(_count_postponement_days(np.array((today - estimate).days))))
        next_date = exchange.find_session(max(estimate, today + timedelta(1)), 1)
        return EarningsOutlook(next_date, reactions[-1].timing, True, reactions)

    def compute_columns(self) -> dict[str, Floats]:
        """Return arrays with one value per bar, which are NaN where the value is unknown.

        Returns:
            `is_reaction`: 1 on a bar that a release affected, else 0.
            `reaction`: on the last bar that a release affected, the return over those bars.
            `last_reaction`, `last_surprise`, `days_since_earnings`: of the latest release whose reaction is complete.
            `days_to_earnings`: the calendar days to the next release.
            `days_to_last_close`: the calendar days to the last close before it.
            `releases_<days>`: the expected number of releases within each of SIGMA_HORIZONS.
        """
        row_count, closes_at = len(self._days), self._history.closes_at
        is_reaction, reaction = np.zeros(row_count), np.full(row_count, np.nan)
        for rows in (self._first_rows, self._last_rows):
            is_known = (rows > 0) & (rows < row_count)
            is_known[is_known] = self._announced_at[is_known] <= closes_at[rows[is_known]]
            is_reaction[rows[is_known]] = 1
        reaction[self._last_rows[is_known]] = self._moves[is_known]

        release_days = np.array(self._dates, "datetime64[D]").astype(np.int64)
        past_counts = np.searchsorted(self._last_rows, np.arange(row_count), side="right")
        previous = np.maximum(past_counts - 1, 0)
        ages = self._days - release_days[previous]
        has_previous = (past_counts > 0) & (ages <= _MAX_AGE_DAYS) & (self._announced_at[previous] <= closes_at)
        surprises = np.array([release.surprise for release in self._releases], np.float64)
        past = {
            "last_reaction": self._moves[previous],
            "last_surprise": surprises[previous],
            "days_since_earnings": ages,
        }

        estimates = [estimate_next_date(self._dates[: index + 1]) for index in range(len(release_days))]
        estimated_days = np.array(estimates, "datetime64[D]").astype(np.int64)
        upcoming, is_announced, following_days = self._find_upcoming(past_counts, estimated_days)
        # The next release is assumed to have the timing of the one before. Offsets are in days from each bar.
        timing_offsets = np.array([{"bmo": -1, "amc": 0, None: -0.5}[release.timing] for release in self._releases])
        estimate = estimated_days[previous] - self._days
        estimate += _count_postponement_days(-estimate)
        estimated_close = estimate + timing_offsets[previous]
        following_close = np.where(
            is_announced, following_days + timing_offsets[upcoming] - self._days, estimated_close + _QUARTER_DAYS
        )
        earliest, latest = self._earliest_days[upcoming] - self._days, self._latest_days[upcoming] - self._days
        future = {
            "days_to_earnings": np.where(is_announced, release_days[upcoming] - self._days, estimate.clip(1)).clip(0),
            "days_to_last_close": np.where(is_announced, latest, estimated_close).clip(0),
        }
        elapsed = _compute_error_probability(-0.5 - estimated_close)
        for horizon in SIGMA_HORIZONS:
            announced = 0.5 * ((earliest >= 0) & (earliest < horizon)) + 0.5 * (latest < horizon)
            estimated = (_compute_error_probability(horizon - 0.5 - estimated_close) - elapsed) / (1 - elapsed)
            terms = np.where(is_announced, announced, estimated), _compute_error_probability(horizon - following_close)
            future[f"releases_{horizon}"] = np.add(
                *(np.where(term < _MIN_PROBABILITY, 0, term.round(2)) for term in terms)
            )
        return (
            {"is_reaction": is_reaction, "reaction": reaction}
            | {name: np.where(has_previous, values, np.nan) for name, values in past.items()}
            | {name: np.where(has_previous | is_announced, values, np.nan) for name, values in future.items()}
        )

    def _find_upcoming(self, past_counts: Ints, estimated_days: Ints) -> tuple[Ints, Bools, Ints]:
        """Return, per bar, the next announced release's index, whether there is one, and the estimated day after it.

        Args:
            past_counts: Per bar, the number of releases whose reaction is complete.
            estimated_days: Per release, the estimated day of the following one.
        """
        announced_at, closes_at = self._announced_at, self._history.closes_at
        upcoming = np.minimum(past_counts, len(announced_at) - 1)
        is_announced = (past_counts < len(announced_at)) & (announced_at[upcoming] <= closes_at)
        following_days = estimated_days[upcoming]
        # A release that is announced before an earlier one is the next known release until then.
        for index in np.flatnonzero(announced_at < np.maximum.accumulate(announced_at)):
            for row in np.flatnonzero(~is_announced & (past_counts < index) & (announced_at[index] <= closes_at)):
                estimate = estimate_next_date([*self._dates[: past_counts[row]], self._dates[index]])
                upcoming[row], is_announced[row] = index, True
                following_days[row] = np.datetime64(estimate, "D").astype(np.int64)
        return upcoming, is_announced, following_days


def _count_postponement_days(overdue_days: Ints) -> Ints:
    return _QUARTER_DAYS * np.maximum(-((_MAX_OVERDUE_DAYS - overdue_days) // _QUARTER_DAYS), 0)


def _compute_error_probability(days: Floats) -> Floats:
    """Return the probability that a release is at most `days` later than its estimate."""
    return 0.5 + np.arctan(days / _ERROR_SCALE_DAYS) / np.pi
