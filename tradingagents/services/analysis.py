"""Analyse stocks as of a date."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.inputs import DateLike, parse_date, parse_tickers
from tradingagents.domain.memory import Note
from tradingagents.domain.planned_order import PlannedOrder
from tradingagents.domain.run import RunRecord
from tradingagents.engine.recording import store_decisions
from tradingagents.learning.reflection import SettlementResult
from tradingagents.reports.analysis_page import render_analysis_page
from tradingagents.reports.markdown import render_analysis_markdown
from tradingagents.run_context import RunContext
from tradingagents.runs.analysis_store import RunStore
from tradingagents.runs.recording_journal import RecordingJournal


@dataclass(frozen=True)
class AnalysisResult:
    """The outcome of one analysis job.

    Attributes:
        records: The record of each ticker that succeeded.
        failures: The error of each other ticker.
        settled: The earlier decisions that settled first.
        store: Where the records and their reports are saved.
        orders: The orders of `plan_day`, sales first.
        allocation_notes: For each BUY or SELL view of `plan_day` that gave no order, the reason, by ticker.
    """

    records: list[RunRecord]
    failures: dict[str, TradingAgentsError]
    settled: SettlementResult
    store: RunStore
    orders: list[PlannedOrder] = field(default_factory=list)
    allocation_notes: dict[str, str] = field(default_factory=dict)

    def to_json(self) -> list[dict[str, Any]]:
        """Return the lines of `analyze --json`: one for each record, then one for each failure."""
        # Reflections are paid once for the job, so their usage is not part of any record's.
        reflection_usage = {"reflection_usage": asdict(self.settled.usage)}
        return [
            *(self.store.serialize_record(record) | reflection_usage for record in self.records),
            *({"ticker": ticker, "error": str(error)} for ticker, error in self.failures.items()),
        ]


def check_analysis_setup(application: Application, context: RunContext) -> None:
    """Raise InputError if the models of `context`, the data directory or the memory's index are unusable."""
    application.create_models(context)
    _ = application.market
    application.memory.check_index()


def complete_recordings(application: Application) -> None:
    """Save the runs and decisions that an interrupted `plan_day` on `application` left in its journal.

    Each write is idempotent, so this is also safe while that `plan_day` is still running.
    """
    store = RunStore(application.settings.results_path)  # a job's own store would claim these runs for the job
    for recording in RecordingJournal(application.settings).drain_entries():
        _save_runs(store, recording.records)
        store_decisions(application.memory, recording.records, recording.notes)


def analyze_tickers(
    application: Application, context: RunContext, tickers: str | Iterable[str], date: DateLike | None = None
) -> AnalysisResult:
    """Analyse `tickers` together, and save each run. A ticker that fails does not stop the others.

    Args:
        application: The market data, the memory and the account.
        context: The job. Paper orders are placed if its options say `execute`.
        tickers: One or more tickers.
        date: The day at whose close the analysis stands, or None for today.

    Raises:
        InputError: A ticker, the date or the setup is invalid.
        JobCancelledError: The job was cancelled.
    """
    symbols, day = parse_tickers(tickers), None if date is None else parse_date(date)
    check_analysis_setup(application, context)
    complete_recordings(application)
    application.embedder.warm_up()
    # After the warm-up starts, so that the embedding model loads during these imports.
    from tradingagents.policies.debate import create_analysis_policy
    from tradingagents.policies.remote import open_remote_decider

    spec, store = create_analysis_policy(application, context), application.run_store
    engine = spec.create_engine(application, context)
    with open_remote_decider(application, context, len(symbols), spec.policy.calls_models) as executor:
        step = engine.run_step(
            symbols, day, context.options.execute, lambda records, _: _save_runs(store, records), executor
        )
    return AnalysisResult(step.records, step.failures, step.settled, store)


def plan_day(
    application: Application,
    context: RunContext,
    tickers: Sequence[str],
    date: DateLike | None,
    standing: Sequence[RunRecord] = (),
) -> AnalysisResult:
    """Analyse `tickers`, save each run, and turn the day's views into one list of orders for the account.

    If it is interrupted after saving any run, `complete_recordings` saves the others and all their decisions.

    Args:
        application: The market data, the memory and the account.
        context: The job. The orders are placed in the paper account if its options say `execute`.
        tickers: The tickers to analyse, possibly none. One that fails does not stop the others.
        date: The day at whose close the plan stands, or None for today.
        standing: The latest earlier analysis of each other ticker.

    Raises:
        InputError: A ticker, the date or the setup is invalid.
        JobCancelledError: The job was cancelled.
    """
    from tradingagents.policies.debate import create_analysis_policy

    symbols = parse_tickers(tickers) if tickers else []
    day = None if date is None else parse_date(date)
    check_analysis_setup(application, context)
    spec, store = create_analysis_policy(application, context), application.run_store
    engine = spec.create_engine(application, context)
    journal = RecordingJournal(application.settings)

    def save_records(records: Sequence[RunRecord], notes: Sequence[Note]) -> None:
        journal.write_entry(records, notes)
        _save_runs(store, records)

    step = engine.run_step(symbols, day, context.options.execute, save_records, allocates=True, standing=standing)
    journal.delete_entry()
    return AnalysisResult(
        step.records, step.failures, step.settled, store, step.allocation.orders, step.allocation.notes
    )


def _save_runs(store: RunStore, records: Sequence[RunRecord]) -> None:
    for record in records:
        store.save_record(
            record, {"report.md": render_analysis_markdown(record), "report.html": render_analysis_page(record)}
        )
