"""Splitting a broker's export into its tables."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tradingagents.brokers.columns import is_holdings_header, is_section_header
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.table import (
    MAX_COLUMNS,
    SEPARATORS,
    Table,
    read_sheet_texts,
    read_table,
    strip_cell,
)

MAX_BYTES, MAX_LINES = 5_000_000, 20_000

_MAX_HEADER_LINE = 2000
_MAX_HEADER_CHARS = 20_000

type _Record = tuple[int, list[str]]


def read_sections(path: Path) -> tuple[list[Table], list[tuple[int, str]]]:
    """Return the tables in `path`, and the line number and text of each title, label or note between their rows.

    Raises:
        InputError: The file is unreadable, exceeds a limit, has a malformed row, or has no symbol and quantity columns.
    """
    separator, records = _read_records(path)
    sections: list[tuple[_Record, list[_Record]]] = []
    captions: list[tuple[int, str]] = []
    for line, cells in records:
        texts = [cell for cell in cells if cell]
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"{path} is over the limit of {MAX_COLUMNS} columns. Keep only those you need.")
        if not texts:
            continue
        if is_section_header(cells):
            sections.append(((line, cells), []))
        elif not sections or (len(texts) == 1 and cells[0]) or _is_note(cells, len(sections[-1][0][1])):
            captions.append((line, ", ".join(texts)))
        else:
            sections[-1][1].append((line, cells))
    return [_build_table(path, separator, header, rows) for header, rows in sections], captions


def _is_note(cells: list[str], column_count: int) -> bool:
    # An unquoted sentence is split at its commas.
    has_numbers = sum(cell[-1:].isdigit() for cell in cells) * 2 >= min(column_count, len(cells))
    return any(cells[column_count:]) and not has_numbers and cells[0].count(" ") > 1


def _read_records(path: Path) -> tuple[str, list[_Record]]:
    for text in read_sheet_texts(path, MAX_BYTES, MAX_LINES).values():
        for line in islice(io.StringIO(text), _MAX_HEADER_LINE):
            for separator in SEPARATORS:
                cells = next(csv.reader([line[:_MAX_HEADER_CHARS]], delimiter=separator, skipinitialspace=True))
                if is_holdings_header(cells) and (separator != " " or line.count(",") == 0):
                    return separator, list(_split_records(path, text, separator))
    # For a file without the header, this raises the error that quotes its first line.
    table = read_table(path, is_holdings_header, "a Symbol and a Quantity column", MAX_BYTES, MAX_LINES)
    rows = ([strip_cell(cell) for cell in cells] for cells in zip(*table.columns, strict=True))
    return table.separator, [(table.header_line, list(table.header)), *zip(table.lines, rows, strict=True)]


def _split_records(path: Path, text: str, separator: str) -> Iterator[_Record]:
    reader, line = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
    problem = "a quotation mark is never closed, or a cell is too long. Correct the line."
    has_balanced_quotes = text.count('"') % 2 == 0
    try:
        for cells in reader:
            spans_rows = any("\n" in cell and cell.count(separator) >= len(cells) - 1 > 0 for cell in cells)
            if spans_rows or (not has_balanced_quotes and any("\n" in cell for cell in cells)):
                raise InputError(f"{path}, line {line}: {problem}")
            yield line, [strip_cell(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {problem}") from error


def _build_table(path: Path, separator: str, header_record: _Record, rows: list[_Record]) -> Table:
    header_line, header = header_record
    if is_holdings_header(header):
        for line, cells in rows:
            if any(cells[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: it has {len(cells)} cells and the header has {len(header)}. "
                    f"Put quotation marks around any value with a {SEPARATORS.get(separator, 'separator')} in it."
                )
    columns = [[cells[index] if index < len(cells) else "" for _, cells in rows] for index in range(len(header))]
    return Table(path, separator, header, header_line, columns, [line for line, _ in rows])
