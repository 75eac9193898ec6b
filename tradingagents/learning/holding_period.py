"""The returns and the events of a decision's holding period. docs/runs.md has the rules."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np

from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.settlement import HoldingEvents, RecordedDecision, Settlement
from tradingagents.domain.text import truncate_text
from tradingagents.market_data.evidence import LOOKBACK_WINDOWS, Evidence
from tradingagents.market_data.market import Market
from tradingagents.market_data.outcomes import find_window_ends
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.relevance import infer_company_names
from tradingagents.market_data.selection import select_facts
from tradingagents.market_data.stock import Stock

# Kind -> (maximum items, maximum characters in one item's text).
_EVENT_LIMITS: dict[FactKind, tuple[int, int]] = {"news": (10, 160), "filing": (3, 400)}
_MAX_NAME_FACTS = 40


class HoldingPeriod(NamedTuple):
    """The bars from a decision to its settlement, and the fractional returns over them, with dividends.

    Attributes:
        entry_row: The bar at which the paper broker would fill the decision.
        has_open: Whether it fills at that bar's open. Otherwise it fills at the close.
        end_row: The first close that is at least the horizon after the decision's date, and later than the fill.
        known_at: The time of that close.
        entry_price: The fill's price, adjusted for dividends.
        entry_gap: The return from the decision's close to the fill.
        total_return: The return from the fill to the end.
    """

    entry_row: int
    has_open: bool
    end_row: int
    known_at: datetime
    entry_price: float
    entry_gap: float
    total_return: float


def measure_holding_periods(
    stock: Stock, days: Sequence[date], horizon: int, is_before_open: bool = False
) -> list[HoldingPeriod | None]:
    """Return the holding period of a decision on each of `days`, or None where the prices of `stock` end before it.

    `horizon` is in calendar days. Each decision must follow the first bar. Jumps are not checked.
    """
    history = stock.history
    opens, closes = _compute_total_return_prices(history)
    traded_rows = np.append(np.flatnonzero(~stock.is_halted), len(history))
    close_rows = _find_close_rows(history, days, is_before_open)
    entry_rows = traded_rows[np.searchsorted(traded_rows, close_rows + 1)]
    horizon_rows = find_window_ends(history, _find_close_rows(history, days, False), horizon)

    def measure_period(close_row: int, entry_row: int, horizon_row: int) -> HoldingPeriod | None:
        has_open = entry_row < len(closes) and not math.isnan(opens.item(entry_row))
        end_row = max(horizon_row, entry_row if has_open else entry_row + 1)
        if horizon_row < 0 or end_row >= len(closes):
            return None
        price = (opens if has_open else closes).item(entry_row)
        returns = price / closes.item(close_row) - 1, closes.item(end_row) / price - 1
        return HoldingPeriod(entry_row, has_open, end_row, history.get_close_time(end_row), price, *returns)

    return list(map(measure_period, close_rows.tolist(), entry_rows.tolist(), horizon_rows.tolist(), strict=True))


def compute_settlement(market: Market, recorded: RecordedDecision, now: datetime) -> Settlement | None:
    """Return the settlement of `recorded` from the prices of `market`, or None if it is not known at `now`.

    Raises:
        InputError: The ticker has no prices.
        UnavailableError: The prices are unavailable, begin too late, or cross a blocking jump.
    """
    if now < datetime.combine(recorded.date + timedelta(days=recorded.horizon), time(), UTC):
        return None
    stock = market.get_stock(recorded.ticker, now)
    history = stock.history
    rows = _find_close_rows(history, [recorded.date], recorded.is_before_open)
    if rows[0] < 0:
        raise UnavailableError(f"its prices begin on {history.dates[0]}")
    (period,) = measure_holding_periods(stock, [recorded.date], recorded.horizon, recorded.is_before_open)
    span_days = (history.dates[period.end_row] - history.dates[rows[0]]).days if period else recorded.horizon
    jump = stock.find_crossed_jumps(rows, span_days)[0]
    if jump and history.get_close_time(jump.row) <= now:
        raise UnavailableError(f"{jump.summary}. {jump.fix_text}")
    if period is None or period.known_at > now or (outcome := stock.compute_outcomes(rows, span_days)[0]) is None:
        return None

    excess_return = None
    if stock.benchmark and outcome.excess_return is not None:
        excess_return = period.total_return - _compute_benchmark_return(history, stock.benchmark, period)
    lowest_close = float(history.columns["adj_close"][period.entry_row : period.end_row + 1].min())
    return Settlement(
        recorded,
        period.known_at,
        period.total_return,
        excess_return,
        drawdown=min(lowest_close / period.entry_price - 1, 0.0),
        entry_date=history.dates[period.entry_row],
        entry_gap=period.entry_gap,
    )


def _find_close_rows(history: PriceHistory, days: Sequence[date], is_before_open: bool) -> Rows:
    """Return the last bar that had closed for a decision on each of `days`, or -1."""
    return np.searchsorted(history.days, np.array(days, "datetime64[D]"), "left" if is_before_open else "right") - 1


def _compute_total_return_prices(history: PriceHistory) -> tuple[Floats, Floats]:
    """Return the opens and the closes, adjusted for dividends."""
    columns = history.columns
    return columns["open"] * columns["adj_close"] / columns["close"], columns["adj_close"]


def _compute_benchmark_return(history: PriceHistory, benchmark: PriceHistory, period: HoldingPeriod) -> float:
    """A benchmark that has no open in the entry's session starts from its close before that session."""
    opens, closes = _compute_total_return_prices(benchmark)
    entry_row, has_open, end_row, *_ = period
    previous, entry, end = (
        benchmark.find_row(history.get_close_time(row)) for row in (entry_row - 1, entry_row, end_row)
    )
    entry_price = closes[previous if has_open else entry]
    if has_open and benchmark.closes_at[entry] == history.closes_at[entry_row] and not math.isnan(opens[entry]):
        entry_price = opens[entry]
    return float(closes[end] / entry_price - 1)


