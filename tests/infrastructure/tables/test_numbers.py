import math

import pytest

from tradingagents.infrastructure.tables.numbers import parse_number


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("$1,234.50", ".", 1234.5),
        ("1.234,50 €", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("CHF 1'234.50", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("(12.5)", ".", -12.5),
        ("-$12.5", ".", -12.5),
        ("−12,5", ",", -12.5),
        ("7.5M", ".", 7.5e6),
        ("1,5 Mrd.", ",", 1.5e9),
        ("1,5E+07", ",", 1.5e7),
        ('="42"', ".", 42),
    ],
)
def test_parses_number_formats(cell, mark, value):
    assert parse_number(cell, mark) == value


@pytest.mark.parametrize("cell", ["", " ", "null", "N/A", "-", "$ -"])
def test_blank_parses_as_nan(cell):
    assert math.isnan(parse_number(cell, "."))


@pytest.mark.parametrize("cell", ["12,5", "1.2.3", "about 5", "inf", "1e999", "#DIV/0!", "$", "5%"])
def test_rejects_invalid_number(cell):
    with pytest.raises(ValueError):
        parse_number(cell, ".")
