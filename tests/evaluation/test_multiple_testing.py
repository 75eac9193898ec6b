import pytest

from tradingagents.domain.backtest import Comparison
from tradingagents.domain.scores import Interval
from tradingagents.evaluation.multiple_testing import adjust_p_values, compute_p_value, correct_comparisons


def test_holm_correction_matches_manual_calculation():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("interval", "expected"), [(Interval(1, 0, 2), 0.05), (Interval(0, 0, 0), 1), (Interval(1, None, None), None)]
)
def test_p_value_of_interval(interval, expected):
    assert compute_p_value(interval) == pytest.approx(expected)


def test_marginal_difference_is_significant_only_alone():
    marginal = Comparison("a", "b", "sharpe", Interval(1.1, 0.1, 2.1), "higher")
    strong = Comparison("a", "c", "sharpe", Interval(-3, -4, -2), "lower")
    null = Comparison("a", "d", "sharpe", Interval(0, -1, 1), "cannot be told from luck")
    assert correct_comparisons([marginal])[0].verdict == "higher"
    assert [comparison.verdict for comparison in correct_comparisons([marginal, strong, null])] == [
        "cannot be told from luck among 3 comparisons",
        "lower",
        "cannot be told from luck",
    ]
