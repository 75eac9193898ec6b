"""The typed events that a job emits while it runs."""

from collections.abc import Callable
from dataclasses import dataclass

from tradingagents.domain.decision import Turn


@dataclass(frozen=True, slots=True)
class RoleStarted:
    """The role with the display name `title` has started its turn on `ticker`."""

    ticker: str
    title: str


@dataclass(frozen=True, slots=True)
class RoleFinished:
    """A role has completed `turn` on `ticker`."""

    ticker: str
    turn: Turn


@dataclass(frozen=True, slots=True)
class TickerFailed:
    """The analysis of `ticker` has failed. The other tickers continue."""

    ticker: str


@dataclass(frozen=True, slots=True)
class ProgressUpdated:
    """`completed_count` of the `total_count` units of `task` are complete."""

    task: str
    completed_count: int
    total_count: int


type Event = RoleStarted | RoleFinished | TickerFailed | ProgressUpdated
# Receives a job's events. It is called from any thread.
type EventListener = Callable[[Event], None]
# Receives the fields of a ProgressUpdated event.
type ProgressCallback = Callable[[str, int, int], None]


def ignore_event(event: Event) -> None:
    """Discard `event`. This is the default EventListener."""


def ignore_progress(task: str, completed_count: int, total_count: int) -> None:
    """Discard a progress update. This is the default ProgressCallback."""
