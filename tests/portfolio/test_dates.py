"""Reads, shown fills and the dates of cash entries."""

from datetime import date

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tests.support.data import generate_bars, write_prices
from tradingagents.domain.broker import BrokerOrder
from tradingagents.domain.errors import InputError
from tradingagents.portfolio.broker_orders import record_broker_order

READS = {
    "show": lambda harness: harness.open_account().show(),
    "journal": lambda harness: harness.open_account().journal(),
    "summary": lambda harness: harness.open_account().summary(),
    "analysis": lambda harness: harness.analyze(None, "X"),
}
SATURDAY = date(2024, 2, 3)


@pytest.fixture
def live_harness(open_harness, data):
    """A live account with 10,000, whose order for 20 shares at 100 filled on DAYS[1]."""
    write_bars(data, "X", 100, *[100] * 5)
    harness = open_harness()
    harness.set_time(0)
    harness.open_account().deposit(10_000)
    harness.decide(0, "X", "BUY", 0.2, stop_loss=90)
    harness.set_time(4)
    return harness


def list_fills(harness):
    return [
        (entry.day, entry.shares, entry.price) for entry in harness.open_account().journal() if entry.kind == "fill"
    ]


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_shown_fill_survives_a_price_correction(live_harness, data, read):
    entries = live_harness.ledger.list_entries()
    read(live_harness)
    assert live_harness.ledger.list_entries() == entries
    write_bars(data, "X", 100, (104, 104, 100, 100), *[100] * 4)
    assert list_fills(live_harness) == [(DAYS[1], approx(20), 100)]
    live_harness.decide(4, "X", "HOLD", 0)
    assert live_harness.fills == [(approx(20), 100, "order")]


def test_cash_is_dated_when_it_is_entered(live_harness):
    account = live_harness.open_account()
    account.deposit(90_000)
    assert (list_fills(live_harness), account.journal()[-1].day) == ([(DAYS[1], approx(20), 100)], DAYS[4])
    assert (account.show(DAYS[3])["equity"], account.show()["equity"]) == approx((10_000, 100_000))


def test_withdrawal_cannot_take_cash_that_a_fill_has_spent(live_harness):
    with pytest.raises(InputError, match=r"only 8,000\.00 is free"):
        live_harness.open_account().withdraw(10_000)


def test_live_account_rejects_decision_before_shown_fill(live_harness):
    live_harness.open_account().show()
    assert "moved on" in live_harness.decide(0, "X", "SELL", 0).notes[-1]
    with pytest.raises(InputError, match="has reached"):
        live_harness.decide(0, "AMD", "BUY", 0.1)
    assert list_fills(live_harness) == [(DAYS[1], approx(20), 100)]


def test_deposit_follows_a_shown_fill_on_an_account_in_the_past(open_harness, data):
    write_bars(data, "X", 100, 100, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.2)
    account = harness.open_account()
    account.show(DAYS[2])
    account.set_goal("Grow")
    account.deposit(90_000)
    assert account.show(DAYS[2])["positions"][0]["shares"] == approx(20)


def test_weekend_analysis_sees_the_cash_goal_and_import_of_that_weekend(live_harness):
    live_harness.set_time(SATURDAY, 12)
    live_harness.open_account().deposit(5000)
    live_harness.open_account().set_goal("Grow")
    live_harness.import_holdings(1, "X,50,")
    briefing = live_harness.analyze(None, "X")
    assert (briefing.held_weight, '"Grow"' in briefing.account) == (approx(5000 / 18_000), True)
    assert live_harness.analyze(1, "X").held_weight == approx(0.2)
    assert live_harness.decide(1, "X", "BUY", 0.3).briefing.account == briefing.account
    assert live_harness.advance_to(2).positions["X"].shares == approx(54)


def test_deposit_does_not_block_a_decision_when_prices_lag(live_harness, data):
    write_bars(data, "X", 100, 100, 100)
    live_harness.open_account().deposit(10_000)
    assert live_harness.decide(4, "X", "BUY", 0.2).briefing.held_weight == approx(0.1)
    write_bars(data, "X", 100, *[100] * 5)
    live_harness.set_time(5)
    assert list_fills(live_harness) == [(DAYS[1], approx(20), 100), (DAYS[5], approx(20), 100)]


def test_trading_days_follow_the_calendar_of_the_price_file(open_harness, data):
    write_prices(data, "ETHUSDT", generate_bars("ETH-USD"))
    quotes, friday = open_harness().engine.account.quotes, date(2024, 2, 2)
    assert quotes.add_trading_days("ETHUSDT", friday, 1) == SATURDAY
    assert quotes.get_next_close("ETHUSDT", friday) == quotes.get_next_close("ETH-USD", friday)
    assert quotes.add_trading_days("NVDA", friday, 1) == date(2024, 2, 5)


def test_order_sent_to_a_broker_hides_no_deposit_and_blocks_the_paper_order(live_harness):
    live_harness.decide(4, "X", "BUY", 0.3)
    order = BrokerOrder("Alpaca", "id", DAYS[4], DAYS[5], "X", "buy", 10)
    record_broker_order(live_harness.ledger, order)
    live_harness.open_account().deposit(10_000)
    record = live_harness.decide(4, "X", "BUY", 0.3)
    assert record.briefing.held_weight == approx(0.1)
    assert record.notes[-1].startswith("No paper order was placed")
    assert live_harness.ledger.get_state().orders == {}
