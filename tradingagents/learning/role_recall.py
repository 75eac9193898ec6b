"""One role's selection of lessons, cases and notes: filtered by its concern, ranked by layer, without repeats."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from tradingagents.domain.descriptions import format_lesson_effect
from tradingagents.domain.lesson import Lesson
from tradingagents.domain.market import Outcome
from tradingagents.domain.memory import SHARED, Episode, Memory, Note
from tradingagents.domain.text import truncate_text
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.learning.fact_notes import format_tone_tag, get_summary_tone, is_substantive
from tradingagents.learning.lessons import format_lesson, is_role_concern
from tradingagents.market_data.sentences import is_repeat, split_sentences
from tradingagents.memory.ranking import Candidate, FeedbackEvent, RankedMemory, get_lesson_layer, rank_candidates
from tradingagents.settings.ranker import DEFAULT_RANKER, Ranker

MAX_LESSONS, MAX_CASES = 3, 3
# The floor on a case's cosine with the query. Notes have none: the cosine of a headline with a description of prices
# is highest for market commentary, so news and posts are filtered by `is_substantive` instead.
MIN_CASE_COSINE = 0.55
# Stocks move together, so cases that start closer than this are one market event.
_MIN_CASE_GAP_DAYS = 14
_MAX_SITUATION_CHARS, _MAX_TEXT_CHARS = 400, 900
# The tone of the news, posts and filings that are of no use to a role.
_EXCLUDED_TONES = {"bull": "negative", "bear": "positive", "risk_manager": "positive"}


class Case(NamedTuple):
    """One `outcome` of `episode`, with the `roles` to which it says something."""

    episode: Episode
    outcome: Outcome
    roles: Sequence[str]


@dataclass(frozen=True)
class RoleRecall:
    """Selects the memories of one role at one instant.

    Attributes:
        role: The memory's owner.
        as_of: The instant.
        cosines: The cosine of each candidate's situation or condition with the role's query.
        events: The role's feedback, by memory id.
        top_k: The maximum number of lessons, of cases and of notes in each layer.
        ranker: The constants of the ranking.
    """

    role: str
    as_of: datetime
    cosines: Mapping[str, float]
    events: Mapping[str, Sequence[FeedbackEvent]]
    top_k: int
    ranker: Ranker = DEFAULT_RANKER

    def select_lessons(self, lessons: Sequence[Lesson]) -> list[Memory]:
        """Return the best of `lessons` that concern the role, with each condition once for each measure."""
        by_id = {lesson.id: lesson for lesson in lessons if is_role_concern(self.role, lesson)}
        # A lesson is recomputed for each date, so it does not age.
        candidates = [
            Candidate(lesson.id, get_lesson_layer(lesson.horizon), None, True, True, self.cosines[lesson.condition])
            for lesson in by_id.values()
        ]
        selected: dict[tuple[str, str], Memory] = {}
        for ranked in _interleave(self._rank(candidates, self.top_k)):
            lesson = by_id[ranked.id]
            texts = lesson.condition, format_lesson_effect(lesson)
            memory = Memory(ranked.id, self.role, "lesson", None, None, self.as_of, ranked.layer, *texts, *ranked[2:])
            selected.setdefault((lesson.condition, lesson.measure), memory)
        return list(selected.values())[:MAX_LESSONS]

    def select_cases(self, cases: Mapping[str, Case]) -> list[Memory]:
        """Return the best of `cases`, by memory id, that say something to the role and differ in date and ticker."""
        candidates = [
            Candidate(memory_id, get_lesson_layer(outcome.horizon), to_seconds(outcome.known_at), True, True, cosine)
            for memory_id, (episode, outcome, roles) in cases.items()
            if self.role in roles and (cosine := self.cosines[episode.situation.description]) >= MIN_CASE_COSINE
        ]
        ticker_count = len({cases[candidate.id].episode.ticker for candidate in candidates})
        max_per_ticker = 1 if ticker_count >= MAX_CASES else 2
        episodes: list[Episode] = []

        def is_distinct(ranked: RankedMemory) -> bool:
            episode = cases[ranked.id].episode
            return sum(other.ticker == episode.ticker for other in episodes) < max_per_ticker and all(
                abs((other.date - episode.date).days) >= _MIN_CASE_GAP_DAYS for other in episodes
            )

        # The filters are lazy, so each layer offers its best case that differs from those selected so far.
        queues = [filter(is_distinct, queue) for queue in self._rank(candidates, len(candidates))]
        memories: list[Memory] = []
        for queue in queues * min(self.top_k, MAX_CASES):
            if len(memories) < MAX_CASES and (ranked := next(queue, None)):
                episode, outcome, _ = cases[ranked.id]
                episodes.append(episode)
                origin = episode.ticker, episode.date, outcome.known_at
                texts = episode.situation.description, format_lesson(self.role, episode, outcome)
                memories.append(
                    Memory(ranked.id, self.role, "lesson", *origin, ranked.layer, *texts, *ranked[2:], outcome=outcome)
                )
        return memories

    def select_notes(self, notes: Mapping[str, Note]) -> list[Memory]:
        """Return the best of `notes`, by memory id, without repeated news, posts and filings."""
        filings = sorted((note for note in notes.values() if note.kind == "filing"), key=_get_age_sort_key)
        latest_filing_ids = {note.id for note in {note.form: note for note in filings}.values()}
        candidates = [
            Candidate(
                memory_id,
                note.layer,
                to_seconds(note.known_at) if note.known_at else None,
                is_permanent=note.kind == "advice" or memory_id in latest_filing_ids,
                is_lesson=False,
                cosine=self.cosines[note.situation],
            )
            for memory_id, note in notes.items()
            if is_note_relevant(self.role, note)
        ]
        memories: list[Memory] = []
        for ranked in _interleave(self._rank(candidates, self.top_k)):
            note = notes[ranked.id]
            if note.role == SHARED and any(_is_same_item(note, notes[memory.id]) for memory in memories):
                continue
            # A stored tag may come from another version of the tone rules.
            text = format_tone_tag(note.situation) if note.role == SHARED else note.text
            texts = truncate_text(note.situation, _MAX_SITUATION_CHARS), truncate_text(text, _MAX_TEXT_CHARS)
            origin = note.ticker, note.date, note.known_at
            memories.append(Memory(ranked.id, self.role, note.kind, *origin, ranked.layer, *texts, *ranked[2:]))
        return memories

    def _rank(self, candidates: Sequence[Candidate], top_k: int) -> list[list[RankedMemory]]:
        return rank_candidates(candidates, self.events, to_seconds(self.as_of), top_k, self.ranker)


def is_note_relevant(role: str, note: Note) -> bool:
    """Return whether `note` can be of use to `role`. News and posts need substance, and any fact a fitting tone."""
    if note.role != SHARED:
        return True
    is_above_floor = note.kind == "filing" or is_substantive(note.situation)
    return is_above_floor and get_summary_tone(note.situation) != _EXCLUDED_TONES.get(role)


def _interleave(queues: Iterable[Sequence[RankedMemory]]) -> Iterator[RankedMemory]:
    return (entry for rank_entries in zip_longest(*queues) for entry in rank_entries if entry)


def _get_age_sort_key(note: Note) -> tuple[int, str]:
    return to_seconds(note.known_at) if note.known_at else 0, note.id


def _is_same_item(note: Note, other: Note) -> bool:
    # Filings of different periods share most of their words.
    if note.kind != other.kind or (note.kind == "filing" and note.known_at != other.known_at):
        return False
    return is_repeat(*("".join(split_sentences(item.situation)[:1]) for item in (note, other)))
