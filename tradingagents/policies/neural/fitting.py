"""Trains the network to imitate the hindsight trades, with early stopping on the validation loss."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tradingagents.domain.arrays import Rows
from tradingagents.domain.events import ProgressCallback
from tradingagents.policies.neural.actions import BUYING, SELLING, SIZE, TAKE_PROFIT, compute_direction
from tradingagents.policies.neural.examples import DatasetSplit, Examples
from tradingagents.policies.neural.inputs import STEPS
from tradingagents.policies.neural.network import Network, Shape
from tradingagents.policies.neural.threads import use_single_thread

_EARLY_STOPPING_EPOCHS = 4
_BATCH_SIZE = 32
_VALIDATION_BATCH_SIZE = 128
_MIN_UPDATES_PER_EPOCH = 20  # prevents premature early stopping on a short history
_LEARNING_RATE = 1e-3
_WEIGHT_DECAY = 0.05
# A stop at the mean adverse excursion would close about half of the winning trades, so levels fit this quantile.
_LEVEL_QUANTILE = 0.9


@dataclass(frozen=True)
class FitResult:
    """The result of training.

    Attributes:
        network: The network of the best epoch.
        epochs: The number of epochs that were run.
        best_epoch: The epoch with the lowest validation loss. 0 is the untrained network, which never trades.
        loss: The validation loss of `network`.
        untrained_loss: The validation loss before training.
        correlation: The validation correlation of the network's direction with the hindsight trades.
    """

    network: Network
    epochs: int
    best_epoch: int
    loss: float
    untrained_loss: float
    correlation: float


def fit_network(split: DatasetSplit, shape: Shape, seed: int, max_epochs: int, progress: ProgressCallback) -> FitResult:
    """Train a network, and return that of the epoch with the lowest validation loss.

    Args:
        split: The training and validation examples.
        shape: The network's dimensions.
        seed: Determines the initial weights and the batches.
        max_epochs: The epoch limit. Training also stops after four epochs without improvement.
        progress: Receives an update after each epoch.
    """
    with use_single_thread(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(shape).to("cuda" if torch.cuda.is_available() else "cpu")
        optimizer = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
        generator = np.random.default_rng(seed)
        untrained_loss, correlation = evaluate_network(network, split.validation)
        best_network, best_epoch, best_loss, epoch = copy.deepcopy(network), 0, untrained_loss, 0
        while epoch < min(max_epochs, best_epoch + _EARLY_STOPPING_EPOCHS):
            epoch += 1
            for indices in _sample_batches(len(split.training), generator):
                optimizer.zero_grad()
                torch.autograd.backward(_compute_loss(*_predict_batch(network, split.training, indices)))
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
                optimizer.step()
            loss, epoch_correlation = evaluate_network(network, split.validation)
            if loss < best_loss:
                best_network, best_epoch, best_loss, correlation = (
                    copy.deepcopy(network),
                    epoch,
                    loss,
                    epoch_correlation,
                )
            progress("Epochs, at most", epoch, max_epochs)
        return FitResult(best_network.cpu().eval(), epoch, best_epoch, best_loss, untrained_loss, correlation)


def evaluate_network(network: Network, examples: Examples) -> tuple[float, float]:
    """Return the loss of `network` on `examples`, and the correlation of its direction with the hindsight trades."""
    # Sequences that end STEPS bars apart cover each day once.
    indices = np.arange(0, len(examples), STEPS)
    with torch.no_grad():
        batches = np.array_split(indices, math.ceil(len(indices) / _VALIDATION_BATCH_SIZE))
        predictions = [_predict_batch(network, examples, batch) for batch in batches]
    actions, targets = (torch.cat(tensors) for tensors in zip(*predictions, strict=True))
    directions = torch.stack([compute_direction(actions), targets[..., BUYING, SIZE] - targets[..., SELLING, SIZE]])
    return float(_compute_loss(actions, targets)), float(torch.corrcoef(directions.flatten(1))[0, 1].nan_to_num())


def _sample_batches(example_count: int, generator: np.random.Generator) -> list[Rows]:
    # An epoch has about one decision per training day.
    update_count = max(example_count // (STEPS * _BATCH_SIZE), _MIN_UPDATES_PER_EPOCH)
    return list(np.resize(generator.permutation(example_count), (update_count, _BATCH_SIZE)))


def _predict_batch(network: Network, examples: Examples, indices: Rows) -> tuple[Tensor, Tensor]:
    windows, targets = examples.get_batch(indices)
    actions = network(windows)
    return actions, torch.from_numpy(targets).to(actions.device)


def _compute_loss(actions: Tensor, targets: Tensor) -> Tensor:
    # A side's take-profit and stop contribute only where its target size is positive.
    errors = (targets - actions)[..., TAKE_PROFIT:]
    pinball = torch.maximum(_LEVEL_QUANTILE * errors, (_LEVEL_QUANTILE - 1) * errors)
    level_loss = (pinball * (targets[..., SIZE, None] > 0)).mean()
    return functional.binary_cross_entropy(actions[..., SIZE], targets[..., SIZE]) + level_loss