def fetch_holding_events(market: Market, settlement: Settlement, feeds: Collection[FactKind]) -> HoldingEvents:
    """Return the earnings releases, and the news and filings if they are in `feeds`, of the period of `settlement`.

    The period includes the night before the entry. A source of `market` that fails is reported as unavailable.
    """
    recorded, end = settlement.recorded, min(settlement.known_at, market.now())
    kinds = [kind for kind in _EVENT_LIMITS if kind in feeds]
    try:
        stock = market.get_stock(recorded.ticker, end)
        history, exchange = stock.history, stock.history.exchange
        close_day = exchange.find_session(recorded.date - timedelta(days=int(recorded.is_before_open)), -1)
        start = min(exchange.get_close_time(close_day), end)
        evidence = market.fetch_evidence(stock, start, end, kinds)
    except InputError, UnavailableError:
        return HoldingEvents(unavailable=(*kinds, "earnings"))

    selected: list[Fact] = []
    names = infer_company_names(history.ticker, history.name, [])
    for kind in kinds:
        facts = _list_period_facts(evidence, kind, start, end)
        for known_facts in (facts, evidence.get_facts_at(start).get(kind, ())):
            names += infer_company_names(history.ticker, history.name, known_facts[-_MAX_NAME_FACTS:])
        selected += _select_events(facts, kind, history)
    selected.sort(key=lambda fact: fact.known_at)
    unavailable: list[str] = [
        kind for kind in kinds if not any(status.available for status in evidence.statuses.get(kind, ()))
    ]
    releases = stock.context.releases
    return HoldingEvents(
        facts=tuple((exchange.get_local_date(fact.known_at), fact) for fact in selected),
        releases=tuple(release for release in releases or () if start < release.known_at <= end),
        unavailable=(*unavailable, *(["earnings"] if releases is None else [])),
        company_names=tuple(dict.fromkeys(names)),
    )


def _list_period_facts(evidence: Evidence, kind: FactKind, start: datetime, end: datetime) -> list[Fact]:
    """`evidence` answers for one lookback window at a time, and a holding period can span several."""
    facts: list[Fact] = []
    while end > start:
        facts[:0] = [fact for fact in evidence.get_facts_at(end).get(kind, ()) if fact.known_at > start]
        end -= LOOKBACK_WINDOWS[kind]
    return facts


def _select_events(facts: list[Fact], kind: FactKind, history: PriceHistory) -> list[Fact]:
    """The selection favours recent facts, so it runs for each day, and the days take turns."""
    max_count, max_chars = _EVENT_LIMITS[kind]
    facts_by_day: dict[date, list[Fact]] = {}
    for fact in facts:
        facts_by_day.setdefault(fact.known_at.date(), []).append(fact)
    # A day with more facts is more likely to be the one that moved the price.
    busiest_days = sorted(facts_by_day.values(), key=len, reverse=True)[:max_count]
    selections = [select_facts(day_facts, kind, history.ticker, history.name) for day_facts in busiest_days]
    distinct = {
        (fact.form, fact.title or fact.text): fact
        for index in range(max_count)
        for selection in selections
        for fact in selection[index : index + 1]
    }
    return [replace(fact, text=truncate_text(fact.text, max_chars)) for fact in list(distinct.values())[:max_count]]
