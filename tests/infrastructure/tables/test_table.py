import gzip
from pathlib import Path

import pandas as pd
import pytest
import xlsxwriter

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.table import read_table


def read_symbols(name, max_bytes=100_000, max_lines=2_000_000):
    return read_table(Path(name), lambda cells: "Symbol" in cells, "a Symbol column", max_bytes, max_lines)


def write_workbook(**sheets):
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        for name, cells in sheets.items():
            sheet = workbook.add_worksheet(name)
            for address, value in cells.items():
                sheet.write(address, value)
    return "book.xlsx"


def test_workbook_keeps_row_numbers_and_reports_other_sheets():
    table = read_symbols(write_workbook(Notes={"A1": "text"}, Data={"B3": "Symbol", "B4": "two\nlines", "B6": 7203}))
    assert (list(table.columns[0]), table.lines) == (["two lines", "7203"], [4, 6])
    assert table.skipped == [(1, 'sheet "Notes", which has no such header')]


def test_header_on_several_sheets_is_refused():
    with pytest.raises(InputError, match='several sheets: "One", "Two"'):
        read_symbols(write_workbook(One={"A1": "Symbol"}, Two={"A1": "Symbol"}))


def test_distant_cell_is_refused_before_the_sheet_is_allocated():
    with pytest.raises(InputError, match="10,000,000 cells"):
        read_symbols(write_workbook(Data={"A1": "Symbol", "ZZ1000000": 1}))


def test_limit_applies_to_the_decompressed_size():
    Path("table.csv.gz").write_bytes(gzip.compress(b"Symbol\n" * 20_000))
    pd.DataFrame({"Symbol": ["A" * 100] * 2000}).to_parquet("table.parquet")
    workbook = write_workbook(Data={f"A{row}": "Symbol" for row in range(1, 3000)})
    for name in ("table.csv.gz", "table.parquet", workbook):
        with pytest.raises(InputError, match=r"0\.1 MB when decompressed"):
            read_symbols(name)


@pytest.mark.parametrize(("suffix", "message"), [("xlsx", "workbook"), ("parquet", "Parquet"), ("csv.gz", "gzip")])
def test_content_of_another_format_is_an_input_error(suffix, message):
    Path(f"table.{suffix}").write_text("Symbol\nKO\n")
    with pytest.raises(InputError, match=message):
        read_symbols(f"table.{suffix}")
