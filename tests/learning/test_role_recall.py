from datetime import UTC, date, datetime, timedelta
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradingagents.domain.lesson import Lesson
from tradingagents.domain.market import Outcome, Situation
from tradingagents.domain.memory import MEMORY_ROLES, SHARED, Episode, Note
from tradingagents.learning.lessons import format_lesson, format_lesson_id, list_informed_roles
from tradingagents.learning.role_recall import Case, RoleRecall

NOW = datetime(2024, 6, 3, 20, tzinfo=UTC)
RISE = Lesson("oversold", "return", 7, 0.012, (0.008, 0.016), 1234)
FALL = Lesson("overbought", "return", 7, -0.01, (-0.015, -0.005), 400)
WIDE = Lesson("high VIX", "volatility", 7, 0.2, (0.1, 0.3), 900)


def create_episode(total_return, ticker="AMD", day_offset=0, horizon=7, description="uptrend", usual_move=0.05):
    situation = Situation(description, ("uptrend",), (), (usual_move,) * 4, (0.0,) * 6)
    known_at = datetime(2023, 1, 2, tzinfo=UTC) + timedelta(day_offset + horizon)
    outcome = Outcome(horizon, known_at, total_return, None, min(total_return, 0), max(total_return, 0), 0.3)
    return Episode(ticker, date(2023, 1, 2) + timedelta(day_offset), situation, (outcome,)), outcome


def create_cases(pairs):
    return {format_lesson_id(*pair): Case(*pair, list_informed_roles(*pair)) for pair in pairs}


def create_recall(role, texts, events=None):
    return RoleRecall(role, NOW, dict.fromkeys(texts, 0.8) | {"unrelated": 0.3}, events or {}, 5)


@pytest.mark.parametrize(
    ("role", "expected"),
    [
        ("bull", {RISE}),
        ("bear", {FALL}),
        ("invest_judge", {RISE, FALL}),
        ("trader", {RISE, FALL, WIDE}),
        ("risk_manager", {FALL, WIDE}),
    ],
)
def test_each_role_gets_the_lessons_of_its_concern(role, expected):
    lessons = [RISE, FALL, WIDE]
    memories = create_recall(role, [lesson.condition for lesson in lessons]).select_lessons(lessons)
    assert {memory.id for memory in memories} == {lesson.id for lesson in expected}


def test_lesson_is_shown_once_with_effect_interval_and_case_count():
    monthly = Lesson("oversold", "return", 30, 0.02, (0.01, 0.03), 1200)
    (memory,) = create_recall("bull", ["oversold"]).select_lessons([monthly, RISE])
    assert memory.text == "7-day returns were 1.20% above the usual (95% interval +0.80% to +1.60%; 1,234 cases)."


def test_known_win_raises_a_lesson_in_rank():
    other = Lesson("uptrend", "return", 7, 0.01, (0.005, 0.015), 500)
    now = int(NOW.timestamp())
    for known_at, expected in ((now + 1, RISE), (now, other)):
        recall = create_recall("bull", ["oversold", "uptrend"], {other.id: [(known_at, 1)]})
        assert recall.select_lessons([RISE, other])[0].id == expected.id


@given(
    st.sampled_from(MEMORY_ROLES),
    st.lists(
        st.tuples(st.floats(-0.3, 0.3), st.sampled_from("ABCD"), st.integers(0, 200), st.sampled_from([7, 30, 90])),
        max_size=30,
    ),
)
def test_cases_are_few_unusual_and_distinct(role, rows):
    memories = create_recall(role, ["uptrend"]).select_cases(create_cases(create_episode(*row) for row in rows))
    tickers = [memory.ticker for memory in memories]
    assert len(memories) <= 3
    assert all(tickers.count(ticker) <= 2 for ticker in tickers)
    assert all(abs((first.date - second.date).days) >= 14 for first, second in combinations(memories, 2))
    assert all(abs(memory.outcome.total_return) > 0.048 for memory in memories)


def test_cases_span_tickers_and_omit_those_below_the_floor():
    pairs = [create_episode(0.2, "COIN", 300 + 20 * index) for index in range(5)]
    pairs += [create_episode(0.2, "AMD"), create_episode(0.2, "KO", 50)]
    pairs.append(create_episode(0.2, "XOM", 450, description="unrelated"))
    memories = create_recall("trader", ["uptrend"]).select_cases(create_cases(pairs))
    assert sorted(memory.ticker for memory in memories) == ["AMD", "COIN", "KO"]


@pytest.mark.parametrize(
    ("total_return", "expected"),
    [(0.01, []), (0.1, ["bull", "trader", "invest_judge"]), (-0.1, list(MEMORY_ROLES))],
)
def test_case_informs_only_the_roles_that_it_concerns(total_return, expected):
    assert list_informed_roles(*create_episode(total_return)) == expected


@pytest.mark.parametrize(
    ("role", "expected"),
    [("trader", "each 10% of equity held gained 2.07%"), ("bull", "the right way"), ("invest_judge", "the bull's way")],
)
def test_gain_within_noise_is_worded_as_a_gain(role, expected):
    assert expected in format_lesson(role, *create_episode(0.207, usual_move=0.3))


def test_notes_omit_repeats_and_trivia_and_are_tagged_by_their_figures():
    texts = [
        "Tesla revenue fell 20% in the quarter",
        "UPDATE: Tesla revenue fell 20% in quarter",
        "Tesla opens a diner",
    ]
    notes = {text: Note(text, SHARED, "news", "shallow", text, "Tone: positive.", known_at=NOW) for text in texts}
    (memory,) = create_recall("bear", texts).select_notes(notes)
    assert (memory.situation, memory.text) == (texts[0], "Tone: negative.")
    assert create_recall("bull", texts).select_notes(notes) == []
