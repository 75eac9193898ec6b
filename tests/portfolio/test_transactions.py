"""Prices are fetched outside ledger transactions."""

import sqlite3
from contextlib import closing

import pytest
from pytest import approx

from tests.support.account import write_bars

OPERATIONS = {
    "advance": lambda harness: harness.advance_to(2),
    "analysis": lambda harness: harness.analyze(2, "X"),
    "deposit": lambda harness: harness.engine.account.deposit(1),
    "withdrawal": lambda harness: harness.engine.account.withdraw(1),
    "goal": lambda harness: harness.engine.account.set_goal("Grow"),
    "import": lambda harness: harness.import_holdings(2, "Y,1,"),
}


@pytest.fixture
def harness(open_harness, data):
    """A live account on DAYS[2], with an open order of DAYS[0] for 10 shares of X."""
    for ticker in "XY":
        write_bars(data, ticker, 100, 100, 100)
    harness = open_harness()
    harness.set_time(0)
    harness.decide(0, "X", "BUY", 0.1)
    harness.set_time(2)
    return harness


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_ledger_is_unlocked_during_price_fetch(harness, monkeypatch, operation):
    market_type, fetched_tickers = type(harness.application.market), []
    get_stock = market_type.get_stock

    def get_stock_if_unlocked(market, ticker, until):
        with closing(sqlite3.connect(harness.settings.account_path, timeout=0)) as connection:
            connection.execute("BEGIN IMMEDIATE")
        fetched_tickers.append(ticker)
        return get_stock(market, ticker, until)

    monkeypatch.setattr(market_type, "get_stock", get_stock_if_unlocked)
    operation(harness)
    assert "X" in fetched_tickers


def test_order_placed_during_price_fetch_is_filled(harness, open_harness, monkeypatch):
    other, prices = open_harness(), harness.application.market.prices
    get_prices = prices.get_prices

    def place_order_then_get_prices(ticker, until):
        if ticker == "X":
            other.decide(0, "Y", "BUY", 0.2)
        return get_prices(ticker, until)

    monkeypatch.setattr(prices, "get_prices", place_order_then_get_prices)
    positions = harness.advance_to(2).positions
    assert {ticker: position.shares for ticker, position in positions.items()} == approx({"X": 10, "Y": 20})


def test_ticker_without_prices_keeps_its_mark_and_is_reported(harness, data):
    harness.advance_to(1)
    (data / "prices" / "X.csv").unlink()
    assert harness.advance_to(2).equity == approx(10_000)
    assert "X in the account is not up to date" in harness.engine.account.quotes.problems["X"]
