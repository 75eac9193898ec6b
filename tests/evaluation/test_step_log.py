from contextlib import suppress

import pytest

from tradingagents.domain.decision import Usage
from tradingagents.evaluation.step_log import open_step_log
from tradingagents.llm.budget import Budget
from tradingagents.llm.providers import ModelSpec
from tradingagents.settings import Settings

SPEC = ModelSpec("quick", "openai", "gpt-4o", None)


@pytest.fixture
def log(tmp_path):
    with open_step_log(tmp_path / "steps.sqlite") as step_log:
        yield step_log


def test_killed_step_has_stored_each_paid_call(log, tmp_path):
    budget = Budget(Settings())
    with log.record_step("2024-02-12", budget), open_step_log(tmp_path / "steps.sqlite") as next_run_log:
        for _ in range(2):
            budget.record_usage(SPEC, Usage(1, 0, 1000, 100, 0.25))
        assert [record.usage for record in next_run_log.read_records().values()] == [Usage(2, 0, 2000, 200, 0.5)]
        assert "2024-02-12" not in next_run_log.list_resumable_steps()
    assert {name: record.usage.calls for name, record in log.read_records().items()} == {"2024-02-12": 2}


def test_interrupted_step_stores_usage_increase_and_is_not_completed(log):
    budget = Budget(Settings())
    budget.record_usage(SPEC, Usage(calls=2))
    with suppress(KeyboardInterrupt), log.record_step("2024-02-12", budget):
        budget.record_usage(SPEC, Usage(calls=3))
        raise KeyboardInterrupt
    assert [record.usage.calls for record in log.read_records().values()] == [3]
    assert "2024-02-12" not in log.list_resumable_steps()


@pytest.mark.parametrize(("decision_count", "expected"), [(0, set()), (1, {"2024-02-12"})])
def test_log_is_resumable_unless_every_decision_of_last_step_failed(log, decision_count, expected):
    with log.record_step("2024-02-12", Budget(Settings())) as record:
        record.decided, record.failures = decision_count, ["AMD: HTTP 500"]
    assert log.list_resumable_steps() == expected
