"""Significance tests for the difference between two policies' returns."""

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.domain.backtest import Comparison
from tradingagents.evaluation.bootstrap import compute_bootstrap_interval
from tradingagents.evaluation.metrics import compute_sharpe

NOT_SIGNIFICANT = "cannot be told from luck"

_MIN_BLOCK_LENGTH = 5


def compare_returns(
    policy: str, returns: Floats, against: str, other_returns: Floats, returns_per_year: float
) -> list[Comparison]:
    """Return the differences in Sharpe ratio and in annualised mean return, or no comparison for under two days.

    The bootstrap is paired by day, so market moves that both policies share cancel.

    Args:
        policy: The name of the first policy.
        returns: Its daily simple returns, in excess of the risk-free rate.
        against: The name of the policy that is subtracted.
        other_returns: That policy's returns on the same days.
        returns_per_year: The annualisation factor.
    """
    if len(returns) < 2:
        return []
    statistics = {
        "sharpe": lambda draws: (
            compute_sharpe(draws[..., 0], returns_per_year) - compute_sharpe(draws[..., 1], returns_per_year)
        ),
        "mean_return": lambda draws: (draws[..., 0] - draws[..., 1]).mean(axis=-1) * returns_per_year,
    }
    paired_returns, block_length = (
        np.column_stack([returns, other_returns]),
        max(_MIN_BLOCK_LENGTH, round(len(returns) ** (1 / 3))),
    )
    comparisons = []
    for metric, statistic in statistics.items():
        difference = compute_bootstrap_interval(paired_returns, statistic, block_length)
        if np.allclose(returns, other_returns, rtol=0, atol=1e-12):
            verdict = "identical"
        elif difference.low is None:
            verdict = f"{NOT_SIGNIFICANT}: too few days"
        else:
            verdict = {1: "higher", -1: "lower", 0: NOT_SIGNIFICANT}[difference.sign]
        comparisons.append(Comparison(policy, against, metric, difference, verdict))
    return comparisons
