"""Free-text search in one role's memory."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from typing import Literal, TypedDict

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, end_of_day, parse_date
from tradingagents.domain.memory import Layer, Note, NoteKind, parse_role
from tradingagents.domain.text import quote_input
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.learning.advice import validate_text
from tradingagents.learning.lessons import format_lesson, format_lesson_id
from tradingagents.memory.bank import MemoryBank
from tradingagents.memory.index import EPISODES
from tradingagents.memory.ranking import compute_layer_state, get_lesson_layer

MAX_MATCHES = 1_000_000

# The class syntax cannot declare the key "return".
_OutcomeFields = TypedDict("_OutcomeFields", {"horizon": int, "return": float, "drawdown": float}, total=False)


class Match(_OutcomeFields):
    """One search result. A lesson also has `horizon`, in days, and `return` and `drawdown`, as fractions.

    Attributes:
        id: The memory's id.
        kind: The memory's kind.
        ticker: Its ticker, or None.
        date: Its ISO date, or None.
        known_at: The ISO instant at which it became known.
        layer: Its layer at the time of the search.
        matched_situation: The text that was compared with the query.
        recommendation: The memory's text.
        similarity_score: The cosine similarity, clamped to [0, 1].
    """

    id: str
    kind: NoteKind | Literal["lesson"]
    ticker: str | None
    date: str | None
    known_at: str | None
    layer: Layer
    matched_situation: str
    recommendation: str
    similarity_score: float


class RoleMemory:
    """The memory of `role` in `bank`. A search prefers lessons whose horizon is nearest to `horizon_days`."""

    def __init__(self, bank: MemoryBank, role: str, horizon_days: int) -> None:
        self.role = parse_role(role)
        self._bank = bank
        self._horizon_days = horizon_days

    def search_text(self, current_situation: str, n_matches: int = 1, as_of: DateLike | None = None) -> list[Match]:
        """Return the `n_matches` memories that are most similar to `current_situation`, best first.

        With `as_of`, only those known by the end of that day in UTC, or by that instant if it has a time zone.

        Raises:
            InputError: An argument is invalid.
        """
        query = validate_text(current_situation, "search text")
        if not isinstance(n_matches, int) or not 1 <= n_matches <= MAX_MATCHES:
            raise InputError(f"The number of matches must be from 1 to {MAX_MATCHES:,}, not {quote_input(n_matches)}.")
        if isinstance(as_of, datetime) and as_of.tzinfo:
            until = to_seconds(as_of)
        else:
            until = to_seconds(end_of_day(date.max if as_of is None else parse_date(as_of)))
        matches = [
            *islice(self._search_notes(query, until, n_matches), n_matches),
            *islice(self._search_lessons(query, until, n_matches), n_matches),
        ]
        return sorted(matches, key=lambda match: -match["similarity_score"])[:n_matches]

    def _search_lessons(self, query: str, until: int, max_count: int) -> Iterator[Match]:
        episodes = self._bank.episodes
        for description, cosine in self._bank.index.find_nearest(
            EPISODES, query, episodes.list_descriptions(), max_count
        ):
            for episode in episodes.find_by_description(description, until, self._horizon_days, max_count):
                (outcome,) = episode.outcomes
                lesson = Note(
                    format_lesson_id(episode, outcome),
                    self.role,
                    "advice",
                    get_lesson_layer(outcome.horizon),
                    description,
                    format_lesson(self.role, episode, outcome),
                    episode.ticker,
                    episode.date,
                    outcome.known_at,
                )
                yield {
                    **self._build_match(lesson, cosine, until),
                    "kind": "lesson",
                    "horizon": outcome.horizon,
                    "return": outcome.total_return,
                    "drawdown": outcome.drawdown,
                }

    def _search_notes(self, query: str, until: int, max_count: int) -> Iterator[Match]:
        notes_by_situation: dict[str, dict[str, Note]] = {}
        for note in self._bank.notes.list_by_role(self.role):
            visible_notes = notes_by_situation.setdefault(note.situation, {})
            if note.visible_at and to_seconds(note.visible_at) <= until:
                visible_notes[note.id] = note
        for situation, cosine in self._bank.index.find_nearest(self.role, query, list(notes_by_situation), max_count):
            for note in reversed(notes_by_situation[situation].values()):
                yield self._build_match(note, cosine, until)

    def _build_match(self, note: Note, cosine: float, until: int) -> Match:
        events = self._bank.notes.get_feedback_events(self.role).get(note.id, ())
        return {
            "id": note.id,
            "kind": note.kind,
            "ticker": note.ticker,
            "date": note.date.isoformat() if note.date else None,
            "known_at": note.known_at.isoformat() if note.known_at else None,
            "layer": compute_layer_state(note.layer, None, events, until, self._bank.ranker).layer,
            "matched_situation": note.situation,
            "recommendation": note.text,
            "similarity_score": round(min(max(cosine, 0.0), 1.0), 6),
        }
