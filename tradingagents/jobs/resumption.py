"""The budget, reply cache and run store that let a job resume without paying or recording twice."""

import copy
import json
import logging
import sqlite3
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast, override

from tradingagents.application import Application
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.run import RunRecord
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.jobs.records import Job
from tradingagents.jobs.store import JobStore
from tradingagents.llm.budget import Budget, Reservation
from tradingagents.llm.cache import ReplyCache
from tradingagents.llm.pool import ModelPool
from tradingagents.llm.providers import ModelSpec
from tradingagents.runs.analysis_store import RunStore
from tradingagents.settings import Settings

_logger = logging.getLogger(__name__)


class PersistentBudget(Budget):
    """A budget with the caps of `settings`, which starts at the usage of `job` and adds each paid call to `store`."""

    def __init__(self, settings: Settings, store: JobStore, job: Job) -> None:
        super().__init__(settings)
        self.total_usage = job.usage
        self._store, self._job_id = store, job.job_id
        self._unsaved_usage = Usage()

    @override
    def record_usage(self, spec: ModelSpec, usage: Usage) -> None:
        with self._condition:
            super().record_usage(spec, usage)
            self._unsaved_usage += usage
        if not usage.cached_calls:
            self.save_usage()

    @override
    def add_saved_usage(self, record_id: str, saved_usage: Usage) -> Usage:
        # `total_usage` includes the earlier attempts, and so does a record that one of them saved.
        key = f"usage:{record_id}"
        if checkpoint := self._store.get_checkpoint(self._job_id, key):
            saved_usage = Usage(**json.loads(checkpoint))
        else:
            self._store.set_checkpoint(self._job_id, key, json.dumps(asdict(saved_usage)))
        return super().add_saved_usage(record_id, saved_usage)

    def save_usage(self) -> None:
        """Store the usage that is not stored yet. A failure is only logged, so that a paid reply is still cached."""
        with self._condition:  # held during the write, so that `reserve_call` sees all usage as stored or unsaved
            try:
                if self._unsaved_usage.calls:
                    self._store.add_usage(self._job_id, self._unsaved_usage)
                self._unsaved_usage = Usage()
            except (TradingAgentsError, sqlite3.Error) as error:
                _logger.warning("The usage of job %s was not stored: %s", self._job_id, error)

    @override
    @contextmanager
    def reserve_call(
        self, spec: ModelSpec, request_text: str, max_output_tokens: int, cancellation: CancellationToken
    ) -> Generator[Reservation]:
        with self._condition:
            # A request of an interrupted attempt may have been answered after this attempt started.
            self.total_usage = self._store.get_job(self._job_id).usage + self._unsaved_usage
        with super().reserve_call(spec, request_text, max_output_tokens, cancellation) as reservation:
            if self._store.get_job(self._job_id).is_cancel_requested:  # possibly by another process
                cancellation.cancel()
            yield reservation


class JobApplication(Application):
    """A view of `parent` for one attempt of `job`. It owns no resource, and keeps its checkpoints in `store`.

    With `is_fresh`, the only cached replies are those that this job has paid for.
    """

    def __init__(self, parent: Application, store: JobStore, job: Job, is_fresh: bool) -> None:
        super().__init__(parent.settings, clock=lambda: parent.clock())
        self._application, self._store, self._job, self._is_fresh = parent, store, job, is_fresh

    @property
    @override
    def model_pool(self) -> ModelPool:
        if not self._is_fresh:
            return self._application.model_pool
        pool = copy.copy(self._application.model_pool)  # shares the clients and the limits
        pool.cache = cast(ReplyCache, _FreshReplyCache(pool.cache, self._store, self._job.job_id))
        return pool

    @property
    @override
    def run_store(self) -> RunStore:
        if self._job.kind != "analysis":  # `daily` itself skips the stocks that have a saved run
            return self._application.run_store
        return _IdempotentRunStore(self.settings.results_path, self._store, self._job.job_id)

    @override
    def get_base_rate_model(self) -> BaseRateModel:
        return self._application.get_base_rate_model()

    @override
    def _get_resource[T](self, name: str, open_resource: Callable[[], T]) -> T:
        return cast(T, getattr(self._application, name))


class _FreshReplyCache:
    """Reads only one job's replies, and writes them to the shared cache too."""

    def __init__(self, shared_cache: ReplyCache, store: JobStore, job_id: str) -> None:
        self._shared_cache, self._store, self._job_id = shared_cache, store, job_id
        self.lock_key, self.flush_pending = shared_cache.lock_key, shared_cache.flush_pending

    def get_entry(self, key: str) -> bytes | None:
        entry = self._store.get_checkpoint(self._job_id, f"reply:{key}")
        return None if entry is None else entry.encode()

    def put_entry(self, key: str, entry: str) -> None:
        try:
            self._store.set_checkpoint(self._job_id, f"reply:{key}", entry)
        finally:
            self._shared_cache.put_entry(key, entry)


class _IdempotentRunStore(RunStore):
    """Substitutes the run that an earlier attempt saved for a new run with the same ticker, date and decision."""

    def __init__(self, directory: Path, store: JobStore, job_id: str) -> None:
        super().__init__(directory)
        self._store, self._job_id = store, job_id
        self._substitutes: dict[str, RunRecord] = {}

    @override
    def save_record(self, record: RunRecord, reports: Mapping[str, str]) -> None:
        from tradingagents.reports.analysis_page import render_analysis_page
        from tradingagents.reports.markdown import render_analysis_markdown

        key = f"run:{record.ticker}:{record.briefing.market.date}"
        run_id = self._store.get_checkpoint(self._job_id, key)
        saved = self.load_record(run_id) if run_id and self.get_record_path(run_id).exists() else None
        if saved and saved.decision == record.decision:
            self._substitutes[record.id] = saved
            # The process may have died between the record and its reports.
            record = saved
            reports = {"report.md": render_analysis_markdown(saved), "report.html": render_analysis_page(saved)}
        else:
            self._store.set_checkpoint(self._job_id, key, record.id)
        super().save_record(record, reports)

    @override
    def serialize_record(self, record: RunRecord) -> dict[str, Any]:
        return super().serialize_record(self._substitutes.get(record.id, record))
