"""Allocated steps, through the ledger and the paper broker."""

from datetime import date

import pytest
from pytest import approx

from tests.support.account import DAYS, write_bars
from tradingagents.domain.decision import Decision
from tradingagents.services.analysis import analyze_tickers, plan_day


def run_allocation(harness, day, decisions, standing=(), execute=True):
    harness.engine.policy.decisions = decisions
    return harness.engine.run_step(list(decisions), DAYS[day], execute, allocates=True, standing=standing)


def list_shares(result):
    return [(order.ticker, order.shares) for order in result.allocation.orders]


@pytest.mark.parametrize(("next_open", "expected_shares"), [(90, 95), (105, 95), (130, 76)])
def test_order_fills_whole_shares_within_cash(open_harness, data, next_open, expected_shares):
    write_bars(data, "X", 100, next_open)
    harness = open_harness(max_turnover=1, max_portfolio_risk=1)
    assert list_shares(run_allocation(harness, 0, {"X": Decision("BUY", 0.9, 1, "", stop_loss=99)})) == [("X", 95)]
    harness.advance_to(1)
    assert harness.fills[0] == (expected_shares, next_open, "order")


def test_standing_view_trades_once_and_rerun_adds_no_entry(open_harness, data):
    for ticker in "XY":
        write_bars(data, ticker, *[100] * 5)
    harness = open_harness(max_turnover=0.1)
    first = run_allocation(harness, 0, {"X": Decision("BUY", 0.9, 0.2, ""), "Y": Decision("BUY", 0.65, 0.1, "")})
    assert list_shares(first) == [("X", 10)]
    assert "turnover cap" in first.allocation.notes["Y"]
    assert list_shares(run_allocation(harness, 1, {}, first.records)) == [("Y", 5)]
    entries = harness.ledger.list_entries()
    assert list_shares(run_allocation(harness, 1, {}, first.records)) == [("Y", 5)]
    assert harness.ledger.list_entries() == entries
    assert [list_shares(run_allocation(harness, day, {}, first.records)) for day in (2, 3)] == [[], []]
    assert harness.fills == [(10, 100, "order"), (5, 100, "order")]


def test_unexecuted_view_is_not_proposed_again(open_harness, data):
    write_bars(data, "X", 100, 100)
    harness = open_harness()
    first = run_allocation(harness, 0, {"X": Decision("BUY", 0.9, 0.1, "")}, execute=False)
    assert list_shares(first) == list_shares(run_allocation(harness, 0, {}, first.records, False)) == [("X", 10)]
    assert list_shares(run_allocation(harness, 1, {}, first.records, False)) == []
    assert harness.ledger.list_entries() == []


def test_stopped_position_is_not_bought_back(open_harness, data):
    write_bars(data, "X", 100, 100, 90, 90)
    harness = open_harness()
    run_allocation(harness, 0, {"X": Decision("BUY", 0.65, 0.2, "", stop_loss=95)})
    result = run_allocation(harness, 3, {"X": Decision("BUY", 0.65, 0.2, "")})
    assert harness.fills == [(10, 100, "order"), (-10, 90, "stop")]
    assert "cooldown of 30 days" in result.allocation.notes["X"]


def test_sale_does_not_open_short_after_position_shrinks(open_harness, data):
    write_bars(data, "X", 100, 100)
    harness = open_harness(max_turnover=1)
    harness.import_holdings(0, "X,50,100")
    assert list_shares(run_allocation(harness, 0, {"X": Decision("SELL", 0.65, 0, "")})) == [("X", 25)]
    harness.import_holdings(0, "X,10,100")
    assert (harness.advance_to(1).positions, harness.fills) == ({}, [(approx(-10), 100, "order")])


@pytest.mark.parametrize("mask", [False, True])
def test_deciding_roles_see_other_proposals_and_portfolio_risk(open_harness, mask):
    harness = open_harness(llm_provider="rules", mask=mask)
    application, day, tickers = harness.application, date(2024, 2, 15), ["AMD", "NVDA", "TSLA"]

    def list_prompts(result):
        return {(record.ticker, turn.role): turn.prompt for record in result.records for turn in record.transcript}

    alone = list_prompts(plan_day(application, application.create_context(), ["NVDA"], day))
    assert alone == list_prompts(analyze_tickers(application, application.create_context(), "NVDA", day))
    assert not any("other proposals" in prompt or "whole portfolio" in prompt for prompt in alone.values())

    harness.import_holdings(0, "AMD,10,100")
    result = plan_day(application, application.create_context(), tickers, day)
    prompts = list_prompts(result)
    assert list_prompts(plan_day(application, application.create_context(), tickers[::-1], day)) == prompts
    assert {key for key, prompt in prompts.items() if "whole portfolio" in prompt} == {
        (ticker, role) for ticker in ("NVDA", "TSLA") for role in ("trader", "risk_manager")
    }
    proposer = next(record for record in result.records if record.decision.action != "HOLD")
    proposal = f"{proposer.decision.action} {proposer.ticker} at {proposer.decision.confidence:.0%}"
    for ticker in set(tickers) - {proposer.ticker}:
        assert "other proposals" in prompts[ticker, "risk_manager"]
        assert (proposal in prompts[ticker, "trader"]) != mask
