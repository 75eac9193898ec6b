"""A position in one security, and the exit levels of its lots."""

from dataclasses import dataclass, field, replace
from datetime import date

from tradingagents.domain.account import RECORDED_CLOSE_COUNT, Thesis

# A remainder below this fraction of a quantity is floating-point error.
EPSILON = 1e-9


@dataclass(frozen=True)
class Exit:
    """The stop and target of the `shares` that one decision added. `shares` is negative for a short."""

    shares: float
    stop: float | None = None
    target: float | None = None


@dataclass
class Position:
    """An open position. `price` is the close of `day`, and `flow` is the net cash flow since `opened`.

    `invested_price` is the average price at which shares entered the account. `entry_price` differs from it only
    if a statement gave a cost. `closes` has the most recent closes, as the source quoted them.
    """

    ticker: str
    opened: date
    day: date
    price: float
    thesis: Thesis
    shares: float = 0.0
    entry_price: float = 0.0
    invested_price: float = 0.0
    flow: float = 0.0
    most_invested: float = 0.0
    exits: list[Exit] = field(default_factory=list)
    closes: dict[date, float] = field(default_factory=dict)
    reinvests: bool = False

    @property
    def value(self) -> float:
        """The market value, which is negative for a short."""
        return self.shares * self.price

    @property
    def profit(self) -> float:
        """Realised plus unrealised profit, with fees and dividends."""
        return self.flow + self.value

    @property
    def stop(self) -> float | None:
        """The stop that a loss reaches first, or None."""
        return (max if self.shares > 0 else min)((lot.stop for lot in self.exits if lot.stop), default=None)

    @property
    def target(self) -> float | None:
        """The target that a gain reaches first, or None."""
        return (min if self.shares > 0 else max)((lot.target for lot in self.exits if lot.target), default=None)

    def resize_by(self, change: float, price: float, exit_index: int | None = None) -> None:
        """Add `change` shares at `price`. A reduction removes the lot at `exit_index`, or else scales every lot."""
        shares = self.shares + change
        if abs(shares) <= EPSILON * abs(change):
            shares = 0.0
        if shares * self.shares <= 0:
            self.exits = []
            if shares:
                self.entry_price = self.invested_price = price
        elif abs(shares) > abs(self.shares):
            self.entry_price = (self.entry_price * self.shares + price * change) / shares
            self.invested_price = (self.invested_price * self.shares + price * change) / shares
        elif exit_index is None:
            self._scale_lots(shares / self.shares)
        else:
            del self.exits[exit_index]
        self.shares, self.price = shares, price
        self.most_invested = max(self.most_invested, abs(shares) * self.invested_price)

    def mark_to_close(self, day: date, close: float) -> None:
        """Value the position at `close`, the close of `day`."""
        self.day, self.price = day, close
        self.closes = dict(sorted((self.closes | {day: close}).items())[-RECORDED_CLOSE_COUNT:])

    def apply_split(self, ratio: float) -> None:
        """Replace each share by `ratio` shares, with no change in value."""
        self.shares *= ratio
        self.price /= ratio
        self.entry_price /= ratio
        self.invested_price /= ratio
        self._scale_lots(ratio)
        self.divide_levels(ratio)

    def divide_levels(self, ratio: float) -> None:
        """Divide every stop and target by `ratio`."""
        self.exits = [
            Exit(lot.shares, lot.stop and lot.stop / ratio, lot.target and lot.target / ratio) for lot in self.exits
        ]

    def merge_position(self, other: Position) -> None:
        """Add `other`, a position in the same security, at the later of the two marks."""
        latest = max(self, other, key=lambda position: position.day)
        shares = self.shares + other.shares
        if self.shares * other.shares > 0:
            self.entry_price = (self.entry_price * self.shares + other.entry_price * other.shares) / shares
            self.invested_price = (self.invested_price * self.shares + other.invested_price * other.shares) / shares
            self.exits = [*self.exits, *other.exits]
        else:
            larger = max(self, other, key=lambda position: abs(position.shares))
            self.entry_price, self.invested_price, self.exits = larger.entry_price, larger.invested_price, larger.exits
            self._scale_lots(shares / larger.shares)
        if other.opened < self.opened:
            self.opened, self.thesis = other.opened, other.thesis
        self.day, self.price, self.closes = latest.day, latest.price, latest.closes
        self.shares = shares
        self.flow += other.flow
        self.most_invested += other.most_invested

    def _scale_lots(self, factor: float) -> None:
        self.exits = [replace(lot, shares=lot.shares * factor) for lot in self.exits]
