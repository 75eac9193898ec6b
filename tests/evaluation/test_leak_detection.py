from dataclasses import replace
from datetime import timedelta

import pytest

from tests.support.data import write_facts
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.data_sources.files.directory import DirectoryFacts
from tradingagents.evaluation.audit import audit
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.learning.recall import MemoryRetriever
from tradingagents.market_data import stock
from tradingagents.market_data.evidence import Evidence

WEEK = timedelta(days=7)


@pytest.fixture
def populated_application(application):
    """An application whose memory extends past the audited date."""
    HistoricalMemoryBuilder(application).build(["AMD", "NVDA"], "2023-11-02", "2024-05-01", interval=7)
    graph = TradingAgentsGraph(config=application)
    for day in ("2024-02-05", "2024-02-13", "2024-02-22", "2024-03-05"):
        graph.propagate("NVDA", day)
    return application


def find_leaking_sources(settings):
    return {leak.source for leak in audit("NVDA", "2024-02-15", settings).leaks}


def test_audit_without_leaks_passes_and_changes_no_memory(populated_application, run):
    before = populated_application.memory.get_stats()
    result = run("audit", "NVDA", "--date", "2024-02-15", "--json").json
    assert (result["leaks"], result["prompts"]) == ([], 12)
    assert populated_application.memory.get_stats() == before


def test_detects_look_ahead_indicator(settings, monkeypatch, run):
    compute_indicators = stock.compute_indicators

    def compute_centered_average(history, benchmark):
        average = history.bars["close"].rolling(20, center=True, min_periods=1).mean()
        return compute_indicators(history, benchmark) | {"sma_20": average.to_numpy()}

    monkeypatch.setattr(stock, "compute_indicators", compute_centered_average)
    assert find_leaking_sources(settings) == {"prices"}
    assert run("audit", "NVDA", "--date", "2024-02-15").status == 1


@pytest.mark.parametrize("kind", ["news", "filing"])
def test_detects_future_facts(settings, monkeypatch, kind):
    get_facts, get_facts_at = DirectoryFacts.get_facts, Evidence.get_facts_at
    monkeypatch.setattr(
        DirectoryFacts, "get_facts", lambda self, history, start, end: get_facts(self, history, start, end + WEEK)
    )
    monkeypatch.setattr(
        Evidence,
        "get_facts_at",
        lambda self, cutoff, until: get_facts_at(self, cutoff, until) | {kind: get_facts_at(self, cutoff + WEEK)[kind]},
    )
    assert find_leaking_sources(settings) == {kind}


def test_detects_missing_cutoff_without_future_news(settings, data, monkeypatch):
    write_facts(data, "news", "NVDA", [{"published_at": "2024-02-14", "title": "NVDA ships a chip"}])
    get_facts_at = Evidence.get_facts_at
    monkeypatch.setattr(
        Evidence, "get_facts_at", lambda self, cutoff, until: get_facts_at(self, cutoff, until + timedelta(hours=1))
    )
    assert "news" in find_leaking_sources(settings)


def test_detects_cases_with_unfinished_horizon(populated_application, monkeypatch):
    load_cases = MemoryRetriever._load_cases

    def load_future_cases(self, pool, rows, view):
        return load_cases(self, pool, rows, replace(view, as_of=view.as_of + 20 * WEEK))

    monkeypatch.setattr(MemoryRetriever, "_load_cases", load_future_cases)
    assert find_leaking_sources(populated_application) == {"memory"}
