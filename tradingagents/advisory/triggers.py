"""Detection of the events on one stock. No model is called, and nothing after the cutoff is read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np

from tradingagents.domain.daily import EventKind, FiredExit, StockEvent
from tradingagents.domain.descriptions import format_next_release
from tradingagents.domain.earnings import EarningsOutlook
from tradingagents.domain.market import Fact
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import collapse_whitespace, compute_digest, format_change, format_price, truncate_text
from tradingagents.market_data.market import Market, MarketCutoff

_SESSION_SIGMAS, _VIEW_SIGMAS = 3.0, 2.0
_SIGMA_SESSION_COUNT = 60
_RELEASE_WINDOW = timedelta(days=4)  # from a Friday evening's release to the close after a long weekend
_MIN_NEWS_COUNT, _NEWS_RATIO, _NEWS_BASELINE_SESSIONS = 4, 3.0, 5
_LIMIT_TOLERANCE = 1.1  # a position that was bought up to the limit exceeds it after any gain
_MAX_TITLE_CHARS = 140
# The priority of each kind for a holding and for a watched stock. An event with 0 is only reported.
_PRIORITIES: dict[EventKind, tuple[float, float]] = {
    "no_view": (100, 100),
    "stop": (80, 20),
    "move": (70, 60),
    "target": (60, 20),
    "earnings_released": (60, 50),
    "limit": (45, 0),
    "earnings_ahead": (40, 0),
    "filing": (35, 25),
    "news": (30, 15),
    "stale": (10, 5),
}


@dataclass(frozen=True)
class ScanInput:
    """The state of one stock on one morning.

    Attributes:
        cutoff: The stock and the instant.
        since: The last close that an earlier morning scanned, or None to scan only the last session.
        view: The latest analysis before this morning, if any.
        stale_days: The age in calendar days at which `view` is stale.
        weight: The position as a signed fraction of equity.
        max_weight: The position limit.
        exits: The stock's exits that fired after `since`.
    """

    cutoff: MarketCutoff
    since: datetime | None
    view: RunRecord | None
    stale_days: int
    weight: float = 0.0
    max_weight: float = 1.0
    exits: Sequence[FiredExit] = ()


def find_events(market: Market, scan: ScanInput) -> list[StockEvent]:
    """Return every event whose condition holds for `scan`, including those that an earlier morning found."""
    return _Scanner(market, scan).find_events()


class _Scanner:
    def __init__(self, market: Market, scan: ScanInput) -> None:
        self._market, self._scan = market, scan
        self._stock, self._row = scan.cutoff.stock, scan.cutoff.row
        self._history = self._stock.history
        self._since = scan.since or self._history.get_close_time(self._row - 1)
        self._new_rows = range(max(self._history.find_row(self._since), 0) + 1, self._row + 1)
        self._known_until = market.get_evidence_time(scan.cutoff)

    def find_events(self) -> list[StockEvent]:
        events = [*self._find_session_moves(), *self._find_fact_events(), *self._find_account_events()]
        if outlook := self._stock.get_earnings_outlook(self._row, self._known_until):
            events += [*self._find_next_release(outlook), *self._find_past_releases(outlook)]
        if self._scan.view is None:
            return [*events, self._create_event("no_view", "", "It has no recent analysis.")]
        found_kinds = {event.kind for event in events}
        return events + [event for event in self._find_view_events(self._scan.view) if event.kind not in found_kinds]

    def _create_event(
        self, kind: EventKind, key: object, text: str, move: float = 0.0, is_report_only: bool = False
    ) -> StockEvent:
        priority = 0 if is_report_only else _PRIORITIES[kind][not self._scan.weight] + round(100 * abs(move), 2)
        return StockEvent(self._history.ticker, kind, str(key), self._scan.cutoff.date, text, priority)

    def _compute_return(self, first_row: int, last_row: int) -> float:
        closes = self._history.columns["adj_close"]
        return float(closes[last_row] / closes[first_row] - 1)

    def _find_session_moves(self) -> Iterator[StockEvent]:
        # Realised volatility, not the forecast: that takes a third of a morning without events to compute, and its
        # allowance for a release would hide the reaction to one.
        for row in self._new_rows:
            closes = self._history.columns["adj_close"][max(row - 1 - _SIGMA_SESSION_COUNT, 0) : row]
            sigma = float(np.diff(np.log(closes)).std())
            move, day = self._compute_return(row - 1, row), self._history.dates[row]
            if (size := abs(math.log1p(move))) > _SESSION_SIGMAS * sigma > 0:
                text = f"Moved {format_change(move)} on {day}, {size / sigma:.1f} times its usual daily move."
                yield self._create_event("move", day, text, move)

    def _find_view_events(self, record: RunRecord) -> Iterator[StockEvent]:
        view, history = record.briefing.market, self._history
        if (age := (self._scan.cutoff.date - view.date).days) >= self._scan.stale_days:
            yield self._create_event("stale", record.id, f"Its view is {age} days old.")
        view_row = history.find_row(history.exchange.get_close_time(view.bars[-1].day))
        if not 0 <= view_row < self._row:
            return
        move, day_count = self._compute_return(view_row, self._row), history.dates[self._row] - history.dates[view_row]
        if abs(math.log1p(move)) > _VIEW_SIGMAS * view.situation.get_usual_move(day_count.days):
            text = f"Moved {format_change(move)} since its view of {view.date}, outside the forecast range."
            yield self._create_event("move", record.id, text, move)
        closes = history.columns["close"][view_row : self._row + 1]
        closes = closes * view.close / closes[0]  # on the share basis of the view's levels
        levels: dict[EventKind, float | None] = {
            "stop": record.decision.stop_loss,
            "target": record.decision.take_profit,
        }
        for kind, level in levels.items():
            # The levels of a view without a position are those of a short that was never opened.
            if level and record.decision.target_weight and closes.min() <= level <= closes.max():
                text = f"Reached {format_price(level)}, the {kind} of its view of {view.date}."
                yield self._create_event(kind, record.id, text)

    def _find_account_events(self) -> Iterator[StockEvent]:
        scan = self._scan
        for fired in scan.exits:
            text = f"Its {fired.reason} fired at {format_price(fired.price)} on {fired.date}."
            yield self._create_event("stop" if fired.reason == "stop" else "target", fired.date, text)
        if abs(scan.weight) > _LIMIT_TOLERANCE * scan.max_weight:
            text = f"It is {abs(scan.weight):.1%} of equity, and the position limit is {scan.max_weight:.1%}."
            yield self._create_event("limit", "position", text)

    def _find_next_release(self, outlook: EarningsOutlook) -> Iterator[StockEvent]:
        # Flagged while an order can still fill before it, which is a session earlier unless it follows a close.
        today = last_date = self._scan.cutoff.date
        for _ in range(1 if outlook.timing == "amc" else 2):
            last_date = self._history.exchange.find_session(last_date + timedelta(days=1), 1)
        if outlook.next_date and outlook.next_date <= last_date:
            key = "estimate" if outlook.is_estimate else outlook.next_date  # an overdue estimate moves every day
            text = format_next_release(outlook, today)
            yield self._create_event("earnings_ahead", key, text, is_report_only=outlook.is_estimate)

    def _find_past_releases(self, outlook: EarningsOutlook) -> Iterator[StockEvent]:
        first_date: date = self._history.exchange.get_local_date(self._since) - _RELEASE_WINDOW
        earlier = self._scan.view.briefing.market.earnings if self._scan.view else None
        analysed_dates = {item.date for item in earlier.past_reactions if item.move is not None} if earlier else set()
        for release in outlook.past_reactions:
            if release.date < first_date or release.date in analysed_dates:
                continue
            surprise = "" if release.surprise is None else f", {format_change(release.surprise)} against the estimate"
            text = f"Reported on {release.date}{surprise}."
            if release.move is None:
                text += " It is analysed once the price has reacted."
                yield self._create_event("earnings_released", f"{release.date} pending", text, is_report_only=True)
            else:
                text += f" The price reacted by {format_change(release.move)}."
                yield self._create_event("earnings_released", release.date, text, release.move)

    def _find_fact_events(self) -> Iterator[StockEvent]:
        evidence = self._market.fetch_evidence(self._stock, self._since, self._known_until, ("filing", "news"))
        facts = evidence.get_facts_at(self._since, self._known_until)
        for filing in facts.get("filing", ()):
            if filing.known_at > self._since:
                key = compute_digest(filing.form, filing.title, filing.url)
                yield self._create_event("filing", key, f"New filing: {_format_title(filing)}")
        news = facts.get("news", ())
        new_count = sum(article.known_at > self._since for article in news)
        expected_count = (len(news) - new_count) / _NEWS_BASELINE_SESSIONS * max(len(self._new_rows), 1)
        if new_count >= max(_MIN_NEWS_COUNT, _NEWS_RATIO * expected_count):
            text = f"{new_count} articles, against a usual {expected_count:.0f}. The latest: {_format_title(news[-1])}"
            yield self._create_event("news", "volume", text)


def _format_title(fact: Fact) -> str:
    return truncate_text(collapse_whitespace(fact.title or fact.form or fact.text), _MAX_TITLE_CHARS)
