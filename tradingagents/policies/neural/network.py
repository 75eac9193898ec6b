"""The policy network. docs/neural.md has its equations."""

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn
from torch.nn import functional

from tradingagents.policies.neural.actions import ACCOUNT_VALUES, ACTION_VALUES, WindowAccount, compute_position
from tradingagents.policies.neural.attention import HEADS, CrossAttention
from tradingagents.policies.neural.inputs import FEATURES, WINDOW, TrainingWindows
from tradingagents.policies.neural.mamba import Mamba

_BARS_PER_TOKEN = 4  # shortens the sequence enough to train on a CPU in minutes
_TIME_TOKENS = WINDOW // _BARS_PER_TOKEN
# Pre-activation values that approximate the targets on a random walk, so that the untrained network is neutral.
_INITIAL_ACTION_BIAS = (-0.8, 2.0, 0.0)


class Shape(BaseModel):
    """The network's dimensions: the token `width`, and the Mamba `states` per channel."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int = Field(default=32, ge=HEADS, le=512, multiple_of=HEADS)
    states: int = Field(default=4, ge=1, le=64)


class LayeredMemory(nn.Module):
    """A Mamba layer that attends to an LSTM, sized by `shape`, over `token_count` tokens of `value_count` values."""

    def __init__(self, shape: Shape, token_count: int, value_count: int) -> None:
        super().__init__()
        self.embed = nn.Linear(value_count, shape.width)
        self.mamba = Mamba(shape.width, shape.states)
        self.lstm = nn.LSTM(shape.width, shape.width, batch_first=True)
        self.join = CrossAttention(shape.width, token_count, token_count)

    def forward(self, sequence: Tensor) -> Tensor:
        """Return the encoding of `sequence`, from shape (batch, tokens, values) to (batch, tokens, width)."""
        tokens = self.embed(sequence)
        joined: Tensor = self.join(tokens + self.mamba(tokens), self.lstm(tokens)[0])
        return joined


class ValueTokens(nn.Module):
    """Embeds each of `value_count` scalars as its own token of size `width`, so that attention can select one."""

    def __init__(self, value_count: int, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.randn(value_count, width) / 4)
        self.identity = nn.Parameter(torch.randn(value_count, width) / 4)

    def forward(self, values: Tensor) -> Tensor:
        """Return the tokens of `values`, from shape (batch, values) to (batch, values, width)."""
        return values[..., None] * self.scale + self.identity


class Network(nn.Module):
    """Maps price windows to actions, with the dimensions in `shape`. Its attribute names are the weights' keys."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.over_time = LayeredMemory(shape, _TIME_TOKENS, _BARS_PER_TOKEN * FEATURES)
        self.over_features = LayeredMemory(shape, FEATURES, WINDOW)
        self.join_memories = CrossAttention(width, _TIME_TOKENS, FEATURES)
        self.account_tokens = ValueTokens(ACCOUNT_VALUES, width)
        self.action_tokens = ValueTokens(ACTION_VALUES, width)
        self.market_to_account = CrossAttention(width, _TIME_TOKENS, ACCOUNT_VALUES)
        self.action_to_account = CrossAttention(width, ACTION_VALUES, ACCOUNT_VALUES)
        self.action_to_market = CrossAttention(width, ACTION_VALUES, _TIME_TOKENS)
        self.head = nn.Linear(ACTION_VALUES * width, ACTION_VALUES)
        nn.init.zeros_(self.head.weight)
        self.head.bias = nn.Parameter(torch.tensor(_INITIAL_ACTION_BIAS).repeat(2))

    def forward(self, batch: TrainingWindows, current_position: float | None = None) -> Tensor:
        """Return the action at each decision, with shape (batch, STEPS, 2, 3).

        A sequence starts with no position and follows the network's own actions; hindsight actions would leak labels.

        Args:
            batch: The decision sequences.
            current_position: Replaces the simulated position at the last decision; from -1 to 1.
        """
        windows, moves = (torch.from_numpy(array).to(self.head.bias.device) for array in (batch.windows, batch.moves))
        batch_size, step_count = moves.shape
        contexts = torch.unflatten(self._encode_market(windows.flatten(0, 1)), 0, (batch_size, step_count)).unbind(
            dim=1
        )
        account = WindowAccount(*moves.new_zeros(ACCOUNT_VALUES, batch_size))
        previous_action, actions = moves.new_zeros(batch_size, 2, ACTION_VALUES // 2), []
        for step, context in enumerate(contexts):
            account = account.apply_move(moves[:, step])
            if current_position is not None and step == step_count - 1:
                account = account.with_position(moves.new_full((batch_size,), current_position))
            actions.append(self._compute_action(context, account, previous_action))
            previous_action = actions[-1].detach()
            account = account.with_position(compute_position(previous_action))
        return torch.stack(actions, dim=1)

    def _encode_market(self, windows: Tensor) -> Tensor:
        by_time = self.over_time(windows.reshape(len(windows), _TIME_TOKENS, -1))
        context: Tensor = self.join_memories(by_time, self.over_features(windows.transpose(1, 2)))
        return context

    def _compute_action(self, context: Tensor, account: WindowAccount, previous_action: Tensor) -> Tensor:
        account_state = self.account_tokens(account.to_tensor())
        market = self.market_to_account(context, account_state)
        action_state = self.action_to_account(self.action_tokens(previous_action.flatten(1)), account_state)
        logits = self.head(self.action_to_market(action_state, market).flatten(1)).view_as(previous_action)
        return torch.cat([logits[..., :1].sigmoid(), functional.softplus(logits[..., 1:])], dim=-1)
