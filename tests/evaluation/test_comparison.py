import numpy as np
import pytest

from tradingagents.evaluation.comparison import compare_returns


def test_false_positive_rate_is_about_five_percent():
    generator, false_positives = np.random.default_rng(0), []
    for _ in range(300):
        volatility = np.exp(np.repeat(generator.normal(0, 0.4, 10), 20))  # volatility regimes
        market, first, second = generator.standard_t(5, (3, 200)) * 0.01 * volatility
        false_positives.append(
            [
                comparison.difference.sign != 0
                for comparison in compare_returns("a", market + first, "b", market + second, 252)
            ]
        )
    assert all(0.02 <= rate <= 0.08 for rate in np.mean(false_positives, axis=0))


def test_detects_significant_difference():
    market, noise = np.random.default_rng(0).normal(0, 0.01, (2, 500))
    assert [
        comparison.verdict for comparison in compare_returns("a", market + noise / 10 + 0.001, "b", market, 252)
    ] == ["higher"] * 2


def test_mean_return_difference_is_annualized_and_short_series_has_no_bounds():
    _, comparison = compare_returns("a", np.array([0.01, 0.03]), "b", np.array([0.0, 0.02]), 252)
    assert (comparison.difference.estimate, comparison.difference.low) == (pytest.approx(2.52), None)
