import gzip
from datetime import date

import pytest
import xlsxwriter

from tradingagents.graph.paper_account import PaperAccount

ROWS = [["Positions for account Savings as of 2024-02-15"], [], ["Symbol", "Quantity"], ["NVDA", 10]]


def write_workbook(path):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)


def write_gzip(path):
    path.write_bytes(gzip.compress("\n".join(",".join(map(str, row)) for row in ROWS).encode()))


@pytest.mark.parametrize(("name", "write_file"), [("a.xlsx", write_workbook), ("a.csv.gz", write_gzip)])
def test_reads_statement_date_from_caption(data, tmp_path, name, write_file):
    write_file(tmp_path / name)
    with PaperAccount() as account:
        assert account.import_holdings(tmp_path / name) == 1
        snapshot = account.show()
    assert snapshot["date"] == date(2024, 2, 15).isoformat()
    assert [(position["ticker"], position["shares"]) for position in snapshot["positions"]] == [("NVDA", 10)]
