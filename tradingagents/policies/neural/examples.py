"""Training and validation examples, split by date so that no training label reads a validation bar."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.arrays import Rows
from tradingagents.domain.errors import InputError
from tradingagents.market_data.stock import MIN_BARS, Stock
from tradingagents.policies.neural.hindsight import compute_hindsight_trades
from tradingagents.policies.neural.inputs import HORIZON, STEPS, WINDOW, Inputs, TrainingWindows, get_decision_rows

_VALIDATION_FRACTION = 0.2
_MIN_SEQUENCES = 20
_SEQUENCE_SPAN = HORIZON * (STEPS - 1)
# The distance from a sequence's last row to the first bar that it reads. A feature row reads the previous 50 bars.
_INPUT_SPAN = _SEQUENCE_SPAN + WINDOW - 1 + 50


class Examples:
    """The decision sequences that end on `last_rows[i]` of `inputs[i]`, for each stock i.

    Windows overlap, so they are built per batch instead of being stored.
    """

    def __init__(self, inputs: Sequence[Inputs], last_rows: Sequence[Rows]) -> None:
        self._inputs = inputs
        self._stock_indices = np.repeat(np.arange(len(inputs)), [len(rows) for rows in last_rows])
        self._last_rows = np.concatenate(last_rows)

    def __len__(self) -> int:
        return len(self._last_rows)

    def get_batch(self, indices: Rows) -> tuple[TrainingWindows, NDArray[np.float32]]:
        """Return the windows and the hindsight trades of the examples at `indices`, grouped by stock."""
        stock_indices, last_rows = self._stock_indices[indices], self._last_rows[indices]
        groups = [
            (self._inputs[index], last_rows[stock_indices == index]) for index in np.unique(stock_indices).tolist()
        ]
        parts = [inputs.get_windows(rows) for inputs, rows in groups]
        return (
            TrainingWindows(
                np.concatenate([part.windows for part in parts]), np.concatenate([part.moves for part in parts])
            ),
            np.concatenate([compute_hindsight_trades(inputs, get_decision_rows(rows)) for inputs, rows in groups]),
        )


@dataclass(frozen=True)
class DatasetSplit:
    """The `training` examples from `first_day`, and the `validation` ones from `validation_from` to `last_day`."""

    training: Examples
    validation: Examples
    first_day: date
    validation_from: date
    last_day: date


def split_dataset(stocks: Sequence[Stock], start: date, end: date) -> DatasetSplit:
    """Return the examples of `stocks` from `start` to `end`, with the last 20% of the days for validation.

    All stocks split on one date, since their returns are correlated. Bars after `end` are never read.

    Raises:
        InputError: A stock has no usable bar in the period, or either part has under 20 examples.
    """
    days = sorted({day for stock in stocks for day in _list_usable_days(stock, start, end)})
    validation_from = days[int(len(days) * (1 - _VALIDATION_FRACTION))]
    inputs, training_rows, validation_rows = [], [], []
    for stock in stocks:
        start_row, validation_row = np.searchsorted(
            stock.history.days, np.array([start, validation_from], "datetime64[D]")
        )
        bar_count = int(np.searchsorted(stock.history.days, np.datetime64(end), side="right"))
        inputs.append(Inputs(stock.get_bars(bar_count - 1, bar_count)))
        training_rows.append(_select_last_rows(stock, start_row, validation_row))
        validation_rows.append(_select_last_rows(stock, validation_row, bar_count))
    training, validation = Examples(inputs, training_rows), Examples(inputs, validation_rows)
    if min(len(training), len(validation)) < _MIN_SEQUENCES:
        raise InputError(
            f"The prices from {days[0]} to {days[-1]} are too few to train on. Training needs a year or more."
        )
    return DatasetSplit(training, validation, days[0], validation_from, days[-1])


def _list_usable_days(stock: Stock, start: date, end: date) -> list[date]:
    dates = stock.history.dates
    if not (days := [day for day in dates[MIN_BARS - 1 :] if start <= day <= end]):
        raise InputError(
            f"{stock.history.ticker} has too few prices from {start} to {end}. Its prices span {dates[0]} to "
            f"{dates[-1]}, and the first {MIN_BARS} bars are the indicators' warm-up."
        )
    return days


def _select_last_rows(stock: Stock, start_row: int, stop_row: int) -> Rows:
    # A sequence's decisions and labels must lie in [start_row, stop_row). No input or label spans a blocking jump.
    rows = np.arange(max(start_row, MIN_BARS - 1) + _SEQUENCE_SPAN, stop_row - HORIZON)
    for jump in stock.blocking_jumps:
        rows = rows[(jump.row <= rows - _INPUT_SPAN) | (jump.row > rows + HORIZON)]
    return rows
