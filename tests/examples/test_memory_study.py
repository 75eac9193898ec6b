from types import SimpleNamespace

import pytest

from benchmarks.memory_study import create_market
from examples.memory_study import follow_lessons, main, run_study
from tradingagents.domain.lesson import Lesson


@pytest.mark.parametrize(
    ("effects", "expected"),
    [([], 0.1), ([("return", 0.01)], 0.2), ([("return", -0.01)], 0), ([("volatility", 0.25)], 0.08)],
)
def test_policy_follows_lessons(effects, expected):
    lessons = [Lesson("RSI <= 30", measure, 7, effect, (0, 0), 50) for measure, effect in effects]
    context = SimpleNamespace(forecast=SimpleNamespace(lessons=lessons))
    assert follow_lessons(context, max_weight=0.2) == pytest.approx(expected)


def test_memory_beats_its_placebo_on_a_large_planted_effect(tmp_path):
    config, tickers, weeks = create_market(tmp_path, seed=0, effect=0.05, stock_count=10, years=5)
    comparisons = run_study(tickers[:3], weeks[-41], weeks[-1], config).to_frame("comparisons")
    rows = comparisons[comparisons["metric"] == "mean_return"]
    assert rows["against_variant"].tolist() == ["placebo_seed=0", "use_lessons=False"]
    assert (rows["low"] > 0).all()


def test_variants_are_identical_with_an_empty_memory(data, capsys):
    main(["NVDA", "--start", "2024-02-01", "--end", "2024-02-15"])
    assert capsys.readouterr().out.count("identical") == 4
