"""Sums of outcomes by condition and block of time: all that lessons need from the episodes."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Ints
from tradingagents.domain.conditions import CONDITIONS, evaluate_conditions
from tradingagents.domain.drift import compute_drift
from tradingagents.domain.inputs import SECONDS_PER_DAY
from tradingagents.domain.text import compute_digest
from tradingagents.domain.variables import VARIABLES

_BLOCK_DAYS = 28
# Standardised outcomes are winsorised here, so that one crash or one bad price cannot make a lesson.
_MAX_OUTCOME = 3.0
# Sums of multiples of 1/256 are exact in float32, so no result depends on the order of summation.
_RESOLUTION = 256
# Increment this when the meaning of a field of ConditionSums changes.
_FORMAT = 1


@dataclass(frozen=True, eq=False)
class ConditionSums:
    """One horizon's sums. A condition axis has CONDITIONS, then one that always holds.

    A window is a set of outcomes with the same start and end.

    Attributes:
        blocks: The ascending number of each block that has an outcome.
        totals: Counts, returns, absolute returns and sigmas in percent, with shape (4, blocks, conditions).
        squares: Each block's sum of squared returns.
        bitsets: Whether each condition (rows) holds for each outcome, packed block by block.
        word_starts: Each block's first column of `bitsets`.
        window_starts: Each block's first window.
        window_counts: Shape (windows, conditions).
        window_totals: Returns and absolute returns, with shape (2, windows).
    """

    blocks: Ints
    totals: NDArray[np.float32]
    squares: Floats
    bitsets: NDArray[np.uint64]
    word_starts: Ints
    window_starts: Ints
    window_counts: NDArray[np.unsignedinteger]
    window_totals: NDArray[np.float32]


def compute_block_seconds(horizon: int) -> int:
    """Return the length in seconds of a block, which is at least twice `horizon` calendar days."""
    return math.ceil(2 * horizon / _BLOCK_DAYS) * _BLOCK_DAYS * SECONDS_PER_DAY


@cache
def compute_method_digest() -> str:
    """Return a digest of the definitions on which sums depend, so that sums stored under others are not used."""
    drifts = [compute_drift(np.array([0.001, 1.0]), horizon).round(8).tolist() for horizon in (7, 365)]
    conditions = [[(part.variable.name, part.bound, part.is_lower_bound) for part in parts] for parts in CONDITIONS]
    return compute_digest(_FORMAT, _BLOCK_DAYS, _MAX_OUTCOME, _RESOLUTION, drifts, len(VARIABLES), conditions)


def sum_by_condition(
    horizon: int, values: NDArray[np.float32], days: Ints, known_at: Ints, returns: Floats, sigmas: Floats
) -> ConditionSums:
    """Return the sums of at least one outcome.

    Args:
        horizon: The horizon, in calendar days.
        values: The values of VARIABLES (rows) for each outcome (columns).
        days: The start of each outcome's window, as a day number.
        known_at: The end of each outcome's window, in epoch seconds. This assigns it to a block.
        returns: Log returns less the prior's drift, in sigmas.
        sigmas: The sigma of each outcome.
    """
    order = np.lexsort((days, known_at))
    blocks, block_starts = np.unique(known_at[order] // compute_block_seconds(horizon), return_index=True)
    clipped = np.clip(returns, -_MAX_OUTCOME, _MAX_OUTCOME)
    columns = np.stack([np.ones(len(returns)), clipped, np.abs(clipped), 100 * np.minimum(sigmas, 1)])
    columns = (np.round(columns * _RESOLUTION) / _RESOLUTION).astype(np.float32)
    totals, squares, bitsets, window_counts, window_totals = [], [], [], [], []
    for rows in np.split(order, block_starts[1:]):
        holds = np.vstack([evaluate_conditions(values[:, rows]), np.ones(len(rows), np.bool_)])
        is_new_window = np.append(True, (np.diff(known_at[rows]) != 0) | (np.diff(days[rows]) != 0))
        window_starts = np.flatnonzero(is_new_window)
        totals.append(columns[:, rows] @ holds.T.astype(np.float32))
        squares.append(np.square(columns[1, rows], dtype=np.float64).sum())
        window_counts.append(np.add.reduceat(holds, window_starts, axis=1, dtype=np.int32).T)
        window_totals.append(np.add.reduceat(columns[1:3, rows], window_starts, axis=1))
        packed = np.packbits(holds, axis=1)
        bitsets.append(np.hstack([packed, np.zeros((len(packed), -packed.shape[1] % 8), np.uint8)]).view(np.uint64))
    counts = np.vstack(window_counts)
    return ConditionSums(
        blocks,
        np.stack(totals, axis=1),
        np.array(squares),
        np.hstack(bitsets),
        np.cumsum([0, *(block.shape[1] for block in bitsets[:-1])]),
        np.cumsum([0, *map(len, window_counts[:-1])]),
        counts.astype(np.min_scalar_type(counts.max())),
        np.hstack(window_totals),
    )
