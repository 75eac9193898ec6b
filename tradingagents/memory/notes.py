"""Text memories, and the feedback on every memory, in SQLite."""

import json
import threading
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

from cachetools import LRUCache

from tradingagents.domain.memory import SHARED, Layer, Note, NoteKind
from tradingagents.infrastructure.storage import Database, from_seconds, to_seconds
from tradingagents.memory.ranking import UNLIMITED_SECONDS, FeedbackEvent, get_max_lifetime, get_uncited_lifetime
from tradingagents.settings.ranker import DEFAULT_RANKER, Ranker

# The layer that limits how long each kind can be recalled if no decision cites it. None means no limit.
_SHARED_LAYERS: dict[NoteKind, Layer | None] = {"news": "shallow", "post": "shallow", "filing": None}
_ROLE_LAYERS: dict[NoteKind, Layer | None] = {"reflection": "shallow", "review": "deep", "advice": None}
_NOTE_CACHE_SIZE = 50_000


class Feedback(NamedTuple):
    """The result of one decision for one memory that it cited.

    Attributes:
        role: The role that cited the memory.
        memory: The memory's id.
        decision: The decision's key.
        known_at: When the outcome became known, in epoch seconds.
        win: 1 if the decision was right, otherwise -1.
    """

    role: str
    memory: str
    decision: str
    known_at: int
    win: int


