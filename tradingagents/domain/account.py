"""The record types of the paper account, and the interfaces of its price source."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, Protocol

from tradingagents.domain.broker import BrokerOrder
from tradingagents.domain.decision import Action
from tradingagents.domain.statement import SourceAccount

# The reason of a fill that reinvests a dividend.
DIVIDEND_REINVESTMENT = "dividend reinvested"
# The largest cash amount, share count, cost or total value that the account accepts as input.
MAX_AMOUNT = 1e12
# The number of consecutive closes that a position or an order records, to detect a re-adjusted price history.
RECORDED_CLOSE_COUNT = 3


@dataclass(frozen=True, slots=True)
class Session:
    """One trading day, in the prices quoted on it. For a close-only file, all four prices are the close.

    `split` is the number of new shares per old share at this day's open. `closes` has the quoted closes of the
    last RECORDED_CLOSE_COUNT days, this one included.
    """

    day: date
    known_at: datetime
    open: float
    high: float
    low: float
    close: float
    split: float = 1.0
    dividend: float = 0.0
    closes: dict[date, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Revision:
    """The difference between recorded closes and the source's current `closes` for the same days.

    The source has divided its whole history by `split * distribution`: `split` is new shares per old share, and
    `distribution` is the factor for dividends. Any remaining difference is a corrected price.
    """

    closes: dict[date, float]
    split: float = 1.0
    distribution: float = 1.0


class PriceSnapshot(Protocol):
    """The prices of some tickers through the instant `until`, in memory. No method performs I/O."""

    until: datetime

    def has_tickers(self, tickers: Iterable[str]) -> bool:
        """Return whether all of `tickers` were fetched, successfully or not."""

    def list_sessions(self, ticker: str, after: date) -> Sequence[Session]:
        """Return the sessions of `ticker` that are later than `after` and closed by `until`, oldest first."""

    def find_revision(self, ticker: str, recorded: Mapping[date, float]) -> Revision | None:
        """Return how the closes of `ticker` differ from `recorded`, or None if the last is unchanged."""


class Quotes(Protocol):
    """The account's source of prices and trading calendars.

    Attributes:
        problems: An error message for each ticker whose prices are not up to date.
    """

    problems: dict[str, str]

    def fetch_prices(self, tickers: Iterable[str], until: datetime) -> PriceSnapshot:
        """Return the prices of `tickers` through `until`. This may use the network."""

    def get_next_close(self, ticker: str, day: date) -> datetime:
        """Return the scheduled close of the first trading day after `day`."""

    def add_trading_days(self, ticker: str, day: date, count: int) -> date:
        """Return the date `count` trading days of `ticker` after `day`. `count` may be negative."""


@dataclass(frozen=True, slots=True)
class Thesis:
    """The `strategy` that opened a trade, its `reasoning`, and the market `situation` at that time."""

    strategy: str
    reasoning: str = ""
    situation: str = ""


@dataclass(frozen=True, slots=True)
class Order:
    """An order to trade to `weight`, a fraction of equity, at the first open after `day`. Version 1 may omit it.

    `stop` and `target` cover the shares that the order adds. They are on the basis of `close`, the last price known
    when it was placed, which is that of `close_day`. `closes` has the last RECORDED_CLOSE_COUNT closes known then.
    An allocated order trades `shares`, a whole number on that basis, and its `weight` is the expected result.
    """

    ticker: str
    day: date
    action: Action
    weight: float | None
    close: float
    close_day: date
    thesis: Thesis
    stop: float | None = None
    target: float | None = None
    reinvests: bool = False
    closes: dict[date, float] = field(default_factory=dict)
    shares: int | None = None


@dataclass(frozen=True, slots=True)
class Trade:
    """A closed position. `profit` includes fees and dividends; `total_return` is a fraction of the peak cost."""

    ticker: str
    side: Literal["long", "short"]
    opened: date
    closed: date
    entry_price: float
    exit_price: float
    profit: float
    total_return: float
    reason: str
    thesis: Thesis


EntryKind = Literal[
    "deposit", "withdrawal", "transfer", "goal", "decision", "order", "executed", "cancelled",
    "fill", "fee", "dividend", "split", "trade", "snapshot", "halt", "correction", "restatement", "merge",
    "statement", "broker_order", "interest",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Entry:
    """A ledger entry, visible from `at`. `cash` and `shares` are deltas; docs/account.md defines the other fields."""

    kind: EntryKind
    at: datetime
    day: date
    run: str = ""
    ticker: str = ""
    shares: float = 0.0
    price: float = 0.0
    cash: float = 0.0
    text: str = ""
    order: Order | None = None
    trade: Trade | None = None
    until: date | None = None
    figures: dict[str, float] = field(default_factory=dict)
    closes: dict[date, float] = field(default_factory=dict)
    source: SourceAccount | None = None
    broker_order: BrokerOrder | None = None
