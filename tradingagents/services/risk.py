"""The range of the whole account's return, where its risk comes from, and what a change would do to it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.application import Application
from tradingagents.domain.base_rate import QUANTILES, STANDARD_HORIZONS
from tradingagents.domain.earnings import Timing
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, end_of_day, parse_date, parse_ticker
from tradingagents.domain.text import quote_input
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.shrinkage import CALIBRATION_HORIZON, get_prior
from tradingagents.learning.crises import CrisisReplay, replay_crises
from tradingagents.learning.portfolio_risk import JointReplay, load_stocks
from tradingagents.market_data.stock import MIN_BARS, Stock
from tradingagents.portfolio.state import FIRST_DAY
from tradingagents.services.portfolio import PortfolioService

CONTRIBUTION_HORIZON = 30
UNKNOWN_SECTOR = "Unknown"
_MAX_WEIGHT = 1.0
_MAX_UTC_OFFSET = timedelta(hours=14)


@dataclass(frozen=True)
class HorizonRisk:
    """The `quantiles` of the return, and the mean of its worst 5%, as fractions of the tradable equity."""

    quantiles: dict[str, float]
    expected_shortfall: float


@dataclass(frozen=True)
class Contribution:
    """A holding's `weight`, its part `tail_return` of the 30-day expected shortfall, and that part's `share` of it."""

    ticker: str
    sector: str
    weight: float
    tail_return: float
    share: float


@dataclass(frozen=True)
class SectorContribution:
    """The sums of the contributions of the holdings in `sector`."""

    sector: str
    weight: float
    tail_return: float
    share: float


@dataclass(frozen=True)
class UpcomingRelease:
    """A holding's next earnings release. `bad_case` is the 5% point of its effect, as a fraction of equity."""

    ticker: str
    date: date
    timing: Timing | None
    is_estimate: bool
    weight: float
    bad_case: float


