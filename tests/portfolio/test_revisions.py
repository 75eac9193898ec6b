"""Corrected and re-adjusted prices."""

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tradingagents.domain.errors import InputError


@pytest.mark.parametrize("wrong_close", [102, 99.9, 150, 200])
def test_corrected_close_only_revalues_the_position(open_harness, data, wrong_close):
    write_bars(data, "X", 100, (100, wrong_close, 99, wrong_close))
    harness = open_harness()
    harness.import_holdings(1, "X,300,")
    harness.decide(1, "X", "HOLD", 0)
    write_bars(data, "X", 100, 100, 101)
    assert harness.open_account().show()["equity"] == approx(30_000)
    state = harness.advance_to(2)
    assert (state.positions["X"].shares, state.equity) == (300, approx(30_300))
    assert harness.ledger.list_entries(["split", "dividend"]) == []


@pytest.mark.parametrize("wrong_close", [128, 78])
def test_corrected_close_leaves_no_false_peak_or_halt(open_harness, data, wrong_close):
    write_bars(data, "X", 100, 105, (100, 130, 75, wrong_close))
    harness = open_harness()
    harness.import_holdings(0, "X,300,")
    assert harness.advance_to(2).is_halted(DAYS[3]) == (wrong_close == 78)
    write_bars(data, "X", 100, 105, 100, 101)
    state = harness.advance_to(3)
    assert (state.peak, state.drawdown) == approx((31_500, 101 / 105 - 1))
    assert (state.halted_until, state.get_value_on(DAYS[2])) == (None, approx((1, 0)))


def test_halt_stays_if_the_corrected_close_also_starts_it(open_harness, data):
    write_bars(data, "X", 100, 100, (100, 100, 75, 78))
    harness = open_harness()
    harness.import_holdings(0, "X,300,")
    harness.advance_to(2)
    write_bars(data, "X", 100, 100, (100, 100, 75, 79), 79)
    assert harness.advance_to(3).is_halted(DAYS[3])


def test_corrected_close_keeps_the_levels_of_an_open_order(open_harness, data):
    write_bars(data, "X", 100, 102)
    harness = open_harness()
    harness.decide(1, "X", "BUY", 0.1, stop_loss=95, take_profit=110)
    write_bars(data, "X", 100, 100, 100)
    position = harness.advance_to(2).positions["X"]
    assert (position.shares, position.stop, position.target) == approx((10, 95, 110))


@pytest.mark.parametrize(("factor", "shares"), [(1 / 4, 40), (10, 1), (0.98, 10), (0.98 / 4, 40)])
@pytest.mark.parametrize("recorded_close", [100, 102])
def test_readjusted_history_does_not_move_equity(open_harness, data, factor, shares, recorded_close):
    write_bars(data, "X", 100, (100, 102, 100, recorded_close))
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1, stop_loss=99)
    harness.advance_to(1)
    write_bars(data, "X", *[100 * factor] * 4)
    state = harness.advance_to(3)
    assert (state.equity, state.positions["X"].shares, state.positions["X"].stop) == approx(
        (10_000, shares, 99 * factor)
    )


def test_readjusted_history_rescales_the_levels_of_an_open_order(open_harness, data):
    write_bars(data, "X", 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1, stop_loss=90)
    write_bars(data, "X", 25, 25)
    assert harness.advance_to(1).positions["X"].stop == approx(22.5)


def test_split_is_recorded_once_when_source_adjusts_for_it_later(open_harness, data):
    write_bars(data, "X", 100, 100, 25.1)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1)
    harness.advance_to(1)
    with pytest.raises(InputError, match="4-for-1 split"):
        harness.advance_to(2)
    write_bars(data, "X", 25, 25, 25, 25)
    state = harness.advance_to(3)
    assert (state.positions["X"].shares, state.equity) == approx((40, 10_000))


def test_import_after_a_readjustment_does_not_move_equity(open_harness, data):
    write_bars(data, "X", 100)
    harness = open_harness()
    harness.import_holdings(0, "X,10,")
    write_bars(data, "X", 25)
    harness.import_holdings(0, "X,40,")
    state = harness.ledger.get_state()
    assert (state.equity, state.paid_in, state.profit) == approx((1000, 1000, 0))
    assert state.day == DAYS[0]
