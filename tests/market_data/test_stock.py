import math

import numpy as np
import pandas as pd
import pytest

from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.prices import PriceHistory, complete_bars
from tradingagents.market_data.stock import Stock


def create_stock(days, **columns):
    bars = complete_bars(pd.DataFrame(columns, index=pd.DatetimeIndex(days)))
    return Stock(PriceHistory("ACME", bars, get_exchange("ACME"), "test"), None, compute_risk_table)


def test_outcome_volatility_is_annualised_root_mean_square_return():
    stock = create_stock(["2024-03-04", "2024-03-05", "2024-03-06"], close=100 * np.exp([0, 0.03, -0.01]))
    (outcome,) = stock.compute_outcomes(np.array([0]), 2)
    assert outcome.volatility == pytest.approx(math.sqrt((0.03**2 + 0.04**2) / 2 * 252))


@pytest.mark.parametrize(("next_day", "has_outcome"), [("2024-03-21", True), ("2024-03-22", False)])
def test_boundary_of_outcome_delay_is_ten_days(next_day, has_outcome):
    (outcome,) = create_stock(["2024-03-04", next_day], close=[100, 101]).compute_outcomes(np.array([0]), 7)
    assert (outcome is not None) == has_outcome


def test_bars_before_split_have_quoted_price_and_volume():
    stock = create_stock(["2024-03-04", "2024-03-05"], close=[25, 26], volume=[4000, 4400], split=[1, 4])
    assert [(bar.close, bar.volume) for bar in stock.get_bars(0, 5)] == [(100, 1000)]
    assert [(bar.close, bar.volume) for bar in stock.get_bars(1, 5)] == [(25, 4000), (26, 4400)]
