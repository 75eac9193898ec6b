"""The job queue, which the web app and the MCP server share through the home's job database."""

from typing import Any, Self

from tradingagents.application import Application
from tradingagents.domain.inputs import parse_choice
from tradingagents.jobs.dispatcher import Dispatcher
from tradingagents.jobs.records import Job, JobEvent, JobNotFoundError, QueueFullError
from tradingagents.jobs.requests import REQUEST_TYPES, JobRequest
from tradingagents.jobs.schedule import Schedule, Scheduler
from tradingagents.jobs.store import MAX_STORED_JOBS, JobStore

__all__ = ["MAX_UNFINISHED_JOBS", "Job", "JobEvent", "JobNotFoundError", "JobQueue", "QueueFullError"]

MAX_UNFINISHED_JOBS = 50
DEFAULT_WORKER_COUNT = 4

_MAX_EVENT_ID = 2**63 - 1


class JobQueue:
    """Stores jobs and, between `start` and `close` or in a `with` block, runs them. All methods are thread-safe.

    Args:
        application: Runs the jobs. Its home has the database. Close the queue before the application.
        worker_count: The maximum number of jobs that this queue runs at once.

    Raises:
        StorageError: The database cannot be read or written. Every method can raise it.
    """

    def __init__(self, application: Application, worker_count: int = DEFAULT_WORKER_COUNT) -> None:
        self._application = application
        self._store = JobStore(application.settings.home, lambda: self._application.clock())
        self._scheduler = Scheduler(self._store)
        self._dispatcher = Dispatcher(application, self._store, self._scheduler, worker_count)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def start(self) -> None:
        """Start running queued jobs, interrupted jobs and the schedule."""
        self._dispatcher.start()

    def close(self) -> None:
        """Stop within about two seconds. Running jobs are queued again, and resume in the next started queue."""
        # An interrupted job may still receive a paid reply, so its database is left to garbage collection.
        if not self._dispatcher.stop():
            self._store.database.close()

    def set_application(self, application: Application) -> None:
        """Run later jobs on `application`, which has the same home. Running jobs keep the one that they started on."""
        self._application = self._dispatcher.application = application

    def is_using(self, application: Application) -> bool:
        """Return whether a running job uses `application`."""
        return self._dispatcher.is_using(application)

    def submit_job(self, request: JobRequest) -> Job:
        """Queue `request`, and return its job.

        Raises:
            InputError: An option of `request` is invalid for the settings.
            QueueFullError: MAX_UNFINISHED_JOBS jobs are queued or running.
        """
        request.to_options().apply_to(self._application.settings)
        with self._store.database.transaction():
            if len(self._store.list_unfinished()) >= MAX_UNFINISHED_JOBS:
                raise QueueFullError(
                    f"The queue has reached its limit of {MAX_UNFINISHED_JOBS} unfinished jobs. "
                    "Wait for one to finish, or cancel one."
                )
            job = self._store.add_job(request)
        self._dispatcher.notify_change()
        return job

    def get_job(self, job_id: str) -> Job:
        """Return the job `job_id`, or raise JobNotFoundError."""
        return self._store.get_job(job_id)

    def list_jobs(self, kind: str | None = None, limit: int = 50) -> list[Job]:
        """Return at most `limit` jobs of `kind`, or of all kinds, newest first. Raises InputError for a bad `kind`."""
        kind = None if kind is None else parse_choice(kind, REQUEST_TYPES, "job kind")
        return self._store.list_jobs(kind, max(0, min(limit, MAX_STORED_JOBS)))

    def cancel_job(self, job_id: str) -> Job:
        """Cancel `job_id` unless it has finished, and return it. Raises JobNotFoundError.

        A running job sends no further model call, and has the status `running` until it has stopped.
        """
        self._store.request_cancellation(job_id)
        self._dispatcher.cancel_worker(job_id)
        return self.get_job(job_id)

    def list_events(self, job_id: str, after_id: int = 0) -> list[JobEvent]:
        """Return the events of `job_id` with an id above `after_id`, oldest first. Raises JobNotFoundError.

        The last event of a finished job is its final status.
        """
        self.get_job(job_id)
        return self._store.list_events(job_id, max(0, min(after_id, _MAX_EVENT_ID)))

    def get_schedule(self) -> Schedule:
        """Return the schedule, which is disabled by default."""
        return self._scheduler.get_schedule(self._application.clock())

    def set_schedule(self, **changes: Any) -> Schedule:
        """Apply `changes`, which are fields of ScheduleOptions, and return the schedule. Raises InputError."""
        self._scheduler.update_options(changes, self._application.clock())
        self._dispatcher.notify_change()
        return self.get_schedule()
