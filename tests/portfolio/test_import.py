"""Imported holdings: their return and identity."""

from pathlib import Path

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars


def test_return_of_an_imported_position_is_on_all_money_invested(open_harness, data):
    write_bars(data, "X", 100, 100, 108.7)
    harness = open_harness()
    harness.import_holdings(0, "X,100,50\nCash,90000,")
    harness.decide(0, "X", "BUY", 0.15)
    harness.decide(1, "X", "SELL", 0)
    (trade,) = harness.advance_to(2).last_trades
    assert (trade.profit, trade.total_return) == approx((1305, 0.087))


def test_share_class_spellings_are_one_position(open_harness, data):
    write_bars(data, "BRK-B", 100, 100)
    harness = open_harness(max_position=0.2)
    harness.import_holdings(0, "BRK.B,10,\nBRK-B,5,\nCash,8500,")
    harness.decide(0, "BRK.B", "BUY", 0.5)
    assert {ticker: position.shares for ticker, position in harness.advance_to(1).positions.items()} == {
        "BRK.B": approx(20)
    }


@pytest.mark.parametrize(
    ("pair", "close", "amount", "expected_equity"),
    [
        ("EURUSD=X", 1.1, "1000,EUR", 2600),
        ("USDEUR=X", 0.8, "1000,EUR", 2750),
        ("GBPUSD=X", 1.25, "1000,GBX", 1512.5),
        ("GBPUSD=X", 1.25, "1000,EUR", 1500),
    ],
    ids=["direct", "inverse", "minor_unit", "no_rate"],
)
def test_foreign_cash_counts_at_the_rate_of_the_valuation_date(
    open_harness, data, pair, close, amount, expected_equity
):
    write_bars(data, "X", 100, 100)
    write_bars(data, pair, close, close * 1.05)
    Path("holdings.csv").write_text(f"Symbol,Quantity,Value,Currency\nX,10,1000,USD\nCash,,500,USD\nCash,,{amount}\n")
    harness = open_harness()
    harness.open_account().import_holdings("holdings.csv", DAYS[0])
    state = harness.ledger.get_state()
    assert (state.equity, state.tradable_equity, state.profit) == approx((expected_equity, 1500, 0))
