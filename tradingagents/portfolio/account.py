"""The paper account: the operations that the engine and the user perform on the ledger."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from tradingagents.domain.account import (
    MAX_AMOUNT,
    RECORDED_CLOSE_COUNT,
    Entry,
    EntryKind,
    Order,
    PriceSnapshot,
    Quotes,
    Thesis,
)
from tradingagents.domain.errors import InputError
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import collapse_whitespace, truncate_text
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.portfolio.ledger import Ledger, PendingEntries
from tradingagents.portfolio.paper_broker import PaperBroker
from tradingagents.portfolio.shared_summary import SharedSummary
from tradingagents.portfolio.shown_fills import ShownFills
from tradingagents.portfolio.sources import ImportEffect, StatementUpdate, apply_update
from tradingagents.portfolio.state import FIRST_DAY, USER_KINDS, AccountState
from tradingagents.portfolio.summary import MAX_GOAL_BYTES
from tradingagents.settings import Settings

USER_RUN = "user"  # the run id of entries that a user's command created
BROKER_RUN = "broker"  # the run id of entries that a read computed
LIVE_THRESHOLD = timedelta(days=7)

_MAX_REASONING_CHARS = 600


class Account:
    """The account's clock is its last recorded trading day, which may be in the past. No trade is entered before it.

    Prices are fetched outside ledger transactions, so a slow vendor blocks no other reader or writer.

    Args:
        settings: The ledger's path, the costs and the limits.
        ledger: The account's ledger.
        quotes: The source of prices.
        is_limited: Whether the exposure limit and the drawdown halt apply.
        clock: Returns the current time.
        redis: Caches the summary between processes, if given.
    """

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        quotes: Quotes,
        is_limited: bool = True,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        redis: RedisConnection | None = None,
    ) -> None:
        self.ledger = ledger
        self.quotes = quotes
        self.shared_summary = SharedSummary(redis, settings.account_path) if redis else None
        self._shown_fills = ShownFills(settings.account_path)
        self._clock = clock
        self._settings = settings
        max_gross, max_drawdown = (settings.max_gross_exposure, settings.max_drawdown) if is_limited else (1.0, None)
        self._broker = PaperBroker(settings.cost_bps, max_gross, max_drawdown)

    def advance_to(self, until: datetime, run: str) -> None:
        """Commit the fills, dividends and marks of every session closed by `until`, under the run id `run`."""
        with self._append_with_prices(until) as (pending, prices):
            self._add_sessions(pending, prices, run)

    def credit_interest(self, previous_close: datetime, day: date, cash_return: float) -> None:
        """Advance to `previous_close`, and pay `cash_return`, a fraction, on the cash that is held until `day`.

        The proceeds of short sales earn nothing. Only a backtest calls this.
        """
        with self._append_with_prices(previous_close) as (pending, prices):
            self._add_sessions(pending, prices, BROKER_RUN)
            state = pending.state
            short_value = sum(min(position.value, 0.0) for position in state.positions.values())
            interest = max(state.cash + short_value, 0.0) * cash_return
            figures = {"equity": state.tradable_equity + interest}
            pending.add_entry(Entry("interest", state.at, day, BROKER_RUN, cash=interest, figures=figures))

    def project_state(self, until: datetime, with_all_entries: bool = False) -> PendingEntries:
        """Return the state at `until`, with the entries that `advance_to` would add. The ledger is not written.

        Fills among those entries are saved as shown, so later reads and writes get the same ones.

        Args:
            until: The instant to show.
            with_all_entries: Whether to include ledger entries with a time later than `until`.
        """
        prices = self.quotes.fetch_prices((), until)
        while True:
            with self.ledger.database.transaction():  # no write may occur between the read and the save
                pending = PendingEntries(self.ledger.get_state())
                if until < pending.state.at and not with_all_entries:
                    return PendingEntries(self.ledger.get_state(until))
                if not self._shown_fills.replay_entries(pending, until):
                    return pending
                tickers = pending.state.list_tickers()
                if prices.has_tickers(tickers):
                    initial_state, replayed_count = deepcopy(pending.state), len(pending.entries)
                    self._broker.process_sessions(pending, prices, self.quotes, BROKER_RUN, self.ledger)
                    self._shown_fills.save_entries(initial_state, pending.entries[replayed_count:])
                    return pending
            prices = self.quotes.fetch_prices(tickers, until)

    def get_head(self) -> AccountState:
        """Return the state that a new decision must follow. On a live account it includes every shown fill."""
        pending = PendingEntries(self.ledger.get_state())
        if self.is_live():
            self._shown_fills.replay_entries(pending)
        return pending.state

    def read_current(self, as_of: datetime, day: date, is_advanced: bool) -> PendingEntries:
        """Return the state for a decision that is made now and dated `day`, without the orders of that date.

        An analysis on a Saturday is dated at Friday's close, `as_of`. It must still see Saturday's deposit, and any
        entry whose time was raised to that deposit's. `is_advanced` is whether `advance_to` has reached `as_of`.
        """
        pending = PendingEntries(self.ledger.get_state(as_of)) if is_advanced else self.project_state(as_of)
        later_entries = self.ledger.list_entries_after(as_of)
        user_times = {
            entry.at for entry in later_entries if entry.kind in USER_KINDS and entry.until and entry.until <= day
        }
        if user_times and not is_advanced:
            later_entries += self.project_state(as_of, with_all_entries=True).entries
        hidden_orders: dict[str, Entry] = {}
        for entry in later_entries:
            if entry.kind == "broker_order":  # it moves no shares or cash, and has the time of the entry before it
                continue
            if entry.kind in ("decision", "order", "cancelled") and entry.day == day:
                hidden_orders[entry.ticker] = entry
                continue
            if entry.at not in user_times or (entry.day > day and entry.kind not in USER_KINDS):
                break
            if entry.kind == "executed" and entry.ticker in hidden_orders:  # placed before that day's open
                pending.state.apply_entry(hidden_orders.pop(entry.ticker))
            pending.add_entry(entry)
        return pending

    def is_live(self) -> bool:
        """Return whether the last decision or import was written within LIVE_THRESHOLD of its date."""
        return self.ledger.get_entry_lag() < LIVE_THRESHOLD

    def deposit(self, amount: float) -> None:
        """Add `amount` of cash, after every shown fill. Raises InputError if it is not in (0, MAX_AMOUNT]."""
        _check_amount(amount)
        with self._append_user_entry("deposit") as (pending, entry):
            pending.add_entry(replace(entry, cash=amount))

    def withdraw(self, amount: float) -> None:
        """Remove `amount` of cash, after every shown fill. Raises InputError if it exceeds the free cash."""
        _check_amount(amount)
        with self._append_user_entry("withdrawal") as (pending, entry):
            state = pending.state
            # The proceeds of a short sale are a liability, and an equal amount is its collateral.
            free_cash = max(min(state.cash, state.tradable_equity - state.gross_exposure / self._broker.max_gross), 0.0)
            if amount > round(free_cash, 2):
                raise InputError(f"Cannot withdraw {amount:,.2f}: only {free_cash:,.2f} is free.")
            pending.add_entry(replace(entry, cash=-min(amount, free_cash)))

    def set_goal(self, text: str) -> None:
        """Set the goal to `text`, on one line. Raises InputError if it exceeds MAX_GOAL_BYTES in UTF-8."""
        goal = collapse_whitespace(text)
        if (byte_count := len(goal.encode())) > MAX_GOAL_BYTES:
            raise InputError(f"The goal is too long: it has {byte_count:,} bytes, and the limit is {MAX_GOAL_BYTES}.")
        with self._append_user_entry("goal") as (pending, entry):
            pending.add_entry(replace(entry, text=goal))

    def preview_update(self, update: StatementUpdate) -> ImportEffect:
        """Return the effect that `commit_update` would have with `update`. The ledger is not written.

        Raises:
            InputError: The currency differs, the date is before the clock, or the source accounts conflict.
        """
        pending = PendingEntries(self.ledger.get_state())
        return self._add_update(pending, self.quotes.fetch_prices(pending.state.list_tickers(), update.at), update)

    def commit_update(self, update: StatementUpdate, expected: ImportEffect) -> None:
        """Replace the source accounts that `update` covers.

        Raises:
            InputError: As for `preview_update`, or the changes are not those of `expected`. Nothing was written.
        """
        with self._append_with_prices(update.at) as (pending, prices):
            effect = self._add_update(pending, prices, update)
            if (effect.changes, effect.replaced) != (expected.changes, expected.replaced):
                raise InputError("The account has changed since the preview, so nothing was imported. Import it again.")

    def place_orders(
        self, records: Sequence[RunRecord], reinvests: bool = False, planned: Mapping[str, PlannedOrder] | None = None
    ) -> dict[str, str]:
        """Enter the decisions of `records` and their orders, which are visible only after their date.

        Args:
            records: At most one record for each ticker.
            reinvests: Whether the positions reinvest their dividends.
            planned: An allocation's orders by ticker. If given, they replace the orders to the target weights.

        Returns:
            A status message for each ticker.

        Raises:
            InputError: A ticker's currency differs from the account's.
        """
        orders = [
            _build_weight_order(record, reinvests)
            if planned is None
            else _build_share_order(record, planned.get(record.ticker))
            for record in records
        ]
        with self._append_entries() as pending:
            return {
                record.ticker: self._place_order(pending, record, order)
                for record, order in zip(records, orders, strict=True)
            }

    @contextmanager
    def _append_entries(self) -> Generator[PendingEntries]:
        with self.ledger.append_entries() as pending:
            yield pending
        if self.shared_summary and pending.entries:
            self.shared_summary.invalidate()

    @contextmanager
    def _append_with_prices(
        self, until: datetime, only_if_live: bool = False
    ) -> Generator[tuple[PendingEntries, PriceSnapshot]]:
        # A transaction that lacks prices ends before the fetch. Another writer may add a ticker meanwhile, so it loops.
        prices = self.quotes.fetch_prices((), until)
        while True:
            with self._append_entries() as pending:
                tickers = [] if only_if_live and not self.is_live() else pending.state.list_tickers()
                if prices.has_tickers(tickers):
                    yield pending, prices
                    return
            prices = self.quotes.fetch_prices(tickers, until)

    @contextmanager
    def _append_user_entry(self, kind: EntryKind) -> Generator[tuple[PendingEntries, Entry]]:
        with self._append_with_prices(self._clock().replace(microsecond=0), only_if_live=True) as (pending, prices):
            yield pending, self._prepare_user_entry(pending, prices, kind)

    def _add_sessions(self, pending: PendingEntries, prices: PriceSnapshot, run: str) -> None:
        replay = self._shown_fills.replay_entries
        if replay(pending, prices.until) or (self.is_live() and replay(pending)):
            self._broker.process_sessions(pending, prices, self.quotes, run, self.ledger)

    def _add_update(self, pending: PendingEntries, prices: PriceSnapshot, update: StatementUpdate) -> ImportEffect:
        check_currency(pending.state, update.currency, "The statement")
        self._add_sessions(pending, prices, USER_RUN)
        check_date(pending.state, update.day)
        return apply_update(pending, update, USER_RUN)

    def _prepare_user_entry(self, pending: PendingEntries, prices: PriceSnapshot, kind: EntryKind) -> Entry:
        """Add to `pending` all that precedes a user's entry of `kind`, and return that entry with its date."""
        state, now = pending.state, prices.until
        # Until its first decision or import, an account can still be started at any past date.
        if state.day == FIRST_DAY or not self.is_live():
            if kind != "goal":
                self._shown_fills.replay_entries(pending)
            return Entry(kind, state.at, state.day, USER_RUN)
        self._add_sessions(pending, prices, USER_RUN)
        # `at` never decreases, so the entry must precede any close that the price source has yet to deliver.
        last_days = [(ticker, position.day) for ticker, position in state.positions.items()]
        last_days += [(ticker, order.day) for ticker, order in state.orders.items()]
        deadlines = [self.quotes.get_next_close(ticker, day) - timedelta(seconds=1) for ticker, day in last_days]
        return Entry(kind, min([now, *deadlines]), max(now.astimezone().date(), state.day), USER_RUN, until=state.day)

    def _place_order(self, pending: PendingEntries, record: RunRecord, order: Order | None) -> str:
        state, view, decision = pending.state, record.briefing.market, record.decision
        if state.day > view.date:
            return f"No order was placed: the account has moved on to {state.day}."
        check_currency(state, view.currency, view.ticker)
        entry = Entry("decision", view.closes_at + timedelta(seconds=1), view.date, record.id, view.ticker)
        open_order = state.orders.get(view.ticker)
        figures = {"confidence": decision.confidence, "target_weight": decision.target_weight}
        is_duplicate = any(
            (previous.day, previous.text, previous.figures) == (view.date, decision.action, figures)
            for previous in self.ledger.list_entries(["decision"], view.ticker, limit=1)
        )
        if order and order.day <= state.broker_order_days.get(view.ticker, FIRST_DAY):
            if not is_duplicate:
                pending.add_entry(replace(entry, price=view.close, text=decision.action, figures=figures))
            return "No paper order was placed: an order of this date was sent to the broker."
        if is_duplicate and order == open_order:
            return "This decision was entered already."
        status = ""
        if order and not state.is_open:
            pending.add_entry(replace(entry, kind="deposit", ticker="", cash=self._settings.starting_cash))
            status = f"A paper account was opened with {self._settings.starting_cash:,.0f}. "
        pending.add_entry(replace(entry, price=view.close, text=decision.action, figures=figures))
        if open_order:
            pending.add_entry(replace(entry, kind="cancelled"))
            status += f"The open {open_order.action} order was cancelled. "
        if order is None:
            return f"{status}There is nothing to trade, so no order was placed."
        pending.add_entry(replace(entry, kind="order", order=order, text=view.currency))
        return f"{status}The paper order takes effect at the next open."


