"""Splitting of a price file, in any layout, into one table for each ticker."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, filterfalse
from pathlib import Path
from typing import Literal

from tradingagents.data_sources.files.file_names import get_stem, try_parse_ticker
from tradingagents.data_sources.files.price_columns import is_price_header, map_price_columns
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.limits import MEGABYTE
from tradingagents.infrastructure.tables.table import (
    MissingHeaderError,
    Table,
    is_blank,
    normalize_heading,
    parse_table,
    quote_cell,
    read_tables,
    strip_cell,
)

MAX_BYTES = 100 * MEGABYTE
MAX_LINES = 2_000_000

type Layout = Literal["single", "long", "wide", "two header rows", "sheets"]

_HEADER_DESCRIPTION = "a header with a Date and a Close column, or a Date column and a column for each ticker"
_TICKER_HEADINGS = ("ticker", "symbol", "tickers", "symbols", "tickersymbol", "stocksymbol")
# These also head other columns, so they count only if the file's name is not a ticker and the values are tickers.
_AMBIGUOUS_TICKER_HEADINGS = ("tic", "tscode", "code", "ric", "stock", "instrument", "asset", "name", "level1")
_FIELD = r"(?P<field>adj(?:usted)?[ ._]?close|adjusted|open|high|low|close|volume|dividends|stock[ ._]splits)"
_FIELD_HEADING = re.compile(_FIELD, re.IGNORECASE)
_COMPOUND_HEADINGS = [
    re.compile(rf"[(']*{first}[ ._,']+{second}[')]*", re.IGNORECASE)
    for first, second in ((_FIELD, r"(?P<ticker>[^ ,']+)"), (r"(?P<ticker>[^ ,']+?)", _FIELD))
]
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:e[-+]?\d+)?")
_DATE = re.compile(r"\d+[-/.]\d|\d{8}$")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class PriceTables:
    """The `tables` of a file, by ticker. Any other key is the file's own label, or empty if it has none."""

    layout: Layout
    tables: Mapping[str, Table]


def read_price_tables(path: Path) -> PriceTables:
    """Return the rows of each ticker in `path`, with their original line numbers. No value is parsed yet.

    Raises:
        InputError: The file is unreadable, exceeds a limit, has no header, or has a row without a ticker.
    """
    sheets = read_tables(path, _parse_any_layout, MAX_BYTES, MAX_LINES)
    if len(sheets) == 1:
        return _apply_file_name(path, _split_table(path, *sheets.values()))
    tables: dict[str, Table] = {}
    for sheet_name, sheet in sheets.items():
        for label, table in _split_table(path, sheet).tables.items():
            name = label or _normalize_label(sheet_name)
            if name in tables:
                raise InputError(f"{name} is in both {tables[name].path} and {table.path}. Keep one of the sheets.")
            tables[name] = table
    return PriceTables("sheets", tables)


def parse_price_tables(path: Path, text: str) -> PriceTables:
    """Return what `read_price_tables(path)` does, for the delimited `text` instead of the file's content."""
    return _apply_file_name(path, _split_table(path, _parse_any_layout(path, text)))


def is_named_after_ticker(path: Path) -> bool:
    """Return whether the stem of `path` is unmistakably a ticker: valid, not in lower case and with no underscore."""
    stem = get_stem(path)
    return stem == stem.upper() and "_" not in stem and try_parse_ticker(stem) is not None


def _apply_file_name(path: Path, prices: PriceTables) -> PriceTables:
    """Name the only table after `path`, whose stem has the exchange suffix that a vendor's own symbol may lack."""
    stem = try_parse_ticker(get_stem(path))
    if stem is None or len(prices.tables) != 1:
        return prices
    ((label, table),) = prices.tables.items()
    is_same_symbol = label.startswith(re.split(r"[.\-=]", stem)[0])
    return (
        replace(prices, tables={stem: table}) if not label or is_same_symbol or is_named_after_ticker(path) else prices
    )


def _parse_any_layout(path: Path, text: str) -> Table:
    # A title such as "Date,TODAY" resembles a wide header, so a header with a close column takes precedence.
    with suppress(MissingHeaderError):
        return parse_table(path, text, _is_field_header, _HEADER_DESCRIPTION)
    is_case_required = is_named_after_ticker(path)
    return parse_table(path, text, lambda cells: _is_wide_header(cells, is_case_required), _HEADER_DESCRIPTION)


