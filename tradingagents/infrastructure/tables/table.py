"""A delimited file, workbook or Parquet file as a header and columns of cells, each row with its line number."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import collapse_whitespace, quote_input, truncate_text
from tradingagents.infrastructure.tables.limits import MAX_CELLS, check_shape
from tradingagents.infrastructure.tables.limits import MAX_COLUMNS as MAX_COLUMNS
from tradingagents.infrastructure.tables.parquet import convert_parquet
from tradingagents.infrastructure.tables.text import read_text
from tradingagents.infrastructure.tables.workbook import convert_workbook

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space"}
MAX_HEADER_LINE = 100
BINARY_SUFFIXES = (".xlsx", ".parquet")
TABLE_SUFFIXES = (".csv", ".csv.gz", *BINARY_SUFFIXES)
# The reason in `Table.skipped` for a row of text that has more cells than the header.
NOTE_REASON = "a note"

_MAX_HEADER_CHARS = 130_000  # below the csv module's limit for one cell
_BLANKS = {"", "-", "--", "---", "–", "—", ".", "null", "none", "nan", "nat", "na", "n/a", "n.a.", "#n/a", "#nv", "\\n"}


class MissingHeaderError(InputError):
    """A file has no line that matches the required header."""


@dataclass(frozen=True)
class Table:
    """A header and its columns of text cells. `lines` holds each row's 1-based line number.

    `skipped` holds the line number and the reason for each dropped row that was not blank. `row_above_header`
    holds the cells of the last non-blank line before the header.
    """

    path: Path
    separator: str
    header: Sequence[str]
    header_line: int
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]
    skipped: Sequence[tuple[int, str]] = ()
    row_above_header: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def drop_rows(self, rows: Iterable[int], reason: str) -> Table:
        """Return a table without the indices `rows`, which are recorded in `skipped` with `reason`."""
        dropped = set(rows)
        if not dropped:
            return self
        row_mask = [row not in dropped for row in range(len(self))]
        return replace(
            self,
            columns=[list(compress(cells, row_mask)) for cells in self.columns],
            lines=list(compress(self.lines, row_mask)),
            skipped=sorted([*self.skipped, *((self.lines[row], reason) for row in dropped)]),
        )

    def make_error(self, row: int, column: int, problem: str) -> InputError:
        """Return an error that gives the file, line, heading and value at `row` and `column`, followed by `problem`."""
        name = truncate_text(collapse_whitespace(self.header[column]), 40) or f"column {column + 1}"
        value = quote_cell(self.columns[column][row], 60)
        return InputError(f"{self.path}, line {self.lines[row]}: {name} {value} {problem}")


def quote_cell(text: str, max_length: int) -> str:
    """Return up to `max_length` characters of `text` for an error message, escaped and in double quotes."""
    return re.sub(r"^'|'(?=…?$)", '"', quote_input(text.strip(), max_length))


@lru_cache(1024)
def normalize_heading(heading: str) -> str:
    """Return `heading` without case, accents, punctuation or a bracketed unit: "Adj. Close (USD)" is "adjclose"."""
    words = re.sub(r"\([^()]*\)|\[[^\[\]]*\]|^\d+[a-z]?\. ", "", heading) or heading
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", words).casefold()))


def strip_cell(cell: str) -> str:
    """Return `cell` without padding or a spreadsheet's text markers, as in ="12" or '12."""
    return unicodedata.normalize("NFKC", cell).strip(" \t\n\"'=\u200b\u200e\u200f\ufeff\x1a")


def is_blank(cell: str) -> bool:
    """Return whether `cell` is empty or a missing-value marker such as N/A."""
    return strip_cell(cell).lower() in _BLANKS


def read_table(
    path: Path, is_header: Callable[[list[str]], bool], header_description: str, max_bytes: int, max_lines: int
) -> Table:
    """Return the table in a file of any of TABLE_SUFFIXES, or in other delimited text, detecting its header line.

    Args:
        path: The file.
        is_header: Returns whether a line's cells are the header. The first match is used.
        header_description: Describes the required header in error messages.
        max_bytes: The size limit, on disk and decompressed.
        max_lines: The line count limit.

    Raises:
        InputError: The file is unreadable, exceeds a limit, has no header, has a malformed row, or has the header
            on several sheets.
    """
    tables = read_tables(
        path, lambda source, text: parse_table(source, text, is_header, header_description), max_bytes, max_lines
    )
    if len(tables) > 1:
        names = ", ".join(quote_cell(name, 40) for name in tables)
        raise InputError(f"{path} has {header_description} on several sheets: {names}. Save each as its own file.")
    return next(iter(tables.values()))


def read_tables(path: Path, parse: Callable[[Path, str], Table], max_bytes: int, max_lines: int) -> dict[str, Table]:
    """Return the tables in `path` by sheet name, which is empty unless a workbook has several non-empty sheets.

    Args:
        path: The file. The `path` of a table from a named sheet is `FILE[SHEET]`.
        parse: Returns the table in a path's text. A sheet for which it raises MissingHeaderError is recorded in
            `skipped` of the other tables.
        max_bytes: The size limit, on disk and decompressed.
        max_lines: The line count limit of each table.

    Raises:
        InputError: The file is unreadable, exceeds a limit or has no table, or `parse` raised it.
    """
    texts = read_sheet_texts(path, max_bytes, max_lines)
    if len(texts) <= 1:
        return {"": parse(path, "".join(texts.values()))}
    tables, errors = {}, {}
    for name, text in texts.items():
        try:
            tables[name] = parse(Path(f"{path}[{name}]"), text)
        except MissingHeaderError as error:
            errors[name] = error
    if not tables:
        raise next(iter(errors.values()))
    skipped = [(1, f"sheet {quote_cell(name, 40)}, which has no such header") for name in errors]
    return {name: replace(table, skipped=[*skipped, *table.skipped]) for name, table in tables.items()}


def read_sheet_texts(path: Path, max_bytes: int, max_lines: int) -> dict[str, str]:
    """Return the delimited text of each non-empty sheet in `path` by name. Other formats have one, named "".

    Raises:
        InputError: The file is unreadable, or exceeds `max_bytes` or `max_lines` when decompressed.
    """
    if path.suffix.lower() == ".xlsx":
        return convert_workbook(path, max_bytes, max_lines)
    read = convert_parquet if path.suffix.lower() == ".parquet" else read_text
    return {"": read(path, max_bytes, max_lines)}


def parse_table(path: Path, text: str, is_header: Callable[[list[str]], bool], header_description: str) -> Table:
    """Return the table in `text`, which was read from `path`. The other arguments are those of `read_table`.

    Raises:
        MissingHeaderError: None of the first MAX_HEADER_LINE lines is a header.
        InputError: The table exceeds a limit or has a malformed row.
    """
    stream = io.StringIO(text)
    preamble: dict[int, str] = {}
    for line_number, line in enumerate(islice(stream, MAX_HEADER_LINE), 1):
        for separator in SEPARATORS:
            if is_header(header := _split_line(line, separator)):
                check_shape(path, text.count("\n") - line_number, len(header), MAX_CELLS)
                skipped = [(number, "above the header") for number in preamble]
                row_above_header = _split_line(preamble[max(preamble)], separator) if preamble else []
                table = Table(path, separator, header, line_number, (), (), skipped, row_above_header)
                if regular_table := _split_regular_rows(table, text[stream.tell() :]):
                    return regular_table
                return _read_rows(table, stream, has_balanced_quotes=text.count('"') % 2 == 0)
        if line.strip("".join(SEPARATORS) + '"\n'):
            preamble[line_number] = line
    if not preamble:
        raise MissingHeaderError(f"{path} is empty. It needs {header_description}.")
    line_number, line = min(preamble.items())
    raise MissingHeaderError(f"{path} needs {header_description}. Line {line_number} reads {quote_cell(line, 80)}.")


def _split_line(line: str, separator: str) -> list[str]:
    return [strip_cell(cell) for cell in next(_create_reader([line[:_MAX_HEADER_CHARS].rstrip("\n")], separator))]


def _create_reader(lines: Iterable[str], separator: str) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split_regular_rows(table: Table, body: str) -> Table | None:
    """A fast path for `_read_rows`. Return None unless `body` has only complete, unquoted and unpadded rows."""
    separator, column_count = table.separator, len(table.header)
    if separator == " " or any(text in body for text in ('"', f"{separator} ", "\n ")) or body.startswith(" "):
        return None
    lines = body.rstrip("\n").split("\n")
    if {line.count(separator) for line in lines} != {column_count - 1}:
        return None
    cells = separator.join(lines).split(separator)
    columns = [cells[column::column_count] for column in range(column_count)]
    if not all(map(str.strip, columns[0])):
        return None
    first_line = table.header_line + 1
    return replace(table, columns=columns, lines=list(range(first_line, first_line + len(lines))))


def _read_rows(table: Table, stream: Iterable[str], has_balanced_quotes: bool) -> Table:
    column_count, reader = len(table.header), _create_reader(stream, table.separator)
    rows: list[list[str]] = []
    lines, skipped = [], list(table.skipped)
    line = first_line = table.header_line + 1
    quote_error = "a quotation mark is never closed, or a cell is too long. Correct the line."
    try:
        for cells in reader:
            next_line = first_line + reader.line_num
            if next_line > line + 1 and (len(cells) != column_count or not has_balanced_quotes):
                raise InputError(f"{table.path}, line {line}: {quote_error}")
            if len(cells) > column_count and "".join(cells[column_count:]).strip():
                if sum(strip_cell(cell)[-1:].isdigit() for cell in cells) * 2 >= min(column_count, len(cells)):
                    raise InputError(
                        f"{table.path}, line {line}: it has {len(cells)} cells and the header has {column_count}. "
                        f"Put quotation marks around any value with a {SEPARATORS[table.separator]} in it."
                    )
                skipped.append((line, NOTE_REASON))
            elif cells and (cells[0].strip() or "".join(cells).strip()):
                rows.append(cells if len(cells) <= column_count else cells[:column_count])
                lines.append(line)
            line = next_line
    except csv.Error as error:
        raise InputError(f"{table.path}, line {line}: {quote_error}") from error
    columns: list[Sequence[str]] = list(zip_longest(*rows, fillvalue=""))
    columns += [("",) * len(rows)] * (column_count - len(columns))
    return replace(table, columns=columns, lines=lines, skipped=skipped)
