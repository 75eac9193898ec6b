"""One attempt of a job: its context, and the call of its service."""

import logging
from dataclasses import dataclass
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.jobs import requests
from tradingagents.jobs.events import EventBuffer
from tradingagents.jobs.records import Job, JobStatus
from tradingagents.jobs.resumption import JobApplication, PersistentBudget
from tradingagents.jobs.store import JobStore
from tradingagents.run_context import RunContext

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """The `status` that an attempt leaves, which is `queued` after an interruption, with its `error` and `result`."""

    status: JobStatus
    error: str | None = None
    result: Any = None


def run_attempt(
    application: Application, store: JobStore, job: Job, cancellation: CancellationToken, events: EventBuffer
) -> Outcome:
    """Run `job` on `application` until it ends or `cancellation` stops it, and return the outcome.

    Its usage and checkpoints go to `store`, and its events to `events`. Only KeyboardInterrupt propagates.
    """
    try:
        context = application.create_context(job.request.to_options(), events.add_event)
        settings = context.settings
        # JobApplication implements `fresh` resumably. Dask workers would bypass it, and the persistent budget.
        context.settings = settings.with_changes(
            fresh=False, restart=settings.fresh or settings.restart, jobs=1, scheduler=None
        )
        context.cancellation = cancellation
        budget = context.budget = PersistentBudget(context.settings, store, job)
        try:
            with JobApplication(application, store, job, settings.fresh) as view, cancellation.activate():
                return _call_service(view, context, job.request)
        finally:
            budget.save_usage()
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        if cancellation.is_cancelled:
            return Outcome("queued")
        if isinstance(error, TradingAgentsError):
            return Outcome("failed", "\n".join([str(error), *getattr(error, "__notes__", ())]))
        _logger.exception("Job %s failed unexpectedly.", job.job_id)
        # The message of an unexpected error can contain anything, so only the log has it.
        return Outcome("failed", f"Unexpected {type(error).__name__}. The server's log has the traceback.")


def _call_service(application: Application, context: RunContext, request: requests.JobRequest) -> Outcome:
    # Imported on use, since a server should start without loading every service.
    result: Any
    match request:
        case requests.AnalysisRequest():
            from tradingagents.services.analysis import analyze_tickers

            result = analyze_tickers(application, context, request.tickers, request.date)
            if not result.records:
                context.cancellation.raise_if_cancelled()
                reasons = dict.fromkeys(map(str, result.failures.values()))
                return Outcome("failed", "\n".join(reasons))
        case requests.DailyRequest():
            from tradingagents.services.daily import run_daily

            result = run_daily(application, context, request.date, request.notify)
        case requests.BacktestRequest():
            from tradingagents.services.backtest import BacktestJob, BacktestRequest

            fields = request.model_dump(include=set(BacktestRequest.__dataclass_fields__))
            result = BacktestJob(application, context, BacktestRequest(**fields)).run_policies()
        case requests.MemoryBuildRequest():
            from tradingagents.services.memory_build import build_memory, select_build_tickers

            tickers = select_build_tickers(application, request.tickers, request.use_all)
            result = build_memory(application, context, tickers, **request.model_dump(exclude={"tickers", "use_all"}))
        case requests.MemoryScoreRequest():
            from tradingagents.services.scoring import score_memory

            result = score_memory(application, context, **request.model_dump())
        case requests.AskRequest():
            from tradingagents.services.ask import ask_about_run

            result = ask_about_run(application, context, request.run_id, request.question)
        case _:
            raise InputError(f"{type(request).__name__} is not a kind of job.")
    return Outcome("succeeded", result=result.to_json())