def _is_field_header(cells: Sequence[str]) -> bool:
    # Numbers and repeats cannot make a header, and matching thousands of them on every line would be slow.
    return is_price_header([*cells[:3], *(cell for cell in dict.fromkeys(cells[3:]) if not _NUMBER.fullmatch(cell))])


def _find_wide_date_column(header: Sequence[str]) -> int:
    return next((column for column, heading in enumerate(header) if heading.lower() == "date"), 0)


def _is_wide_header(cells: Sequence[str], is_case_required: bool) -> bool:
    date_column = _find_wide_date_column(cells)
    headings = [cell for column, cell in enumerate(cells) if cell and column != date_column]
    if not headings or cells[0].startswith("#"):
        return False
    if not is_price_header([cells[date_column], "Close"]) or any(map(_DATE.match, headings)):
        return False
    if _split_compound_headings(headings):
        return True
    is_any_case_allowed = not is_case_required and len(headings) > 1 and cells[date_column].lower() == "date"
    ticker_count = sum(
        (is_any_case_allowed or heading == heading.upper())
        and not _FIELD_HEADING.fullmatch(heading)
        and try_parse_ticker(heading) is not None
        for heading in headings
    )
    return 2 * ticker_count >= len(headings)  # LOW and OPEN are also tickers


def _split_compound_headings(headings: Sequence[str]) -> list[tuple[str, str]]:
    """Return the ticker and the field of each heading, if all are like Close_KO, KO.Close or ('Close', 'KO')."""
    # One order applies to the whole header, because LOW_Close fits both.
    for pattern in _COMPOUND_HEADINGS:
        if all(map(pattern.fullmatch, filter(None, headings))):
            matches = map(pattern.fullmatch, headings)
            labels = [(match["ticker"], match["field"]) if match else ("", "") for match in matches]
            if any(is_price_header(["Date", field]) for field in {field for _, field in labels}):
                return labels
    return []


def _split_table(path: Path, table: Table) -> PriceTables:
    if not _is_field_header(table.header):
        return PriceTables("wide", _split_wide_table(table))
    if prices := _split_by_ticker_row(table):
        return prices
    if (column := _find_ticker_column(path, table)) is not None:
        return PriceTables("long", _split_rows(table, column))
    return PriceTables("single", {"": table})


def _split_wide_table(table: Table) -> dict[str, Table]:
    date_column = _find_wide_date_column(table.header)
    columns, skipped = [date_column], list(table.skipped)
    for column, (heading, cells) in enumerate(zip(table.header, table.columns, strict=True)):
        if column == date_column or (not column and normalize_heading(heading) in ("", "unnamed0")):
            continue  # the latter is pandas' row numbers
        if any(map(_DIGIT.search, cells)):
            columns.append(column)
        elif heading:
            skipped.append((table.header_line, f"column {quote_cell(heading, 40)}, which has no numbers"))
    header = [table.header[column] for column in columns]
    if len(header) == 1:
        raise InputError(f"{table.path} has no prices.")
    table = replace(table, header=header, columns=[table.columns[column] for column in columns], skipped=skipped)
    labels = _split_compound_headings(header[1:]) or [(heading, "Close") for heading in header[1:]]
    return _split_columns(table, [0], labels)


def _split_columns(table: Table, shared_columns: Sequence[int], labels: Sequence[tuple[str, str]]) -> dict[str, Table]:
    """Split `table` by `labels`: the ticker and the field of each column after `shared_columns`."""
    fields_by_ticker: dict[str, dict[int, str]] = defaultdict(
        lambda: {column: table.header[column] for column in shared_columns}
    )
    for column, (label, field) in enumerate(labels, shared_columns[-1] + 1):
        if label or not all(map(is_blank, table.columns[column])):
            fields_by_ticker[_normalize_label(label) or f"column {column + 1}"][column] = field
    return {
        ticker: replace(table, header=list(fields.values()), columns=[table.columns[column] for column in fields])
        for ticker, fields in fields_by_ticker.items()
    }


