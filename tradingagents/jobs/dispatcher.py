"""Claims stored jobs and runs each in a thread.

A process owns a job while it holds the job's lock file. The operating system releases the lock when the process
dies, so a `running` job whose lock is free has crashed.
"""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from tradingagents.application import Application
from tradingagents.domain.errors import StorageError
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.infrastructure.storage import create_private_directory
from tradingagents.infrastructure.storage.permissions import PRIVATE_FILE_MODE
from tradingagents.jobs.attempt import Outcome, run_attempt
from tradingagents.jobs.events import EventBuffer
from tradingagents.jobs.records import Job
from tradingagents.jobs.schedule import Scheduler
from tradingagents.jobs.store import JobStore

MAX_CRASH_COUNT = 3
CLOSE_TIMEOUT_SECONDS = 2.0
ORIGIN_KEY = "origin"

_BUSY_POLL_SECONDS = 0.1
_IDLE_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5.0
_SCHEDULE_POLL_SECONDS = 10.0

_logger = logging.getLogger(__name__)


@dataclass
class _Worker:
    job: Job
    application: Application
    lock: BaseFileLock
    events: EventBuffer
    cancellation: CancellationToken = field(default_factory=CancellationToken)
    stopped: threading.Event = field(default_factory=threading.Event)


class Dispatcher:
    """Runs the jobs of `store` on `application`, at most `worker_count` at once, and polls `scheduler`.

    It runs only the jobs whose checkpoint ORIGIN_KEY equals `origin`, since each kind of server has its own settings.

    Attributes:
        application: Runs the jobs that start from now on.
    """

    def __init__(
        self,
        application: Application,
        store: JobStore,
        scheduler: Scheduler,
        worker_count: int,
        origin: str | None = None,
    ) -> None:
        self.application, self._store, self._scheduler = application, store, scheduler
        self._worker_count, self._origin = worker_count, origin
        self._workers: dict[str, _Worker] = {}
        self._wakeup, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name="job-dispatcher", daemon=True)

    def start(self) -> None:
        """Start the dispatcher's thread, unless it was started before."""
        if self._thread.ident is None:
            self._thread.start()

    def notify_change(self) -> None:
        """Make the dispatcher read the store now, and not at its next poll."""
        self._wakeup.set()

    def cancel_worker(self, job_id: str) -> None:
        """Cancel the token of `job_id`, if this process runs it."""
        if worker := self._workers.get(job_id):
            worker.cancellation.cancel()

    def is_using(self, application: Application) -> bool:
        """Return whether a running job uses `application`."""
        return any(worker.application is application for worker in list(self._workers.values()))

    def stop(self) -> bool:
        """Interrupt the running jobs and queue them again. Return whether there were any."""
        deadline = time.monotonic() + CLOSE_TIMEOUT_SECONDS
        self._stopping.set()
        self._wakeup.set()
        if self._thread.is_alive():
            self._thread.join(CLOSE_TIMEOUT_SECONDS)
        workers = list(self._workers.values())
        for worker in workers:
            worker.cancellation.cancel()
        for worker in workers:
            if not worker.stopped.wait(deadline - time.monotonic()):
                # So that the exit does not count as a crash. The lock excludes other processes until then.
                with suppress(StorageError):
                    self._store.set_status(worker.job.job_id, "queued")
        return bool(workers) or self._thread.is_alive()

    def _run_loop(self) -> None:
        next_schedule_check = 0.0
        while not self._stopping.is_set():
            try:
                if self._wakeup.is_set() or time.monotonic() >= next_schedule_check:
                    self._wakeup.clear()
                    next_schedule_check = time.monotonic() + _SCHEDULE_POLL_SECONDS
                    self._scheduler.submit_due_job(self.application.clock())
                for worker in list(self._workers.values()):
                    self._flush_events(worker)
                self._dispatch_jobs()
            except Exception:
                _logger.exception("The job dispatcher failed, and retries in %g seconds.", _RETRY_SECONDS)
                self._stopping.wait(_RETRY_SECONDS)
            if not self._stopping.is_set():
                self._wakeup.wait(_BUSY_POLL_SECONDS if self._workers else _IDLE_POLL_SECONDS)

    def _dispatch_jobs(self) -> None:
        for job in self._store.list_unfinished():
            if job.job_id in self._workers:
                if job.is_cancel_requested:
                    self.cancel_worker(job.job_id)
            elif (job.status == "running" or self._has_capacity(job)) and self._may_claim(job):
                self._try_start(job.job_id)

    def _may_claim(self, job: Job) -> bool:
        # Claiming a crashed job whose cancellation was requested only marks it as cancelled.
        return job.is_cancel_requested or self._store.get_checkpoint(job.job_id, ORIGIN_KEY) == self._origin

    def _has_capacity(self, job: Job) -> bool:
        jobs = [job, *(worker.job for worker in list(self._workers.values()))]
        # A last attempt runs alone, so that one job's crashes do not fail the jobs that ran beside it.
        is_last_attempt = any(item.crash_count == MAX_CRASH_COUNT - 1 for item in jobs)
        return not self._stopping.is_set() and len(jobs) <= (1 if is_last_attempt else self._worker_count)

    def _try_start(self, job_id: str) -> None:
        lock_directory = self._store.directory / "locks"
        create_private_directory(lock_directory)
        lock = FileLock(lock_directory / f"{job_id}.lock", mode=PRIVATE_FILE_MODE, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return
        try:
            job = self._claim_job(job_id)
        except BaseException:
            _release_lock(lock)
            raise
        if job.status != "running":
            _release_lock(lock)
            if job.is_finished:
                self._store.delete_marker(job_id)
            return
        events = EventBuffer(includes_roles=job.kind != "backtest")
        worker = self._workers[job_id] = _Worker(job, self.application, lock, events)
        if self._stopping.is_set():
            worker.cancellation.cancel()
        threading.Thread(target=self._run_worker, args=(worker,), name=f"job-{job_id}", daemon=True).start()

    def _claim_job(self, job_id: str) -> Job:
        store = self._store
        with store.database.transaction():
            if store.get_job(job_id).status == "running":
                store.record_crash(job_id)
            job = store.get_job(job_id)
            # Two runs of one morning would overwrite each other's record.
            is_blocked = job.kind == "daily" and any(
                other.kind == "daily" and other.status == "running" for other in store.list_unfinished()
            )
            if job.is_cancel_requested:
                store.set_status(job_id, "cancelled")
            elif store.is_restored(job_id):
                store.set_status(job_id, "cancelled", "The job was restored from a backup. Submit it again to run it.")
            elif job.crash_count >= MAX_CRASH_COUNT:
                error = f"The process died {job.crash_count} times while this job ran, so it is not retried."
                store.set_status(job_id, "failed", error)
            elif self._has_capacity(job) and not is_blocked:
                store.set_status(job_id, "running")
            return store.get_job(job_id)

    def _run_worker(self, worker: _Worker) -> None:
        try:
            try:
                outcome = run_attempt(worker.application, self._store, worker.job, worker.cancellation, worker.events)
            except KeyboardInterrupt:  # raised in every job while the process handles Ctrl-C
                self._stopping.set()
                outcome = Outcome("queued")
            self._save_outcome(worker, outcome)
        except Exception:
            _logger.exception("The outcome of job %s was not stored, which counts as a crash.", worker.job.job_id)
        finally:
            _release_lock(worker.lock)
            del self._workers[worker.job.job_id]
            worker.stopped.set()
            self._wakeup.set()

    def _save_outcome(self, worker: _Worker, outcome: Outcome) -> None:
        store, job_id = self._store, worker.job.job_id
        with store.database.transaction():
            self._flush_events(worker)
            is_cancelled = outcome.status == "queued" and store.get_job(job_id).is_cancel_requested
            store.set_status(job_id, "cancelled" if is_cancelled else outcome.status, outcome.error, outcome.result)
        if is_cancelled or outcome.status != "queued":
            store.delete_marker(job_id)

    def _flush_events(self, worker: _Worker) -> None:
        if worker.events.list_rows():
            # Listed again inside the transaction, so that no event is stored after the final status.
            with self._store.database.transaction():
                rows = worker.events.list_rows()
                self._store.add_events(worker.job.job_id, rows)
                worker.events.remove_rows(rows)


def _release_lock(lock: BaseFileLock) -> None:
    # Deleted first: filelock rejects a lock that it obtains on an unlinked file, so there is never a second owner.
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
