"""An order that an allocation proposes."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["buy", "sell"]


@dataclass(frozen=True, slots=True)
class PlannedOrder:
    """An order for whole shares, at the next open.

    Attributes:
        ticker: The security.
        side: Whether it buys or sells.
        shares: The number of shares, above zero.
        price: The last close, at which it was sized.
        current_weight: The position's fraction of tradable equity before the order.
        target_weight: That fraction after it.
        reason: Why the order was made, and each limit that reduced it.
        stop: The stop level of the shares that it buys, if any.
        target: Their take-profit level, if any.
    """

    ticker: str
    side: Side
    shares: int
    price: float
    current_weight: float
    target_weight: float
    reason: str
    stop: float | None = None
    target: float | None = None

    @property
    def value(self) -> float:
        """The money that the order moves at `price`, above zero."""
        return self.shares * self.price
