"""The placebo memory: the same episodes, with outcomes that say nothing about their situations."""

import math
from dataclasses import replace

import numpy as np

from tradingagents.domain.arrays import Ints
from tradingagents.domain.episode_pool import NEVER, EpisodePool
from tradingagents.domain.market import Outcome


def shuffle_outcomes(pool: EpisodePool, seed: int) -> EpisodePool:
    """Return `pool` with each standardised outcome drawn, by `seed`, from those that were known no later.

    A permutation over all dates would show outcomes early, and one within a date would keep what conditions say about
    the market. Draws are made in the order of `known_at`, so later outcomes do not change earlier draws.
    """
    source_rows = {
        horizon: _draw_source_rows(outcomes.known_at, np.random.default_rng([seed, horizon]))
        for horizon, outcomes in pool.outcomes.items()
    }
    shuffled = {
        horizon: replace(
            outcomes, returns=outcomes.returns[source_rows[horizon]], drawdowns=outcomes.drawdowns[source_rows[horizon]]
        )
        for horizon, outcomes in pool.outcomes.items()
    }
    return replace(pool, outcomes=shuffled, source_rows=source_rows)


def rescale_outcome(outcome: Outcome, factor: float) -> Outcome:
    """Return `outcome` with its log returns, its excess return and its volatility multiplied by `factor`."""

    def rescale_return(value: float) -> float:
        return math.expm1(factor * math.log1p(value))

    return replace(
        outcome,
        total_return=rescale_return(outcome.total_return),
        excess_return=outcome.excess_return and factor * outcome.excess_return,
        drawdown=rescale_return(outcome.drawdown),
        run_up=rescale_return(outcome.run_up),
        volatility=factor * outcome.volatility,
    )


def _draw_source_rows(known_at: Ints, generator: np.random.Generator) -> Ints:
    order = np.argsort(known_at, kind="stable")[: np.count_nonzero(known_at != NEVER)]
    known_counts = np.searchsorted(known_at[order], known_at[order], side="right")
    source_rows = np.arange(len(known_at))
    source_rows[order] = order[(generator.random(len(order)) * known_counts).astype(np.int64)]
    return source_rows
