"""The paper broker: applies trading sessions to orders and positions. docs/backtesting.md has the assumptions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from tradingagents.domain.account import (
    DIVIDEND_REINVESTMENT,
    Entry,
    EntryKind,
    Order,
    PriceSnapshot,
    Quotes,
    Session,
    Trade,
)
from tradingagents.portfolio.ledger import Ledger, PendingEntries
from tradingagents.portfolio.position import EPSILON, Exit, Position

HALT_SESSIONS = 20

# An adjustment below this fraction of equity is skipped.
_MIN_ADJUSTMENT = 0.001


@dataclass(frozen=True)
class _Basis:
    """The new shares per old share since an order was placed, and the factor for dividends in its prices."""

    split: float
    distribution: float = 1.0


@dataclass(frozen=True)
class PaperBroker:
    """Simulates order execution.

    Attributes:
        cost_bps: The fee, in basis points of the traded value.
        max_gross: The limit on gross exposure, as a fraction of equity.
        max_drawdown: The fractional drawdown that starts a halt, or None for no halts.
    """

    cost_bps: float
    max_gross: float
    max_drawdown: float | None

    def process_sessions(
        self, pending: PendingEntries, prices: PriceSnapshot, quotes: Quotes, run: str, ledger: Ledger
    ) -> None:
        """Add the entries of every session in `prices` that `pending` does not reflect yet.

        Args:
            pending: Receives the entries.
            prices: Covers every ticker with a position or an open order.
            quotes: Supplies the trading calendar. No prices are fetched.
            run: The run id of the entries, except for those of an order, which keep the order's.
            ledger: The committed entries, which precede `pending`. They are read only after a correction.

        Raises:
            InputError: A position or an order spans a jump that resembles an unadjusted split or spin-off.
        """
        state = pending.state
        entry_count = len(pending.entries)
        for position in state.positions.values():
            _revise_position(pending, position, prices, run)
        if corrected_days := {entry.day for entry in pending.entries[entry_count:]}:
            self._restate_peak(pending, ledger, corrected_days, run)
        last_days = {ticker: order.close_day for ticker, order in state.orders.items()}
        for ticker, position in state.positions.items():
            last_days[ticker] = min(position.day, last_days.get(ticker, position.day))
        sessions_by_close: dict[datetime, dict[str, Session]] = defaultdict(dict)
        fill_sessions: dict[str, tuple[Session, _Basis]] = {}
        for ticker in sorted(last_days):
            sessions = prices.list_sessions(ticker, last_days[ticker])
            for session in sessions:
                sessions_by_close[session.known_at][ticker] = session
                last_days[ticker] = session.day
            if (order := state.orders.get(ticker)) and (match := _find_fill_session(order, sessions)):
                session, split = match
                basis = _Basis(split)
                if revision := prices.find_revision(ticker, order.closes or {order.close_day: order.close}):
                    basis = _Basis(split * revision.split, revision.distribution)
                fill_sessions[ticker] = session, basis
        for _, simultaneous in sorted(sessions_by_close.items()):
            bases = {
                ticker: basis
                for ticker, (session, basis) in fill_sessions.items()
                if simultaneous.get(ticker) is session
            }
            mark_days = {ticker: position.day for ticker, position in state.positions.items()}
            unprocessed = {
                ticker: session
                for ticker, session in simultaneous.items()
                if ticker in bases or mark_days.get(ticker, session.day) < session.day
            }
            if unprocessed:
                _SessionProcessor(self, pending, unprocessed, run).process_session(bases, quotes)
        # A list of sessions ends before a suspect jump. Listing again raises for a ticker that is still held there.
        for ticker in state.list_tickers():
            prices.list_sessions(ticker, last_days[ticker])

    def _restate_peak(self, pending: PendingEntries, ledger: Ledger, corrected_days: set[date], run: str) -> None:
        """If the last snapshot had a close that is now corrected, compute the peaks and the halt of that day again."""
        state, (snapshot, earlier) = pending.state, ledger.find_last_snapshot(pending)
        if snapshot is None or snapshot.day not in corrected_days:
            return
        value, halted_until = state.unit_value, state.halted_until
        peak, halt_peak = max(earlier.peak_unit_value, value), max(earlier.halt_peak_unit_value, value)
        if halted_until != earlier.halted_until:
            if value > (1 - (self.max_drawdown or 0)) * halt_peak:
                halted_until = earlier.halted_until
            else:
                halt_peak = value
        is_same_peak = math.isclose(peak, state.peak_unit_value) and math.isclose(halt_peak, state.halt_peak_unit_value)
        if not is_same_peak or halted_until != state.halted_until:
            figures = {"peak": peak, "halt_peak": halt_peak}
            pending.add_entry(Entry("restatement", state.at, snapshot.day, run, until=halted_until, figures=figures))


def _revise_position(pending: PendingEntries, position: Position, prices: PriceSnapshot, run: str) -> None:
    revision = prices.find_revision(position.ticker, position.closes)
    if revision is None:
        return
    entry = Entry("correction", pending.state.at, position.day, run, position.ticker)
    close, figures = revision.closes[position.day], {}
    if (ratio := revision.split) != 1:
        pending.add_entry(replace(entry, kind="split", shares=position.shares * (ratio - 1), figures={"ratio": ratio}))
    if revision.distribution != 1:
        per_share, figures = close * (revision.distribution - 1), {"distribution": revision.distribution}
        pending.add_entry(replace(entry, kind="dividend", price=per_share, cash=position.shares * per_share))
    pending.add_entry(replace(entry, price=close, closes=revision.closes, figures=figures))


def _is_tradable(session: Session) -> bool:
    return not math.isnan(session.open)


def _find_trigger(lot: Exit, session: Session) -> tuple[float, str] | None:
    # A gap through a level fills at the open. If a day reaches both levels, the stop takes precedence.
    side = 1 if lot.shares > 0 else -1
    worst, best = (session.low, session.high)[::side]
    if lot.stop and side * session.open <= side * lot.stop:
        return session.open, "stop"
    if lot.target and side * session.open >= side * lot.target:
        return session.open, "target"
    if lot.stop and side * worst <= side * lot.stop:
        return lot.stop, "stop"
    if lot.target and side * best >= side * lot.target:
        return lot.target, "target"
    return None


def _find_fill_session(order: Order, sessions: Sequence[Session]) -> tuple[Session, float] | None:
    """Return the session in which `order` fills, and the new shares per old share until then."""
    split = 1.0
    for session in sessions:
        if session.day > order.close_day:
            split *= session.split
            if session.day > order.day and _is_tradable(session):
                return session, split
    return None


class _SessionProcessor:
    """Applies the `sessions` that close at one instant."""

    def __init__(self, broker: PaperBroker, pending: PendingEntries, sessions: dict[str, Session], run: str) -> None:
        self._broker = broker
        self._pending = pending
        self._state = pending.state
        self._sessions = sessions
        self._run = run
        self._fee_rate = broker.cost_bps / 10_000

    def process_session(self, order_bases: dict[str, _Basis], quotes: Quotes) -> None:
        """Add the entries. `order_bases` has the basis of each order that fills now."""
        state = self._state
        dividends = {ticker: self._apply_corporate_actions(ticker) for ticker in self._list_held_tickers()}
        # Orders that free cash go first.
        for ticker in sorted(order_bases, key=self._is_increase):
            self._execute_order(state.orders[ticker], order_bases[ticker])
        for ticker in self._list_tradable_tickers():
            self._trigger_exits(ticker)
        for ticker in self._list_tradable_tickers():
            if state.positions[ticker].reinvests and (dividend_cash := dividends.get(ticker)):
                close = self._sessions[ticker].close
                shares = dividend_cash / (close * (1 + math.copysign(self._fee_rate, dividend_cash)))
                self._add_fill(ticker, shares, close, DIVIDEND_REINVESTMENT)

        closes = {ticker: self._sessions[ticker].close for ticker in self._list_held_tickers()}
        any_ticker = min(self._sessions)
        values = [position.shares * closes.get(ticker, position.price) for ticker, position in state.positions.items()]
        totals = {"equity": state.cash + sum(values), "gross": sum(map(abs, values))}
        self._add_entry("snapshot", any_ticker, ticker="", figures=closes | totals)
        max_drawdown, day = self._broker.max_drawdown, self._sessions[any_ticker].day
        if (
            max_drawdown
            and not state.is_halted(day)
            and state.unit_value <= (1 - max_drawdown) * state.halt_peak_unit_value
        ):
            self._add_entry(
                "halt", any_ticker, ticker="", until=quotes.add_trading_days(any_ticker, day, HALT_SESSIONS)
            )

    def _is_increase(self, ticker: str) -> bool:
        return abs(self._state.orders[ticker].weight or 0) > abs(self._state.get_weight(ticker))

    def _list_held_tickers(self) -> list[str]:
        return [ticker for ticker in self._sessions if ticker in self._state.positions]

    def _list_tradable_tickers(self) -> list[str]:
        return [ticker for ticker in self._list_held_tickers() if _is_tradable(self._sessions[ticker])]

    def _add_entry(self, kind: EntryKind, session_ticker: str, **fields: Any) -> None:
        session = self._sessions[session_ticker]
        fields = {"run": self._run, "ticker": session_ticker, **fields}
        self._pending.add_entry(Entry(kind, session.known_at, session.day, **fields))

    def _apply_corporate_actions(self, ticker: str) -> float:
        position, session = self._state.positions[ticker], self._sessions[ticker]
        if (ratio := session.split) != 1:
            self._add_entry("split", ticker, shares=position.shares * (ratio - 1), figures={"ratio": ratio})
        dividend_cash = position.shares * session.dividend
        if dividend_cash:
            self._add_entry("dividend", ticker, price=session.dividend, cash=dividend_cash)
        return dividend_cash

    def _value_at_open(self) -> tuple[float, float]:
        """Return the equity and the gross exposure at the open."""
        opens = {
            ticker: session.open if _is_tradable(session) else session.close
            for ticker, session in self._sessions.items()
        }
        values = [
            position.shares * opens.get(ticker, position.price) for ticker, position in self._state.positions.items()
        ]
        return self._state.cash + sum(values), sum(map(abs, values))

    def _get_shares(self, ticker: str) -> float:
        position = self._state.positions.get(ticker)
        return position.shares if position else 0.0

    def _execute_order(self, order: Order, basis: _Basis) -> None:
        ticker, price, run = order.ticker, self._sessions[order.ticker].open, self._state.order_runs[order.ticker]
        equity, _ = self._value_at_open()
        held_shares = target_shares = self._get_shares(ticker)
        if order.shares is not None:
            target_shares += math.floor(order.shares * basis.split + 1e-6) * (1 if order.action == "BUY" else -1)
            # A reduction never opens the opposite side, even if the position has shrunk since it was sized.
            if (order.weight or 0) * (target_shares - held_shares) <= 0 < target_shares * (target_shares - held_shares):
                target_shares = 0.0
        elif order.weight is not None:
            weight_shares = order.weight * max(equity, 0) / price
            target_shares = (
                max(weight_shares, held_shares) if order.action == "BUY" else min(weight_shares, held_shares)
            )
            if held_shares * target_shares > 0 and abs(target_shares - held_shares) * price < _MIN_ADJUSTMENT * equity:
                target_shares = held_shares
        if held_shares and (held_shares * target_shares <= 0 or abs(target_shares) < abs(held_shares)):
            remaining_shares = target_shares if held_shares * target_shares > 0 else 0
            self._add_fill(ticker, remaining_shares - held_shares, price, "order", order, run)
        held_shares, note = self._get_shares(ticker), ""
        if abs(target_shares) > abs(held_shares) * (1 + 1e-9):
            equity, gross = self._value_at_open()
            max_gross = self._broker.max_gross
            max_added_shares = (max_gross * equity - gross) / (price * (1 + max_gross * self._fee_rate))
            if order.shares is not None:
                max_added_shares = math.floor(max_added_shares)
            if max_added_shares < abs(target_shares - held_shares) * (1 - EPSILON):
                note = "cut to the exposure limit"
            if max_added_shares * price > 1e-9 * abs(equity):
                shares = math.copysign(min(abs(target_shares - held_shares), max_added_shares), target_shares)
                self._add_fill(ticker, shares, price, "order", order, run)
        added_shares = self._get_shares(ticker) - held_shares
        divisor = basis.split * basis.distribution
        levels = {name: value / divisor for name, value in (("stop", order.stop), ("target", order.target)) if value}
        self._add_entry(
            "executed", ticker, run=run, text=note, figures={"shares": added_shares} | (levels if added_shares else {})
        )

    def _trigger_exits(self, ticker: str) -> None:
        position = self._state.positions[ticker]
        for lot in list(position.exits):
            if trigger := _find_trigger(lot, self._sessions[ticker]):
                is_last = abs(position.shares - lot.shares) <= EPSILON * abs(position.shares)
                shares = position.shares if is_last else lot.shares
                self._add_fill(ticker, -shares, *trigger, exit_index=position.exits.index(lot))
                if is_last:
                    return

    def _add_fill(
        self,
        ticker: str,
        shares: float,
        price: float,
        reason: str,
        order: Order | None = None,
        run: str = "",
        exit_index: int | None = None,
    ) -> None:
        run_field = {"run": run or self._run}
        details = {
            "order": order,
            "figures": {} if exit_index is None else {"exit_index": float(exit_index)},
            "closes": {} if ticker in self._state.positions else self._sessions[ticker].closes,
        }
        self._add_entry(
            "fill", ticker, shares=shares, price=price, cash=-shares * price, text=reason, **details, **run_field
        )
        if fee := abs(shares) * price * self._fee_rate:
            self._add_entry("fee", ticker, cash=-fee, **run_field)
        position = self._state.positions[ticker]
        if position.shares == 0:
            trade = Trade(
                ticker=ticker,
                side="long" if shares < 0 else "short",
                opened=position.opened,
                closed=self._sessions[ticker].day,
                entry_price=position.entry_price,
                exit_price=price,
                profit=position.flow,
                total_return=position.flow / position.most_invested,
                reason=reason,
                thesis=position.thesis,
            )
            self._add_entry("trade", ticker, trade=trade, **run_field)
