"""A version 1 ledger, with a checkpoint, that traded both `BRK.B` and `BRK-B`."""

import sqlite3
from contextlib import closing
from pathlib import Path

from pytest import approx

from tests.support.account import DAYS, write_bars


def test_both_spellings_open_as_one_position_with_the_same_values(open_harness, settings, data):
    write_bars(data, "BRK-B", 100, 100, 100, 110, 110, 110)
    settings.account_path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(settings.account_path)) as connection:
        connection.executescript(Path(__file__).with_name("v1_two_spellings.sql").read_text(encoding="utf-8"))
        assert connection.execute("SELECT count(*) FROM checkpoints").fetchone() == (1,)
    harness = open_harness()
    account = harness.open_account()
    state = account.show()
    (position,) = state["positions"]
    assert (state["cash"], state["equity"], state["profit"]) == approx((8444.5, 10_100, 100))
    assert (position["ticker"], position["shares"]) == ("BRK.B", approx(15.05))
    assert state["exits"] == [
        {"ticker": "BRK.B", "shares": approx(10), "stop": 90, "target": None},
        {"ticker": "BRK.B", "shares": approx(5.05), "stop": None, "target": 130},
    ]
    assert [order["ticker"] for order in state["orders"]] == ["BRK.B"]
    assert {entry.ticker for entry in account.journal()} == {"", "BRK.B"}
    assert [item["shares"] for item in account.show(DAYS[1])["positions"]] == approx([30])
    assert harness.ledger.database.fetch_value("PRAGMA user_version") == 2

    state = harness.advance_to(4)
    assert (state.positions, state.cash) == ({}, approx(10_100))
    assert harness.open_account().application.ledger.get_state() == state
