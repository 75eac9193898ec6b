"""When a step writes to the ledger."""

import subprocess
import sys

from pytest import approx

from tests.support.account import DAYS, write_bars


def test_analysis_without_execute_leaves_the_ledger_unchanged(open_harness, data):
    write_bars(data, "X", 100, 100, 100, 100, 80, *[80] * 20)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1, stop_loss=90)
    entries = harness.ledger.list_entries()
    assert (harness.analyze(2, "X").held_weight, harness.analyze(20, "X").held_weight) == approx((0.1, 0))
    assert harness.ledger.list_entries() == entries
    harness.decide(2, "X", "SELL", 0)
    assert harness.advance_to(20).equity == approx(10_000)
    assert harness.fills == [(approx(10), 100, "order"), (approx(-10), 100, "order")]


def test_analysis_of_today_does_not_advance_historical_account(open_harness, data):
    write_bars(data, "X", 100, *[100] * 30)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1)
    harness.set_time(30)
    (record,) = harness.engine.run_step(["X"], None).records
    assert (record.briefing.held_weight, harness.ledger.get_state().day) == (approx(0.1), DAYS[0])


def test_crash_after_fill_does_not_duplicate_it(open_harness, data):
    write_bars(data, "X", 100, 100, 100)
    harness = open_harness()
    harness.decide(0, "X", "BUY", 0.1)
    crash_script = (
        "import os; from tradingagents.learning.reflection import Settler; from cli.main import main\n"
        "Settler.settle_due = lambda *_: os._exit(9)\n"
        f"main(['analyze', 'X', '--date', '{DAYS[1]}', '--provider', 'rules', '--execute'])"
    )
    assert subprocess.run([sys.executable, "-c", crash_script], check=False).returncode == 9
    assert len(harness.fills) == 1
    harness.advance_to(2)
    assert len(harness.fills) == 1
