import json
import subprocess
import sys
from datetime import UTC, date, datetime
from functools import partial

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from tests.support.data import generate_bars, write_prices
from tests.support.model import build_completion, build_valid_reply, get_prompt, get_role_name
from tests.support.server import Response
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.domain.memory import MEMORY_ROLES, Note
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.learning.recall import MemoryRetriever


@pytest.fixture
def graph(settings, model, open_application):
    return TradingAgentsGraph(config=open_application(settings.with_changes(**model.config, depth="quick")))


def recall_bull_memories(application, day):
    view = application.market.build_view(application.market.get_cutoff("UP", date.fromisoformat(day)))
    memories = MemoryRetriever(application, application.settings).recall_memories(view, ["bull"]).memories
    return {memory.id: memory for memory in memories["bull"]}


def test_cited_memory_gains_rank_and_is_promoted_after_wins(graph, data, model):
    bars = generate_bars("UP")[["Close"]]
    bars.loc["2024-02-01":, "Close"] = bars["Close"]["2024-01-31"] * 1.01 ** pd.RangeIndex(
        1, len(bars["2024-02-01":]) + 1
    )
    write_prices(data, "UP", bars)
    for day in (29, 30, 31):
        instant = datetime(2024, 1, day, 21, tzinfo=UTC)
        note = Note(
            f"day {day}", "bull", "reflection", "shallow", "uptrend", f"day {day}", "UP", None, instant, instant
        )
        graph.application.memory.notes.add_notes([note])
    recall_memories = partial(recall_bull_memories, graph.application)
    before = list(recall_memories("2024-02-13").values())
    last_ranked = before[-1]

    def cite_last_ranked(request):
        lines = [line for line in get_prompt(request).splitlines() if f"-> {last_ranked.text}" in line]
        return build_completion(build_valid_reply(request, memories=[line.split("]")[0][1:] for line in lines]))

    model.script = cite_last_ranked
    for day in ("2024-02-02", "2024-02-05", "2024-02-06"):
        assert graph.propagate("UP", day)[0]["run"].decision.cited["bull"] == (last_ranked.id,)

    unsettled = recall_memories("2024-02-09")[last_ranked.id]
    (settlement,) = graph.reflect("2024-02-09").settlements
    assert (settlement.total_return, settlement.was_right) == (pytest.approx(1.01**4 - 1), True)
    assert recall_memories("2024-02-09")[last_ranked.id].importance == pytest.approx(unsettled.importance * 50 / 45)

    assert len(graph.reflect("2024-02-13").settlements) == 2
    assert recall_memories("2024-02-12")[last_ranked.id].layer == "shallow"
    promoted = recall_memories("2024-02-13")
    assert promoted[last_ranked.id].layer == "intermediate"
    assert promoted[last_ranked.id].score > max(promoted[memory.id].score for memory in before[:-1]) + 1


@hypothesis_settings(max_examples=4)
@given(st.lists(st.integers(1, 25), min_size=3, max_size=6, unique=True))
def test_later_runs_do_not_change_earlier_recall(settings, open_application, tmp_path, day_offsets):
    application = open_application(settings.with_changes(memory_dir=tmp_path / str(day_offsets)))
    HistoricalMemoryBuilder(application).build("AMD", "2023-06-01", "2024-02-15", interval=14)
    graph = TradingAgentsGraph(config=application)
    graph.propagate("NVDA", "2024-02-05")
    graph.propagate("NVDA", "2024-02-13")
    before = graph.propagate("NVDA", "2024-02-15")[0]["run"]
    assert "reflection" in {memory.kind for memory in before.briefing.memories["bear"]}
    for offset in day_offsets:
        graph.propagate("NVDA", pd.Timestamp("2024-02-15") + pd.Timedelta(days=offset))
    HistoricalMemoryBuilder(application).build(["AMD", "TSLA"], "2024-02-09", "2024-06-01", interval=7)
    graph.reflect()
    after = TradingAgentsGraph(config=open_application(application.settings)).propagate("NVDA", "2024-02-15")[0]["run"]
    assert after.briefing == before.briefing
    assert [turn.prompt for turn in after.transcript] == [turn.prompt for turn in before.transcript]


def test_one_call_per_decision_and_one_review_per_five(graph, model):
    for day in range(5, 10):
        graph.propagate("AMD", f"2024-02-0{day}")
    model.requests.clear()
    state, _ = graph.propagate("AMD", "2024-02-20")
    role_names = [get_role_name(request) for request in model.requests]
    assert role_names[:6] == ["reviewing a decision"] * 5 + ["reviewing several settled"]
    for role in MEMORY_ROLES:
        recalled = {memory.kind: memory for memory in state["run"].briefing.memories[role]}
        assert (recalled["reflection"].layer, recalled["review"].layer) == ("shallow", "deep")
        assert f"The {role} of" in recalled["reflection"].text


def test_failed_reflection_stores_nothing_and_is_retried(settings, open_application, model):
    application = open_application(settings.with_changes(**model.config, depth="quick", llm_max_retries=0))
    graph = TradingAgentsGraph(config=application)
    graph.propagate("AMD", "2024-02-05")
    model.script = lambda request: Response({"error": {"message": "down"}}, 500)
    assert "put off" in graph.reflect().problems[0]
    assert graph.application.memory.get_stats().memories["bull"] == 0
    model.script = lambda request: None
    assert len(graph.reflect().settlements) == 1


def test_concurrent_processes_settle_each_decision_once(application):
    graph = TradingAgentsGraph(config=application)
    for _ in range(2):
        graph.analyze(["AMD", "TSLA"], "2024-02-05")
    command = [sys.executable, "-m", "cli.main", "reflect", "--provider", "rules", "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert sorted(json.loads(process.communicate()[0])["settled"] for process in processes) == [0, 0, 2]
    assert graph.application.memory.get_stats().memories == dict.fromkeys(MEMORY_ROLES, 2)


def test_supplied_return_is_known_at_end_of_horizon(graph):
    graph.propagate("AMD", "2024-02-12")
    graph.reflect_and_remember(0.15)
    (settlement,) = graph.application.memory.decisions.list_settlements()
    assert (settlement.total_return, settlement.known_at) == (0.15, datetime(2024, 2, 20, 21, tzinfo=UTC))
    assert graph.reflect().settlements == []
