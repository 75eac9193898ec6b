from datetime import date

from tests.support.vendors import parse_utc
from tradingagents.application import Application
from tradingagents.evaluation.altered import copy_memory
from tradingagents.policies.debate import create_analysis_policy


def test_scrambles_only_later_settlements(settings, tmp_path):
    settings = settings.with_rules_provider().with_changes(horizon_days=7)
    with Application(settings) as application:
        context = application.create_context()
        engine = create_analysis_policy(application, context).create_engine(application, context)
        for day in (date(2024, 1, 10), date(2024, 2, 15)):
            engine.run_step(["NVDA"], day)
        (later,) = engine.settler.settle_due(parse_utc("2024-03-15")).settlements
        earlier = application.memory.decisions.get_settlement(f"NVDA:2024-01-10:{later.recorded.policy}")
        assert earlier is not None
        copy_memory(application.memory.database.path, tmp_path / "copy", parse_utc("2024-02-16"), "scrambled")
    with Application(settings.with_changes(memory_dir=tmp_path / "copy")) as copy:
        assert copy.memory.decisions.get_settlement(earlier.recorded.key) == earlier
        scrambled = copy.memory.decisions.get_settlement(later.recorded.key)
    assert scrambled is not None
    assert scrambled.total_return == (-0.9 if later.total_return > 0 else 0.9)
