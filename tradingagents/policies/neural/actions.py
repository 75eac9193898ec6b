"""The network's action encoding, and the simulated account of a decision sequence."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tradingagents.policies.neural.inputs import STEPS

# An action is a 2 x 3 matrix. These are its row and column indices.
BUYING, SELLING = 0, 1
SIZE, TAKE_PROFIT, STOP = 0, 1, 2
ACTION_VALUES = 6
ACCOUNT_VALUES = 4

# Under uncertainty the network outputs a size for both sides. A ratio of 60:40 maps to a full position.
_FULL_POSITION_DIRECTION = 0.2


def compute_direction(actions: Tensor) -> Tensor:
    """Return the normalised difference of the buy and sell sizes in `actions`, from -1 (sell) to 1 (buy)."""
    buy_size, sell_size = actions[..., BUYING, SIZE], actions[..., SELLING, SIZE]
    return (buy_size - sell_size) / (buy_size + sell_size).clamp(min=1e-6)


def compute_position(actions: Tensor) -> Tensor:
    """Return the position that `actions` imply, as a fraction of a full position, from -1 to 1."""
    return (compute_direction(actions) / _FULL_POSITION_DIRECTION).clamp(-1, 1)


@dataclass(frozen=True)
class WindowAccount:
    """The simulated account of each sequence in a batch.

    Attributes:
        balance: The cumulative profit, in usual moves of a full position.
        position: The fraction of a full position, from -1 to 1.
        open_profit: The part of `balance` that the open position earned.
        time_held: The age of the open position, in decisions.
    """

    balance: Tensor
    position: Tensor
    open_profit: Tensor
    time_held: Tensor

    def with_position(self, position: Tensor) -> WindowAccount:
        """Return the account with `position`. Closing or reversing resets `open_profit` and `time_held`."""
        is_same_side = position * self.position > 0
        return WindowAccount(self.balance, position, self.open_profit * is_same_side, self.time_held * is_same_side)

    def apply_move(self, move: Tensor) -> WindowAccount:
        """Return the account one decision later, after a price change of `move` usual moves."""
        gain = self.position * move
        return WindowAccount(
            self.balance + gain, self.position, self.open_profit + gain, self.time_held + (self.position != 0)
        )

    def to_tensor(self) -> Tensor:
        """Return the network's account input, of shape (batch, ACCOUNT_VALUES)."""
        return torch.stack([self.balance, self.position, self.open_profit, self.time_held / STEPS], dim=-1)
