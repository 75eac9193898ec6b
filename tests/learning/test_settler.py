"""Settlement with a scripted reflector: concurrent jobs, cutoffs and feedback."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from threading import Barrier

import pytest

from tests.support.data import generate_bars
from tests.support.decisions import build_decision
from tradingagents.domain.settlement import Settlement
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.learning.reflection import Reflections, Settler

NOW = datetime(2024, 3, 1, tzinfo=UTC)


class ScriptedReflector:
    """Calls `on_reflection` or `on_review` in place of a model."""

    def __init__(self, on_reflection=lambda: None, on_review=lambda: None):
        self._on_reflection = on_reflection
        self._on_review = on_review

    def write_reflections(self, settlement):
        self._on_reflection()
        return Reflections({"bull": "reflection"})

    def write_review(self, settlements):
        self._on_review()
        return Reflections({"bull": "review"})


@pytest.fixture
def recorded(application):
    """A pending 7-day BUY of AMD on 2024-02-05, which cites one memory."""
    TradingAgentsGraph(config=application).propagate("AMD", "2024-02-05")
    (original,) = application.memory.decisions.list_unsettled()
    recorded = replace(original, decision=replace(original.decision, action="BUY", cited={"bull": ("cited",)}))
    application.memory.decisions.add_decision(recorded)
    return recorded


def create_settler(application, **callbacks):
    return Settler(application.market, application.memory, ScriptedReflector(**callbacks), calls_models=False)


def add_decisions(application, recorded, days):
    for day in days:
        application.memory.decisions.add_decision(replace(recorded, date=date(2024, 2, day)))


def list_note_kinds(application):
    return sorted(note.kind for note in application.memory.notes.list_by_role("bull"))


def test_concurrent_jobs_do_not_block_and_store_each_result_once(application, open_application, recorded):
    add_decisions(application, recorded, [6, 7, 8, 9])
    barrier = Barrier(2, timeout=20)  # each model call returns only when both jobs are in one
    settlers = [
        create_settler(owner, on_reflection=barrier.wait, on_review=barrier.wait)
        for owner in (application, open_application(application.settings))
    ]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda settler: settler.settle_due(NOW), settlers)
    assert (len(first.settlements + second.settlements), first.reviews + second.reviews) == (5, 1)
    assert list_note_kinds(application) == ["reflection"] * 5 + ["review"]
    assert len(application.memory.notes.list_feedback()) == 5


def test_discards_review_that_overlaps_concurrent_review(application, recorded):
    add_decisions(application, recorded, [6, 7, 8, 9])

    def review_with_earlier_decision():
        add_decisions(application, recorded, [2])
        assert create_settler(application).settle_due(NOW).reviews == 1

    assert create_settler(application, on_review=review_with_earlier_decision).settle_due(NOW).reviews == 0
    assert list_note_kinds(application).count("review") == 1
    (unreviewed,) = application.memory.decisions.list_unreviewed()
    assert unreviewed.recorded.date == date(2024, 2, 9)


def test_settles_at_close_of_horizon_with_return_from_next_open(application, recorded):
    settler, close = create_settler(application), datetime(2024, 2, 12, 21, tzinfo=UTC)
    assert settler.settle_due(close - timedelta(seconds=1)).settlements == []
    (settlement,) = settler.settle_due(close).settlements
    bars = generate_bars("AMD")
    expected_return = pytest.approx(bars["Close"]["2024-02-12"] / bars["Open"]["2024-02-06"] - 1)
    assert (settlement.recorded, settlement.known_at, settlement.total_return) == (recorded, close, expected_return)


def test_review_is_dated_at_its_last_settlement_and_excludes_future_settlements(application, recorded):
    settler = create_settler(application)
    review_counts = [
        settler.settle_with_outcome(
            Settlement(replace(recorded, date=date(2024, 2, day)), NOW + timedelta(day), -0.1, None, None)
        ).reviews
        for day in (9, 1, 2, 3, 4, 5)
    ]
    assert review_counts == [0, 0, 0, 0, 0, 1]
    (review,) = [note for note in application.memory.notes if note.kind == "review"]
    assert (review.visible_at, review.text) == (NOW + timedelta(5), "0 of 5 decisions were right. review")
    assert [feedback.win for feedback in application.memory.notes.list_feedback()] == [-1] * 6


@pytest.mark.parametrize(
    ("action", "total_return", "expected"),
    [
        *[("BUY", 0.01, True), ("BUY", 0, False), ("SELL", -0.01, True), ("SELL", 0, False)],
        # With a usual move of 0.1 the limits are exp(0.06) - 1 = 6.18% and exp(-0.06) - 1 = -5.82%.
        *[("HOLD", 0.061, True), ("HOLD", 0.062, False), ("HOLD", -0.058, True), ("HOLD", -0.059, False)],
    ],
)
def test_was_right_depends_on_action_and_return(action, total_return, expected):
    recorded = build_decision(action=action)
    assert Settlement(recorded, NOW, total_return, None, None).was_right == expected