def check_currency(state: AccountState, currency: str, subject: str) -> None:
    """Raise InputError, which names `subject`, if `state` has a currency other than `currency`."""
    if state.currency not in (None, currency):
        raise InputError(
            f"{subject} is priced in {currency or 'an unknown currency'}, and the account's currency is "
            f"{state.currency}. Use another account_file for it."
        )


def check_date(state: AccountState, day: date) -> None:
    """Raise InputError if `day` is before the clock of `state`."""
    if day < state.day:
        raise InputError(f"The account has reached {state.day}, so nothing can be entered for {day}.")


def _build_weight_order(record: RunRecord, reinvests: bool) -> Order | None:
    decision = record.decision
    if decision.action == "HOLD" or abs(decision.target_weight - record.briefing.held_weight) <= 1e-9:
        return None
    return replace(_build_order(record), reinvests=reinvests)


def _build_share_order(record: RunRecord, planned: PlannedOrder | None) -> Order | None:
    if planned is None:
        return None
    order = _build_order(record)
    return replace(order, weight=planned.target_weight, shares=planned.shares, stop=planned.stop, target=planned.target)


def _build_order(record: RunRecord) -> Order:
    view, decision = record.briefing.market, record.decision
    reasoning = truncate_text(decision.rationale, _MAX_REASONING_CHARS)
    return Order(
        ticker=view.ticker,
        day=view.bars[-1].day if view.is_before_open else view.date,
        action=decision.action,
        weight=decision.target_weight,
        close=view.close,
        close_day=view.bars[-1].day,
        thesis=Thesis(record.policy, reasoning, view.situation.description),
        stop=decision.stop_loss,
        target=decision.take_profit,
        closes={bar.day: bar.close for bar in view.bars[-RECORDED_CLOSE_COUNT:]},
    )


def _check_amount(amount: float) -> None:
    if not (math.isfinite(amount) and 0 < amount <= MAX_AMOUNT):
        raise InputError(f"The amount must be above 0 and at most {MAX_AMOUNT:,.0f}, not {amount}.")
