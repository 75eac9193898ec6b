from datetime import date

import pytest

from tradingagents.agents.masking import mask_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Stock Declines 12% as Margins 29.6% slip", "Stock Declines 12% as Margins 29.6% slip"),
        ("NVDA on Sept. 3, 2023 and 2024-02-10", "STOCK on [date], [year] and day -5"),
        ("Funds such as XLY hold NVDA", "Funds such as SECTOR hold STOCK"),
        ("from 2023-11 to 2024-03", "from month -3 to month +1"),
        ("value USD 2.85T, revenue 60.92B, EPS 3.71", "value USD [amount], revenue [amount], EPS [amount]"),
        ("closed at $612.50 on 3 billion shares", "closed at [amount] on [amount] shares"),
    ],
)
def test_masks_names_dates_and_amounts_only(text, expected):
    assert mask_text(text, date(2024, 2, 15), {"NVDA": "STOCK"}) == expected
