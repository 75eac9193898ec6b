"""A reader for a broker's export of positions. docs/holdings.md has the rules."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from tradingagents.brokers.captions import Captions
from tradingagents.brokers.columns import is_holdings_header, is_transaction_table
from tradingagents.brokers.rows import read_rows
from tradingagents.brokers.sections import read_sections
from tradingagents.brokers.snapshots import assign_dates, select_snapshot
from tradingagents.domain.errors import InputError
from tradingagents.domain.statement import Omission, Statement, StatementRow, normalize_account_name
from tradingagents.infrastructure.tables.table import normalize_heading


def read_statement(path: Path, until: date | None = None) -> Statement:
    """Return the statement in `path`. Of several snapshots, the latest up to `until` is used.

    Raises:
        InputError: The file is not a positions export, has no holdings, or has an invalid row.
    """
    tables, caption_texts = read_sections(path)
    candidates = [table for table in tables if is_holdings_header(table.header)]
    history_lines = {table.header_line for table in candidates if is_transaction_table(table)}
    position_tables = [table for table in candidates if table.header_line not in history_lines]
    if history_lines and not position_tables:
        raise InputError(f"{path} lists transactions. Export the positions or holdings instead.")
    omissions = [
        Omission(
            table.header_line, "transactions" if table.header_line in history_lines else "not positions", len(table)
        )
        for table in tables
        if table.header_line in history_lines or not is_holdings_header(table.header)
    ]
    # Files with dollar amounts come from brokers that write the month first.
    is_month_first = any("$" in cell for table in position_tables for cells in table.columns for cell in cells)
    captions = Captions(str(path), caption_texts, tables[0].header_line if tables else 0, is_month_first)
    rows, totals = list[StatementRow](), list[tuple[str, float]]()
    for table in position_tables:
        contents = read_rows(table, captions)
        rows += assign_dates(table, contents.rows, is_month_first)
        omissions += contents.omissions
        totals += contents.totals
    spellings = {normalize_account_name(row.account): row.account for row in reversed(rows)}
    rows = [replace(row, account=spellings[normalize_account_name(row.account)]) for row in rows]
    rows, other_snapshots = select_snapshot(rows, until)
    if not rows:
        raise InputError(f"{path} has no holdings. For cash alone, use: tradingagents portfolio deposit")
    return Statement(
        path=path,
        layout=",".join(sorted(filter(None, map(normalize_heading, position_tables[0].header)))),
        day=max((row.day for row in rows if row.day), default=captions.day),
        rows=tuple(rows),
        omissions=_merge_omissions([*omissions, *captions.omissions, *other_snapshots]),
        stated_total=None if other_snapshots else _compute_stated_total(totals),
    )


def _compute_stated_total(totals: Sequence[tuple[str, float]]) -> float | None:
    """Return the sum of the most inclusive kind of total row, or None if there is none."""
    for prefixes in (("grand", "portfolio"), ("account",), ("total", "positions"), ("sub",)):
        if values := [value for label, value in totals if label.startswith(prefixes)]:
            is_last_overall = len(values) > 2 and math.isclose(values[-1], sum(values[:-1]), abs_tol=0.01)
            return values[-1] if is_last_overall else math.fsum(values)
    return None


def _merge_omissions(omissions: list[Omission]) -> tuple[Omission, ...]:
    merged: list[Omission] = []
    for omission in sorted(omissions, key=lambda omission: omission.line):
        last = merged[-1] if merged else None
        is_adjacent = last and (last.reason, last.line + last.row_count) == (omission.reason, omission.line)
        if last and is_adjacent and not (last.value or omission.value):
            merged[-1] = replace(last, row_count=last.row_count + omission.row_count)
        else:
            merged.append(omission)
    return tuple(merged)
