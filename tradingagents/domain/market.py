"""Value types for point-in-time market data."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

from tradingagents.domain.context import MarketContext
from tradingagents.domain.earnings import EarningsOutlook

Day = date  # for use in classes that have a field called `date`
FactKind = Literal["news", "post", "filing", "statement", "insider", "macro", "estimate", "custom"]

SIGMA_HORIZONS = (1, 7, 30, 90)
FEATURE_COUNT = 6


@dataclass(frozen=True, slots=True)
class Fact:
    """An article, post, filing or data release, public from `known_at`. `figures` holds its numeric values."""

    kind: FactKind
    known_at: datetime
    title: str
    text: str
    source: str
    form: str = ""
    url: str = ""
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SourceStatus:
    """The result of querying one source. `detail` is a count or a reason, and appears in prompts."""

    name: str
    available: bool
    detail: str


@dataclass(frozen=True, slots=True)
class Feed:
    """The selected facts of one kind (`items`), the count before selection (`found`), and the source statuses."""

    items: tuple[Fact, ...]
    found: int
    sources: tuple[SourceStatus, ...]

    @property
    def empty_reason(self) -> str:
        """The explanation that a prompt gives when `items` is empty."""
        if self.found:
            return f"none of the {self.found} found is of substance"
        return "; ".join(f"{source.name}: {source.detail}" for source in self.sources)


@dataclass(frozen=True, slots=True)
class Bar:
    """One session's prices and volume. A value that the source lacks is None."""

    day: date
    open: float | None
    high: float | None
    low: float | None
    close: float
    volume: float | None


def interpolate_sigma(sigmas: Sequence[Any], horizon: int) -> Any:
    """Return the sigma for `horizon` calendar days from `sigmas`, one number or array per SIGMA_HORIZONS entry.

    Interpolation is log-log. Beyond the last horizon, sigma scales with the square root of time.
    """
    if horizon >= SIGMA_HORIZONS[-1]:
        return sigmas[-1] * math.sqrt(horizon / SIGMA_HORIZONS[-1])
    upper = bisect_right(SIGMA_HORIZONS, horizon)
    lower_horizon, upper_horizon = SIGMA_HORIZONS[upper - 1], SIGMA_HORIZONS[upper]
    weight = math.log(horizon / lower_horizon) / math.log(upper_horizon / lower_horizon)
    return sigmas[upper - 1] ** (1 - weight) * sigmas[upper] ** weight


def interpolate_release_count(days: Any, counts: Sequence[Any], horizon: int) -> Any:
    """Return the expected number of releases in `horizon` calendar days, from the fields of a `ReleaseRisk`.

    `days` and each of `counts` is a number or an array. Between two of SIGMA_HORIZONS, the count rises in one step if
    the next release falls there, and otherwise linearly.
    """
    if horizon >= SIGMA_HORIZONS[-1]:
        return counts[-1] * (horizon / SIGMA_HORIZONS[-1])
    upper = bisect_right(SIGMA_HORIZONS, horizon)
    lower_horizon, upper_horizon = SIGMA_HORIZONS[upper - 1], SIGMA_HORIZONS[upper]
    linear_weight = (horizon - lower_horizon) / (upper_horizon - lower_horizon)
    has_step = (lower_horizon <= days) & (days < upper_horizon)
    weight = linear_weight + has_step * ((days < horizon) - linear_weight)
    return counts[upper - 1] + weight * (counts[upper] - counts[upper - 1])


def interpolate_sigma_with_releases(
    sigmas: Sequence[Any], move: Any, days: Any, counts: Sequence[Any], horizon: int
) -> Any:
    """Return `interpolate_sigma` of `sigmas` at `horizon`, with the variance of releases placed on their dates.

    `move`, `days` and `counts` are the fields of a `ReleaseRisk`, as numbers or arrays.
    """
    base_sigmas = [(sigma**2 - count * move**2) ** 0.5 for sigma, count in zip(sigmas, counts, strict=True)]
    release_variance = interpolate_release_count(days, counts, horizon) * move**2
    return (interpolate_sigma(base_sigmas, horizon) ** 2 + release_variance) ** 0.5


@dataclass(frozen=True, slots=True)
class ReleaseRisk:
    """The part of a situation's sigmas that is due to earnings releases.

    Attributes:
        move: The scale of the log return that one release causes.
        days: The calendar days to the last close before the next release, announced or estimated.
        counts: The expected number of releases within each of SIGMA_HORIZONS.
    """

    move: float
    days: float
    counts: tuple[float, ...]

    def get_count(self, horizon: int) -> float:
        """Return the expected number of releases within `horizon` calendar days."""
        return float(interpolate_release_count(self.days, self.counts, horizon))


@dataclass(frozen=True, slots=True)
class Situation:
    """A stock's state on a date.

    Attributes:
        description: The text for semantic recall.
        bullish: Its bullish phrases.
        bearish: Its bearish phrases.
        sigmas: The scale of the log return over each of SIGMA_HORIZONS, releases included.
        features: The analog search vector.
        release_risk: None without earnings dates.
        variables: The known values that conditions test, by the names in `domain.conditions.VARIABLES`.
    """

    description: str
    bullish: tuple[str, ...]
    bearish: tuple[str, ...]
    sigmas: tuple[float, ...]
    features: tuple[float, ...]
    release_risk: ReleaseRisk | None = None
    variables: dict[str, float] = field(default_factory=dict, hash=False)

    def get_usual_move(self, horizon: int) -> float:
        """Return the forecast scale of the log return over `horizon` calendar days."""
        if risk := self.release_risk:
            return float(interpolate_sigma_with_releases(self.sigmas, risk.move, risk.days, risk.counts, horizon))
        return float(interpolate_sigma(self.sigmas, horizon))


@dataclass(frozen=True, slots=True)
class Outcome:
    """The result over `horizon` calendar days after a close. Returns are simple fractions, with dividends."""

    horizon: int
    known_at: datetime
    total_return: float
    excess_return: float | None
    drawdown: float
    run_up: float
    volatility: float


@dataclass(frozen=True, slots=True)
class MarketView:
    """One stock's data at `as_of`. It holds only values, so no later data is reachable from it."""

    ticker: str
    name: str
    currency: str
    date: date
    as_of: datetime
    closes_at: datetime
    bars: tuple[Bar, ...]
    indicators: dict[str, float]
    situation: Situation
    feeds: dict[FactKind, Feed]
    benchmark: str | None
    notes: tuple[str, ...]
    zone: str = "UTC"
    is_before_open: bool = False
    aliases: tuple[str, ...] = ()  # company names that occur in the facts
    earnings: EarningsOutlook | None = None  # None with no earnings data
    context: MarketContext = field(default_factory=MarketContext)

    @property
    def close(self) -> float:
        """The last close."""
        return self.bars[-1].close

    def get_fact_date(self, fact: Fact) -> Day:
        """Return the date on which `fact` became known, in the exchange's time zone."""
        return fact.known_at.astimezone(ZoneInfo(self.zone)).date()

    def select_feeds(self, kinds: Sequence[FactKind]) -> dict[FactKind, Feed]:
        """Return the feeds of `kinds`, omitting any kind that has no source."""
        return {kind: self.feeds[kind] for kind in kinds if kind in self.feeds}
