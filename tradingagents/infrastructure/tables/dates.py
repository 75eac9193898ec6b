"""Parsing of date columns. One order of day, month and year applies to a whole column."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.table import Table, strip_cell
from tradingagents.infrastructure.tables.timestamps import DAY_FIRST, MONTH_FIRST, YEAR_FIRST, parse_timestamp, to_date

_ALL_ISO = re.compile(r"(?:(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}\n)*+")
_AMBIGUOUS_DATE = re.compile(r"(?<![\d:])\d\d?([-/. ]) ?\d\d?\1 ?\d\d(?:\d\d)?(?![\d:])")
_FORMAT_HINT = "Write dates as YYYY-MM-DD."

Timestamps = list[date | datetime | None]


@dataclass(frozen=True)
class Dates:
    """A parsed column. `days` is NaT for an invalid cell, and `times` maps the rows that have a time to it."""

    days: NDArray[np.datetime64]
    times: dict[int, datetime]
    order: str


def read_dates(table: Table, column: int) -> Dates:
    """Return the dates in `column` of `table`; invalid cells become NaT. Raises InputError for an ambiguous order."""
    cells = table.columns[column]
    if _ALL_ISO.fullmatch("\n".join(cells) + "\n"):
        try:
            return Dates(np.array(cells, dtype="datetime64[D]"), {}, YEAR_FIRST)
        except ValueError:
            pass  # such as 30 February; the per-cell parser below marks it as NaT
    order, timestamps = read_timestamps(cells, lambda row, problem: table.make_error(row, column, problem))
    days = np.array([timestamp and to_date(timestamp) for timestamp in timestamps], dtype="datetime64[D]")
    return Dates(
        days, {row: timestamp for row, timestamp in enumerate(timestamps) if isinstance(timestamp, datetime)}, order
    )


def read_timestamps(cells: Sequence[str], make_error: Callable[[int, str], InputError]) -> tuple[str, Timestamps]:
    """Return the date order that fits the most `cells`, and the cells parsed in that order (None if invalid).

    Raises:
        InputError: Two orders fit equally. The error is `make_error(row, problem)`.
    """
    timestamps = [_try_parse_timestamp(cell, YEAR_FIRST) for cell in cells]
    ambiguous_rows = [row for row, cell in enumerate(cells) if _AMBIGUOUS_DATE.search(cell)]
    if not ambiguous_rows:
        has_month_names = any(
            timestamp and re.match(r"[^:]*[^\W\d]{3}", cell) for cell, timestamp in zip(cells, timestamps, strict=True)
        )
        return "month by name" if has_month_names else YEAR_FIRST, timestamps
    parsed_by_order = {
        order: [_try_parse_timestamp(cells[row], order) for row in ambiguous_rows] for order in (DAY_FIRST, MONTH_FIRST)
    }
    order = min(parsed_by_order, key=lambda candidate: parsed_by_order[candidate].count(None))
    selected, year_first = parsed_by_order[order], [timestamps[row] for row in ambiguous_rows]
    # 24/01/02 is also a valid day-first date, but the wrong order spreads a column over decades.
    if None not in year_first and (
        None in selected or 2 * _compute_span_days(year_first) < min(map(_compute_span_days, parsed_by_order.values()))
    ):
        return YEAR_FIRST, timestamps
    if parsed_by_order[DAY_FIRST].count(None) == parsed_by_order[MONTH_FIRST].count(None):
        for row, day_first, month_first in zip(ambiguous_rows, *parsed_by_order.values(), strict=True):
            # Dotted dates are always day first.
            if (
                day_first
                and month_first
                and day_first != month_first
                and not re.match(r"\d+\.", strip_cell(cells[row]))
            ):
                alternatives = f"{day_first:%d %B %Y} (day first) or {month_first:%d %B %Y} (month first)"
                raise make_error(
                    row, f"is ambiguous: it may be {alternatives}, and no other row settles it. {_FORMAT_HINT}"
                )
    for row, timestamp in zip(ambiguous_rows, selected, strict=True):
        timestamps[row] = timestamp
    return order, timestamps


def format_date_error(order: str) -> str:
    """Return the end of the error message for a cell that is not a date in `order`."""
    order_clause = f" with the {order}, like the others" if order in (DAY_FIRST, MONTH_FIRST) else ""
    return f"is not a date{order_clause}. {_FORMAT_HINT}"


def _try_parse_timestamp(cell: str, order: str) -> date | datetime | None:
    try:
        return parse_timestamp(cell, order)
    except ValueError:
        return None


def _compute_span_days(timestamps: Timestamps) -> float:
    days = [timestamp.toordinal() for timestamp in timestamps if timestamp]
    return max(days) - min(days) if len(days) == len(timestamps) else float("inf")
