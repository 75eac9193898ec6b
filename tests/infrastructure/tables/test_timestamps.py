from datetime import date

import pytest

from tradingagents.infrastructure.tables.timestamps import DAY_FIRST, parse_timestamp


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-05", "2024/3/5", "2024.03.05", "20240305", "05.03.2024", "5/3/24", "45356", "2024年3月5日"),
        *("Mar 5, 2024", "05-MAR-24", "Tuesday, March 5th, 2024", "5. März 2024", "5 de marzo de 2024"),
    ],
)
def test_parses_date_formats(cell):
    assert parse_timestamp(cell, DAY_FIRST) == date(2024, 3, 5)


@pytest.mark.parametrize("cell", ["2024-02-30", "March 2024", "2024", "Total", "2024-03-05 10:00 CST", "9" * 40])
def test_rejects_invalid_date(cell):
    with pytest.raises(ValueError):
        parse_timestamp(cell, DAY_FIRST)
