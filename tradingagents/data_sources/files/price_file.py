"""The reader of daily bars in delimited files from vendors and spreadsheets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradingagents.data_sources.files.price_columns import (
    get_close_basis,
    is_close_time_heading,
    map_price_columns,
)
from tradingagents.data_sources.files.price_layouts import read_price_tables
from tradingagents.data_sources.files.price_sessions import resolve_sessions
from tradingagents.data_sources.files.price_units import get_volume_scale, read_currency
from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.dates import Dates, format_date_error, read_dates
from tradingagents.infrastructure.tables.numbers import detect_decimal_mark, read_numbers
from tradingagents.infrastructure.tables.table import Table, is_blank, normalize_heading, strip_cell
from tradingagents.market_data.bar_arrays import BarConflictError, format_days
from tradingagents.market_data.bar_checks import check_bars
from tradingagents.market_data.calendar import Exchange, get_exchange
from tradingagents.market_data.prices import COLUMNS, PRICE_COLUMNS

_EVENT_FIELDS = ("dividend", "split")
_SPLIT_AS_RATIO = re.compile(r"(\d+(?:\.\d+)?) ?(?::|/|-?for-?) ?([1-9]\d*(?:\.\d+)?)")


@dataclass(frozen=True)
class PriceFile:
    """The bars, the detected format, and the `exchange` with the currency and calendar that the file shows.

    `zone` is set only if it was used to convert timestamps to dates. `repairs` describes each correction.
    """

    bars: pd.DataFrame
    table: Table
    columns: Mapping[str, int]
    date_order: str
    decimal_mark: str
    zone: str | None
    exchange: Exchange
    repairs: tuple[str, ...] = ()


def read_prices(path: Path) -> pd.DataFrame:
    """Return the split-adjusted bars in `path`, a file named after its ticker. Raises InputError if it is invalid."""
    tables = read_price_tables(path).tables
    if len(tables) > 1:
        raise InputError(f"{path} has several tickers. Save each as its own file.")
    return parse_price_table(next(iter(tables.values())), path.stem.upper()).bars


def parse_price_table(table: Table, ticker: str) -> PriceFile:
    """Return the split-adjusted bars, the exchange and the format of `table`, which holds the rows of `ticker` only.

    Raises:
        InputError: `table` has invalid, ambiguous, conflicting or non-daily rows.
    """
    exchange = get_exchange(ticker)
    columns = map_price_columns(table)
    table, dates, unpriced_table, unpriced_days = _select_dated_rows(table, columns)
    if not len(table):
        raise InputError(f"{table.path} has no prices.")
    if "ticker" in columns:
        _check_single_ticker(table, columns["ticker"])
    decimal_mark = detect_decimal_mark(
        table, [columns[field] for field in COLUMNS if field in columns and field != "split"]
    )
    values = {field: _read_field(table, columns, field, decimal_mark) for field in COLUMNS if field in columns}
    if len(invalid_rows := np.flatnonzero(values["close"] <= 0)):
        raise table.make_error(
            invalid_rows.item(0), columns["close"], "is not above zero. Correct it, or leave the cell empty."
        )
    currency, unit_factors = read_currency(table, columns, exchange.currency)
    for field in values.keys() & {*PRICE_COLUMNS, "adj_close", "dividend"}:
        values[field] = values[field] * unit_factors

    is_close_time = is_close_time_heading(table.header[columns["date"]])
    sessions = resolve_sessions(dates, values["close"], ticker, replace(exchange, currency=currency), is_close_time)
    days = sessions.days
    rows, duplicate_rows = _deduplicate_rows(table, columns["date"], days, dates, values)
    padding_rows = np.intersect1d(rows, sessions.padding_rows)
    rows = rows[~np.isin(rows, padding_rows)]
    values = {field: column[rows] for field, column in values.items()}
    for field in values.keys() & _EVENT_FIELDS:
        events = _read_field(unpriced_table, columns, field, decimal_mark)
        _merge_events(values[field], days[rows], events, unpriced_days, no_event=float(field == "split"))
    index = pd.DatetimeIndex(days[rows].astype("datetime64[us]"), name="date")
    if (close_basis := get_close_basis(table.header, columns)) == "adjusted":
        del values["adj_close"]
    try:
        checked = check_bars(pd.DataFrame(values, index=index), currency, close_basis)
    except BarConflictError as error:
        row = rows[index == pd.Timestamp(error.day)].item(0)
        column = columns.get(error.column, columns["close"])
        raise table.make_error(row, column, f"on {error.day} {error.problem}") from error
    repairs = checked.repairs
    if len(converted_days := index[unit_factors[rows] != 1]):
        repairs = (f"{format_days(converted_days)}: prices are converted to {currency}.", *repairs)
    remaining_rows = np.delete(np.arange(len(table)), duplicate_rows)
    table = table.drop_rows(duplicate_rows, "a repeated row")
    table = table.drop_rows(np.searchsorted(remaining_rows, padding_rows).tolist(), "a weekend copy of the last close")
    return PriceFile(checked.bars, table, columns, dates.order, decimal_mark, sessions.zone, sessions.exchange, repairs)


def _read_field(table: Table, columns: Mapping[str, int], field: str, decimal_mark: str) -> Floats:
    column = columns[field]
    if field == "split":
        ratios = read_numbers(_normalize_split_column(table, column), column, ".")
        if len(rows := np.flatnonzero(ratios < 0)):
            raise table.make_error(rows.item(0), column, "is negative. Write new shares per old share, such as 0.1.")
        return ratios
    values = read_numbers(table, column, decimal_mark)
    return values * get_volume_scale(table.header[column]) if field == "volume" else values


def _merge_events(
    values: Floats, days: NDArray[np.datetime64], events: Floats, event_days: NDArray[np.datetime64], no_event: float
) -> None:
    """Write the dividends or splits of rows without a close to the first bar on or after their day, if it has none."""
    for row, event in zip(np.searchsorted(days, event_days), events, strict=True):
        if event > 0 and event != no_event and row < len(days) and (not values[row] > 0 or values[row] == no_event):
            values[row] = event


def _select_dated_rows(table: Table, columns: Mapping[str, int]) -> tuple[Table, Dates, Table, NDArray[np.datetime64]]:
    """Return the rows with a close and their dates, then the dated rows without one and their days.

    Notes and totals are dropped. A price row with an invalid date raises InputError.
    """
    date_column, close_column = columns["date"], columns["close"]
    dates = read_dates(table, date_column)
    dated_rows = np.flatnonzero(~np.isnat(dates.days))
    undated_rows = np.flatnonzero(np.isnat(dates.days)).tolist()
    for row in undated_rows:
        label = strip_cell(table.columns[date_column][row])
        is_in_data_range = (
            not len(dated_rows) or dated_rows[0] < row < dated_rows[-1] or (is_blank(label) and row < dated_rows[0])
        )
        has_price = re.match(r"\W*(?:[A-Z]{1,3}\W*)?\d", table.columns[close_column][row])
        if (
            has_price
            and normalize_heading(label) != "ticker"
            and (is_in_data_range or re.match(r"\d+\W|\d+$|\w+\W+\d+\W+\d", label))
        ):
            raise table.make_error(row, date_column, format_date_error(dates.order))
    # Fast path: a cell that ends in a digit is not blank.
    blank_rows = [
        row for row, cell in enumerate(table.columns[close_column]) if not cell[-1:].isdigit() and is_blank(cell)
    ]
    unpriced_rows = sorted(set(blank_rows).difference(undated_rows))
    unpriced_table = replace(
        table,
        columns=[[cells[row] for row in unpriced_rows] for cells in table.columns],
        lines=[table.lines[row] for row in unpriced_rows],
    )
    unpriced_days = dates.days[unpriced_rows]
    if not (dropped_rows := {*undated_rows, *blank_rows}):
        return table, dates, unpriced_table, unpriced_days
    remaining_rows = [row for row in range(len(table)) if row not in dropped_rows]
    times = {index: dates.times[row] for index, row in enumerate(remaining_rows) if row in dates.times}
    table = table.drop_rows(undated_rows, "no date")
    table = table.drop_rows(np.flatnonzero(np.isin(dated_rows, blank_rows)).tolist(), "no close")
    return table, replace(dates, days=dates.days[remaining_rows], times=times), unpriced_table, unpriced_days


def _check_single_ticker(table: Table, column: int) -> None:
    tickers = [(row, cell.strip().upper()) for row, cell in enumerate(table.columns[column]) if cell.strip()]
    for row, ticker in tickers:
        if ticker != tickers[0][1]:
            hint = "The file has several tickers: save each in a file of its own."
            raise table.make_error(row, column, f"follows {tickers[0][1]}. {hint}")


def _normalize_split_column(table: Table, column: int) -> Table:
    """Convert the split notations 4, 1,5 and 4:1 to decimal numbers."""

    def convert_ratio(cell: str) -> str:
        ratio = _SPLIT_AS_RATIO.fullmatch(cell.strip())
        return str(float(ratio[1]) / float(ratio[2])) if ratio else cell.replace(",", ".")

    columns = list(table.columns)
    columns[column] = [convert_ratio(cell) for cell in columns[column]]
    return replace(table, columns=columns)


def _deduplicate_rows(
    table: Table, date_column: int, days: NDArray[np.datetime64], dates: Dates, values: Mapping[str, Floats]
) -> tuple[Rows, list[int]]:
    """Return the indices of the distinct rows, oldest first, and those of their exact duplicates."""
    rows = np.argsort(days, kind="stable")
    day_gaps = np.diff(days[rows]).astype(int)
    # A weekly bar has Friday's close under Monday's date, which would be look-ahead.
    if len(day_gaps) >= 10 and np.quantile(day_gaps, 0.2) >= 7:
        raise table.make_error(
            rows[1], date_column, f"is {day_gaps[0]} days after the bar before it. Export daily bars."
        )
    previous_rows, next_rows = rows[:-1][day_gaps == 0], rows[1:][day_gaps == 0]
    matrix = np.column_stack(list(values.values()))
    is_equal = np.isclose(matrix[previous_rows], matrix[next_rows], rtol=1e-9, atol=0, equal_nan=True).all(axis=1)
    if not is_equal.all():
        first_row, second_row = int(previous_rows[~is_equal][0]), int(next_rows[~is_equal][0])
        time_columns = [cells for cells in table.columns if re.fullmatch(r"\d\d?:\d\d.*", cells[first_row].strip())]
        has_distinct_times = any(cells[first_row] != cells[second_row] for cells in time_columns)
        if has_distinct_times or dates.times.get(first_row) != dates.times.get(second_row):
            problem = "at another time, so these are intraday bars. Export daily bars."
        else:
            problem = "with other values. Delete the duplicate that is wrong."
        raise table.make_error(second_row, date_column, f"is the same day as line {table.lines[first_row]}, {problem}")
    return np.delete(rows, np.flatnonzero(day_gaps == 0) + 1), next_rows.tolist()
