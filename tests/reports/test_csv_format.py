import csv
import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.reports.samples import build_backtest_record, replace_untrusted_text
from tradingagents.reports.backtest_files import render_backtest_files
from tradingagents.reports.csv_format import format_csv

RECORD = build_backtest_record(day_count=5, trade_count=1, policy_count=2)


def find_formulas(text):
    cells = [
        cell
        for delimiter in ",;\t"
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)
        for row in csv.reader(io.StringIO(text), delimiter=delimiter, quoting=quoting)
        for cell in row
    ]
    return [cell for cell in cells if re.match(r'[\s"]*[-=+@＝]', cell)]


@given(st.lists(st.text("a=+-@＝,;\t\n\r\"' \x00", max_size=8), min_size=1, max_size=3))
@example(["a", "buy;=2+2"])
@example(["a", 'x;"=1', "y\n@z", "w\t+1"])
def test_no_delimiter_exposes_a_formula(cells):
    assert find_formulas(format_csv(cells, [cells])) == []


def test_ordinary_text_and_numbers_are_unchanged():
    assert format_csv(["a", "b"], [["buy; 2+2=4, a-b", -1.5]]) == 'a,b\n"buy; 2+2=4, a-b",-1.5\n'


def test_every_backtest_csv_escapes_formulas():
    files = render_backtest_files(replace_untrusted_text(RECORD, "buy;=2+2"))
    texts = [text for name, text in files.items() if name.endswith(".csv")]
    assert ["buy;'=2+2" in text and "buy;=" not in text for text in texts] == [True] * 3


@pytest.mark.parametrize("cell", ["=A1", "+1", "-1", "@A", " =A1", "\n=A1", "\r=A1", "\x00=A1", "\tA", "＝A1"])
def test_cell_with_a_formula_prefix_is_escaped(cell):
    assert format_csv(["name"], [[cell]]).removeprefix("name\n").lstrip('"').startswith("'")
