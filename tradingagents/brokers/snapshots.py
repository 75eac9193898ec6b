"""The dates of a statement's rows, and the choice of one snapshot among several."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from tradingagents.brokers.captions import parse_statement_date
from tradingagents.brokers.columns import find_columns
from tradingagents.domain.errors import InputError
from tradingagents.domain.statement import Omission, StatementRow
from tradingagents.infrastructure.tables.dates import read_timestamps
from tradingagents.infrastructure.tables.table import Table, is_blank
from tradingagents.infrastructure.tables.timestamps import to_date


def assign_dates(table: Table, rows: list[StatementRow], is_month_first: bool) -> list[StatementRow]:
    """Return `rows` with the snapshot dates that `table` has. `is_month_first` settles a date such as 01/02/2024.

    Raises:
        InputError: A date is invalid or ambiguous, or the dated rows may be trades or lots as well as snapshots.
    """
    columns = find_columns(table.header)
    column = columns.get("as_of", columns.get("date"))
    if column is None:
        return rows
    indexes = {line: index for index, line in enumerate(table.lines)}
    dated_indexes = [indexes[row.line] for row in rows if not is_blank(table.columns[column][indexes[row.line]])]
    cells = [table.columns[column][index] for index in dated_indexes]
    if len(set(cells)) < 2:
        day = parse_statement_date(cells[0], is_month_first) if cells else None
        is_purchase_date = "as_of" not in columns and "cost" in columns and not columns.keys() & {"price", "value"}
        return rows if day is None or is_purchase_date else [replace(row, day=day) for row in rows]
    _, timestamps = read_timestamps(cells, lambda row, problem: table.make_error(dated_indexes[row], column, problem))
    days: dict[int, date] = {}
    for index, timestamp in zip(dated_indexes, timestamps, strict=True):
        if timestamp is None:
            raise table.make_error(index, column, "is not a date. Write dates as YYYY-MM-DD.")
        days[table.lines[index]] = to_date(timestamp)
    if "as_of" not in columns and "acquired" in columns:  # the column has the date of each row's quote
        latest_day = max(days.values())
        return [replace(row, day=latest_day) for row in rows]
    dated_rows = [replace(row, day=days.get(row.line)) for row in rows]
    if "as_of" in columns or len(set(days.values())) == 1:
        return dated_rows
    return dated_rows if _has_snapshots(table, dated_rows) else rows


def _has_snapshots(table: Table, rows: Sequence[StatementRow]) -> bool:
    names: dict[str, dict[date | None, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        names[row.account][row.day].add(row.name)
    groups = [list(by_day.values()) for by_day in names.values()]
    if all(sum(map(len, group)) == len(set().union(*group)) for group in groups):
        return False  # no holding has two dates
    columns = find_columns(table.header)
    signs = {(row.account, row.name, row.quantity > 0) for row in rows if row.quantity and row.kind != "cash"}
    has_both_signs = len(signs) > len({(account, name) for account, name, _ in signs})
    has_trade_prices = "value" not in columns and columns.keys() & {"price", "cost", "total_cost"}
    is_repeated = all(
        2 * len(first & second) >= min(len(first), len(second))
        for group in groups
        for first, second in itertools.pairwise(group)
    )
    if has_both_signs or has_trade_prices or not is_repeated:
        raise InputError(
            f"{table.path} has a symbol on several dates, so it probably lists transactions. Export the positions "
            'instead, or name the date column "As Of" for snapshots or "Date Acquired" for lots with a cost.'
        )
    return True


def select_snapshot(rows: Sequence[StatementRow], until: date | None) -> tuple[list[StatementRow], list[Omission]]:
    """Return each account's latest `rows` up to `until`, or else its earliest, and an omission for each other row."""
    days: dict[str, set[date]] = defaultdict(set)
    for row in rows:
        if row.day:
            days[row.account].add(row.day)
    selected_days = {
        account: max((day for day in candidates if until is None or day <= until), default=min(candidates))
        for account, candidates in days.items()
    }
    selected, omissions = list[StatementRow](), list[Omission]()
    for row in rows:
        if row.day in (None, selected_days.get(row.account)):
            selected.append(row)
        else:
            omissions.append(Omission(row.line, f"the snapshot of {row.day}"))
    return selected, omissions
