"""The settings that change recall: the ranker's constants and the ablations."""

import math
from datetime import UTC, date, datetime

import pytest
from pytest import approx

from tradingagents.domain.errors import InputError
from tradingagents.domain.memory import Note
from tradingagents.learning.recall import MemoryRetriever
from tradingagents.memory.ranking import Candidate, rank_candidates
from tradingagents.settings import load_settings


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"recent": math.exp(-7 / 14)}),
        ({"use_reflections": False}, {}),
        ({"memory_decay": False}, {"recent": 1, "old": 1}),
        (
            {"ranker": '{"shallow": {"stability_days": 100, "daily_decay": 1}}'},
            {"recent": math.exp(-7 / 100), "old": math.exp(-45 / 100)},
        ),
    ],
)
def test_recalled_reflections_and_their_recency(application, changes, expected):
    instants = {"recent": datetime(2024, 2, 8, 21, tzinfo=UTC), "old": datetime(2024, 1, 1, 21, tzinfo=UTC)}
    application.memory.notes.add_notes(
        Note(name, "trader", "reflection", "shallow", name, name, "AMD", instant.date(), instant, instant)
        for name, instant in instants.items()
    )
    view = application.market.build_view(application.market.get_cutoff("AMD", date(2024, 2, 15)))
    retriever = MemoryRetriever(application, application.settings.with_changes(**changes))
    memories = retriever.recall_memories(view, ["trader"]).memories["trader"]
    assert {memory.id: memory.recency for memory in memories} == approx(expected)


@pytest.mark.parametrize(("relevance_weight", "expected"), [(1, "similar"), (0, "recent")])
def test_weights_decide_the_order(relevance_weight, expected):
    ranker = load_settings({"ranker": {"relevance_weight": relevance_weight}}).ranker
    candidates = [
        Candidate("recent", "shallow", 86_400, False, False, 0.1),
        Candidate("similar", "shallow", 0, False, False, 0.9),
    ]
    assert [entry.id for queue in rank_candidates(candidates, {}, 86_400, 1, ranker) for entry in queue] == [expected]


@pytest.mark.parametrize(
    ("ranker", "message"),
    [
        ({"shallow": {"daily_decay": 1.1}}, "ranker.shallow.daily_decay"),
        ({"deep": {"promotion_threshold": 90}}, "last layer"),
        ({"points": 1}, "ranker.points"),
        ("{", "ranker"),
    ],
)
def test_invalid_ranker_is_refused(ranker, message):
    with pytest.raises(InputError, match=message):
        load_settings({"ranker": ranker})
