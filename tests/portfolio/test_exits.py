"""Stops and targets apply to the shares that their decision added."""

import pytest
from pytest import approx

from tests.support.account import write_bars


def test_buy_that_is_cut_to_zero_shares_sets_no_exit(open_harness, data):
    write_bars(data, "X", 100, 100, 120, 85)
    harness = open_harness(max_position=0.2)
    harness.import_holdings(0, "X,600,")
    harness.decide(0, "X", "BUY", 1, stop_loss=95, take_profit=110)
    position = harness.advance_to(3).positions["X"]
    assert (position.shares, position.stop, position.target, harness.fills) == (600, None, None, [])


def test_exit_does_not_sell_imported_shares(open_harness, data):
    write_bars(data, "X", 100, 100, 111)
    harness = open_harness()
    harness.import_holdings(0, "X,10,\nCash,9000,")
    harness.decide(0, "X", "BUY", 0.15, stop_loss=95, take_profit=110)
    position = harness.advance_to(2).positions["X"]
    assert (position.shares, position.stop, position.target) == (approx(10), None, None)


@pytest.mark.parametrize(("action", "side"), [("BUY", 1), ("SELL", -1)])
def test_each_decision_keeps_its_own_levels(open_harness, data, action, side):
    write_bars(data, "X", 100, 100, 100, 100 - 6 * side, 100 - 11 * side)
    harness = open_harness(allow_short=True)
    harness.decide(0, "X", action, 0.1 * side, stop_loss=100 - 10 * side)
    harness.decide(1, "X", action, 0.3 * side, stop_loss=100 - 5 * side)
    assert harness.advance_to(3).positions["X"].shares == approx(10 * side)
    assert (harness.advance_to(4).positions, harness.advance_to(4).equity) == ({}, approx(10_000 - 20 * 6 - 10 * 11))


def test_output_lists_exactly_the_active_exits(open_harness, data, run):
    write_bars(data, "X", 100, 100, 100, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1, stop_loss=90, take_profit=120)
    harness.decide(1, "X", "BUY", 0.4, take_profit=110)
    harness.decide(2, "X", "SELL", 0.2, stop_loss=77)
    harness.advance_to(3)
    assert run("portfolio", "show", "--json").json["exits"] == [
        {"ticker": "X", "shares": approx(5), "stop": 90, "target": 120},
        {"ticker": "X", "shares": approx(15), "stop": None, "target": 110},
    ]
    assert "X 5.0000 90.00 120.00 X 15.0000 none 110.00" in " ".join(run("portfolio", "show").out.split())
    assert (
        "X 20.0% (+0.0%, stop -10.0% away and target +20.0% away on 25.0% of the shares, "
        "target +10.0% away on 75.0% of the shares)"
    ) in harness.open_account().summary()
