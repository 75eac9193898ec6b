"""Weights and stocks for the tests. Importing this skips a test file where the extra is not installed."""

from datetime import date

import pytest

from tradingagents.forecasting.volatility import compute_risk_table
from tradingagents.market_data.calendar import get_exchange
from tradingagents.market_data.prices import PriceHistory, complete_bars
from tradingagents.market_data.stock import Stock

torch = pytest.importorskip("torch")
pytest.importorskip("safetensors")


def create_stock(bars, ticker="NVDA"):
    frame = bars.rename(columns=lambda name: name.lower().replace(" ", "_"))
    return Stock(PriceHistory(ticker, complete_bars(frame), get_exchange(ticker), "test"), None, compute_risk_table)


def create_random_weights(seed=0, buy_bias=0.0):
    """Randomises the head, which is otherwise constant. A large `buy_bias` always buys; a negative one sells."""
    from tradingagents.policies.neural.network import Network, Shape
    from tradingagents.policies.neural.weights import TrainingMetadata, Weights

    torch.manual_seed(seed)
    network = Network(Shape()).eval()
    with torch.no_grad():
        network.head.weight.normal_(std=0.03)
        network.head.bias[0] += buy_bias
    training = TrainingMetadata(
        shape=Shape(),
        tickers=("NVDA",),
        seed=seed,
        first_day=date(2022, 6, 1),
        validation_from=date(2023, 9, 1),
        last_day_seen=date(2023, 12, 29),
        epochs=1,
        best_epoch=1,
        loss=0.5,
        untrained_loss=0.6,
        correlation=0.0,
    )
    return Weights(network, training)
