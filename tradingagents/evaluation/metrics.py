"""Performance metrics of daily simple returns. Returns are fractions."""

import math

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.domain.backtest import Performance

# A smaller standard deviation of daily returns is rounding error.
_MIN_DEVIATION = 1e-12


def compute_total_return(returns: Floats) -> float:
    """Return the compounded total of the daily `returns`."""
    return float(np.prod(1 + returns) - 1)


def compute_annual_return(returns: Floats, years: float) -> float | None:
    """Return the compound growth per year of `returns`, which span `years`; None for one day or a loss over 100%."""
    growth = 1 + compute_total_return(returns)
    return growth ** (1 / years) - 1 if len(returns) > 1 and growth >= 0 else None


def compute_sharpe(returns: Floats, returns_per_year: float) -> Floats:
    """Return the Sharpe ratio of `returns` along the last axis, annualised by `returns_per_year`.

    A constant series gives 0, so that every bootstrap draw has a value.
    """
    deviation = returns.std(axis=-1, ddof=1)
    return np.asarray(
        returns.mean(axis=-1) / np.where(deviation > _MIN_DEVIATION, deviation, np.inf) * math.sqrt(returns_per_year)
    )


def compute_sortino(returns: Floats, returns_per_year: float) -> float | None:
    """Return the Sortino ratio of `returns`, annualised by `returns_per_year`, or None if none is negative."""
    downside = math.sqrt(np.mean(np.minimum(returns, 0) ** 2))
    return float(returns.mean() / downside * math.sqrt(returns_per_year)) if downside > _MIN_DEVIATION else None


def compute_drawdowns(returns: Floats) -> Floats:
    """Return the drawdown, a fraction <= 0, at the start and after each of the daily `returns`."""
    equity = np.cumprod(np.append(1.0, 1 + returns))
    return np.asarray(equity / np.maximum.accumulate(equity) - 1)


def compute_alpha_beta(
    returns: Floats, benchmark: Floats | None, returns_per_year: float
) -> tuple[float | None, float | None]:
    """Return the alpha, compounded over `returns_per_year` days, and the beta of `returns` against `benchmark`.

    Days on which `benchmark` is NaN are skipped. Both values are None if it is missing or constant.
    """
    if (
        benchmark is None
        or (is_finite := np.isfinite(benchmark)).sum() < 2
        or benchmark[is_finite].std() <= _MIN_DEVIATION
    ):
        return None, None
    policy_returns, benchmark_returns = returns[is_finite], benchmark[is_finite]
    beta = float(np.cov(policy_returns, benchmark_returns, ddof=0)[0, 1] / benchmark_returns.var())
    return float((1 + np.mean(policy_returns - beta * benchmark_returns)) ** returns_per_year - 1), beta


def compute_performance(
    returns: Floats, benchmark: Floats | None, returns_per_year: float, years: float, risk_free: Floats | float = 0.0
) -> Performance:
    """Return all metrics of `returns`, with alpha and beta against `benchmark`.

    The annual return rests on `years`, the elapsed time, and the other annual figures on `returns_per_year`.
    The ratios, alpha and beta are those of the returns in excess of `risk_free`, the daily return of cash.
    """
    deviation = float(returns.std(ddof=1)) if len(returns) > 1 else None
    excess = returns - risk_free
    has_variance = len(excess) > 1 and excess.std(ddof=1) > _MIN_DEVIATION
    alpha, beta = compute_alpha_beta(excess, None if benchmark is None else benchmark - risk_free, returns_per_year)
    return Performance(
        total_return=compute_total_return(returns),
        annual_return=compute_annual_return(returns, years),
        volatility=None if deviation is None else deviation * math.sqrt(returns_per_year),
        sharpe=float(compute_sharpe(excess, returns_per_year)) if has_variance else None,
        sortino=compute_sortino(excess, returns_per_year) if has_variance else None,
        max_drawdown=float(compute_drawdowns(returns).min()),
        alpha=alpha,
        beta=beta,
    )


def compute_finmem_return(sides: Floats, closes: Floats) -> float:
    """Return FinMem's metric: the sum of `sides` (1, 0 or -1) times the next log return of `closes`, without costs."""
    return float(np.nansum(sides[:-1] * np.diff(np.log(closes))))
