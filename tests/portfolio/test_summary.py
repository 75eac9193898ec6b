import os
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.support.account import DAYS, write_bars
from tests.support.model import build_completion, build_valid_reply
from tradingagents.domain.account import Entry, Order, Thesis, Trade
from tradingagents.evaluation.audit import audit
from tradingagents.portfolio.ledger import Ledger
from tradingagents.portfolio.summary import count_tokens
from tradingagents.settings import get_env_name


@pytest.fixture
def round_trips(data, model, run):
    """Two round trips in AMD, the second of them after DAYS[4]."""
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    run("portfolio", "deposit", "25,000")
    run("portfolio", "goal", "Keep", "drawdowns under 10%")
    for day, action, rationale in (
        (0, "BUY", "A lawsuit was settled"),
        (2, "SELL", ""),
        (6, "BUY", "New chips"),
        (8, "SELL", ""),
    ):
        changes = {"action": action, "target_weight": 0.1 if action == "BUY" else 0.0, "rationale": rationale or "Done"}
        model.script = lambda request, changes=changes: build_completion(build_valid_reply(request, **changes))
        assert run("analyze", "AMD", "--date", DAYS[day], "--depth", "quick", "--execute").status == 0
    run("analyze", "AMD", "--date", DAYS[9], "--depth", "quick")


def test_summary_appears_only_in_trader_and_risk_manager_prompts(round_trips, model, run):
    text = run("portfolio", "summary", "--as-of", DAYS[9]).out.strip()
    assert all(part in text for part in ("Keep drawdowns under 10%", "over 2 closed trades", "desk ", "growth stage"))
    assert {name for name, prompt in model.prompts.items() if text in prompt} == {"trader", "risk manager"}
    assert "A lawsuit was settled" in model.prompts["trader"]


def test_past_analysis_excludes_later_trades(round_trips, model, run):
    run("analyze", "AMD", "--date", DAYS[4], "--depth", "quick")
    assert run("portfolio", "summary", "--as-of", DAYS[4]).out.strip() in model.prompts["trader"]
    assert "New chips" not in model.prompts["trader"]
    assert audit("AMD", DAYS[4]).leaks == []


def test_audit_detects_future_account_state(round_trips, monkeypatch):
    get_state = Ledger.get_state
    monkeypatch.setattr(Ledger, "get_state", lambda self, at=None: get_state(self))
    assert {leak.source for leak in audit("AMD", DAYS[4]).leaks} == {"account"}


def test_journal_lists_and_searches_trades(round_trips, run):
    run("portfolio", "deposit", "1")  # commits the last sale, which the final analysis showed
    run("portfolio", "withdraw", "1")
    kinds = [entry["kind"] for entry in run("portfolio", "journal", "--json").json]
    assert (kinds[:4], kinds.count("trade")) == (["deposit", "order", "fill", "fee"], 2)
    best_match = run("portfolio", "journal", "--like", "legal dispute in court", "--json").json[0]
    assert (best_match["thesis"]["reasoning"], best_match["thesis"]["strategy"]) == ("A lawsuit was settled", "desk")
    snapshot = run("portfolio", "--json").json
    assert (snapshot["cash"], snapshot["positions"]) == (pytest.approx(25_000 + snapshot["profit"]), [])
    statuses = [run("portfolio", "withdraw", amount).status for amount in ("1e9", "-5", "1,5", "99999", "100")]
    assert statuses == [2, 2, 2, 2, 0]


def test_summary_length_is_bounded_for_large_journal(open_harness):
    harness = open_harness()
    harness.engine.account.deposit(1e12)
    harness.engine.account.set_goal("目标" * 25)
    with harness.ledger.append_entries() as pending:
        for index in range(3000):
            day, ticker = date(2010, 1, 1) + timedelta(index), f"{index % 400:06}.LONGNAME"
            at, thesis = (
                datetime.combine(day, datetime.min.time(), UTC),
                Thesis(f"strategy{index % 9}", "rationale", "calm"),
            )
            order = Order(ticker, day, "BUY", 0.1, 10, day, thesis)
            pending.add_entry(Entry("order", at, day, ticker=ticker, order=order))
            pending.add_entry(Entry("fill", at, day, ticker=ticker, shares=1e6, price=10, cash=-1e7, order=order))
            if index % 3:
                trade = Trade(ticker, "long", day, day, 10, 10, -1e7, -0.5, "stop", thesis)
                pending.add_entry(Entry("trade", at, day, ticker=ticker, trade=trade))
    text = harness.open_account().summary("2018-03-19")
    assert count_tokens(text) <= 800
    assert (text.count("closed 2018"), "目标" * 25 in text, "Risk budget left" in text) == (5, True, True)


def test_summary_text_is_stable(open_harness, data):
    # The text enters prompts, whose digests are the keys of cached replies.
    write_bars(data, "X", 100, 100, 110)
    harness = open_harness(max_position=0.25)
    harness.decide(0, "X", "BUY", 0.1, stop_loss=99)
    assert harness.analyze(2, "X").account.splitlines() == [
        "Equity 10,100 (cash 9,000), peak 10,100, drawdown +0.0%.",
        "Positions: X 10.9% (+10.0%, stop -10.0% away).",
        "Open orders: none.",
        "Last 30 days: profit +100, no closed trades.",
        "Risk budget left: 89% of equity in new exposure, with at most 25% in one position "
        "and 5.0% at risk on one trade (growth stage, risk-seeking).",
    ]