class NoteStore:
    """The notes and feedback in `database`. Every read omits removed advice."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._note_cache: LRUCache[int, Note] = LRUCache(_NOTE_CACHE_SIZE)
        self._events: dict[str, dict[str, list[FeedbackEvent]]] = defaultdict(dict)
        self._last_event_row_id = 0

    def add_notes(self, notes: Iterable[Note]) -> int:
        """Store each of `notes` unless its id is already visible as early, and return the number stored."""
        with self._database.transaction() as connection:
            return connection.executemany(
                "INSERT INTO notes SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11 WHERE NOT EXISTS "
                "(SELECT 1 FROM notes WHERE id = ?1 AND (visible_at IS NULL OR visible_at <= ?10))",
                [_to_row(self.resolve_id(note)) for note in notes],
            ).rowcount

    def resolve_id(self, note: Note) -> Note:
        """Return `note` with the id of the stored copy of the same shared item, if there is one.

        An id is a digest that includes the ticker, so an item stored under `BRK-B` has another id under `BRK.B`.
        """
        if note.role != SHARED or note.known_at is None or "." not in (note.ticker or ""):
            return note
        stored_id = self._database.fetch_value(
            "SELECT id FROM notes WHERE role = ? AND kind = ? AND known_at = ? AND ticker = ? AND situation = ?",
            [SHARED, note.kind, to_seconds(note.known_at), note.ticker, note.situation],
        )
        return replace(note, id=stored_id) if stored_id else note

    def add_feedback(self, feedback: Iterable[Feedback]) -> None:
        """Store `feedback`, once for each role, memory and decision."""
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO feedback VALUES (?, ?, ?, ?, ?)", feedback)

    def get_feedback_events(self, role: str) -> Mapping[str, Sequence[FeedbackEvent]]:
        """Return the feedback events of `role` by memory id, oldest first. No time cutoff is applied."""
        with self._lock:
            for row_id, owner, memory_id, known_at, win in self._database.fetch_rows(
                "SELECT rowid, role, memory, known_at, win FROM feedback WHERE rowid > ?", [self._last_event_row_id]
            ):
                insort(self._events[owner].setdefault(memory_id, []), (known_at, win))
                self._last_event_row_id = row_id
            return self._events[role]

    def list_recallable(self, role: str, ticker: str, now: int, ranker: Ranker = DEFAULT_RANKER) -> list[Note]:
        """Return the notes that `role` can recall for `ticker` at `now`, in epoch seconds, under `ranker`.

        The result can include expired notes; `rank_candidates` removes those.
        """
        queries, parameters = [], []
        for owner, layers in ((role, _ROLE_LAYERS), (SHARED, _SHARED_LAYERS)):
            for kind, layer in layers.items():
                lifetime = get_uncited_lifetime(layer, ranker) if layer else UNLIMITED_SECONDS
                query = (
                    "SELECT rowid FROM notes WHERE role = ? AND kind = ? "
                    "AND known_at BETWEEN ? AND ? AND visible_at <= ?"
                )
                values: list[object] = [owner, kind, now - lifetime, now, now]
                if kind == "advice":
                    query += " AND id NOT IN removals"
                if owner == SHARED:
                    query += " AND ticker = ?"
                    values.append(ticker)
                queries.append(query)
                parameters += values
        queries.append(
            "SELECT n.rowid FROM feedback f CROSS JOIN notes n ON n.id = f.memory WHERE f.role = ? "
            "AND f.memory NOT LIKE 'lesson:%' AND (n.kind != 'advice' OR n.id NOT IN removals) "
            "AND f.known_at BETWEEN ? AND ? AND visible_at <= ? AND (n.role = f.role OR ticker = ?)"
        )
        parameters += [role, now - get_max_lifetime(ranker), now, now, ticker]
        return self._load_notes(
            [row_id for (row_id,) in self._database.fetch_rows(" UNION ".join(queries), parameters)]
        )

    def list_by_role(self, role: str) -> list[Note]:
        """Return all notes of `role`. No time cutoff is applied."""
        return [
            _parse_note(row) for row in self._database.fetch_rows("SELECT * FROM active_notes WHERE role = ?", [role])
        ]

    def list_advice(self, ids: Sequence[str] | None = None) -> list[Note]:
        """Return the advice with `ids`, or all advice, oldest first. Each has the earliest date that it was given."""
        condition = "" if ids is None else "AND id IN (SELECT value FROM json_each(?))"
        rows = self._database.fetch_rows(
            f"SELECT *, min(visible_at) FROM active_notes WHERE kind = 'advice' {condition} "
            "GROUP BY id ORDER BY visible_at, id",
            [] if ids is None else [json.dumps(ids)],
        )
        return [_parse_note(row[:-1]) for row in rows]

    def add_removals(self, ids: Iterable[str]) -> None:
        """Record that the advice with `ids` is removed, whether it is stored now or later."""
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO removals VALUES (?)", ([note_id] for note_id in ids))

    def list_removals(self) -> list[str]:
        """Return the sorted ids of the removed advice."""
        return [note_id for (note_id,) in self._database.fetch_rows("SELECT id FROM removals ORDER BY id")]

    def list_situations(self, role: str) -> list[str]:
        """Return the distinct situations of the notes of `role`."""
        rows = self._database.fetch_rows("SELECT DISTINCT situation FROM active_notes WHERE role = ?", [role])
        return [text for (text,) in rows]

    def count_by_role(self) -> dict[str, int]:
        """Return the number of distinct note ids, by role."""
        return dict(self._database.fetch_rows("SELECT role, count(DISTINCT id) FROM active_notes GROUP BY role"))

    def __iter__(self) -> Iterator[Note]:
        return map(_parse_note, self._database.fetch_rows("SELECT * FROM active_notes"))

    def list_feedback(self) -> list[Feedback]:
        """Return all feedback, in insertion order."""
        return [Feedback(*row) for row in self._database.fetch_rows("SELECT * FROM feedback")]

    def _load_notes(self, row_ids: list[int]) -> list[Note]:
        with self._lock:
            notes = {row_id: self._note_cache[row_id] for row_id in row_ids if row_id in self._note_cache}
            if missing_ids := [row_id for row_id in row_ids if row_id not in notes]:
                for row_id, *row in self._database.fetch_rows(
                    "SELECT rowid, * FROM notes WHERE rowid IN (SELECT value FROM json_each(?))",
                    [json.dumps(missing_ids)],
                ):
                    notes[row_id] = self._note_cache[row_id] = _parse_note(row)
        return [notes[row_id] for row_id in row_ids]


def _to_row(note: Note) -> tuple[object, ...]:
    day = note.date.isoformat() if note.date else None
    instants = (to_seconds(instant) if instant else None for instant in (note.known_at, note.visible_at))
    return (
        note.id,
        note.role,
        note.kind,
        note.layer,
        note.situation,
        note.text,
        note.ticker,
        day,
        *instants,
        note.form,
    )


def _parse_note(row: Sequence[Any]) -> Note:
    note_id, role, kind, layer, situation, text, ticker, day, known_at, visible_at, form = row
    known_at, visible_at = (None if seconds is None else from_seconds(seconds) for seconds in (known_at, visible_at))
    day = date.fromisoformat(day) if day else None
    return Note(note_id, role, kind, layer, situation, text, ticker, day, known_at, visible_at, form)
