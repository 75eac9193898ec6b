"""Parsing of numeric columns in any locale. One decimal mark applies to a whole table."""

import math
import re
from collections.abc import Sequence

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.infrastructure.tables.table import Table, is_blank, strip_cell

_SCALES = {"k": 1e3, "tsd": 1e3, "m": 1e6, "mn": 1e6, "mio": 1e6, "mln": 1e6, "b": 1e9, "bn": 1e9, "mrd": 1e9}
_CURRENCY = re.compile(
    r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪฿¢円元]|(?<![A-Za-z])(?:[A-Z]{3}|GBp|GBx|ZAc|kr\.?|zł|Fr\.|Rs\.?)(?![A-Za-z])"
)
_SCALE = re.compile(rf"(?<=\d) ?({'|'.join(_SCALES)})\.?$", re.IGNORECASE)
_SIMPLE_DECIMAL = re.compile(r"[-+−]?\d+[.,]\d+ ?[%KMB]?")
_GROUP_SEPARATORS = {".": ",", ",": "."}
_UNSIGNED = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group} '’_]\d{{2,3}})*[{group} '’_]\d{{3}})(?:[{mark}](\d*))?([eE][-+]?\d+)?"
    )
    for mark, group in _GROUP_SEPARATORS.items()
}
# Patterns that are valid only with this decimal mark: other than three digits after it, digits before it that
# cannot be a thousands group, or the other mark used twice.
_UNAMBIGUOUS_PATTERNS = {
    mark: re.compile(
        rf"[{mark}](?:\d{{1,2}}|\d{{4,}})(?![\d.,])|(?:(?<![\d.,])0|\d{{4}}|\d[{group} '’]\d{{3}})[{mark}]\d"
        rf"|[{group}]\d{{2,3}}[{group}]\d{{3}}|[{mark}]\d+[eE][-+]?\d"
    )
    for mark, group in _GROUP_SEPARATORS.items()
}


def detect_decimal_mark(table: Table, columns: Sequence[int]) -> str:
    """Return the decimal mark, "." or ",", of `columns` in `table`. Raises InputError if it is ambiguous."""
    text = "\n".join("\n".join(table.columns[column]) for column in columns)
    if "," not in text and ("." not in text or _UNAMBIGUOUS_PATTERNS["."].search(text)):
        return "."
    detected_marks = [mark for mark, pattern in _UNAMBIGUOUS_PATTERNS.items() if pattern.search(text)]
    if len(detected_marks) == 1:
        return detected_marks[0]
    if detected_marks:  # read_numbers then rejects the first cell with the less frequent mark
        return max(detected_marks, key=lambda mark: len(_UNAMBIGUOUS_PATTERNS[mark].findall(text)))
    if mark := _infer_mark_from_context(table, columns):
        return mark
    if "," not in text and table.separator == ",":
        return "."
    for column in columns:
        for row, cell in enumerate(table.columns[column]):
            if match := re.search(r"(\d+)[.,](\d{3})", cell):
                leading_digits, trailing_digits = match.groups()
                options = f"{leading_digits}{trailing_digits} or {leading_digits}.{trailing_digits}0"
                hint = f"Write {options}, whichever is meant, throughout the file."
                raise table.make_error(row, column, f"is ambiguous: its mark may be for thousands or decimals. {hint}")
    return "."


def _infer_mark_from_context(table: Table, columns: Sequence[int]) -> str | None:
    """Return the decimal mark that the other columns use, or that a series crossing 1,000 implies."""
    other_cells = (cell for column, cells in enumerate(table.columns) if column not in columns for cell in cells)
    text = "\n".join(cell for cell in other_cells if _SIMPLE_DECIMAL.fullmatch(cell.strip()))
    marks = [mark for mark, pattern in _UNAMBIGUOUS_PATTERNS.items() if pattern.search(text)]
    if len(marks) == 1:
        return marks[0]
    for column in columns:
        text = "\n".join(table.columns[column])
        if re.search(r"^[5-9]\d\d$", text, re.MULTILINE) and (
            match := re.search(r"^1([.,])\d{3}$", text, re.MULTILINE)
        ):
            return _GROUP_SEPARATORS[match[1]]
    return None


def parse_number(cell: str, mark: str) -> float:
    """Return `cell` as a number with the decimal `mark`, or NaN if it is blank. Raises ValueError if invalid.

    Currency signs, digit grouping, magnitude suffixes (1.2M) and accounting negatives, (5) for -5, are accepted.
    """
    if is_blank(cell):
        return math.nan
    text, scale = strip_cell(cell).replace("−", "-"), 1.0
    if suffix := _SCALE.search(text):
        text, scale = text[: suffix.start()], _SCALES[suffix[1].lower()]
    text = _CURRENCY.sub("", text).strip()
    if text in ("-", "–"):  # the accounting format for a blank, as in "$ -"
        return math.nan
    if text.startswith("(") and text.endswith(")"):
        text, scale = text[1:-1], -scale
    elif text.startswith("-") or text.endswith("-"):
        text, scale = text.strip("-"), -scale
    match = _UNSIGNED[mark].fullmatch(text.removeprefix("+").strip())
    if not match:
        raise ValueError(cell)
    value = float(f"{''.join(filter(str.isdigit, match[1]))}.{match[2] or ''}{match[3] or ''}") * scale
    if math.isinf(value):
        raise ValueError(cell)
    return value


def read_numbers(table: Table, column: int, mark: str) -> Floats:
    """Return `column` of `table` parsed with the decimal `mark`. Raises InputError for an invalid cell."""
    cells = table.columns[column]
    if mark == ".":
        try:
            values = np.array(cells, dtype=np.float64)
            if not np.isinf(values).any():
                return values
        except ValueError:
            pass  # some cells need the per-cell parser
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            values[row] = parse_number(cell, mark)
        except ValueError:
            hint = f"Write it like 1234{mark}56, or leave the cell empty."
            raise table.make_error(row, column, f"is not a number as this file writes them. {hint}") from None
    return values
