"""Trained weights as a policy. It is stateless, so a resumed backtest makes the same decisions."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np
import torch

from tradingagents.domain.decision import Action, Briefing, Decision, PolicyOutput
from tradingagents.domain.errors import InputError
from tradingagents.policies.neural import NEURAL
from tradingagents.policies.neural.actions import (
    BUYING,
    SELLING,
    SIZE,
    STOP,
    TAKE_PROFIT,
    compute_direction,
    compute_position,
)
from tradingagents.policies.neural.inputs import Inputs
from tradingagents.policies.neural.threads import use_single_thread
from tradingagents.policies.neural.weights import Weights

_REBALANCE_BAND = 0.1  # of a full position


@dataclass(frozen=True)
class NeuralPolicy:
    """Decides with the trained `weights`. `full_weight` is a full position, as a fraction of equity."""

    weights: Weights
    full_weight: float
    name: str = NEURAL
    provider: str = NEURAL
    memory_roles: tuple[str, ...] = ()
    calls_models: bool = False
    is_limited: bool = True

    def check_out_of_sample(self, day: date) -> None:
        """Raise InputError unless `day` is after the training period, since the weights encode its prices."""
        if day <= (last_training_day := self.weights.training.last_day_seen):
            raise InputError(
                f"The weights were trained on prices up to {last_training_day}, so they cannot be tested on {day}. "
                "Set a later --start."
            )

    def decide(self, briefing: Briefing) -> PolicyOutput:
        """Return the network's decision on `briefing`. Raises InputError unless its date is out of sample."""
        view, held_weight = briefing.market, briefing.held_weight
        self.check_out_of_sample(view.date)
        inputs = Inputs(view.bars)
        # The previous actions are recomputed from the sequence that ends on the briefing's date.
        windows = inputs.get_windows(np.array([len(view.bars) - 1]))
        with use_single_thread(), torch.inference_mode():
            action = self.weights.network(windows, min(max(held_weight / self.full_weight, -1.0), 1.0))[0, -1]
        weight = self._compute_target_weight(float(compute_position(action)), briefing)
        confidence = (1 + abs(float(compute_direction(action)))) / 2
        reason = f"The network sizes a buy at {action[BUYING, SIZE]:.2f} and a sale at {action[SELLING, SIZE]:.2f}."
        if not weight:
            return PolicyOutput(Decision(_select_action(weight, held_weight), confidence, 0.0, reason))
        levels = action[BUYING if weight > 0 else SELLING].tolist()
        move = math.copysign(inputs.usual_move[-1], weight)
        stop, target = view.close * math.exp(-move * levels[STOP]), view.close * math.exp(move * levels[TAKE_PROFIT])
        return PolicyOutput(Decision(_select_action(weight, held_weight), confidence, weight, reason, stop, target))

    def _compute_target_weight(self, position: float, briefing: Briefing) -> float:
        if (abs(position) if briefing.allow_short else position) < _REBALANCE_BAND:
            return 0.0
        target_weight, held_weight = position * self.full_weight, briefing.held_weight
        return held_weight if abs(target_weight - held_weight) < _REBALANCE_BAND * self.full_weight else target_weight


def _select_action(weight: float, held_weight: float) -> Action:
    # An unchanged position repeats its side, since a HOLD would keep the previous stop and take-profit.
    direction = weight - held_weight or held_weight
    return "HOLD" if not direction else "BUY" if direction > 0 else "SELL"
