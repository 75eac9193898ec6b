import uuid

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from pytest import approx

from tests.support.account import DAYS, write_bars
from tests.support.data import generate_bars, write_prices
from tradingagents.domain.errors import InputError
from tradingagents.portfolio import ledger
from tradingagents.portfolio.state import AccountState


def test_order_fills_at_next_open_and_stays_open_without_one(open_harness, data):
    write_bars(data, "X", 100, (120, 131, 119, 130))
    harness = open_harness(cost_bps=10)
    harness.decide(0, "X", "BUY", 0.12)
    assert (harness.advance_to(0).positions, list(harness.advance_to(0).orders)) == ({}, ["X"])
    harness.decide(1, "X", "SELL", 0)
    state = harness.advance_to(5)
    assert harness.fills == [(approx(10), 120, "order")]
    assert (state.equity, state.fees, list(state.orders)) == (approx(10_100 - 1.2), approx(1.2), ["X"])


def test_order_fills_at_close_without_open_prices(open_harness, data):
    write_prices(data, "X", write_bars(data, "X", 100, (120, 131, 80, 125)).drop(columns="Open"))
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.25, stop_loss=95)
    harness.advance_to(1)
    assert harness.fills == [(approx(20), 125, "order")]


@pytest.mark.parametrize(
    ("action", "bar", "price", "reason"),
    [
        ("BUY", (99, 101, 94, 100), 95, "stop"),
        ("BUY", (88, 112, 85, 100), 88, "stop"),
        ("BUY", (100, 111, 99, 100), 110, "target"),
        ("BUY", (115, 116, 90, 100), 115, "target"),
        ("BUY", (100, 112, 90, 100), 95, "stop"),
        ("SELL", (100, 112, 90, 100), 110, "stop"),
        ("SELL", (118, 119, 90, 100), 118, "stop"),
        ("SELL", (100, 101, 90, 100), 95, "target"),
    ],
)
def test_exit_fills_at_its_level_or_at_gap_open(open_harness, data, action, bar, price, reason):
    write_bars(data, "X", 100, 100, bar)
    harness, side = open_harness(allow_short=True), 1 if action == "BUY" else -1
    stop, target = (95, 110)[::side]
    harness.decide(0, "X", action, 0.1 * side, stop_loss=stop, take_profit=target)
    assert harness.advance_to(2).equity == approx(10_000 + 10 * side * (price - 100))
    assert harness.fills[1] == (approx(-10 * side), price, reason)


def test_dividend_preserves_equity(open_harness, data):
    write_bars(data, "X", 100, 100, 98, Adj_Close=[98, 98])
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.5)
    state = harness.advance_to(2)
    assert (state.equity, state.cash) == (approx(10_000), approx(5100))


@pytest.mark.parametrize("split_format", ["listed", "downloaded again", "as traded"])
def test_split_preserves_equity_and_does_not_trigger_stop(open_harness, data, split_format):
    write_bars(data, "X", 100, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.2, stop_loss=90)
    harness.advance_to(1)
    if split_format == "as traded":
        write_bars(data, "X", 100, 100, 25, 26, Stock_Splits=[0, 4, 0])
    else:
        write_bars(data, "X", 25, 25, 25, 26, **({"Stock_Splits": [0, 4, 0]} if split_format == "listed" else {}))
    state = harness.advance_to(2)
    assert (state.equity, state.positions["X"].shares, state.positions["X"].stop) == approx((10_000, 80, 22.5))
    assert harness.advance_to(3).equity == approx(10_080)


@pytest.mark.parametrize(("split", "shares", "equity"), [(4, 80, 10_080), (1, 20, 8520)])
def test_position_across_suspect_jump_is_refused_until_file_has_evidence(open_harness, data, split, shares, equity):
    write_bars(data, "X", 100, 100, 100, 25, 26)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.2)
    with pytest.raises(InputError, match=f"X: .* on {DAYS[3]} .* Split column"):
        harness.advance_to(4)
    assert harness.advance_to(2).equity == approx(10_000)
    with pytest.raises(InputError, match=str(DAYS[3])):
        harness.open_account().show(DAYS[4])
    write_bars(data, "X", 100, 100, 100, 25, 26, Stock_Splits=[0, split, 0])
    state = harness.advance_to(4)
    assert (state.positions["X"].shares, state.equity) == approx((shares, equity))


def test_position_that_closes_before_suspect_jump_is_not_refused(open_harness, data):
    write_bars(data, "X", 100, 100, 96, 24, 24)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.2, stop_loss=97)
    assert harness.advance_to(4).equity == approx(9920)


@pytest.mark.parametrize("halted_volume", [0, None])
def test_order_waits_for_trading_to_resume(open_harness, data, halted_volume):
    write_bars(data, "X", 100, 100, 100, 110, Volume=[500, halted_volume, halted_volume, 500])
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.11)
    assert list(harness.advance_to(2).orders) == ["X"]
    harness.advance_to(3)
    assert harness.fills == [(approx(10), 110, "order")]


@pytest.mark.parametrize(("halted_price", "resumed_price", "reason"), [(94, 90, "stop"), (111, 112, "target")])
def test_exit_waits_for_trading_to_resume(open_harness, data, halted_price, resumed_price, reason):
    write_bars(data, "X", (100, 101, 99, 100), 100, halted_price, resumed_price, Volume=[500, 0, 500])
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1, stop_loss=95, take_profit=110)
    harness.advance_to(3)
    assert harness.fills[1:] == [(approx(-10), resumed_price, reason)]


