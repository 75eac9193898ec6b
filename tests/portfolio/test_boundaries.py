"""Exact values at the boundaries of fills, fees, limits and point-in-time queries."""

from datetime import UTC, datetime, timedelta

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tradingagents.domain.decision import Decision
from tradingagents.portfolio.limits import compute_kelly_fraction, compute_limits
from tradingagents.portfolio.state import AccountState, TradeStats


@pytest.mark.parametrize(
    ("bar", "price", "reason"), [((100, 101, 95, 100), 95, "stop"), ((100, 110, 99, 100), 110, "target")]
)
def test_exit_triggers_when_price_equals_level(open_harness, data, bar, price, reason):
    write_bars(data, "X", 100, 100, bar)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1, stop_loss=95, take_profit=110)
    harness.advance_to(2)
    assert harness.fills[1:] == [(approx(-10), price, reason)]


def test_full_investment_reserves_the_fee_and_sale_pays_it_again(open_harness, data):
    write_bars(data, "X", 100, 100, 100)
    harness = open_harness(cost_bps=100)
    harness.decide(0, "X", "BUY", 1)
    state = harness.advance_to(1)
    assert (state.positions["X"].shares, state.cash) == approx((10_000 / 101, 0), abs=1e-6)
    harness.decide(1, "X", "SELL", 0)
    assert harness.advance_to(2).cash == approx(10_000 / 101 * 99)


def test_sale_funds_purchase_at_the_same_open(open_harness, data):
    for ticker in "XY":
        write_bars(data, ticker, 100, 100, 100)
    harness = open_harness()
    harness.decide(0, "Y", "BUY", 1)
    harness.decide_all(1, {"X": Decision("BUY", 0.6, 1, ""), "Y": Decision("SELL", 0.6, 0, "")})
    assert harness.advance_to(2).get_weight("X") == approx(1)


def test_reinvested_dividend_covers_its_own_fee(open_harness, data):
    write_bars(data, "X", 100, 100, 98, Adj_Close=[98, 98])
    harness = open_harness(cost_bps=100)
    harness.engine.policy.is_limited = False
    harness.decide(0, "X", "BUY", 0.5)
    state = harness.advance_to(2)
    # 50 shares receive 2 each, and one share costs 98 plus 1%.
    assert (state.positions["X"].shares, state.cash) == approx((50 + 100 / 98.98, 4950))


def test_averse_profile_halves_the_risk_cap(settings):
    state = AccountState(is_open=True, cash=50_000, units=50_000)
    assert compute_limits(state, settings.with_changes(risk_profile="averse"), DAYS[3], DAYS[0]).risk == 0.025


def test_kelly_fraction_with_unequal_payoff():
    # A win rate of 1/2 at a payoff of 2 gives 1/2 - (1/2) / 2.
    assert compute_kelly_fraction(TradeStats(40, 20, returns_won=4, returns_lost=2)) == approx(0.25)


def test_open_order_counts_toward_gross_exposure(open_harness, data):
    for ticker in "XY":
        write_bars(data, ticker, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.7)
    assert harness.decide(0, "Y", "BUY", 0.7).decision.target_weight == approx(0.3)


@pytest.fixture
def break_even_harness(open_harness, data):
    """An account with one trade, which closed on 2024-02-05 with a profit of zero."""
    write_bars(data, "X", 100, 100, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1)
    harness.decide(1, "X", "SELL", 0)
    harness.advance_to(2)
    return harness


def test_break_even_trade_is_not_a_win(break_even_harness):
    assert break_even_harness.ledger.get_state().closed == TradeStats(trades=1, wins=0)


@pytest.mark.parametrize(("offset_seconds", "expected_count"), [(-1, 0), (0, 1), (1, 1)])
def test_trade_is_visible_from_its_close(break_even_harness, offset_seconds, expected_count):
    ledger, at = break_even_harness.ledger, datetime(2024, 2, 5, 21, tzinfo=UTC) + timedelta(seconds=offset_seconds)
    (trade,) = ledger.get_state().last_trades
    assert ledger.find_trades(trade.thesis.situation, at, 3) == [trade] * expected_count
    assert ledger.list_situations(at) == [trade.thesis.situation] * expected_count
