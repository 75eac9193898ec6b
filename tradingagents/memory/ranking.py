"""Layered ranking, after FinMem. Each result is a pure function of the events known at `now`."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tradingagents.domain.inputs import SECONDS_PER_DAY
from tradingagents.domain.memory import Layer
from tradingagents.settings.ranker import DEFAULT_RANKER, Ranker

# (known_at in epoch seconds, 1 for a win or -1 for a loss)
FeedbackEvent = tuple[int, int]

_NEXT_LAYERS: dict[Layer, Layer] = {"shallow": "intermediate", "intermediate": "deep", "deep": "deep"}
# Longer than any age, and within the range of an SQLite integer.
UNLIMITED_SECONDS = 2**62


def get_max_lifetime(ranker: Ranker = DEFAULT_RANKER) -> int:
    """Return the most seconds after its last event at which a memory that is not permanent expires under `ranker`."""
    stability_days = max(ranker.get_rule(layer).stability_days for layer in _NEXT_LAYERS)
    return _to_lifetime(-math.log(ranker.expiry_threshold) * stability_days)


def get_uncited_lifetime(layer: Layer, ranker: Ranker = DEFAULT_RANKER) -> int:
    """Return the seconds after which a memory in `layer` expires under `ranker` if no decision cites it."""
    rule, threshold = ranker.get_rule(layer), ranker.expiry_threshold
    importance_days = (
        math.log(100 * threshold / rule.base_importance, rule.daily_decay) if rule.daily_decay < 1 else math.inf
    )
    return _to_lifetime(min(importance_days, -math.log(threshold) * rule.stability_days))


def _to_lifetime(days: float) -> int:
    return math.ceil(min(max(days, 0) * SECONDS_PER_DAY, UNLIMITED_SECONDS))


def get_lesson_layer(horizon: int) -> Layer:
    """Return the initial layer of a lesson with a `horizon` in days."""
    return "shallow" if horizon <= 14 else "intermediate" if horizon <= 60 else "deep"


class Candidate(NamedTuple):
    """A memory to rank.

    Attributes:
        id: The memory's id.
        layer: Its initial layer.
        age_origin: The start of its age in epoch seconds, or None for undated advice, which does not age.
        is_permanent: Whether it is exempt from expiry.
        is_lesson: Whether it is ranked among the lessons.
        cosine: Its cosine similarity to the query.
    """

    id: str
    layer: Layer
    age_origin: int | None
    is_permanent: bool
    is_lesson: bool
    cosine: float


class LayerState(NamedTuple):
    """A memory's `layer`, `recency` and `importance` at one instant. Both scores are at most 1."""

    layer: Layer
    recency: float
    importance: float


class RankedMemory(NamedTuple):
    """A selected memory: its `id`, its current `layer`, and the three terms of its score, each at most 1."""

    id: str
    layer: Layer
    recency: float
    importance: float
    relevance: float


def compute_layer_state(
    layer: Layer, age_origin: int | None, events: Sequence[FeedbackEvent], now: int, ranker: Ranker = DEFAULT_RANKER
) -> LayerState:
    """Return a memory's layer and scores at `now`. A promotion resets its age.

    Args:
        layer: Its initial layer.
        age_origin: The start of its age in epoch seconds, or None if it does not age.
        events: Its feedback, oldest first. Events after `now` are ignored.
        now: Epoch seconds.
        ranker: The constants.
    """
    rule, net_wins = ranker.get_rule(layer), 0
    for known_at, win in events:
        if known_at > now:
            break
        net_wins += win
        if rule.base_importance + ranker.points_per_win * net_wins >= (rule.promotion_threshold or math.inf):
            layer = _NEXT_LAYERS[layer]
            rule = ranker.get_rule(layer)
            age_origin = None if age_origin is None else known_at
    age_days = 0.0 if age_origin is None else (now - age_origin) / SECONDS_PER_DAY
    points = (rule.base_importance + ranker.points_per_win * net_wins) * rule.daily_decay**age_days
    return LayerState(layer, math.exp(-age_days / rule.stability_days), min(100, points) / 100)


def rank_candidates(
    candidates: Iterable[Candidate],
    events: Mapping[str, Sequence[FeedbackEvent]],
    now: int,
    top_k: int,
    ranker: Ranker = DEFAULT_RANKER,
) -> list[list[RankedMemory]]:
    """Return the exact `top_k` unexpired `candidates` of each layer, best first.

    Args:
        candidates: The memories to rank.
        events: Feedback by memory id, oldest first.
        now: Epoch seconds.
        top_k: The maximum length of each queue.
        ranker: The constants.

    Returns:
        Six queues: the lessons of each layer, then the other memories of each layer.
    """
    unexpired = []
    for candidate in candidates:
        state = compute_layer_state(candidate.layer, candidate.age_origin, events.get(candidate.id, ()), now, ranker)
        if candidate.is_permanent or min(state.recency, state.importance) >= ranker.expiry_threshold:
            unexpired.append((candidate, state))
    cosines = [candidate.cosine for candidate, _ in unexpired]
    min_cosine, max_cosine = min(cosines, default=0.0), max(cosines, default=0.0)
    queues = defaultdict(list)
    for candidate, state in unexpired:
        relevance = (candidate.cosine - min_cosine) / (max_cosine - min_cosine) if max_cosine > min_cosine else 1.0
        score = (
            ranker.recency_weight * state.recency
            + ranker.importance_weight * state.importance
            + ranker.relevance_weight * relevance
        )
        queues[candidate.is_lesson, state.layer].append((-score, candidate.id, state, relevance))
    return [
        [
            RankedMemory(memory_id, *state, relevance)
            for _, memory_id, state, relevance in heapq.nsmallest(top_k, queues[is_lesson, layer])
        ]
        for is_lesson in (True, False)
        for layer in _NEXT_LAYERS
    ]
