"""The stored record of one morning, from which the brief is rendered."""

import datetime as dt
from dataclasses import dataclass, field
from typing import Literal

from tradingagents.domain.decision import Action, Usage
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.scorecard import DecisionScores

DAILY_FORMAT = 1

EventKind = Literal[
    "stop", "target", "move", "limit", "earnings_released", "earnings_ahead", "filing", "news", "no_view", "stale"
]


@dataclass(frozen=True, slots=True)
class StockEvent:
    """An event of `kind` on `ticker`, described by `text`. `ticker` is empty for the whole account.

    `key` tells it from other events of its kind. `date` is that of the morning that found it. `priority` orders the
    analyses, highest first; 0 requests none.
    """

    ticker: str
    kind: EventKind
    key: str
    date: dt.date
    text: str
    priority: float = 0.0

    @property
    def identity(self) -> tuple[str, str, str]:
        """The ticker, kind and key."""
        return self.ticker, self.kind, self.key


@dataclass(frozen=True, slots=True)
class StandingView:
    """The latest decision on `ticker`: that of the run `run_id`, dated `date`. `weight` is the fraction held now."""

    ticker: str
    run_id: str
    date: dt.date
    action: Action
    confidence: float
    weight: float
    rationale: str


@dataclass(frozen=True, slots=True)
class FiredExit:
    """The `shares` of `ticker` that a stop or a target, named by `reason`, traded at `price` on `date`."""

    ticker: str
    date: dt.date
    reason: str
    shares: float
    price: float


@dataclass(frozen=True, slots=True)
class StopChange:
    """A change in the nearest stop of `ticker` from `previous` to `current`. None is no stop."""

    ticker: str
    previous: float | None
    current: float | None


@dataclass(frozen=True, slots=True)
class RiskSummary:
    """The portfolio's risk before the orders, in fractions of its value.

    Attributes:
        ranges: The 5%, 50% and 95% points of the return, by horizon in calendar days.
        contributions: Each holding's share of the risk, largest first.
        sectors: Each sector's weight, largest first.
    """

    ranges: dict[int, tuple[float, float, float]]
    contributions: dict[str, float]
    sectors: dict[str, float]


@dataclass(frozen=True, slots=True)
class DailyRecord:
    """One morning. The field names are the keys of `daily.json`.

    Attributes:
        date: The date of the analyses. The orders are for the next open.
        orders: The orders for the whole account.
        is_executed: Whether `orders` were placed in the paper account.
        broker_tickers: The tickers of `orders` that have no paper order, since one was sent to a broker before.
        known_until: The instant until which facts, releases and settlements were read.
        currency: The account's currency.
        cash: The cash before the orders.
        equity: The tradable equity before the orders.
        events: The events that no earlier morning found, highest priority first.
        deferred: The events whose analysis failed or exceeded the cap. The next morning retries them.
        active_keys: The identity of each event whose condition holds, which stops it from triggering again.
        scanned_until: For each ticker, the last close that has been scanned for events.
        analysed: The tickers that were analysed.
        views: The standing view of each ticker that has one.
        exits: The stops and targets that fired since the previous morning.
        stops: The stop of each holding or purchase: that of its order, else its position, else its view.
        stop_changes: The differences between `stops` and those of the previous morning.
        failures: The error message of each ticker that failed.
        risk: The portfolio's risk, or None without positions.
        track_record: The scores of the decisions that had settled by `date`.
        usage: The model usage of all runs of this morning, reflections included.
        notes: Messages for the user.
        format_version: The version of the stored format.
    """

    date: dt.date
    orders: tuple[PlannedOrder, ...] = ()
    is_executed: bool = False
    broker_tickers: tuple[str, ...] = ()
    known_until: dt.datetime | None = None
    currency: str = ""
    cash: float = 0.0
    equity: float = 0.0
    events: tuple[StockEvent, ...] = ()
    deferred: tuple[StockEvent, ...] = ()
    active_keys: tuple[tuple[str, str, str], ...] = ()
    scanned_until: dict[str, dt.datetime] = field(default_factory=dict)
    analysed: tuple[str, ...] = ()
    views: tuple[StandingView, ...] = ()
    exits: tuple[FiredExit, ...] = ()
    stops: dict[str, float] = field(default_factory=dict)
    stop_changes: tuple[StopChange, ...] = ()
    failures: dict[str, str] = field(default_factory=dict)
    risk: RiskSummary | None = None
    track_record: DecisionScores = field(default_factory=DecisionScores)
    usage: Usage = field(default_factory=Usage)
    notes: tuple[str, ...] = ()
    format_version: int = DAILY_FORMAT

    @property
    def id(self) -> str:
        """The name of the record's directory."""
        return f"daily-{self.date}"
