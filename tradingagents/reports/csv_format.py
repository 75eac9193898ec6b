"""CSV output that is safe from formula injection."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from tradingagents.domain.text import strip_control_chars

_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
# A spreadsheet that splits on another delimiter ignores the quoting, so a cell can begin after any of these.
_CELL_BOUNDARY = re.compile(r"""[,;\t\n\u2028\u2029][\s"]*""")


def format_csv(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Return `headings` and `rows` as CSV in which no string can become a formula.

    An apostrophe goes before each possible formula, whether the reader splits on commas, semicolons or tabs.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for row in (headings, *rows):
        writer.writerow(_escape_formulas(cell) if isinstance(cell, str) else cell for cell in row)
    return buffer.getvalue()


def _escape_formulas(cell: str) -> str:
    text = strip_control_chars(cell)
    prefix = "'" if text.startswith("\t") or text.replace('"', "").lstrip().startswith(_FORMULA_PREFIXES) else ""
    return prefix + _CELL_BOUNDARY.sub(
        lambda match: f"{match[0]}'" if text.startswith(_FORMULA_PREFIXES, match.end()) else match[0], text
    )
