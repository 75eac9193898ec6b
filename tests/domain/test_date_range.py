from datetime import UTC, date, datetime

import pytest

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_date


@pytest.mark.parametrize("value", [date.min, date.max, datetime(9999, 1, 1, tzinfo=UTC)])
def test_rejects_date_objects_out_of_range(value):
    with pytest.raises(InputError, match="between 1900 and 2200"):
        parse_date(value)


def test_converts_datetime_to_its_date():
    assert parse_date(datetime(2024, 2, 15, 23, 30, tzinfo=UTC)) == date(2024, 2, 15)
