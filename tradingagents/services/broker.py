"""Read a brokerage account into the paper account, and send it a day's orders. Each has a preview and a commit."""

import time
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python

from tradingagents.application import Application
from tradingagents.brokers.live_trading import check_live_trading
from tradingagents.brokers.registry import DEFAULT_BROKER, create_broker
from tradingagents.brokers.sizing import OrderSize, compute_limit_price, fit_order
from tradingagents.domain.broker import BrokerAccount, BrokerOrder
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import DateLike
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.statement import Statement, StatementRow
from tradingagents.market_data.calendar import get_exchange
from tradingagents.portfolio.broker_orders import list_broker_orders, record_broker_order
from tradingagents.run_context import RunContext
from tradingagents.runs.daily_store import load_daily_record
from tradingagents.services.holdings import HoldingsService, ImportPreview

SALE_TIMEOUT_SECONDS = 30.0
POLL_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class SyncPreview:
    """The broker's `account`, and the `holdings` import that would copy it."""

    account: BrokerAccount
    holdings: ImportPreview


@dataclass(frozen=True)
class SyncResult:
    """A committed `preview`, and the `orders` whose state has changed since it was last recorded."""

    preview: SyncPreview
    orders: tuple[BrokerOrder, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the output of `broker sync --json`."""
        account = self.preview.account
        return {
            "account": account.name,
            "currency": account.currency,
            "cash": account.cash,
            "positions": [
                {"ticker": row.name, "kind": row.kind, "shares": row.quantity, "cost": row.cost, "value": row.value}
                for row in account.positions
            ],
            "orders": to_jsonable_python(self.orders),
            "import": self.preview.holdings.to_json(),
        }


@dataclass(frozen=True)
class OrderOutcome:
    """A `planned` order, with the broker's `order` if one exists, or else the `size` that may be sent."""

    planned: PlannedOrder
    order: BrokerOrder | None = None
    size: OrderSize | None = None

    @property
    def is_ready(self) -> bool:
        """Whether a submission would send it."""
        return bool(self.size and self.size.shares)

    def to_json(self) -> dict[str, Any]:
        """Return one item of `orders` in `broker submit --json`."""
        size = self.size or OrderSize(0)
        unsent = {
            "ticker": self.planned.ticker,
            "side": self.planned.side,
            "planned_shares": self.planned.shares,
            "shares": size.shares,
            "limit_price": size.limit_price,
            "status": "ready" if size.shares else "deferred" if size.is_deferred else "skipped",
            "client_order_id": None,
            "filled_shares": 0.0,
            "fill_price": None,
            "message": size.reason,
        }
        return unsent | (to_jsonable_python(self.order) if self.order else {})


@dataclass(frozen=True)
class Submission:
    """The `orders` of the daily record of `day` for the source `account`, sales first, before or after sending.

    `is_live` is whether they trade real money. `expires_after` is the last session in which they may be sent, or
    None if stale orders are allowed. `notes` are messages for the user.
    """

    account: str
    is_live: bool
    day: date
    expires_after: date | None
    orders: tuple[OrderOutcome, ...]
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the output of `broker submit --json`."""
        return {
            "account": self.account,
            "is_live": self.is_live,
            "date": self.day.isoformat(),
            "orders": [outcome.to_json() for outcome in self.orders],
            "notes": list(self.notes),
        }


class BrokerService:
    """Connects the paper account of `application` to the broker `broker_name`. A context manager.

    Raises:
        InputError: The broker is unknown, or its keys or its address are invalid.
    """

    def __init__(self, application: Application, broker_name: str = DEFAULT_BROKER) -> None:
        self._application = application
        self._exchange = get_exchange("SPY")
        self._broker = create_broker(broker_name, application.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._broker.close()

    def preview_sync(self, day: DateLike | None = None, replaced_accounts: tuple[str, ...] = ()) -> SyncPreview:
        """Return what copying the broker's positions and cash would do. Nothing is written.

        Args:
            day: The valuation date, by default the latest close.
            replaced_accounts: Other source accounts to remove.

        Raises:
            InputError: `day` is invalid, the currency is not the account's, or another source account would change.
            UnavailableError: The broker or the price source failed.
        """
        account = self._broker.fetch_account()
        cash_row = StatementRow(
            len(account.positions) + 1, account.name, "cash", "Cash", "", "", None, None, account.cash, None,
            account.currency,
        )  # fmt: skip
        statement = Statement(Path(account.name), "", None, (*account.positions, cash_row), (), None)
        holdings = HoldingsService(self._application).preview_broker_statement(statement, day, replaced_accounts)
        return SyncPreview(account, holdings)

    def commit_sync(self, preview: SyncPreview) -> SyncResult:
        """Record the state of each unfinished order, and write `preview` to the ledger.

        Raises:
            InputError: The paper account has changed since `preview`.
            UnavailableError: The broker failed.
        """
        orders = self._refresh_orders(preview.account.name)
        HoldingsService(self._application).commit_import(preview.holdings)
        return SyncResult(preview, orders)

    def preview_submission(self, allow_stale: bool = False) -> Submission:
        """Return the orders of the latest daily record, with the most that each may send. Nothing is written.

        Args:
            allow_stale: Whether to accept orders whose session has closed. Only a paper endpoint does.

        Raises:
            InputError: There is no record, it is stale, live trading is not allowed, or the account is blocked.
            UnavailableError: The broker failed.
        """
        record = load_daily_record(self._application.settings.results_path, None)
        if record is None:
            raise InputError("There are no orders to submit. Run: tradingagents daily")
        session = None if allow_stale else self._exchange.find_session(record.date + timedelta(days=1), 1)
        self._check_submission(record.date, session)
        account = self._broker.fetch_account()
        if not account.can_trade:
            raise InputError(f"Trading is blocked in {account.name}, so no order was sent.")
        outcomes = []
        for planned in sorted(record.orders, key=lambda order: order.side != "sell"):
            outcome = self._find_existing_order(planned, record.date, account.name)
            if outcome is None and planned.side == "buy":  # it is fitted to the cash once the sales have filled
                outcome = OrderOutcome(planned, size=OrderSize(planned.shares, compute_limit_price(planned.price)))
            outcomes.append(outcome or OrderOutcome(planned, size=fit_order(planned, account)))
        return Submission(account.name, self._broker.is_live, record.date, session, tuple(outcomes))

    def submit_orders(self, context: RunContext, preview: Submission) -> Submission:
        """Send the orders of `preview`, which the user has confirmed, and record their states. A rerun is safe.

        Args:
            context: Receives progress, and can cancel the orders that have not been sent.
            preview: The result of `preview_submission`. No order exceeds its size there.

        Raises:
            InputError: The orders have become stale, or live trading is not allowed.
            UnavailableError: The broker failed. The remaining orders were not sent.
        """
        self._check_submission(preview.day, preview.expires_after)
        ledger, outcomes, deadline = self._application.ledger, [], time.monotonic() + SALE_TIMEOUT_SECONDS
        with context.cancellation.activate():
            for index, outcome in enumerate(preview.orders, 1):
                context.cancellation.raise_if_cancelled()
                if outcome.order:
                    record_broker_order(ledger, outcome.order)
                outcomes.append(self._send_order(context, preview, outcome, deadline) if outcome.is_ready else outcome)
                context.report_progress("Sending orders", index, len(preview.orders))
            self._refresh_orders(preview.account)
            orders = list_broker_orders(ledger, preview.account)
            outcomes = [replace(item, order=item.order and orders[item.order.client_order_id]) for item in outcomes]
            has_fills = any(item.order and item.order.filled_shares for item in outcomes)
            notes = self._sync_fills(preview.account) if has_fills else ()
        return replace(preview, orders=tuple(outcomes), notes=notes)

    def _check_submission(self, day: date, expires_after: date | None) -> None:
        if self._broker.is_live:
            check_live_trading(self._application.settings)
            if expires_after is None:
                raise InputError("Stale orders can be sent only to a paper endpoint.")
        if expires_after and self._get_session() > expires_after:
            raise InputError(
                f"The orders of {day} are stale: they expired at the close of {expires_after}. None was sent. "
                "Run `tradingagents daily` again, or add --allow-stale for a paper endpoint."
            )

    def _get_session(self) -> date:
        """Return the session in which an order that is sent now would trade."""
        last_day = self._exchange.get_local_date(self._exchange.get_last_close_time(self._application.clock()))
        return self._exchange.find_session(last_day + timedelta(days=1), 1)

    def _create_intent(self, planned: PlannedOrder, day: date, account_name: str) -> BrokerOrder:
        # Neither the side nor the size is in the id, since a second daily record of the same date may change them.
        client_order_id, session = f"tradingagents-{day}-{planned.ticker}", self._get_session()
        return BrokerOrder(account_name, client_order_id, day, session, planned.ticker, planned.side, planned.shares)

    def _find_existing_order(self, planned: PlannedOrder, day: date, account_name: str) -> OrderOutcome | None:
        """Return the outcome of `planned` if its ticker already has an order for `day` or for the coming session."""
        intent = self._create_intent(planned, day, account_name)
        orders = list_broker_orders(self._application.ledger, account_name, planned.ticker)
        recorded = orders.pop(intent.client_order_id, intent)
        if recorded.status != "pending":
            return OrderOutcome(planned, recorded)
        if existing := self._broker.fetch_order(recorded):  # the reply was lost, or the ledger is from a backup
            return OrderOutcome(planned, existing)
        # An evening's record and the next morning's have different dates, and propose the same trade.
        for order in orders.values():
            if order.session == intent.session and order.status not in ("rejected", "not_found"):
                reason = f"An order of {order.day} for {order.ticker} was already sent for this session."
                return OrderOutcome(planned, size=OrderSize(0, reason=reason))
        return None

    def _send_order(
        self, context: RunContext, preview: Submission, outcome: OrderOutcome, deadline: float
    ) -> OrderOutcome:
        planned, ledger = outcome.planned, self._application.ledger
        if existing := self._find_existing_order(planned, preview.day, preview.account):
            return replace(existing, order=existing.order and record_broker_order(ledger, existing.order))
        while (size := fit_order(planned, self._broker.fetch_account())).is_deferred:
            is_before_open = self._exchange.is_before_open(self._get_session(), self._application.clock())
            if is_before_open or time.monotonic() >= deadline:
                break
            context.cancellation.sleep_for(POLL_INTERVAL_SECONDS)
        if outcome.size and outcome.size.shares < size.shares:
            size = outcome.size
        if not size.shares:
            return OrderOutcome(planned, size=size)
        intent = self._create_intent(planned, preview.day, preview.account)
        order = record_broker_order(
            ledger, replace(intent, shares=size.shares, limit_price=size.limit_price, message=size.reason)
        )
        if order.status == "pending":
            try:
                order = record_broker_order(ledger, self._broker.submit_order(order))
            except UnavailableError as error:
                raise UnavailableError(
                    f"{error}. The state of the {order.ticker} order is unknown, and no later order was sent. "
                    "Run `tradingagents broker submit` again: it sends no order twice."
                ) from None
        return OrderOutcome(planned, order)

    def _refresh_orders(self, account_name: str) -> tuple[BrokerOrder, ...]:
        """Record the current state of each unfinished order, and return those that changed."""
        ledger, changed_orders = self._application.ledger, []
        for order in list_broker_orders(ledger, account_name).values():
            if order.is_final:
                continue
            current = self._broker.fetch_order(order)
            if current is None and order.session < self._get_session():
                current = replace(order, status="not_found")
            if current and current != order:
                changed_orders.append(record_broker_order(ledger, current))
        return tuple(changed_orders)

    def _sync_fills(self, account_name: str) -> tuple[str, ...]:
        """Sync a source account that exists, and return the notes. A first sync replaces paper cash, so it is asked."""
        account = self._application.create_account()
        head, advice = account.get_head(), "Run `tradingagents broker sync` to copy the fills into the account."
        if account_name not in head.sources:
            return (advice,)
        try:
            self.commit_sync(self.preview_sync(None if account.is_live() else head.day))
        except (InputError, UnavailableError) as error:
            return str(error), advice
        return ()