def _split_by_ticker_row(table: Table) -> PriceTables | None:
    """Split a table that has a row of tickers below or above its header, or return None if it has none."""
    column_count = len(table.header)
    first_row = [strip_cell(cells[0]) for cells in table.columns] if len(table) else []
    for row, is_below in ((first_row, True), (list(table.row_above_header[:column_count]), False)):
        names = set(row[1:]) - {""}
        is_labelled = bool(row) and normalize_heading(row[0]) in _TICKER_HEADINGS
        if is_labelled and len(names) == 1:
            return PriceTables("single", {_normalize_label(*names): table})
        if len(names) < 2 or not (is_labelled or normalize_heading(row[0]) in ("", "date")):
            continue
        start = next(column for column in range(1, len(row)) if row[column])
        tickers, fields = [*row, *[""] * (column_count - len(row))][start:], table.header[start:]
        # In a workbook the upper row is merged, so that only the first cell of each group has a value.
        labels = (
            zip(tickers, _fill_forward(fields), strict=True)
            if is_below
            else zip(_fill_forward(tickers), fields, strict=True)
        )
        body = table.drop_rows([0], "the row of tickers") if is_below else table
        tables = _split_columns(body, range(start), list(labels))
        # In a row of units, such as USD and shares, some label has no close column.
        if all(name in tables and is_price_header(tables[name].header) for name in map(_normalize_label, names)):
            return PriceTables("two header rows", tables)
    return None


def _fill_forward(cells: Sequence[str]) -> list[str]:
    return list(accumulate(cells, _keep_previous_if_empty))


def _keep_previous_if_empty(previous: str, cell: str) -> str:
    return cell or previous


def _find_ticker_column(path: Path, table: Table) -> int | None:
    names = [normalize_heading(heading) for heading in table.header]
    for heading in _TICKER_HEADINGS:
        if heading in names:
            return names.index(heading)
    for heading in () if is_named_after_ticker(path) else _AMBIGUOUS_TICKER_HEADINGS:
        if heading in names:
            counts = Counter(table.columns[names.index(heading)])
            ticker_count = sum(counts[cell] for cell in counts if cell == cell.upper() and try_parse_ticker(cell))
            if 2 * ticker_count > len(table):
                return names.index(heading)
    return None


def _split_rows(table: Table, ticker_column: int) -> dict[str, Table]:
    cells, columns = table.columns[ticker_column], map_price_columns(table)
    # NA is a ticker, so the missing-value markers do not apply.
    ticker_by_cell = {cell: _normalize_label(cell) for cell in set(cells)}
    rows_by_ticker = defaultdict(list)
    for row, cell in enumerate(cells):
        rows_by_ticker[ticker_by_cell[cell]].append(row)

    def has_price(row: int) -> bool:
        return all(_DIGIT.search(table.columns[columns[field]][row]) for field in ("date", "close"))

    tickers = [ticker for ticker, rows in rows_by_ticker.items() if ticker and any(map(has_price, rows))]
    if len(tickers) > 1 and (unnamed_rows := list(filter(has_price, rows_by_ticker.get("", ())))):
        raise table.make_error(
            unnamed_rows[0], ticker_column, "is empty, in a table of several tickers. Fill it in on every row."
        )
    if len(tickers) <= 1:
        # The parser requires one spelling, and a footer or a repeated header has another.
        ticker = "".join(tickers)
        return {ticker: _replace_column(table, ticker_column, ticker)}
    for label in filterfalse(try_parse_ticker, tickers):
        # A damaged spelling of a ticker would silently remove rows from it.
        for ticker in rows_by_ticker.keys() & re.findall(r"[A-Z0-9]+(?:[.-][A-Z0-9]+)*", label):
            days = {table.columns[columns["date"]][row] for row in rows_by_ticker[label]}
            if days.isdisjoint(table.columns[columns["date"]][row] for row in rows_by_ticker[ticker]):
                raise table.make_error(rows_by_ticker[label][0], ticker_column, f"is not a ticker. Is it {ticker}?")
    other_rows = (row for ticker in rows_by_ticker.keys() - tickers for row in rows_by_ticker[ticker])
    skipped = sorted([*table.skipped, *((table.lines[row], "no date or no close") for row in other_rows)])
    return {
        ticker: _replace_column(_select_rows(table, rows_by_ticker[ticker], skipped), ticker_column, ticker)
        for ticker in tickers
    }


def _select_rows(table: Table, rows: Sequence[int], skipped: Sequence[tuple[int, str]]) -> Table:
    columns = [[cells[row] for row in rows] for cells in table.columns]
    return replace(table, columns=columns, lines=[table.lines[row] for row in rows], skipped=skipped)


def _replace_column(table: Table, column: int, value: str) -> Table:
    return replace(table, columns=[*table.columns[:column], [value] * len(table), *table.columns[column + 1 :]])


def _normalize_label(cell: str) -> str:
    label = strip_cell(cell)
    return try_parse_ticker(label) or label
