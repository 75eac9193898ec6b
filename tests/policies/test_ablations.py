import math
from datetime import date

import numpy as np
import pytest

from tradingagents import HistoricalMemoryBuilder
from tradingagents.learning.pool_episodes import load_pool_episodes
from tradingagents.learning.recall import MemoryRetriever
from tradingagents.policies.registry import POLICY_FACTORIES
from tradingagents.policies.spec import PolicyRequest


def create_spec(application, name):
    context = application.create_context()
    return POLICY_FACTORIES[name](PolicyRequest(name, application, context, context.settings, training_days=5))


@pytest.mark.parametrize("name", ["desk", "rules", "finmem"])
def test_suffix_changes_one_setting(application, name):
    original = create_spec(application, name).settings
    for suffix, changes in {
        "-no-lessons": {"use_lessons": False},
        "-no-reflections": {"use_reflections": False},
        "-no-decay": {"memory_decay": False},
        "-placebo": {"placebo_seed": 0},
    }.items():
        spec = create_spec(application, name + suffix)
        assert (spec.policy.name, spec.settings.to_record()) == (name + suffix, original.to_record() | changes)


def test_finmem_without_memory(application):
    spec = create_spec(application, "finmem-no-memory")
    assert (spec.policy.memory_roles, spec.training_days, spec.settings.load_historical_memories) == ((), 0, False)


def test_placebo_cases_show_the_drawn_outcomes(application, open_application):
    HistoricalMemoryBuilder(application).build(["NVDA"], "2023-01-03", "2023-06-30", horizons=[7, 30], interval=7)
    placebo = open_application(application.settings.with_changes(placebo_seed=0))
    pool = placebo.get_base_rate_model().pool
    for row in range(len(pool.ids)):
        (episode,) = load_pool_episodes(placebo.memory, pool, np.array([row]))
        for outcome in episode.outcomes:
            expected = pool.outcomes[outcome.horizon]
            assert math.log1p(outcome.total_return) == pytest.approx(expected.returns[row] * expected.sigmas[row])
            assert outcome.known_at.timestamp() == expected.known_at[row]

    def recall_texts(source):
        view = source.market.build_view(source.market.get_cutoff("NVDA", date(2023, 9, 1)), ())
        memories = MemoryRetriever(source, source.settings).recall_memories(view, ["trader"]).memories["trader"]
        return {(memory.id, memory.text) for memory in memories}

    assert set() != recall_texts(placebo) != recall_texts(application)


def test_placebo_passes_the_audit(application, run, monkeypatch):
    HistoricalMemoryBuilder(application).build(["NVDA"], "2023-01-03", "2024-05-01", horizons=[7, 30], interval=7)
    monkeypatch.setenv("TRADINGAGENTS_PLACEBO_SEED", "0")
    result = run("audit", "NVDA", "--date", "2023-09-01")
    assert result.status == 0, result.out + result.err
