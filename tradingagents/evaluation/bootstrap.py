"""Confidence intervals for statistics of an autocorrelated time series."""

from collections.abc import Callable

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.domain.scores import Interval

_DRAW_COUNT = 2000
_BATCH_SIZE = 200
_MIN_BLOCKS = 8


def compute_bootstrap_interval(series: Floats, statistic: Callable[[Floats], Floats], block_length: int) -> Interval:
    """Return a 95% interval from a seeded circular block bootstrap. With under eight blocks it has no bounds.

    Args:
        series: An array of shape (rows, columns). Whole rows are resampled, so columns stay paired.
        statistic: Maps an array of shape (draws, rows, columns) to one number per draw.
        block_length: The number of consecutive rows in a block.
    """
    row_count, estimate = len(series), float(statistic(series[None])[0])
    block_count = -(-row_count // block_length)
    if block_count < _MIN_BLOCKS:
        return Interval(estimate, None, None)
    generator, draws = np.random.default_rng(0), []
    for _ in range(_DRAW_COUNT // _BATCH_SIZE):
        starts = generator.integers(row_count, size=(_BATCH_SIZE, block_count, 1))
        indices = (starts + np.arange(block_length)).reshape(_BATCH_SIZE, -1)[:, :row_count] % row_count
        draws.append(statistic(series[indices]))
    # The standard error is itself estimated, so the factor approximates Student's t at 97.5%, to within 1%.
    half_width = (1.96 + 2.8 / (block_count - 1)) * float(np.std(np.concatenate(draws)))
    return Interval(estimate, estimate - half_width, estimate + half_width)
