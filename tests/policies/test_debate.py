import threading
from collections import Counter

import pytest

from tests.support.model import get_role_name
from tests.support.server import Response
from tradingagents.agents.prompting import RoleContext, build_prompt
from tradingagents.agents.roles import select_analysts
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.domain.errors import ModelError
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.learning.recall import MemoryRetriever
from tradingagents.services.analysis import analyze_tickers

ROLE_NAMES_BY_MEMORY = {
    "bull": "bull researcher",
    "bear": "bear researcher",
    "trader": "trader",
    "invest_judge": "research manager",
    "risk_manager": "risk manager",
}


def analyze_ticker(settings, model, ticker="NVDA", **changes):
    with TradingAgentsGraph(config=settings.with_changes(**model.config, **changes)) as graph:
        return graph.propagate(ticker, "2024-02-15")[0]["run"]


@pytest.mark.parametrize(("depth", "calls"), [("quick", 5), ("standard", 12), ("deep", 17)])
def test_call_count_at_each_depth(settings, model, depth, calls):
    record = analyze_ticker(settings, model, depth=depth)
    assert (len(model.requests), record.usage.calls, record.decision.action) == (calls, calls, "BUY")
    assert Counter(request.json["model"] for request in model.requests)["big"] == 2
    assert ("wins a large order" in model.prompts["bull researcher"].split("## Your memories")[0]) == (depth == "quick")
    assert not any("after the bell" in prompt for prompt in model.prompts.values())


def test_roles_of_one_stage_run_concurrently(settings, model):
    barriers = {"analyst": threading.Barrier(4), "researcher": threading.Barrier(2), "voice": threading.Barrier(3)}

    def wait_at_barrier(request):
        if barrier := barriers.get(get_role_name(request).split()[-1]):
            barrier.wait(30)

    model.script = wait_at_barrier
    assert analyze_ticker(settings, model, llm_max_retries=0).usage.calls == 12


def test_second_round_prompt_contains_opposing_argument(settings, model):
    first, second = (
        turn.prompt for turn in analyze_ticker(settings, model, depth="deep").transcript if turn.role == "bull"
    )
    assert "argument of the bear" not in first
    assert "argument of the bear" in second


def test_analyst_without_evidence_makes_no_call(settings, model):
    skipped = [turn for turn in analyze_ticker(settings, model, "AMD").transcript if turn.reply is None]
    assert [turn.role for turn in skipped] == ["news", "social", "fundamentals"]
    assert "no news/AMD.jsonl" in skipped[0].notes[0]
    assert len(model.requests) == 9


def test_unselected_analyst_evidence_reaches_no_prompt(settings, model):
    analyze_ticker(settings, model, analysts=["market"], depth="quick")
    assert not any("large order" in prompt or "10-Q" in prompt for prompt in model.prompts.values())


def test_roles_recall_only_their_own_past_lessons(settings, application, model):
    HistoricalMemoryBuilder(application).build(["AMD", "TSLA"], "2023-01-01", "2024-06-01", interval=14)
    record = analyze_ticker(settings, model)
    for role, role_name in ROLE_NAMES_BY_MEMORY.items():
        lessons = [memory for memory in record.briefing.memories[role] if memory.kind == "lesson"]
        assert 1 <= len({memory.date for memory in lessons}) == len(lessons) <= 3
        assert all(memory.known_at <= record.briefing.market.as_of for memory in lessons)
        assert [name for name, prompt in model.prompts.items() if lessons[0].text in prompt] == [role_name]
        assert record.decision.cited[role] == (lessons[0].id,)

    model.requests.clear()
    record = analyze_ticker(settings, model, load_historical_memories=False)
    assert not any("] case" in prompt for prompt in model.prompts.values())
    assert record.briefing.base_rate.get_forecast(7).analogs == 0


def test_model_failure_raises_and_records_nothing(settings, open_application, model):
    model.script = lambda request: Response({}, 500) if get_role_name(request) == "risk manager" else None
    graph = TradingAgentsGraph(config=open_application(settings.with_changes(**model.config, llm_max_retries=0)))
    with pytest.raises(ModelError, match="Risk manager"):
        graph.propagate("NVDA", "2024-02-15")
    stats = graph.application.memory.get_stats()
    assert (stats.decisions["pending"], stats.shared_items) == (0, 0)


def test_saved_run_round_trips(application):
    graph = TradingAgentsGraph(config=application)
    record = graph.propagate("NVDA", "2024-02-15")[0]["run"]
    assert application.run_store.load_record(record.id) == record


def test_recall_runs_while_the_analysts_wait(data, model, open_application, monkeypatch):
    has_request, has_recalled, overlaps = threading.Event(), threading.Event(), []
    recall_memories = MemoryRetriever.recall_memories

    def recall_during_a_request(*arguments):
        overlaps.append(has_request.wait(30))
        has_recalled.set()
        return recall_memories(*arguments)

    def reply_after_recall(request):
        has_request.set()
        has_recalled.wait(30)

    monkeypatch.setattr(MemoryRetriever, "recall_memories", recall_during_a_request)
    model.script = reply_after_recall
    application = open_application(model.config)
    (record,) = analyze_tickers(application, application.create_context(), "NVDA", "2024-02-15").records

    assert overlaps == [True]
    # The analysts' prompts are those that the complete briefing gives.
    roles = select_analysts(application.settings)
    prompts = [str(build_prompt(RoleContext(role, record.briefing, [], application.settings))) for role in roles]
    assert [turn.prompt for turn in record.transcript[: len(roles)]] == prompts
