"""Earnings releases, and what is known about them at an instant."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

# Before the market opens, or after it closes.
Timing = Literal["bmo", "amc"]


@dataclass(frozen=True, slots=True)
class EarningsRelease:
    """One release, past or scheduled.

    Attributes:
        date: The local date of the release.
        timing: Its time of day, or None if that is unknown.
        announced_at: When its date became known.
        known_at: When its results became known: before the open for `bmo`, and otherwise after the close.
        eps_estimate: The consensus earnings per share.
        eps_actual: The reported earnings per share.
        surprise: The excess of the reported figure over the estimate, as a fraction.
    """

    date: dt.date
    timing: Timing | None
    announced_at: dt.datetime
    known_at: dt.datetime
    eps_estimate: float | None = None
    eps_actual: float | None = None
    surprise: float | None = None


@dataclass(frozen=True, slots=True)
class EarningsReaction:
    """A past release: its `surprise`, and the stock's `move` over the sessions that it affected, both as fractions.

    `move` is None until the last of those sessions has closed.
    """

    date: dt.date
    timing: Timing | None
    move: float | None
    surprise: float | None


@dataclass(frozen=True, slots=True)
class EarningsOutlook:
    """What is known about a stock's releases at an instant.

    Attributes:
        next_date: The date of the next release, or None if it can be neither known nor estimated.
        timing: Its time of day, or None if that is unknown.
        is_estimate: Whether `next_date` is estimated from earlier dates, and not announced.
        past_reactions: The latest releases whose results are known, oldest first.
    """

    next_date: dt.date | None
    timing: Timing | None
    is_estimate: bool
    past_reactions: tuple[EarningsReaction, ...]