@dataclass(frozen=True)
class PortfolioRisk:
    """The risk of a portfolio on `date`. Weights and returns are fractions of `equity`, the tradable equity.

    Attributes:
        weights: The signed weight of each holding.
        horizons: The range, by horizon in calendar days.
        contributions: By holding, largest first.
        sectors: By sector, largest first.
        releases: Those within 30 days, soonest first.
        crises: Those that ended before `date`, oldest first.
        unpriced: The holdings without recent prices. Their risk is missing from every figure.
        what_if: The same for the changed weights, if any were given.
    """

    date: date
    equity: float
    currency: str | None
    weights: dict[str, float]
    horizons: dict[int, HorizonRisk]
    contributions: tuple[Contribution, ...]
    sectors: tuple[SectorContribution, ...]
    releases: tuple[UpcomingRelease, ...]
    crises: tuple[CrisisReplay, ...]
    unpriced: tuple[str, ...]
    what_if: PortfolioRisk | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the output of `portfolio risk --json`."""
        return dict(to_jsonable_python(self))


def parse_what_if(texts: Iterable[str]) -> dict[str, float]:
    """Return the weights in `texts`, as `NVDA=0.1` or `NVDA=10%`. Raises InputError for other text or a repeat."""
    weights = {}
    for text in texts:
        name, _, number = text.strip().rpartition("=")
        try:
            weight = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            weight = None
        if weight is None or not name:
            raise InputError(f"--what-if takes TICKER=WEIGHT, such as NVDA=0.1 or NVDA=10%, not {quote_input(text)}.")
        if (ticker := parse_ticker(name)) in weights:
            raise InputError(f"--what-if names {ticker} twice.")
        weights[ticker] = weight
    return weights


def get_portfolio_risk(
    application: Application, as_of: DateLike | None = None, what_if: Mapping[str, float] | None = None
) -> PortfolioRisk:
    """Return the risk of the paper account's positions. Nothing is written to the ledger or the memory.

    Args:
        application: The account, the market data and the memory.
        as_of: The date whose close is used; by default the date that `portfolio show` uses.
        what_if: New weights by ticker, from -1 to 1. Cash takes up the difference.

    Raises:
        InputError: An argument is invalid, `as_of` is in the future, or a ticker of `what_if` has no recent prices.
        UnavailableError: The price source failed for a ticker of `what_if`.
    """
    changes = {parse_ticker(ticker): weight for ticker, weight in (what_if or {}).items()}
    for ticker, weight in changes.items():
        if not abs(weight) <= _MAX_WEIGHT:
            raise InputError(f"The weight of {ticker} must be from -1 to 1, such as 0.1 or 10%, not {weight:g}.")
    market, now = application.market, application.market.now()
    if as_of is not None and parse_date(as_of) > (now + _MAX_UTC_OFFSET).date():
        raise InputError(f"{parse_date(as_of)} is in the future.")
    snapshot = PortfolioService(application).get_snapshot(as_of)
    state, day = snapshot.state, snapshot.day if snapshot.day > FIRST_DAY else now.date()
    instant = min(end_of_day(day), now)
    weights = {ticker: state.get_weight(ticker) for ticker in sorted(state.positions)}
    stocks = load_stocks(market, weights, instant)
    if stocks and day < now.date():
        instant = max(stock.history.exchange.get_close_time(day) for stock in stocks.values())
    added_stocks = {ticker: market.get_stock(ticker, instant) for ticker, weight in changes.items() if weight}
    if unpriced := sorted(added_stocks.keys() - JointReplay(added_stocks, instant).rows.keys()):
        raise InputError(f"--what-if needs {MIN_BARS} days of prices of {unpriced[0]} that end near {day}.")
    application.check_memory_directory()
    has_memory = application.settings.load_historical_memories and application.has_memory()
    base_rates = application.get_base_rate_model() if has_memory else None

    def measure_risk(all_weights: Mapping[str, float], alternative: PortfolioRisk | None) -> PortfolioRisk:
        held = {ticker: weight for ticker, weight in sorted(all_weights.items()) if weight}
        held_stocks = {ticker: stock for ticker, stock in sorted((stocks | added_stocks).items()) if ticker in held}
        replay = JointReplay(held_stocks, instant)
        priced_stocks = {ticker: held_stocks[ticker] for ticker in replay.rows}
        horizons, tail_returns = _measure_horizons(replay, held, base_rates)
        contributions = _list_contributions(priced_stocks, held, tail_returns)
        return PortfolioRisk(
            day,
            state.tradable_equity,
            state.currency,
            held,
            horizons,
            contributions,
            _sum_by_sector(contributions),
            _list_releases(priced_stocks, held, day, instant),
            tuple(replay_crises(priced_stocks, held, instant)),
            tuple(ticker for ticker in held if ticker not in priced_stocks),
            alternative,
        )

    return measure_risk(weights, measure_risk(weights | changes, None) if changes else None)


def _measure_horizons(
    replay: JointReplay, weights: Mapping[str, float], base_rates: BaseRateModel | None
) -> tuple[dict[int, HorizonRisk], dict[str, float]]:
    horizons, tail_returns = {}, {}
    for horizon in STANDARD_HORIZONS:
        model = replay.build_model(horizon, base_rates)
        tail_returns[horizon] = model.compute_tail_returns(weights)
        quantiles = dict(zip(QUANTILES, model.compute_quantiles(weights).tolist(), strict=True))
        horizons[horizon] = HorizonRisk(quantiles, sum(tail_returns[horizon].values(), 0.0))
    return horizons, tail_returns[CONTRIBUTION_HORIZON]


def _list_contributions(
    stocks: Mapping[str, Stock], weights: Mapping[str, float], tail_returns: Mapping[str, float]
) -> tuple[Contribution, ...]:
    total, contributions = sum(tail_returns.values()), []
    for ticker, part in sorted(tail_returns.items(), key=lambda entry: entry[1]):
        profile = stocks[ticker].context.profile
        sector = profile.sector if profile and profile.sector else UNKNOWN_SECTOR
        contributions.append(Contribution(ticker, sector, weights[ticker], part, part / total if total else 0.0))
    return tuple(contributions)


def _sum_by_sector(contributions: Iterable[Contribution]) -> tuple[SectorContribution, ...]:
    groups: dict[str, list[tuple[float, float, float]]] = {}
    for entry in contributions:
        groups.setdefault(entry.sector, []).append((entry.weight, entry.tail_return, entry.share))
    sectors = (SectorContribution(sector, *map(sum, zip(*rows, strict=True))) for sector, rows in groups.items())
    return tuple(sorted(sectors, key=lambda entry: entry.tail_return))


def _list_releases(
    stocks: Mapping[str, Stock], weights: Mapping[str, float], day: date, as_of: datetime
) -> tuple[UpcomingRelease, ...]:
    releases, prior = [], get_prior(CALIBRATION_HORIZON).quantiles
    for ticker, stock in stocks.items():
        row, weight = stock.history.find_row(as_of), weights[ticker]
        outlook = stock.get_earnings_outlook(row, as_of)
        if outlook and outlook.next_date and (outlook.next_date - day).days <= CONTRIBUTION_HORIZON:
            risk = stock.get_situation(row, {}, as_of).release_risk
            bad_case = weight * math.expm1(prior[0 if weight > 0 else -1] * risk.move) if risk else 0.0
            releases.append(
                UpcomingRelease(ticker, outlook.next_date, outlook.timing, outlook.is_estimate, weight, bad_case)
            )
    return tuple(sorted(releases, key=lambda release: release.date))
