"""Each result is measured on years that neither the training nor its early stopping saw."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from tests.policies.neural.samples import create_stock, torch
from tradingagents.domain.events import ignore_progress
from tradingagents.policies.neural.examples import split_dataset
from tradingagents.policies.neural.fitting import fit_network
from tradingagents.policies.neural.hindsight import compute_hindsight_trades
from tradingagents.policies.neural.inputs import HORIZON, Inputs
from tradingagents.policies.neural.network import Shape
from tradingagents.policies.neural.threads import use_single_thread

DAYS = pd.bdate_range("2008-01-01", "2023-12-31")
LAG = 45


def generate_stocks(strength):
    """A day's volume sets the return LAG days later, by `strength` times the noise."""
    stocks = []
    for seed in range(4):
        signal, noise = np.random.default_rng(seed).normal(size=(2, len(DAYS)))
        close = 100 * np.exp(np.cumsum(0.01 * (strength * np.roll(signal, LAG) + noise)))
        bars = {"Open": np.append(100, close[:-1]), "Close": close, "Volume": 1e6 * np.exp(signal / 2)}
        stocks.append(create_stock(pd.DataFrame(bars, index=DAYS)))
    return stocks


def fit_on_stocks(stocks, max_epochs):
    return fit_network(
        split_dataset(stocks, date(2008, 1, 1), date(2015, 12, 31)), Shape(), 0, max_epochs, ignore_progress
    )


def compute_test_correlation(network, stocks, visible_bar_count=None):
    """Over about 1,650 weeks that do not overlap, so that chance has a standard error of 0.025."""
    rows, sizes = np.arange(DAYS.searchsorted("2016-02-01"), len(DAYS) - HORIZON, HORIZON), []
    for stock in stocks:
        inputs = Inputs(stock.get_bars(len(DAYS) - 1, len(DAYS)))
        batch = inputs.get_windows(rows)
        if visible_bar_count:
            windows = batch.windows.copy()
            windows[:, :, :-visible_bar_count] = 0
            batch = replace(batch, windows=windows)
        with use_single_thread(), torch.no_grad():
            sizes.append([network(batch)[:, -1, :, 0].numpy(), compute_hindsight_trades(inputs, rows)[..., 0]])
    predictions, targets = np.concatenate(sizes, axis=1) @ [1, -1]
    return np.corrcoef(predictions, targets)[0, 1] if predictions.any() else 0.0


def test_learns_long_lag_pattern():
    stocks = generate_stocks(strength=2)
    network = fit_on_stocks(stocks, 4).network
    assert compute_test_correlation(network, stocks) > 0.5
    assert abs(compute_test_correlation(network, stocks, visible_bar_count=30)) < 0.15


def test_has_no_correlation_on_noise():
    stocks = generate_stocks(strength=0)
    fit_result = fit_on_stocks(stocks, 4)
    assert abs(compute_test_correlation(fit_result.network, stocks)) < 0.075
    assert abs(fit_result.correlation) < 0.075
