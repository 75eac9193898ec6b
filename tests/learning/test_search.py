from datetime import UTC, datetime, timedelta

import pytest

from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.domain.memory import Note

ADVICE = [
    ("Inflation is high and rates are rising", "Prefer short duration"),
    ("A strong earnings beat", "Do not chase"),
]


def test_advice_is_matched_semantically_for_its_role(application):
    for _ in range(2):
        FinancialSituationMemory("bull_memory", application).add_situations(ADVICE)
    matches = FinancialSituationMemory("bull", application).get_memories("profit topped forecasts", 5)
    assert [match["recommendation"] for match in matches] == ["Do not chase", "Prefer short duration"]
    assert 1 >= matches[0]["similarity_score"] > matches[1]["similarity_score"] >= 0
    assert FinancialSituationMemory("bear", application).get_memories("profit topped forecasts") == []


def test_lesson_is_hidden_until_its_horizon_has_passed(application):
    memory = HistoricalMemoryBuilder(application).populate_agent_memories("AMD", "2024-03-01", "2024-03-01", 7)["bull"]
    close = datetime(2024, 3, 8, 21, tzinfo=UTC)
    cutoffs = ("2024-03-11", "2024-02-15", "2024-03-08", "2024-03-07", close, close - timedelta(seconds=1))
    assert [len(memory.get_memories("trend", as_of=cutoff)) for cutoff in cutoffs] == [1, 0, 1, 0, 1, 0]


def test_note_is_hidden_before_visible_at(application):
    memory, instant = FinancialSituationMemory("bull", application), datetime(2024, 3, 8, 21, tzinfo=UTC)
    note = Note("id", "bull", "reflection", "shallow", "uptrend", "text", known_at=instant, visible_at=instant)
    application.memory.notes.add_notes([note])
    assert [len(memory.get_memories("trend", as_of=instant + timedelta(seconds=shift))) for shift in (-1, 0)] == [0, 1]


@pytest.mark.parametrize("phrase", ["市场大幅下跌，投资者恐慌", "Sales fell. "], ids=["Chinese", "English"])
def test_stores_and_matches_60000_characters(application, phrase):
    situation, memory = phrase * 5000, FinancialSituationMemory("bull", application)
    memory.add_situations([*ADVICE, (situation, "Wait")])
    (match,) = memory.get_memories(situation)
    assert (len(situation), match["matched_situation"], match["recommendation"]) == (60_000, situation, "Wait")
