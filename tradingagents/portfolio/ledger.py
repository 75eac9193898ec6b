"""The append-only ledger, in SQLite."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import TypeAdapter

from tradingagents.domain.account import Entry, Trade
from tradingagents.domain.inputs import normalize_ticker
from tradingagents.infrastructure.storage import Database, build_append_only_triggers, to_seconds
from tradingagents.portfolio.state import AccountState

MIGRATIONS = [
    """
    -- `at` never decreases, so what was known at an instant is a prefix of the entries.
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, at INTEGER NOT NULL, kind TEXT NOT NULL, run TEXT NOT NULL, ticker TEXT NOT NULL,
        situation TEXT, body TEXT NOT NULL, written_at INTEGER NOT NULL DEFAULT (strftime('%s', 'now')));
    CREATE INDEX entries_by_time ON entries (at);
    CREATE INDEX entries_by_kind ON entries (kind, ticker);
    CREATE INDEX trades_by_situation ON entries (situation, at) WHERE situation IS NOT NULL;

    -- The book after an entry. Only a shortcut: the entries give the same.
    CREATE TABLE checkpoints (entry INTEGER PRIMARY KEY, book TEXT NOT NULL);
    CREATE TABLE situations (situation TEXT PRIMARY KEY, first_at INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TRIGGER on_trade AFTER INSERT ON entries WHEN NEW.situation IS NOT NULL
        BEGIN INSERT OR IGNORE INTO situations VALUES (NEW.situation, NEW.at); END;
    """
    + build_append_only_triggers("entries"),
    # Version 2 adds exits per lot, corrections, merges and statements. Its state differs, so checkpoints are rebuilt.
    "DELETE FROM checkpoints",
]

_ENTRY_ADAPTER = TypeAdapter(Entry)
_STATE_ADAPTER = TypeAdapter(AccountState)
_CHECKPOINT_INTERVAL = 1000


class PendingEntries:
    """Uncommitted `entries`, and the `state` with them applied. The given `state` is modified in place."""

    def __init__(self, state: AccountState) -> None:
        self.state = state
        self.entries: list[Entry] = []
        for entry in state.list_merges():
            self.add_entry(entry)

    def add_entry(self, entry: Entry) -> None:
        """Append `entry` and apply it. Its time is raised to the state's if it is earlier."""
        if entry.at < self.state.at:
            entry = replace(entry, at=self.state.at)
        self.state.apply_entry(entry)
        self.entries.append(entry)


class Ledger:
    """The entries in the SQLite file at `path`. `clock` returns the time that is recorded with each write."""

    def __init__(self, path: Path, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self._clock = clock
        self.database = Database(path, MIGRATIONS)
        self._head: tuple[int, AccountState] | None = None
        self._schema_version = 0

    def get_state(self, at: datetime | None = None) -> AccountState:
        """Return a copy of the state as it was known at `at`, by default with every entry applied."""
        with self.database.transaction():
            _, head = self._load_head()
            if at is None or at >= head.at:
                return PendingEntries(_copy_state(head)).state
            last_id = self.database.fetch_value(
                "SELECT id FROM entries WHERE at <= ? ORDER BY at DESC, id DESC LIMIT 1", [to_seconds(at)]
            )
            return PendingEntries(self._replay_entries(last_id or 0)).state

    @contextmanager
    def append_entries(self) -> Generator[PendingEntries]:
        """Yield pending entries under the write lock. All are committed on exit, or none after an exception."""
        with self.database.transaction() as connection:
            last_id, state = self._load_head()
            self._head, pending = None, PendingEntries(state)  # a rollback invalidates the cached state
            yield pending
            written_at = to_seconds(self._clock())
            connection.executemany(
                "INSERT INTO entries (at, kind, run, ticker, situation, body, written_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((*_serialize_entry(entry), written_at) for entry in pending.entries),
            )
            new_last_id = last_id + len(pending.entries)
            if (
                new_last_id - (self.database.fetch_value("SELECT max(entry) FROM checkpoints") or 0)
                >= _CHECKPOINT_INTERVAL
            ):
                connection.execute(
                    "INSERT INTO checkpoints VALUES (?, ?)", [new_last_id, _STATE_ADAPTER.dump_json(state).decode()]
                )
        self._head = new_last_id, state

    def list_entries(
        self,
        kinds: Sequence[str] = (),
        ticker: str | None = None,
        limit: int | None = None,
        until: datetime | None = None,
    ) -> list[Entry]:
        """Return the newest `limit` entries of `kinds` and `ticker` known by `until`, oldest first."""
        # The index is in order of id only for one kind and one ticker. Otherwise SQLite would sort every match, so
        # `+` makes it find the newest few by scanning backwards.
        kind_column, spellings = "+kind" if limit and not ticker else "kind", _list_spellings(ticker) if ticker else []
        conditions = [
            f"{kind_column} IN ({','.join('?' * len(kinds))})" if kinds else "1",
            f"ticker IN ({','.join('?' * len(spellings))})" if ticker else "1",
            f"+at <= {to_seconds(until)}" if until else "1",
        ]
        rows = self.database.fetch_rows(
            f"SELECT body FROM entries WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?",
            [*kinds, *spellings, -1 if limit is None else limit],
        )
        return [_ENTRY_ADAPTER.validate_json(body) for (body,) in reversed(rows)]

    def list_entries_after(self, instant: datetime) -> list[Entry]:
        """Return the entries with a time later than `instant`, oldest first."""
        rows = self.database.fetch_rows("SELECT body FROM entries WHERE at > ? ORDER BY at, id", [to_seconds(instant)])
        return [_ENTRY_ADAPTER.validate_json(body) for (body,) in rows]

    def find_last_snapshot(self, pending: PendingEntries) -> tuple[Entry | None, AccountState]:
        """Return the last snapshot in `pending` or else in the ledger, if any, and the state before its session."""
        snapshots = [entry for entry in pending.entries if entry.kind == "snapshot"]
        if not (snapshots := snapshots or self.list_entries(["snapshot"], limit=1)):
            return None, AccountState()
        state = self.get_state(snapshots[-1].at - timedelta(seconds=1))
        for entry in pending.entries:
            if entry.at < snapshots[-1].at:
                state.apply_entry(entry)
        return snapshots[-1], state

    def get_entry_lag(self) -> timedelta:
        """Return the time from the date of the last decision or import to its write, or zero if there is none."""
        query = (
            "SELECT written_at - at FROM entries WHERE +kind IN ('decision', 'transfer', 'statement') "
            "ORDER BY id DESC LIMIT 1"
        )
        return timedelta(seconds=self.database.fetch_value(query) or 0)

    def list_situations(self, at: datetime) -> list[str]:
        """Return the distinct opening situations of the trades that had closed by `at`."""
        rows = self.database.fetch_rows("SELECT situation FROM situations WHERE first_at <= ?", [to_seconds(at)])
        return [situation for (situation,) in rows]

    def find_trades(self, situation: str, at: datetime, count: int) -> list[Trade]:
        """Return up to `count` trades that opened in `situation` and had closed by `at`, newest first."""
        rows = self.database.fetch_rows(
            "SELECT body FROM entries WHERE situation = ? AND at <= ? ORDER BY at DESC, id DESC LIMIT ?",
            [situation, to_seconds(at), count],
        )
        return [trade for (body,) in rows if (trade := _ENTRY_ADAPTER.validate_json(body).trade)]

    def _load_head(self) -> tuple[int, AccountState]:
        last_id = self.database.fetch_value("SELECT max(id) FROM entries") or 0
        # A restore replaces the entries in place, and changes the schema version.
        schema_version = self.database.fetch_value("PRAGMA schema_version")
        if self._head is None or self._head[0] != last_id or self._schema_version != schema_version:
            self._schema_version = schema_version
            self._head = last_id, self._replay_entries(last_id)
        return self._head

    def _replay_entries(self, last_id: int) -> AccountState:
        checkpoints = self.database.fetch_rows(
            "SELECT * FROM checkpoints WHERE entry <= ? ORDER BY entry DESC LIMIT 1", [last_id]
        )
        first_id, state = (
            (checkpoints[0][0], _STATE_ADAPTER.validate_json(checkpoints[0][1])) if checkpoints else (0, AccountState())
        )
        for (body,) in self.database.fetch_rows(
            "SELECT body FROM entries WHERE id > ? AND id <= ?", [first_id, last_id]
        ):
            state.apply_entry(_ENTRY_ADAPTER.validate_json(body))
        return state


def _copy_state(state: AccountState) -> AccountState:
    return _STATE_ADAPTER.validate_json(_STATE_ADAPTER.dump_json(state))  # several times faster than deepcopy


def _list_spellings(ticker: str) -> list[str]:
    # Version 1 stored a share class as it was typed.
    hyphenated = ticker.replace(".", "-")
    return [ticker, hyphenated] if hyphenated != ticker and normalize_ticker(hyphenated) == ticker else [ticker]


def _serialize_entry(entry: Entry) -> tuple[object, ...]:
    situation = entry.trade.thesis.situation if entry.trade else None
    body = _ENTRY_ADAPTER.dump_json(entry, exclude_defaults=True).decode()
    return to_seconds(entry.at), entry.kind, entry.run, entry.ticker, situation or None, body
