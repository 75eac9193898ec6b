"""Converts a running job's events to rows, and buffers them so that no role waits for a commit."""

import threading
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from tradingagents.domain.events import Event, ProgressUpdated, RoleFinished, RoleStarted, TickerFailed
from tradingagents.domain.text import compute_digest
from tradingagents.jobs.records import EventKind
from tradingagents.reports.formatting import format_turn


@dataclass(frozen=True)
class EventRow:
    """An event to store. Its `key` is the same in every attempt of the job, so a resumed job adds no duplicate."""

    key: str
    kind: EventKind
    data: dict[str, Any]


class EventBuffer:
    """The listener of one attempt. Only the latest progress of each task is kept.

    Args:
        includes_roles: Whether to keep role and ticker events, of which a backtest has too many.
    """

    def __init__(self, includes_roles: bool) -> None:
        self._includes_roles = includes_roles
        self._rows: dict[str, EventRow] = {}
        self._occurrences = Counter[str]()
        self._lock = threading.Lock()

    def add_event(self, event: Event) -> None:
        """Buffer `event`, from any thread."""
        with self._lock:
            if isinstance(event, ProgressUpdated):
                row = EventRow(f"progress:{event.task}", "progress", asdict(event))
            elif self._includes_roles:
                kind, data = _describe_event(event)
                digest = compute_digest(kind, event.ticker, data.get("title"), data.get("text"))
                self._occurrences[digest] += 1
                row = EventRow(f"{digest}:{self._occurrences[digest]}", kind, data)
            else:
                return
            self._rows[row.key] = row

    def list_rows(self) -> list[EventRow]:
        """Return the buffered rows, oldest first."""
        with self._lock:
            return list(self._rows.values())

    def remove_rows(self, rows: list[EventRow]) -> None:
        """Remove `rows` once they are stored. Progress that has replaced one of them stays."""
        with self._lock:
            for row in rows:
                if self._rows.get(row.key) is row:
                    del self._rows[row.key]


def _describe_event(event: RoleStarted | RoleFinished | TickerFailed) -> tuple[EventKind, dict[str, Any]]:
    if not isinstance(event, RoleFinished):
        return "role_started" if isinstance(event, RoleStarted) else "ticker_failed", asdict(event)
    turn = event.turn
    fields = {
        name: getattr(turn, name) for name in ("title", "role", "round", "reply", "notes", "unverified", "seconds")
    }
    return "role_finished", {"ticker": event.ticker, "text": format_turn(turn), "usage": asdict(turn.usage), **fields}
