"""Train the neural policy and write its weights file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.inputs import DateLike, end_of_day, parse_period, parse_tickers
from tradingagents.infrastructure.concurrency import run_tasks
from tradingagents.infrastructure.output_paths import ConfirmReplacement, check_output_path
from tradingagents.policies.neural.examples import split_dataset
from tradingagents.policies.neural.fitting import fit_network
from tradingagents.policies.neural.network import Shape
from tradingagents.policies.neural.weights import TrainingMetadata, Weights, is_weights_file, write_weights
from tradingagents.run_context import RunContext

MAX_EPOCHS = 15

_MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class TrainingResult:
    """The weights file at `path`, and the `metadata` in its header."""

    path: Path
    metadata: TrainingMetadata

    def to_json(self) -> dict[str, Any]:
        """Return the output of `train --json`."""
        return {"weights": str(self.path.absolute()), **self.metadata.model_dump(mode="json")}


def train_weights(
    application: Application,
    context: RunContext,
    tickers: str | Iterable[str],
    start: DateLike,
    end: DateLike,
    out: Path | str,
    *,
    seed: int = 0,
    max_epochs: int = MAX_EPOCHS,
    confirm: ConfirmReplacement | None = None,
) -> TrainingResult:
    """Train the neural policy, write its weights, and return their path and metadata.

    Args:
        application: The market data.
        context: The job, which receives the progress.
        tickers: The securities to train on.
        start: The date of the first training example.
        end: The date of the last price that training reads.
        out: The weights file. Earlier weights are replaced.
        seed: The random seed, from 0 to 2**32 - 1.
        max_epochs: The maximum number of epochs.
        confirm: Decides whether `out` replaces a file of another kind.

    Raises:
        InputError: An argument is invalid, or `out` must not be replaced.
        StorageError: `out` cannot be written.
    """
    sorted_tickers, (start_date, end_date), path = (
        sorted(parse_tickers(tickers)),
        parse_period(start, end),
        Path(out).expanduser(),
    )
    if not sorted_tickers:
        raise InputError("Training needs a ticker, but `tickers` is empty.")
    if not 0 <= seed <= _MAX_SEED:
        raise InputError(f"--seed must be from 0 to {_MAX_SEED}, not {seed}.")
    if max_epochs < 1:
        raise InputError(f"--epochs must be at least 1, not {max_epochs}.")
    settings = application.settings
    check_output_path(path, settings, kind="a weights file", is_same_kind=is_weights_file, confirm=confirm)
    market, errors = application.market, dict[str, TradingAgentsError]()
    through = min(end_of_day(end_date), market.now())
    stocks = run_tasks(
        {ticker: partial(market.get_stock, ticker, through) for ticker in sorted_tickers}, errors, market.is_remote
    )
    for error in errors.values():
        raise error
    dataset, shape = split_dataset([stocks[ticker] for ticker in sorted_tickers], start_date, end_date), Shape()
    fit_result = fit_network(dataset, shape, seed, max_epochs, context.report_progress)
    metadata = TrainingMetadata(
        shape=shape,
        tickers=tuple(sorted_tickers),
        seed=seed,
        first_day=dataset.first_day,
        validation_from=dataset.validation_from,
        last_day_seen=dataset.last_day,
        epochs=fit_result.epochs,
        best_epoch=fit_result.best_epoch,
        loss=fit_result.loss,
        untrained_loss=fit_result.untrained_loss,
        correlation=fit_result.correlation,
    )
    write_weights(path, Weights(fit_result.network, metadata))
    return TrainingResult(path, metadata)
