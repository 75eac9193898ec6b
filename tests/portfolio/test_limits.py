from datetime import date

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tradingagents.domain.account import Thesis
from tradingagents.domain.decision import Decision
from tradingagents.portfolio.limits import compute_limits
from tradingagents.portfolio.position import Position
from tradingagents.portfolio.state import AccountState, TradeStats


def get_limits(settings, equity, closed=None):
    state = AccountState(is_open=True, cash=equity, units=equity, closed=closed or TradeStats())
    return compute_limits(state, settings, date(2024, 2, 6), date(2024, 2, 1))


@pytest.mark.parametrize(
    ("equity", "stage", "risk"),
    [(9_999, "bootstrap", 0.02), (10_000, "growth", 0.05), (100_000, "momentum", 0.08), (2e6, "mature", 0.04)],
)
def test_stage_and_risk_cap_depend_on_equity(settings, equity, stage, risk):
    assert (get_limits(settings, equity).stage, get_limits(settings, equity).risk) == (stage, risk)


def test_kelly_applies_from_thirty_trades_and_has_a_floor(settings):
    assert get_limits(settings, 50_000, TradeStats(29, 0, returns_lost=1)).risk == 0.05
    assert get_limits(settings, 50_000, TradeStats(30, 0, returns_lost=1)).risk == 0.005
    even_payoff = TradeStats(40, 22, returns_won=2.2, returns_lost=1.8)
    assert get_limits(settings, 50_000, even_payoff).risk == approx(0.33 * 0.1)


def test_weight_is_capped_by_max_position_and_risk_to_stop(open_harness, data):
    write_bars(data, "X", 100)
    harness = open_harness(max_position=0.2, starting_cash=5000)
    large = harness.decide(0, "X", "BUY", 0.9, stop_loss=99).decision
    risky = harness.decide(0, "X", "BUY", 0.2, stop_loss=75).decision
    assert (large.target_weight, risky.target_weight) == approx((0.2, 0.08))
    assert "largest position" in large.notes[0]
    assert "2.0% of equity at risk to the stop" in risky.notes[0]


def test_risk_without_stop_uses_bad_case_drawdown(open_harness):
    record = open_harness(starting_cash=5000).decide(0, "AMD", "BUY", 1)
    assert record.decision.target_weight == approx(0.02 / -record.briefing.base_rate.get_forecast(7).bad_case_drawdown)


def test_gross_exposure_limit_scales_additions_proportionally(open_harness, data):
    for ticker in "XY":
        write_bars(data, ticker, 100)
    decisions = {"X": Decision("BUY", 0.6, 1.0, ""), "Y": Decision("BUY", 0.6, 0.25, "")}
    assert [record.decision.target_weight for record in open_harness().decide_all(0, decisions)] == approx([0.8, 0.2])


def test_halt_blocks_buying_for_twenty_sessions(open_harness, data):
    write_bars(data, "X", 100, 100, 88, 78, *[78] * 22)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 1)
    assert harness.decide(3, "X", "SELL", 0).decision.target_weight == 0
    halted = harness.decide(22, "X", "BUY", 0.1).decision
    assert (halted.target_weight, f"lifts on {DAYS[23]}" in halted.notes[0]) == (0, True)
    assert harness.decide(23, "X", "BUY", 0.1).decision.target_weight == 0.1
    assert not harness.advance_to(25).is_halted(DAYS[25])


def test_three_day_profile_is_averse_for_three_sessions_after_loss(open_harness, data):
    write_bars(data, "X", 100, 100, 99, 99, 99, 99)
    harness = open_harness(risk_profile="three-day", max_position=0.2)
    harness.decide(0, "X", "BUY", 0.1)
    briefings = [harness.decide(day, "X", "HOLD", 0.1).briefing for day in range(1, 6)]
    assert [briefing.character[0] for briefing in briefings] == list("saaas")
    assert [briefing.max_weight for briefing in briefings[:2]] == [0.2, 0.1]


def test_adaptive_profile_ignores_dips_and_stays_averse_until_new_peak(open_harness, data):
    write_bars(data, "X", 100, 100, 99, 91, 89, 95, 101)
    harness = open_harness(risk_profile="adaptive")
    harness.import_holdings(0, "X,1000000,100")
    assert [harness.decide(day, "X", "HOLD", 1).briefing.character[0] for day in range(1, 7)] == list("sssaas")


def test_kelly_counts_open_winners(settings):
    position = Position("X", DAYS[0], DAYS[0], 200, Thesis("rules"), shares=10, flow=-1000, most_invested=1000)
    state = AccountState(is_open=True, cash=48_000, positions={"X": position}, closed=TradeStats(39, 0, 0, 0, 0.39))
    # One win of 100% and 39 losses of 1%: W = 1 / 40 and R = 100.
    assert compute_limits(state, settings, DAYS[3], DAYS[0]).risk == approx(0.33 * (0.025 - 0.975 / 100))


def test_later_decision_cannot_widen_existing_stop(open_harness, data):
    write_bars(data, "X", 100, 100, 100)
    harness = open_harness(starting_cash=5000)
    harness.decide(0, "X", "BUY", 0.2, stop_loss=95)
    harness.decide(1, "X", "BUY", 0.2, stop_loss=30)
    assert harness.advance_to(2).positions["X"].stop == 95


def test_held_shares_count_toward_the_risk_cap_with_their_own_stop(open_harness, data):
    write_bars(data, "X", 100, 100, 100)
    harness = open_harness(starting_cash=5000)
    harness.decide(0, "X", "BUY", 0.1, stop_loss=85)
    # The cap is 2%, of which 10% * 15% is in use. The remaining 0.5% allows 10% more with a stop 5% away.
    assert harness.decide(1, "X", "BUY", 0.4, stop_loss=95).decision.target_weight == approx(0.2)
