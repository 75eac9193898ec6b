"""The network's input features, shared by training and the policy.

An example is a sequence of STEPS decisions. A usual move is one standard deviation of the HORIZON-bar log return.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.market import Bar

WINDOW = 64  # bars read for one decision
HORIZON = 5  # bars per trade, and between the decisions of a sequence
STEPS = 4  # decisions per sequence
FEATURES = 10

# This, WINDOW and a sequence's span must fit in a briefing's 130 bars, so that training and the policy agree.
_LONG_LOOKBACK = 50
_MEDIUM_LOOKBACK, _SHORT_LOOKBACK = 20, 14
_MIN_SIGMA = 0.001
_TYPICAL_SIGMA = 0.015
_MAX_MAGNITUDE = 5.0


@dataclass(frozen=True)
class LogPrices:
    """The logarithms of prices and volumes. A missing open, high or low is the close, as in the paper broker."""

    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats  # NaN where unknown

    @classmethod
    def from_bars(cls, bars: Sequence[Bar]) -> LogPrices:
        """Return the logarithms of `bars`. A value that is not positive becomes NaN."""
        rows = [
            (bar.open or bar.close, bar.high or bar.close, bar.low or bar.close, bar.close, bar.volume or np.nan)
            for bar in bars
        ]
        table = np.array(rows, dtype=float)
        return cls(*np.log(np.where(table > 0, table, np.nan)).T)


@dataclass(frozen=True)
class TrainingWindows:
    """A batch of decision sequences.

    Attributes:
        windows: The features, of shape (batch, STEPS, WINDOW, FEATURES).
        moves: The price change since the previous decision, in usual moves, of shape (batch, STEPS).
    """

    windows: NDArray[np.float32]
    moves: NDArray[np.float32]


class Inputs:
    """The features of `bars`. A row depends on its bar and the previous 50, and not on the price level."""

    def __init__(self, bars: Sequence[Bar]) -> None:
        self.prices = prices = LogPrices.from_bars(bars)
        returns = np.diff(prices.close, prepend=prices.close[0])
        sigma = _compute_volatility(returns, _LONG_LOOKBACK)
        self.usual_move: Floats = sigma * np.sqrt(HORIZON)
        columns = [
            returns / sigma,
            (prices.close - prices.open) / sigma,
            (prices.high - np.maximum(prices.open, prices.close)) / sigma,
            (np.minimum(prices.open, prices.close) - prices.low) / sigma,
            2 * (prices.volume - _compute_trailing_mean(prices.volume, _LONG_LOOKBACK)),
            (prices.close - _compute_trailing_mean(prices.close, _MEDIUM_LOOKBACK))
            / (sigma * np.sqrt(_MEDIUM_LOOKBACK / 3)),
            (prices.close - _compute_trailing_mean(prices.close, _LONG_LOOKBACK))
            / (sigma * np.sqrt(_LONG_LOOKBACK / 3)),
            3 * _compute_relative_strength(returns),
            3 * np.log(_compute_volatility(returns, _SHORT_LOOKBACK) / sigma),
            np.log(sigma / _TYPICAL_SIGMA),
        ]
        self._features = (
            np.nan_to_num(np.stack(columns, axis=1)).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE).astype(np.float32)
        )

    def get_windows(self, last_rows: Rows) -> TrainingWindows:
        """Return the sequences that end on `last_rows`, padded with zeros before the first bar."""
        decision_rows = get_decision_rows(last_rows)
        window_rows = decision_rows[..., None] + np.arange(1 - WINDOW, 1)
        windows = self._features[window_rows.clip(0)] * (window_rows >= 0)[..., None]
        current_rows, previous_rows = decision_rows.clip(0), (decision_rows - HORIZON).clip(0)
        moves = (self.prices.close[current_rows] - self.prices.close[previous_rows]) / self.usual_move[current_rows]
        return TrainingWindows(windows, moves.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE).astype(np.float32))


def get_decision_rows(last_rows: Rows) -> Rows:
    """Return the bar indices of the sequences that end on `last_rows`, with shape (len(last_rows), STEPS)."""
    return last_rows[:, None] + HORIZON * np.arange(1 - STEPS, 1)


def _compute_trailing_mean(values: Floats, lookback: int) -> Floats:
    # NaN values are skipped.
    totals, counts = (
        np.convolve(series, np.ones(lookback))[: len(values)] for series in (np.nan_to_num(values), ~np.isnan(values))
    )
    return np.asarray(totals / np.maximum(counts, 1), dtype=float)


def _compute_volatility(returns: Floats, lookback: int) -> Floats:
    return np.maximum(np.sqrt(_compute_trailing_mean(returns**2, lookback)), _MIN_SIGMA)


def _compute_relative_strength(returns: Floats) -> Floats:
    # RSI scaled to [-1, 1]. It uses simple means, since Wilder's smoothing depends on bars before a briefing.
    return _compute_trailing_mean(returns, _SHORT_LOOKBACK) / np.maximum(
        _compute_trailing_mean(np.abs(returns), _SHORT_LOOKBACK), 1e-9
    )
