"""Read and change the paper account. No model is needed."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.application import Application
from tradingagents.domain.account import Entry, Trade
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import DateLike, normalize_ticker, parse_date
from tradingagents.domain.text import compute_digest
from tradingagents.learning.past_trades import find_trades_by_text
from tradingagents.market_data.calendar import get_exchange
from tradingagents.portfolio.ledger import PendingEntries
from tradingagents.portfolio.limits import CHARACTER_SESSIONS, Limits, compute_limits
from tradingagents.portfolio.state import FIRST_DAY, AccountState
from tradingagents.portfolio.summary import format_account_summary

JOURNAL_KINDS = (
    *("deposit", "withdrawal", "transfer", "order", "cancelled", "fill"),
    *("fee", "dividend", "split", "correction", "restatement", "trade", "halt", "broker_order"),
)


@dataclass(frozen=True)
class AccountSnapshot:
    """The account's `state` and `limits` on `day`. `problems` explains each price that is not up to date."""

    state: AccountState
    day: date
    limits: Limits
    problems: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Return the output of `portfolio show --json`.

        `exits` lists each active stop and target with its shares. A position's `stop` and `target` are its nearest.
        """
        state, halted_until = self.state, self.limits.halted_until
        positions = sorted(state.positions.items())
        totals = (
            "currency",
            "cash",
            "equity",
            "tradable_equity",
            "paid_in",
            "profit",
            "fees",
            "peak",
            "drawdown",
            "goal",
        )
        return {name: getattr(state, name) for name in totals} | {
            "date": self.day.isoformat(),
            "stage": self.limits.stage,
            "halted_until": halted_until and halted_until.isoformat(),
            "positions": [
                {
                    "ticker": ticker,
                    "shares": position.shares,
                    "price": position.price,
                    "value": position.value,
                    "weight": state.get_weight(ticker),
                    "entry_price": position.entry_price,
                    "profit": position.profit,
                    "stop": position.stop,
                    "target": position.target,
                }
                for ticker, position in positions
            ],
            "other_assets": [
                {"account": name} | asdict(asset)
                for name, source in state.sources.items()
                for asset in source.other_assets
            ],
            "accounts": [
                {
                    "name": name,
                    "statement_date": None if source.day == FIRST_DAY else source.day.isoformat(),
                    "cash": source.cash,
                    "shares": {ticker: holding.shares for ticker, holding in source.holdings.items()},
                }
                for name, source in state.sources.items()
            ],
            "exits": [{"ticker": ticker} | asdict(lot) for ticker, position in positions for lot in position.exits],
            "orders": [
                {"ticker": ticker, "date": order.day.isoformat(), "action": order.action, "weight": order.weight}
                for ticker, order in sorted(state.orders.items())
            ],
            "by_month": {month: asdict(stats) for month, stats in state.by_month.items()},
        }


@dataclass(frozen=True)
class TradeMatch:
    """A closed `trade`, and its cosine `similarity` to a search text."""

    trade: Trade
    similarity: float

    def to_json(self) -> dict[str, Any]:
        """Return one item of `portfolio journal --like --json`."""
        return dict(to_jsonable_python(self.trade), similarity_score=max(self.similarity, 0))


class PortfolioService:
    """The paper account of `application`. Reading never writes to the ledger.

    The default date is today for an account that is traded live, and its last date for one that is run in the past.
    """

    def __init__(self, application: Application) -> None:
        self._application = application
        self._market = application.market
        self._account = application.create_account()

    def get_snapshot(self, as_of: DateLike | None = None) -> AccountSnapshot:
        """Return the balances, positions and open orders at the close of `as_of`."""
        pending, day, ticker = self._project(as_of)
        lookback_day = self._account.quotes.add_trading_days(ticker, day, -CHARACTER_SESSIONS)
        limits = compute_limits(pending.state, self._application.settings, day, lookback_day)
        return AccountSnapshot(pending.state, day, limits, tuple(self._account.quotes.problems.values()))

    def get_summary(self, as_of: DateLike | None = None) -> str:
        """Return the text that the trader and the risk manager receive at the close of `as_of`."""
        if shared := self._account.shared_summary:
            return shared.get_or_compute(self._digest_summary_inputs(as_of), partial(self._format_summary, as_of))
        return self._format_summary(as_of)

    def list_journal(self, count: int = 50) -> list[Entry]:
        """Return the latest `count` entries that moved cash or shares, oldest first."""
        pending = [entry for entry in self._project(None)[0].entries if entry.kind in JOURNAL_KINDS]
        entries = [*self._account.ledger.list_entries(JOURNAL_KINDS, None, count), *pending][-count:]
        return [replace(entry, ticker=normalize_ticker(entry.ticker)) for entry in entries]

    def search_trades(self, text: str, count: int = 5) -> list[TradeMatch]:
        """Return the `count` closed trades that are most like `text`.

        Raises:
            InputError: `text` is empty.
        """
        if not text.strip():
            raise InputError("Give some text to search for.")
        entries = [*self._account.ledger.list_entries(["trade"]), *self._project(None)[0].entries]
        trades, bank = [entry.trade for entry in entries if entry.trade], self._application.memory
        bank.check_index()
        matches = find_trades_by_text(trades, bank.index, text, count)
        return [TradeMatch(trade, similarity) for trade, similarity in matches]

    def deposit_cash(self, amount: float) -> None:
        """Add `amount` in the account's currency. Raises InputError if it is out of range."""
        self._account.deposit(amount)

    def withdraw_cash(self, amount: float) -> None:
        """Remove `amount` in the account's currency. Raises InputError if it exceeds the free cash."""
        self._account.withdraw(amount)

    def set_goal(self, text: str) -> None:
        """Set the goal that the deciding roles see to `text`. Raises InputError if it is too long."""
        self._account.set_goal(text)

    def _format_summary(self, as_of: DateLike | None) -> str:
        snapshot = self.get_snapshot(as_of)
        return format_account_summary(snapshot.state, snapshot.limits, snapshot.day)

    def _digest_summary_inputs(self, as_of: DateLike | None) -> str:
        ledger, now = self._account.ledger, self._market.now()
        state, prices = ledger.get_state(), []
        for ticker in sorted({*state.positions, *state.orders}):
            with suppress(InputError, UnavailableError):  # the summary keeps such a ticker's last mark
                prices.append(self._market.get_stock(ticker, now).history.compute_digest(now.date()))
        # Markets close on the minute, so the date that the summary shows cannot change within one.
        minute, settings = now.replace(second=0, microsecond=0), self._application.settings.to_record()
        return compute_digest(ledger.list_entries((), None, 1), state, settings, as_of, minute, prices)

    def _project(self, as_of: DateLike | None) -> tuple[PendingEntries, date, str]:
        """Return the account at `as_of`, the date shown, and a ticker whose calendar the account follows."""
        head, now = self._account.ledger.get_state(), self._market.now()
        last_entries = self._account.ledger.list_entries(["decision", "transfer", "statement"], None, 1)
        ticker = next((entry.ticker for entry in last_entries if entry.ticker), "SPY")
        exchange = get_exchange(ticker)
        if as_of is not None:
            day = exchange.find_session(parse_date(as_of), -1)
            instant = min(exchange.get_close_time(day), now)
        elif self._account.is_live():
            day, instant = exchange.find_session(exchange.get_local_date(now), -1), now
        else:
            day, instant = head.day, head.at
        # An order of today is dated at the close, which may be in the future. Its owner may see it.
        return self._account.project_state(instant, with_all_entries=as_of is None), day, ticker
