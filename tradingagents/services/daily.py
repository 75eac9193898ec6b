"""One morning: find the events in the holdings and the watchlist, analyse those stocks, and write the brief."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.advisory import account_changes
from tradingagents.advisory.notifications import send_notification
from tradingagents.advisory.selection import estimate_call_count, select_for_analysis
from tradingagents.advisory.standing_views import SavedViews, ViewIndex
from tradingagents.advisory.triggers import ScanInput, find_events
from tradingagents.application import Application
from tradingagents.domain.daily import DailyRecord, RiskSummary, StandingView, StockEvent
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError, JobCancelledError, TradingAgentsError, UnavailableError
from tradingagents.domain.inputs import DateLike, parse_date
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.run import RunRecord
from tradingagents.domain.settlement import Settlement
from tradingagents.engine.fill import read_account
from tradingagents.evaluation.scorecard import score_decisions
from tradingagents.infrastructure.concurrency import run_tasks
from tradingagents.learning.reflection import REVIEW_INTERVAL
from tradingagents.llm.providers import RULES_PROVIDER
from tradingagents.reports.daily_page import render_daily_page
from tradingagents.reports.daily_text import format_brief, format_headline
from tradingagents.run_context import RunContext
from tradingagents.runs.daily_store import get_brief_path, list_daily_dates, load_daily_record, save_daily_record
from tradingagents.services.analysis import check_analysis_setup, complete_recordings, plan_day
from tradingagents.services.memory_build import build_memory
from tradingagents.services.portfolio import PortfolioService
from tradingagents.services.reflection import settle_due_decisions
from tradingagents.services.risk import UNKNOWN_SECTOR, get_portfolio_risk
from tradingagents.services.watchlist import get_watchlist

_MIN_STALE_DAYS = 14
_EXPIRY_FACTOR = 4  # a view that is this many times as old as a stale one no longer stands
_SAMPLE_INTERVAL = timedelta(days=30)
_MAX_NOTIFICATION_LINES = 6


@dataclass(frozen=True)
class DailyResult:
    """The outcome of one run of a morning.

    Attributes:
        record: The saved record.
        report_path: The saved brief.
        usage: The model usage of this run alone.
        notification_problems: A message for each notification that was not delivered.
    """

    record: DailyRecord
    report_path: Path
    usage: Usage
    notification_problems: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the output of `daily --json`."""
        record = self.record
        fields: dict[str, Any] = to_jsonable_python(record, exclude={"active_keys", "scanned_until", "format_version"})
        for view, item in zip(record.views, fields["views"], strict=True):
            item["age_days"] = (record.date - view.date).days
        return fields | {
            "orders": [asdict(order) | {"value": order.value} for order in record.orders],
            "usage": asdict(self.usage),
            "notification_problems": list(self.notification_problems),
            "report": str(self.report_path),
        }


def run_daily(
    application: Application, context: RunContext, date: DateLike | None = None, notify: bool = True
) -> DailyResult:
    """Run the morning of `date`, and save its record and brief. A ticker that fails does not stop the others.

    A rerun analyses only the stocks that have no analysis yet, and places no order twice.

    Args:
        application: The market data, the memory, the account and the watchlist.
        context: The job. The orders are placed in the paper account if its options say `execute`.
        date: The day at whose close the morning stands, or None for now.
        notify: Whether to send the short form, or the error, to `notify_urls`.

    Raises:
        InputError: `date` or the setup is invalid, there is no stock to follow, or none has prices.
        UnavailableError: The price source failed for every stock.
        ModelSetupError: A reflection is due, and the model cannot be used.
        JobCancelledError: The job was cancelled. Nothing is sent.
    """
    settings = application.settings
    try:
        with context.cancellation.activate():
            record = _Morning(application, context, None if date is None else parse_date(date)).build_record()
        save_daily_record(settings.results_path, record, render_daily_page(record))
    except Exception as error:
        if notify and not isinstance(error, JobCancelledError):
            # The message of an unexpected error is not written for users, and can hold anything.
            reason = str(error) if isinstance(error, TradingAgentsError) else f"Unexpected {type(error).__name__}."
            for problem in send_notification(settings, "TradingAgents: the daily run failed", reason, is_failure=True):
                error.add_note(problem)
        raise
    title, body = (
        f"TradingAgents {record.date}: {format_headline(record)}",
        format_brief(record, _MAX_NOTIFICATION_LINES),
    )
    problems = send_notification(settings, title, body, bool(record.failures)) if notify else []
    report_path = get_brief_path(settings.results_path, record.date)
    return DailyResult(record, report_path, context.budget.total_usage, tuple(problems))


