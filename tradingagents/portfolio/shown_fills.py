"""Fills that a read has shown and the ledger does not have yet, in a SQLite file beside the ledger.

A read cannot write to the ledger, because that would advance the account's clock. It also cannot recompute a fill
each time, because prices and settings change. So each day's entries are stored under a digest of the state that they
follow, and are replayed whenever the account is in that state.
"""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from itertools import groupby
from pathlib import Path

from pydantic import TypeAdapter

from tradingagents.domain.account import Entry
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import Database
from tradingagents.portfolio.ledger import PendingEntries
from tradingagents.portfolio.state import AccountState

MIGRATIONS = ["CREATE TABLE shown (book_digest TEXT PRIMARY KEY, entries TEXT NOT NULL)"]

_STATE_ADAPTER = TypeAdapter(AccountState)
_ENTRIES_ADAPTER = TypeAdapter(list[Entry])


def get_shown_fills_path(ledger_path: Path) -> Path:
    """Return the path of the file that belongs to the ledger at `ledger_path`."""
    return ledger_path.with_name(f"{ledger_path.stem}.shown{ledger_path.suffix}")


class ShownFills:
    """The shown fills of the ledger at `ledger_path`. The file is created when the first one is saved."""

    def __init__(self, ledger_path: Path) -> None:
        self._path = get_shown_fills_path(ledger_path)

    def replay_entries(self, pending: PendingEntries, until: datetime | None = None) -> bool:
        """Add to `pending` the saved entries that follow its state, up to `until`. Return whether none remains."""
        if not self._path.exists():
            return True
        with closing(Database(self._path, MIGRATIONS)) as database:
            while body := database.fetch_value(
                "SELECT entries FROM shown WHERE book_digest = ?", [_hash_state(pending.state)]
            ):
                entries = _ENTRIES_ADAPTER.validate_json(body)
                if until is not None and entries[0].at > max(until, pending.state.at):
                    return False
                for entry in entries:
                    pending.add_entry(entry)
        return True

    def save_entries(self, state: AccountState, entries: Sequence[Entry]) -> None:
        """Store `entries` through the day of their last fill. They follow `state`, which this modifies."""
        last_fill_at = max((entry.at for entry in entries if entry.kind == "fill"), default=None)
        if last_fill_at is None:
            return
        rows = []
        for _, group in groupby((entry for entry in entries if entry.at <= last_fill_at), lambda entry: entry.at):
            simultaneous = list(group)
            rows.append((_hash_state(state), _ENTRIES_ADAPTER.dump_json(simultaneous, exclude_defaults=True).decode()))
            for entry in simultaneous:
                state.apply_entry(entry)
        with closing(Database(self._path, MIGRATIONS)) as database, database.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO shown VALUES (?, ?)", rows)


def _hash_state(state: AccountState) -> str:
    # A goal, or a decision that places no order, changes only the excluded fields and has no effect on fills.
    return compute_digest(_STATE_ADAPTER.dump_json(state, exclude={"at", "day", "goal"}))
