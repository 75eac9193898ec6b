"""A live account under random commands, price corrections and clock advances."""

import uuid
from collections import defaultdict
from contextlib import suppress

from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from pytest import approx

from tests.support.account import DAYS
from tests.support.data import generate_bars, write_prices
from tradingagents.domain.errors import InputError
from tradingagents.portfolio import ledger

TICKERS = st.sampled_from(["X", "Y"])
PRICE_COLUMNS = ["Open", "High", "Low", "Close", "Adj Close"]


class LiveAccountMachine(RuleBasedStateMachine):
    def __init__(self, open_harness, data):
        super().__init__()
        self.data = data
        self.bars = {ticker: generate_bars(ticker, "2023-11-01", volatility=0.03) for ticker in "XY"}
        for ticker, bars in self.bars.items():
            write_prices(data, ticker, bars)
        self.harness = open_harness(cost_bps=10, allow_short=True, account_file=data.parent / uuid.uuid4().hex)
        self.day_index = 0
        self.harness.set_time(0)
        self.account = self.harness.open_account()
        self.shown_fills = []

    @initialize()
    def open_position(self):
        self.account.deposit(10_000)
        self.decide("X", 0.2, 0.03, 1)

    @rule(day_count=st.integers(1, 3))
    def advance_days(self, day_count):
        self.day_index += day_count
        self.harness.set_time(self.day_index)

    @rule(amount=st.integers(1, 90_000))
    def deposit(self, amount):
        cash = self.read_state()["cash"]
        self.account.deposit(amount)
        assert self.read_state()["cash"] == approx(cash + amount)
        assert self.account.journal(1)[0].day == DAYS[self.day_index]

    @rule(amount=st.integers(1, 10_000))
    def withdraw(self, amount):
        with suppress(InputError):  # `amount` exceeds the free cash
            self.account.withdraw(amount)

    @rule()
    def set_goal(self):
        self.account.set_goal(f"Goal {self.day_index}")

    @rule(ticker=TICKERS, shares=st.integers(1, 50))
    def import_holdings(self, ticker, shares):
        self.harness.import_holdings(self.day_index, f"{ticker},{shares},")

    @rule(
        ticker=TICKERS,
        weight=st.sampled_from([0.3, 0.1, 0, -0.2]),
        distance=st.sampled_from([0.02, 0.1]),
        day_count=st.integers(0, 2),
    )
    def decide(self, ticker, weight, distance, day_count):
        close = self.bars[ticker]["Close"][str(DAYS[self.day_index])]
        offset = close * (distance if weight > 0 else -distance)
        action = "BUY" if weight > 0 else "SELL"
        self.harness.decide(
            self.day_index, ticker, action, weight, stop_loss=close - offset, take_profit=close + offset
        )
        self.advance_days(day_count)

    @precondition(lambda self: self.day_index)
    @rule(ticker=TICKERS, age=st.integers(0, 3), factor=st.sampled_from([0.97, 1.02]))
    def correct_price(self, ticker, age, factor):
        self.read_state()
        self.bars[ticker].loc[str(DAYS[max(self.day_index - age, 0)]), PRICE_COLUMNS] *= factor
        write_prices(self.data, ticker, self.bars[ticker])
        self.read_state()

    @rule(ticker=TICKERS, age=st.integers(0, 3))
    def analyze(self, ticker, age):
        entries = self.harness.ledger.list_entries()
        self.harness.analyze(max(self.day_index - age, 0), ticker)
        assert self.harness.ledger.list_entries() == entries

    # A rule and not an invariant: a read saves fills, so sequences without one must be generated too.
    @rule()
    def check_account(self):
        self.read_state()

    def read_state(self):
        entries = self.harness.ledger.list_entries()
        state, journal = self.account.show(), self.account.journal(10_000)
        assert self.harness.ledger.list_entries() == entries

        fills = [entry for entry in journal if entry.kind == "fill"]
        assert fills[: len(self.shown_fills)] == self.shown_fills
        self.shown_fills = fills

        assert "split" not in {entry.kind for entry in journal}
        shares = defaultdict(float)
        for entry in journal:
            shares[entry.ticker] += entry.shares
        held_shares = {position["ticker"]: position["shares"] for position in state["positions"]}
        assert held_shares == approx({ticker: count for ticker, count in shares.items() if abs(count) > 1e-7})
        assert state["cash"] == approx(sum(entry.cash for entry in journal), abs=1e-6)
        assert state["equity"] == approx(state["paid_in"] + state["profit"], abs=1e-6)
        for ticker, count in held_shares.items():
            fractions = [lot["shares"] / count for lot in state["exits"] if lot["ticker"] == ticker]
            assert all(fraction > 0 for fraction in fractions)
            assert sum(fractions) <= 1 + 1e-9
        return state

    def teardown(self):
        self.read_state()
        assert self.harness.open_account().application.ledger.get_state() == self.harness.ledger.get_state()


def test_shown_fills_never_change_and_cash_and_shares_reconcile(open_harness, data, monkeypatch):
    monkeypatch.setattr(ledger, "_CHECKPOINT_INTERVAL", 7)
    run_state_machine_as_test(
        lambda: LiveAccountMachine(open_harness, data),
        settings=hypothesis_settings(max_examples=15, stateful_step_count=20),
    )