def test_order_fills_while_another_position_is_halted(open_harness, data):
    write_bars(data, "X", 100, 100, 100, Volume=[500, 0])
    write_bars(data, "Y", 50, 50, 50, Volume=[0])  # a series that never reports volume is tradable
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1)
    harness.decide(1, "Y", "BUY", 0.1)
    assert harness.advance_to(2).equity == approx(10_000)
    assert harness.fills == [(approx(10), 100, "order"), (approx(20), 50, "order")]


def test_split_on_fill_day_rescales_levels(open_harness, data):
    write_bars(data, "X", 25, 25, Stock_Splits=[0, 4])
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.2, stop_loss=90)
    assert harness.advance_to(1).positions["X"].stop == approx(22.5)


def test_short_proceeds_are_not_free_cash(open_harness, data):
    write_bars(data, "X", 40, 40, 36, 36)
    write_bars(data, "Y", 10, 10, 10, 10)
    harness = open_harness(allow_short=True)
    harness.decide(0, "X", "SELL", -0.2)
    assert (harness.advance_to(1).equity, harness.advance_to(1).positions["X"].shares) == approx((10_000, -50))
    assert harness.advance_to(2).equity == approx(10_200)
    with pytest.raises(InputError, match=r"only 8,400\.00 is free"):
        harness.engine.account.withdraw(9000)
    harness.decide(2, "Y", "SELL", -1)
    assert harness.advance_to(3).gross_exposure == approx(10_200)


def test_sell_without_position_is_no_op_when_shorting_is_disabled(open_harness, data):
    write_bars(data, "X", 40, 36)
    harness = open_harness()
    assert harness.decide(0, "X", "SELL", -0.2).decision.target_weight == 0
    assert (harness.advance_to(1).orders, harness.fills) == ({}, [])


def test_repeated_decision_is_idempotent(open_harness, data):
    write_bars(data, "X", 100, 100, 100, 100)
    harness = open_harness()
    first, second = (harness.decide(0, "X", "BUY", 0.1) for _ in range(2))
    assert first.briefing == second.briefing
    harness.advance_to(2)
    assert "moved on" in harness.decide(0, "X", "BUY", 0.1).notes[-1]
    harness.advance_to(3)
    assert [entry.run for entry in harness.ledger.list_entries(["decision", "order", "fill"])] == [first.id] * 3
    with pytest.raises(InputError, match="has reached"):
        harness.decide(1, "X", "BUY", 0.2)


def test_rejects_second_currency(open_harness, data):
    write_prices(data, "SAP.DE")
    harness = open_harness()
    harness.decide(0, "AMD", "BUY", 0.1)
    with pytest.raises(InputError, match="currency is USD"):
        harness.decide(0, "SAP.DE", "BUY", 0.1)


steps = st.tuples(
    st.sampled_from(["X", "Y"]), st.sampled_from(["BUY", "SELL"]), st.floats(-1, 1), st.integers(-900, 900)
)


@hypothesis_settings(max_examples=15)
@given(st.lists(steps, min_size=5, max_size=25))
def test_equity_equals_net_deposits_plus_profit(open_harness, data, tmp_path, monkeypatch, script):
    monkeypatch.setattr(ledger, "_CHECKPOINT_INTERVAL", 7)
    if not (data / "prices" / "X.csv").exists():
        for ticker in "XY":
            bars = generate_bars(ticker, volatility=0.04)
            bars.loc[: str(DAYS[6]), "Adj Close"] *= 0.97
            write_prices(data, ticker, bars)
    harness = open_harness(allow_short=True, cost_bps=25, account_file=tmp_path / uuid.uuid4().hex)
    account, paid_in = harness.engine.account, 10_000
    account.deposit(paid_in)
    for day, (ticker, action, weight, amount) in enumerate(script):
        close = generate_bars(ticker, volatility=0.04)["Close"][str(DAYS[day])]
        harness.decide(day, ticker, action, weight, stop_loss=close * (0.95 if weight > 0 else 1.05))
        state = harness.ledger.get_state()
        if amount > 0 or 0 < -amount < min(state.cash, state.equity - state.gross_exposure):
            (account.deposit if amount > 0 else account.withdraw)(abs(amount))
            paid_in += amount
            assert harness.ledger.get_state().unit_value == approx(state.unit_value)
        state = harness.advance_to(day + 1)
        assert state.cash + sum(position.shares * position.price for position in state.positions.values()) == approx(
            paid_in + state.profit
        )
        assert state.cash == approx(sum(entry.cash for entry in harness.ledger.list_entries()), abs=1e-6)
    replayed = AccountState()
    for entry in harness.ledger.list_entries():
        replayed.apply_entry(entry)
    assert replayed == harness.ledger.get_state() == harness.open_account().application.ledger.get_state()


@pytest.mark.parametrize(("hour", "price"), [(13, 120), (16, 130)])
def test_order_before_open_fills_on_same_day(open_harness, data, hour, price):
    write_bars(data, "X", 100, 120, 130)
    harness = open_harness()
    harness.set_time(1, hour)
    harness.decide(1, "X", "BUY", 0.1)
    harness.advance_to(2)
    assert [fill[1] for fill in harness.fills] == [price]


def test_later_decision_cancels_open_order(open_harness, data):
    write_bars(data, "X", 100, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1)
    assert "BUY order was cancelled" in harness.decide(0, "X", "SELL", 0).notes[-1]
    assert (harness.advance_to(1).positions, len(harness.ledger.list_entries(["cancelled"]))) == ({}, 1)
