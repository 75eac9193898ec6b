"""Realised outcomes after a close. This is the only code that reads prices after a date."""

import math
from collections.abc import Sequence

import numpy as np

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.market import Outcome
from tradingagents.market_data.jumps import Jump
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory


def find_window_ends(stock: PriceHistory, rows: Rows, horizon: int) -> Rows:
    """Return, for `rows` of `stock`, the row of the first close at least `horizon` calendar days later.

    The value is -1 if that close is not available, or if it follows a gap in the data.
    """
    target_days = stock.days[rows] + np.timedelta64(horizon, "D")
    ends = np.searchsorted(stock.days, target_days)
    delay = stock.days[np.minimum(ends, len(stock) - 1)] - target_days
    is_complete = (ends < len(stock)) & (delay <= np.timedelta64(MAX_CLOSURE_DAYS, "D"))
    return np.asarray(np.where(is_complete, ends, -1))


def find_crossed_jumps(stock: PriceHistory, jumps: Sequence[Jump], rows: Rows, horizon: int) -> list[Jump | None]:
    """Return, for `rows` of `stock`, the first blocking jump in the `horizon`-day window, complete or not."""
    crossed: list[Jump | None] = [None] * len(rows)
    for jump in reversed(jumps):
        if jump.blocks_outcomes:
            day, starts = np.datetime64(jump.day), stock.days[rows]
            ends = stock.days[
                np.minimum(np.searchsorted(stock.days, starts + np.timedelta64(horizon, "D")), len(stock) - 1)
            ]
            for index in np.flatnonzero((starts < day) & (day <= ends)):
                crossed[index] = jump
    return crossed


def compute_outcomes(stock: PriceHistory, benchmark: Floats | None, rows: Rows, horizon: int) -> list[Outcome | None]:
    """Return the outcome over `horizon` calendar days for `rows` of `stock`; None for an incomplete window.

    `benchmark` holds adjusted closes aligned with `stock`. Drawdown and run-up are the returns to the lowest and
    highest close in the window.
    """
    ends = find_window_ends(stock, rows, horizon)
    complete_indices = np.flatnonzero(ends >= 0)
    results: list[Outcome | None] = [None] * len(rows)
    if not len(complete_indices):
        return results
    start_rows, end_rows = rows[complete_indices], ends[complete_indices]
    price = stock.columns["adj_close"]
    padded, spans = np.append(price, price[-1]), np.column_stack([start_rows, end_rows + 1]).ravel()
    total_returns = price[end_rows] / price[start_rows] - 1
    benchmark_returns = benchmark[end_rows] / benchmark[start_rows] - 1 if benchmark is not None else np.nan
    cumulative_squares = np.append(0.0, np.cumsum(np.diff(np.log(price)) ** 2))
    variance = (
        (cumulative_squares[end_rows] - cumulative_squares[start_rows])
        / (end_rows - start_rows)
        * stock.exchange.sessions_per_year
    )
    metrics = np.column_stack(
        [
            total_returns,
            total_returns - benchmark_returns,
            np.minimum.reduceat(padded, spans)[::2] / price[start_rows] - 1,
            np.maximum.reduceat(padded, spans)[::2] / price[start_rows] - 1,
            np.sqrt(variance),
        ]
    )
    for index, end, (total_return, excess, drawdown, run_up, volatility) in zip(
        complete_indices, end_rows, metrics.tolist(), strict=True
    ):
        excess_return = None if math.isnan(excess) else excess
        results[index] = Outcome(
            horizon, stock.get_close_time(end), total_return, excess_return, drawdown, run_up, volatility
        )
    return results
