import empyrical
import numpy as np
import pytest

from tradingagents.evaluation.metrics import compute_finmem_return, compute_performance


@pytest.mark.parametrize(("seed", "sessions_per_year"), [(0, 252), (1, 252), (2, 365)])
def test_metrics_match_empyrical(seed, sessions_per_year):
    market, residuals = np.random.default_rng(seed).normal(0.0004, 0.01, (2, 400))
    returns = 0.7 * market + residuals
    actual, annualization = (
        compute_performance(returns, market, sessions_per_year, len(returns) / sessions_per_year),
        {"annualization": sessions_per_year},
    )
    expected = [
        empyrical.cum_returns_final(returns),
        empyrical.annual_return(returns, **annualization),
        empyrical.annual_volatility(returns, **annualization),
        empyrical.sharpe_ratio(returns, **annualization),
        empyrical.sortino_ratio(returns, **annualization),
        empyrical.max_drawdown(returns),
        *empyrical.alpha_beta(returns, market, **annualization),
    ]
    assert list(vars(actual).values()) == pytest.approx(expected)


def test_metrics_net_of_risk_free_rate_match_empyrical():
    market, residuals = np.random.default_rng(3).normal(0.0004, 0.01, (2, 400))
    returns, daily_rate = 0.7 * market + residuals, 0.0438 / 252
    actual = compute_performance(returns, market, 252, 400 / 252, np.full(400, daily_rate))
    expected = (
        empyrical.sharpe_ratio(returns, risk_free=daily_rate),
        empyrical.sortino_ratio(returns, required_return=daily_rate),
        *empyrical.alpha_beta(returns, market, risk_free=daily_rate),
    )
    assert (actual.sharpe, actual.sortino, actual.alpha, actual.beta) == pytest.approx(expected)


def test_constant_equity_has_no_ratios():
    performance = compute_performance(np.zeros(50), None, 252, 0.2)
    assert (
        performance.total_return,
        performance.max_drawdown,
        performance.sharpe,
        performance.sortino,
        performance.beta,
    ) == (0, 0, None, None, None)


def test_finmem_return_matches_manual_calculation():
    closes = np.array([100.0, 110, 55, 50, 500])
    assert compute_finmem_return(np.array([1, 0, -1, 0, 1.0]), closes) == pytest.approx(2 * np.log(1.1))
