"""Point-in-time recall: the nearest episodes by features, then the layered ranking for each role."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tradingagents.application import Application
from tradingagents.domain.base_rate import STANDARD_HORIZONS, BaseRate
from tradingagents.domain.episode_pool import EMPTY_POOL, EpisodePool
from tradingagents.domain.lesson import Lesson
from tradingagents.domain.market import MarketView, Situation
from tradingagents.domain.memory import SHARED, Memory, Note
from tradingagents.domain.text import CHARS_PER_TOKEN
from tradingagents.forecasting.base_rates import ANALOG_COUNT, BaseRateModel
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.learning.lessons import format_lesson_id, list_informed_roles
from tradingagents.learning.pool_episodes import load_pool_episodes
from tradingagents.learning.role_recall import Case, RoleRecall, is_note_relevant
from tradingagents.memory.index import EPISODES
from tradingagents.settings import Settings

CASE_ANALOG_COUNT = 30

# The part of each role's profile that is added to the relevance query.
_ROLE_PROFILES = {
    "bull": "growth, strong demand, rising earnings, upside",
    "bear": "weakness, competition, falling earnings, downside",
    "trader": "entry timing, momentum, catalysts, position size",
    "invest_judge": "earnings, outlook, valuation, the balance of evidence",
    "risk_manager": "volatility, drawdown, debt, legal and event risk",
}
_PROFILE_WEIGHT = 0.5
_LABEL_CHARS = 35


class RecallResult(NamedTuple):
    """The `base_rate`, the `analog_returns` by horizon in days, and the `memories` by role."""

    base_rate: BaseRate
    analog_returns: dict[int, tuple[float, ...]]
    memories: dict[str, tuple[Memory, ...]]


class MemoryRetriever:
    """Recalls base rates and memories from the memory of `application`, under the job's `settings`."""

    def __init__(self, application: Application, settings: Settings) -> None:
        self._application = application
        self._bank = application.memory
        self._settings = settings
        self._ranker = settings.effective_ranker
        self._empty_model = BaseRateModel(EMPTY_POOL)

    def _get_base_rate_model(self) -> BaseRateModel:
        return self._application.get_base_rate_model() if self._settings.load_historical_memories else self._empty_model

    def compute_base_rate(self, ticker: str, situation: Situation, now: int, horizons: Sequence[int]) -> BaseRate:
        """Return the base rate of `ticker` in `situation` at `now`, in epoch seconds, for `horizons` in days."""
        model = self._get_base_rate_model()
        return model.compute_base_rate(
            ticker, situation, model.pool.find_nearest(situation.features, now, ANALOG_COUNT), now, horizons
        )

    def recall_memories(
        self, view: MarketView, roles: Sequence[str], new_notes: Sequence[Note] = (), profile: str = ""
    ) -> RecallResult:
        """Return the base rate and the memories that are known at `view.as_of`.

        Args:
            view: The ticker, the situation and the enabled kinds of fact.
            roles: The roles to select memories for.
            new_notes: This run's fact notes, which are not stored yet. They are ranked with the stored notes.
            profile: Text that is appended to each role's profile in the relevance query.
        """
        now, situation = to_seconds(view.as_of), view.situation
        model = self._get_base_rate_model()
        analog_rows = model.pool.find_nearest(situation.features, now, ANALOG_COUNT)
        horizons = sorted({*STANDARD_HORIZONS, self._settings.horizon_days})
        base_rate = model.compute_base_rate(view.ticker, situation, analog_rows, now, horizons)
        cases = self._load_cases(model.pool, analog_rows[:CASE_ANALOG_COUNT], view) if roles else {}
        lessons = base_rate.lessons if self._settings.use_lessons else ()
        memories = {role: self._select_memories(role, view, lessons, cases, new_notes, profile) for role in roles}
        return RecallResult(base_rate, model.get_analog_returns(situation, analog_rows, now), memories)

    def _load_cases(self, pool: EpisodePool, rows: np.ndarray, view: MarketView) -> dict[str, Case]:
        return {
            format_lesson_id(episode, outcome): Case(episode, outcome, roles)
            for episode in load_pool_episodes(self._bank, pool, rows)
            for outcome in episode.outcomes
            if outcome.known_at <= view.as_of and (roles := list_informed_roles(episode, outcome))
        }

    def _select_memories(
        self,
        role: str,
        view: MarketView,
        lessons: Sequence[Lesson],
        cases: Mapping[str, Case],
        new_notes: Sequence[Note],
        profile: str,
    ) -> tuple[Memory, ...]:
        now = to_seconds(view.as_of)
        stored_notes = self._bank.notes.list_recallable(role, view.ticker, now, self._ranker)
        if not self._settings.use_reflections:
            stored_notes = [note for note in stored_notes if note.kind not in ("reflection", "review")]
        new_notes = [self._bank.notes.resolve_id(note) for note in new_notes]
        # A disabled kind of fact is excluded even if an earlier run stored notes of that kind.
        notes = {
            note.id: note for note in (*stored_notes, *new_notes) if note.role != SHARED or note.kind in view.feeds
        }
        if not lessons and not cases and not notes:
            return ()
        texts: dict[str | None, list[str]] = {
            None: [lesson.condition for lesson in lessons],
            EPISODES: [case.episode.situation.description for case in cases.values() if role in case.roles],
        }
        for note in notes.values():
            if is_note_relevant(role, note):
                texts.setdefault(note.role, []).append(note.situation)
        cosines = self._compute_cosines(view.situation.description, f"{_ROLE_PROFILES[role]}. {profile}", texts)
        events = self._bank.notes.get_feedback_events(role)
        recall = RoleRecall(role, view.as_of, cosines, events, self._settings.memory_top_k, self._ranker)

        # Lessons come first. Cases and notes then alternate until the token budget is exhausted.
        pairs = zip_longest(recall.select_cases(cases), recall.select_notes(notes))
        memories: list[Memory] = []
        remaining_chars = self._settings.memory_token_budget * CHARS_PER_TOKEN
        for memory in (*recall.select_lessons(lessons), *(memory for pair in pairs for memory in pair if memory)):
            remaining_chars -= len(memory.situation) + len(memory.text) + _LABEL_CHARS
            if remaining_chars < 0 and memories:
                break
            memories.append(memory)
        return tuple(memories)

    def _compute_cosines(
        self, description: str, profile: str, texts: Mapping[str | None, Sequence[str]]
    ) -> dict[str, float]:
        # `texts` is keyed by the Chroma collection that holds their vectors, or None for texts that are not indexed.
        index = self._bank.index
        situation_vector, profile_vector = index.get_vectors([description, profile], EPISODES).astype(np.float64)
        query = situation_vector + _PROFILE_WEIGHT * profile_vector
        query /= np.linalg.norm(query)
        cosines: dict[str, float] = {}
        for collection, collection_texts in texts.items():
            if distinct_texts := list(dict.fromkeys(collection_texts)):
                # Rounded, so that the order does not depend on floating-point error.
                values = np.round(index.get_vectors(distinct_texts, collection) @ query, 5)
                cosines.update(zip(distinct_texts, values.tolist(), strict=True))
        return cosines
