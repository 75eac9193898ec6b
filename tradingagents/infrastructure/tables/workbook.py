"""Conversion of an .xlsx workbook to comma-separated text, with one line for each spreadsheet row."""

import csv
import io
import re
import zipfile
import zlib
from datetime import date
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.limits import check_byte_count, check_shape
from tradingagents.infrastructure.tables.text import read_bytes

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# A self-closing cell has formatting but no value, and does not extend the sheet.
_CELL_COLUMN = re.compile(rb'c r="([A-Z]+)\d+"[^>/]*>')
_LAST_CELL_ROW = re.compile(rb'.*c r="[A-Z]+(\d+)"[^>/]*>', re.DOTALL)


def convert_workbook(path: Path, max_bytes: int, max_lines: int) -> dict[str, str]:
    """Return the comma-separated text of each non-empty sheet in `path`, by sheet name.

    Raises:
        InputError: The file is not a workbook, exceeds `max_bytes` when decompressed, or exceeds a limit of shape.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    data = read_bytes(path, max_bytes)
    try:
        _check_archive(path, data, max_bytes, max_lines)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            texts = {
                name: _convert_sheet(workbook.get_sheet_by_name(name, load_merged_cells=True))
                for name in workbook.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx, without a password.") from error
    return {name: text for name, text in texts.items() if text.strip(',"\n')}


def _check_archive(path: Path, data: bytes, max_bytes: int, max_lines: int) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_byte_count(path, sum(member.file_size for member in archive.infolist()), max_bytes, is_decompressed=True)
        for member in archive.infolist():
            content = archive.read(member)  # also verifies the declared size, through the checksum
            # Calamine allocates the whole rectangle of a sheet, so one distant cell could exhaust the memory.
            if "worksheets/" in member.filename and (last_cell := _LAST_CELL_ROW.match(content)):
                column_count = max(map(_parse_column_number, set(_CELL_COLUMN.findall(content))))
                check_shape(path, int(last_cell[1]), column_count, max_lines)


def _parse_column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, letters, 0)


def _convert_sheet(sheet: CalamineSheet) -> str:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    # pandas merges the repeated labels of an index vertically. A merged amount is one amount, and is not repeated.
    for (first_row, column), (last_row, _) in sheet.merged_cell_ranges or ():
        if first_row < len(rows) and column < len(rows[0]) and isinstance(label := rows[first_row][column], str | date):
            for row in rows[first_row + 1 : last_row + 1]:
                row[column] = label
    first_column = sheet.start[1] if sheet.start else 0
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(map(_format_cell, row[first_column:]) for row in rows)
    return output.getvalue()


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).replace("\r", " ").replace("\n", " ")
