"""The training targets: the best trades given the next HORIZON bars."""

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Rows
from tradingagents.policies.neural.inputs import HORIZON, Inputs

_MAX_LEVEL = 5.0


def compute_hindsight_trades(inputs: Inputs, rows: Rows) -> NDArray[np.float32]:
    """Return the target actions at `rows` of `inputs`, with shape (*rows.shape, 2, 3).

    Each side has a size, a take-profit and a stop; the levels are distances from the close, in usual moves. Only
    the profitable side has a nonzero size, which is 1 for a gain of at least one usual move.
    """
    prices, usual_moves = inputs.prices, inputs.usual_move[rows]
    future_rows = rows[..., None] + np.arange(1, HORIZON + 1)
    # Orders fill at the next open, so the gain excludes the overnight gap.
    gain = (prices.close[rows + HORIZON] - prices.open[rows + 1]) / usual_moves
    rise = ((prices.high[future_rows].max(axis=-1) - prices.close[rows]) / usual_moves).clip(0, _MAX_LEVEL)
    fall = ((prices.close[rows] - prices.low[future_rows].min(axis=-1)) / usual_moves).clip(0, _MAX_LEVEL)
    buy_action = np.stack([gain.clip(0, 1), rise, fall], axis=-1)
    sell_action = np.stack([(-gain).clip(0, 1), fall, rise], axis=-1)
    return np.stack([buy_action, sell_action], axis=-2).astype(np.float32)
