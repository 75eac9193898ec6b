"""An engine with a scripted policy, and builders of small price files."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, time
from pathlib import Path

import pandas as pd
import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.agents.reflector import RoleReflector
from tradingagents.domain.decision import Decision, PolicyOutput
from tradingagents.engine.step import Engine
from tradingagents.graph.paper_account import PaperAccount

DAYS = [day.date() for day in generate_bars("SPY", "2024-02-01").index]


def write_bars(root, ticker, initial_bar, *later_bars, **columns):
    """Write `initial_bar` through DAYS[0], then `later_bars`. A bar is a price or (open, high, low, close)."""
    index = generate_bars(ticker, "2023-10-02", str(DAYS[len(later_bars)])).index
    rows = [initial_bar] * (len(index) - len(later_bars)) + list(later_bars)
    bars = pd.DataFrame(
        [row if isinstance(row, tuple) else (row,) * 4 for row in rows], index, ["Open", "High", "Low", "Close"]
    )
    for name, values in columns.items():
        bars[name.replace("_", " ")] = [values[0]] * (len(index) - len(values)) + list(values)
    return write_prices(root, ticker, bars)


@dataclass
class ScriptedPolicy:
    decisions: dict = field(default_factory=dict)
    name: str = "scripted"
    provider: str = "test"
    memory_roles: tuple = ()
    calls_models: bool = False
    is_limited: bool = True

    def decide(self, briefing):
        return PolicyOutput(self.decisions[briefing.market.ticker])


class TradingHarness:
    """Runs scripted decisions. A `day` parameter is an index into DAYS."""

    def __init__(self, open_application, settings, **changes):
        self._open_application = open_application
        defaults = {"starting_cash": 10_000, "cost_bps": 0, "max_position": 1, "risk_profile": "seeking"}
        self.settings = settings = settings.with_changes(**defaults | changes)
        self.application = open_application(settings)
        context = self.application.create_context()
        reflector = RoleReflector(self.application.create_models(context), settings)
        self.engine = Engine(self.application, context, settings, ScriptedPolicy(), reflector, ())
        self.ledger = self.engine.account.ledger

    def set_time(self, day, hour=23):
        """Set the clock to `hour` UTC on `day`, which is an index into DAYS or a date."""
        now = datetime.combine(DAYS[day] if isinstance(day, int) else day, time(hour), UTC)
        self.application.clock = lambda: now

    def open_account(self):
        """Return a new PaperAccount on the same ledger and clock, as a separate command would open it."""
        return PaperAccount(self._open_application(self.settings, clock=lambda: self.application.clock()))

    def import_holdings(self, day, rows):
        Path("holdings.csv").write_text(f"Symbol,Quantity,Average Cost\n{rows}\n")
        self.open_account().import_holdings("holdings.csv", DAYS[day])

    def analyze(self, day, ticker):
        """Run an analysis without `execute`, and return its briefing. A `day` of None is today."""
        self.engine.policy.decisions = {ticker: Decision("HOLD", 0.5, 0, "Because.")}
        (record,) = self.engine.run_step([ticker], None if day is None else DAYS[day]).records
        return record.briefing

    def decide(self, day, ticker, action, weight, **levels):
        return self.decide_all(day, {ticker: Decision(action, 0.6, weight, "Because.", **levels)})[0]

    def decide_all(self, day, decisions):
        self.engine.policy.decisions = decisions
        result = self.engine.run_step(list(decisions), DAYS[day], execute=True)
        for error in result.failures.values():
            raise error
        return result.records

    def advance_to(self, day):
        """Commit every session through `day`, and return the account's state."""
        self.engine.account.advance_to(datetime.combine(DAYS[day], time(23), UTC), "test")
        return self.ledger.get_state()

    @property
    def fills(self):
        return [(entry.shares, entry.price, entry.text) for entry in self.ledger.list_entries(["fill"])]


@pytest.fixture
def open_harness(open_application, settings):
    """Return a function that opens a TradingHarness with changed settings. Each is closed after the test."""
    return lambda **changes: TradingHarness(open_application, settings, **changes)
