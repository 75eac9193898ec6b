"""The record types of a brokerage account, and the interface of a broker's API."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, Protocol

from tradingagents.domain.planned_order import Side
from tradingagents.domain.statement import StatementRow

# `pending` is an intent that the broker has not confirmed. `not_found` is an order that the broker does not have.
OrderStatus = Literal["pending", "open", "partially_filled", "filled", "cancelled", "expired", "rejected", "not_found"]


@dataclass(frozen=True, slots=True)
class BrokerOrder:
    """An order for one session at a broker, and its last known state.

    Attributes:
        account: The name of the source account.
        client_order_id: The idempotency key, which depends only on `day` and `ticker`.
        day: The date of the daily record that proposed it.
        session: The trading day for which it was sent.
        ticker: The security.
        side: Whether it buys or sells.
        shares: The number of shares requested.
        limit_price: The highest price of a purchase, or None for a market order.
        status: Its state. An order that is cancelled or expired may have been filled in part.
        filled_shares: The cumulative number of shares filled.
        fill_price: Their average price, or None if there are none.
        message: The broker's reason for a rejection, or the reason why `shares` is less than was planned.
    """

    account: str
    client_order_id: str
    day: date
    session: date
    ticker: str
    side: Side
    shares: float
    limit_price: float | None = None
    status: OrderStatus = "pending"
    filled_shares: float = 0.0
    fill_price: float | None = None
    message: str = ""

    @property
    def is_final(self) -> bool:
        """Whether the order can no longer change."""
        return self.status not in ("pending", "open", "partially_filled")

    @property
    def description(self) -> str:
        """The order and its state on one line, without the ticker."""
        fill = f", {self.filled_shares:,g} filled at {self.fill_price or 0:,.2f}" if self.filled_shares else ""
        status = self.status.replace("_", " ")
        return f"{self.side} {self.shares:,g} at {self.account}: {status}{fill}. {self.message}".rstrip(". ")


@dataclass(frozen=True, slots=True)
class BrokerAccount:
    """A brokerage account at one instant.

    Attributes:
        name: The name of its source account, which is unique to it.
        currency: The currency of all amounts.
        cash: The cash balance.
        free_cash: The cash that is neither borrowed, owed for a short position nor reserved by an open order.
        positions: Its holdings, as the rows of a statement.
        sellable_shares: By ticker, the shares held long that no open order reserves.
        open_orders: The ticker and side of each open order, whoever placed it.
        can_trade: Whether the broker accepts its orders.
    """

    name: str
    currency: str
    cash: float
    free_cash: float
    positions: tuple[StatementRow, ...]
    sellable_shares: dict[str, float]
    open_orders: frozenset[tuple[str, Side]]
    can_trade: bool


class Broker(Protocol):
    """A broker's API. Every request has a timeout, and a failure raises UnavailableError.

    Attributes:
        is_live: Whether its orders may trade real money.
    """

    is_live: bool

    def fetch_account(self) -> BrokerAccount:
        """Return the account's current state."""

    def fetch_order(self, order: BrokerOrder) -> BrokerOrder | None:
        """Return `order` in its current state, or None if the broker has none with its `client_order_id`."""

    def submit_order(self, order: BrokerOrder) -> BrokerOrder:
        """Place `order` unless its `client_order_id` exists, and return its state, which may be a rejection."""

    def close(self) -> None:
        """Close the connections."""