class _Morning:
    """The scan and the selection read only what earlier mornings wrote, so a rerun repeats them exactly."""

    def __init__(self, application: Application, context: RunContext, requested_day: date | None) -> None:
        self._application, self._context, self._requested_day = application, context, requested_day
        self._market, self._settings = application.market, context.settings
        self._failures: dict[str, TradingAgentsError] = {}
        self._notes: list[str] = []
        self._stale_days = max(_MIN_STALE_DAYS, self._settings.horizon_days)

        snapshot = PortfolioService(application).get_snapshot(requested_day)
        self._limits = snapshot.limits
        self._tickers = sorted({*snapshot.state.positions, *get_watchlist(application).tickers})
        if not self._tickers:
            raise InputError(
                "There are no holdings and no watched stocks. "
                "Run: tradingagents watchlist add NVDA, or tradingagents portfolio import FILE"
            )
        check_analysis_setup(application, context)
        complete_recordings(application)  # first, since a stock with a saved run is not analysed again
        lookups = {ticker: partial(self._market.get_cutoff, ticker, requested_day) for ticker in self._tickers}
        self._cutoffs = run_tasks(lookups, self._failures, self._market.is_remote)
        if not self._cutoffs:
            raise next(iter(self._failures.values()))
        latest = max(self._cutoffs.values(), key=lambda cutoff: cutoff.as_of)
        self._day, self._known_until = latest.date, self._market.get_evidence_time(latest)

        results_path = application.settings.results_path
        previous_day = max((day for day in list_daily_dates(results_path) if day < self._day), default=date.min)
        self._previous = load_daily_record(results_path, previous_day) or DailyRecord(date.min)
        self._saved = load_daily_record(results_path, self._day) or DailyRecord(self._day)

        account = application.create_account()
        pending = read_account(account, latest, requested_day, context.clock(), execute=False)
        self._state = pending.state
        since = max(self._previous.scanned_until.values(), default=latest.stock.history.get_close_time(latest.row - 1))
        fills = [*account.ledger.list_entries_after(since), *pending.entries]
        self._exits = account_changes.list_fired_exits(fills, since, latest.as_of)

    def build_record(self) -> DailyRecord:
        previous, state = self._previous, self._state
        saved_views = self._load_views()
        found = self._scan_stocks(saved_views)
        saved_views = {ticker: saved_views[ticker] for ticker in found}
        self._update_memory(list(found))
        settlements = self._settle_decisions()
        risk = self._summarize_risk()

        active = [event for events in found.values() for event in events]
        active += account_changes.find_account_events(risk, self._limits, self._settings, self._day)
        known_keys = set(previous.active_keys)
        events = [event for event in active if event.identity not in known_keys]
        requests = [event for event in (*self._list_deferred(saved_views), *events) if event.priority]
        call_counts = {
            ticker: estimate_call_count(self._settings, item.earlier) for ticker, item in saved_views.items()
        }
        selected = select_for_analysis(requests, call_counts, self._count_reflection_calls(settlements), self._day)

        current = {ticker: item.current for ticker, item in saved_views.items() if item.current}
        earlier = {ticker: item.earlier for ticker, item in saved_views.items() if item.earlier}
        outdated = {event.ticker for event in requests}  # such a view stands in the brief, and places no order
        standing = {ticker: record for ticker, record in earlier.items() if ticker not in outdated} | current
        records, orders = self._plan_orders([ticker for ticker in selected if ticker not in current], standing)
        current |= {record.ticker: record for record in records}
        views = earlier | current

        stops = account_changes.collect_stops(state, views, orders)
        unscanned = set(self._tickers) - found.keys()  # their state is carried to the next morning
        return DailyRecord(
            date=self._day,
            orders=tuple(orders),
            is_executed=self._saved.is_executed or self._context.options.execute,
            broker_tickers=self._list_broker_tickers(orders),
            known_until=self._known_until,
            currency=state.currency or next(iter(self._cutoffs.values())).stock.history.exchange.currency,
            cash=state.cash if state.is_open else self._settings.starting_cash,
            equity=state.tradable_equity if state.is_open else self._settings.starting_cash,
            events=tuple(sorted(events, key=lambda event: -event.priority)),
            deferred=tuple(event for event in requests if event.ticker not in current and event.kind != "no_view"),
            active_keys=(
                *(event.identity for event in active if event.kind != "no_view"),
                *(key for key in previous.active_keys if key[0] in unscanned),
            ),
            scanned_until={ticker: instant for ticker, instant in previous.scanned_until.items() if ticker in unscanned}
            | {
                ticker: self._cutoffs[ticker].stock.history.get_close_time(self._cutoffs[ticker].row)
                for ticker in found
            },
            analysed=tuple(ticker for ticker in selected if ticker in current),
            views=self._summarize_views(views),
            exits=tuple(self._exits),
            stops=stops,
            stop_changes=tuple(account_changes.list_stop_changes(previous.stops, stops, state.positions)),
            failures={ticker: redact_text(str(error)) for ticker, error in sorted(self._failures.items())},
            risk=risk,
            track_record=score_decisions([item for item in settlements if not item.includes_entry_gap]),
            usage=self._context.budget.add_saved_usage(self._saved.id, self._saved.usage),
            notes=tuple(dict.fromkeys(map(redact_text, self._notes))),
        )

    def _load_views(self) -> dict[str, SavedViews]:
        uses_rules = self._application.create_models(self._context).provider == RULES_PROVIDER
        index = ViewIndex(self._application.run_store, uses_rules, _EXPIRY_FACTOR * self._stale_days)
        return {ticker: index.find_views(cutoff) for ticker, cutoff in self._cutoffs.items()}

    def _scan_stocks(self, views: Mapping[str, SavedViews]) -> dict[str, list[StockEvent]]:
        def scan_stock(ticker: str) -> list[StockEvent]:
            cutoff = self._cutoffs[ticker]
            cutoff.stock.check_lookback(cutoff.row)  # an unadjusted split is not a move
            scan = ScanInput(
                cutoff,
                self._previous.scanned_until.get(ticker),
                views[ticker].earlier,
                self._stale_days,
                self._state.get_weight(ticker),
                self._limits.position,
                [fired for fired in self._exits if fired.ticker == ticker],
            )
            return find_events(self._market, scan)

        tasks = {ticker: partial(scan_stock, ticker) for ticker in self._cutoffs}
        found = run_tasks(tasks, self._failures, self._market.is_remote)
        self._context.cancellation.raise_if_cancelled()
        return found

    def _list_deferred(self, views: Mapping[str, SavedViews]) -> list[StockEvent]:
        analysis_dates = {ticker: item.earlier.briefing.market.date for ticker, item in views.items() if item.earlier}
        return [
            event
            for event in self._previous.deferred
            if event.ticker in self._tickers and analysis_dates.get(event.ticker, date.min) < event.date
        ]

    def _update_memory(self, tickers: Sequence[str]) -> None:
        if not self._settings.load_historical_memories:
            return
        episodes, last_day = self._application.memory.episodes, self._day - _SAMPLE_INTERVAL
        # A build also adds the outcomes that have ended since the last one.
        due = [ticker for ticker in tickers if max(episodes.get_stored_horizons(ticker), default=date.min) <= last_day]
        if not due:
            episodes.save_pool()  # the last build may have been interrupted after its last ticker
            return
        try:
            result = build_memory(self._application, self._context, due, end=self._day)
        except (InputError, UnavailableError) as error:
            self._notes.append(f"The memory was not updated: {error}")
        else:
            self._notes += [
                f"The memory of {name} was not updated: {error}" for name, error in result.build.failures.items()
            ]

    def _settle_decisions(self) -> list[Settlement]:
        """Settle what is due, and return every settlement that is known this morning."""
        self._notes += settle_due_decisions(self._application, self._context, self._requested_day).settled.problems
        settlements = self._application.memory.decisions.list_settlements()
        return [settlement for settlement in settlements if settlement.known_at <= self._known_until]

    def _count_reflection_calls(self, settlements: Sequence[Settlement]) -> int:
        # From the records and not from this job's usage, which is zero in a rerun.
        since = self._previous.known_until or self._known_until
        settled_count = sum(settlement.known_at > since for settlement in settlements)
        return settled_count + math.ceil(settled_count / REVIEW_INTERVAL)

    def _summarize_risk(self) -> RiskSummary | None:
        if not self._state.positions:
            return None
        try:
            risk = get_portfolio_risk(self._application, self._day)
        except (InputError, UnavailableError) as error:
            self._notes.append(f"The risk is unavailable: {error}")
            return None
        if risk.unpriced:
            self._notes.append(f"The risk omits holdings without recent prices: {', '.join(risk.unpriced)}.")
        sectors = sorted(risk.sectors, key=lambda entry: -entry.weight)
        return RiskSummary(
            {
                days: (horizon.quantiles["q05"], horizon.quantiles["q50"], horizon.quantiles["q95"])
                for days, horizon in risk.horizons.items()
            },
            {entry.ticker: entry.share for entry in risk.contributions},
            {entry.sector: entry.weight for entry in sectors if entry.sector != UNKNOWN_SECTOR},
        )

    def _list_broker_tickers(self, orders: Sequence[PlannedOrder]) -> tuple[str, ...]:
        state = self._application.ledger.get_state()
        # An order placed before the open is dated at the last close.
        last_days = {ticker: cutoff.stock.history.dates[cutoff.row] for ticker, cutoff in self._cutoffs.items()}
        sent = {ticker for ticker, day in state.broker_order_days.items() if day >= last_days.get(ticker, self._day)}
        return tuple(order.ticker for order in orders if order.ticker in sent - state.orders.keys())

    def _plan_orders(
        self, tickers: Sequence[str], standing: Mapping[str, RunRecord]
    ) -> tuple[list[RunRecord], Sequence[PlannedOrder]]:
        saved = self._saved
        if saved.is_executed and not tickers:
            return [], saved.orders
        result = plan_day(self._application, self._context, tickers, self._requested_day, list(standing.values()))
        self._failures |= result.failures
        if saved.is_executed and not self._context.options.execute:
            self._notes.append("The orders are those placed earlier. The analyses of this run did not change them.")
            return result.records, saved.orders
        return result.records, result.orders

    def _summarize_views(self, records: Mapping[str, RunRecord]) -> tuple[StandingView, ...]:
        views = [
            StandingView(
                ticker,
                record.id,
                record.briefing.market.date,
                record.decision.action,
                record.decision.confidence,
                self._state.get_weight(ticker),
                record.decision.rationale,
            )
            for ticker, record in records.items()
        ]
        return tuple(sorted(views, key=lambda view: (-abs(view.weight), view.ticker)))
