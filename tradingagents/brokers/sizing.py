"""Fitting a planned order to what a brokerage account holds."""

import math
from dataclasses import dataclass

from tradingagents.domain.broker import BrokerAccount
from tradingagents.domain.planned_order import PlannedOrder

# A purchase is a limit order this fraction above the last close, so that its cost has an upper bound.
LIMIT_MARGIN = 0.02


@dataclass(frozen=True)
class OrderSize:
    """The whole `shares` to send, their `limit_price` if any, and the `reason` if they are fewer than planned.

    `is_deferred` is whether the order waits for the proceeds of an open sale.
    """

    shares: int
    limit_price: float | None = None
    reason: str = ""
    is_deferred: bool = False


def compute_limit_price(price: float) -> float:
    """Return the limit of a purchase that was planned at `price`, in cents, or in hundredths of a cent below 1."""
    limit_price = price * (1 + LIMIT_MARGIN)
    return round(limit_price, 2 if limit_price >= 1 else 4)


def fit_order(order: PlannedOrder, account: BrokerAccount) -> OrderSize:
    """Return the part of `order` that the shares or the free cash of `account` cover."""
    if any(ticker == order.ticker for ticker, _ in account.open_orders):
        return OrderSize(0, reason=f"The account already has an open order for {order.ticker}.")
    if order.side == "sell":
        shares = min(order.shares, max(math.floor(account.sellable_shares.get(order.ticker, 0)), 0))
        reason = f"The account can sell {shares:,} of the {order.shares:,} shares planned."
        return OrderSize(shares, reason=reason if shares < order.shares else "")
    limit_price = compute_limit_price(order.price)
    shares = math.floor(account.free_cash / limit_price) if limit_price else 0
    if shares >= order.shares:
        return OrderSize(order.shares, limit_price)
    if any(side == "sell" for _, side in account.open_orders):
        return OrderSize(0, reason="It needs the proceeds of a sale. Submit again once that fills.", is_deferred=True)
    return OrderSize(shares, limit_price, f"The free cash covers {shares:,} of the {order.shares:,} shares planned.")
