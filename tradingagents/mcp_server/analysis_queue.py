"""The MCP server's view of the home's job queue."""

from datetime import datetime
from typing import override

from tradingagents.application import Application
from tradingagents.jobs.dispatcher import ORIGIN_KEY, Dispatcher
from tradingagents.jobs.queue import DEFAULT_WORKER_COUNT, Job, JobNotFoundError, JobQueue
from tradingagents.jobs.requests import JobRequest
from tradingagents.jobs.schedule import Scheduler

_ORIGIN = "mcp"


class AnalysisQueue(JobQueue):
    """A queue on `application` that runs only the jobs that an MCP server submitted, and shows only analyses.

    The schedule and the web app's jobs can place paper orders, so they are left to `serve`.
    """

    def __init__(self, application: Application) -> None:
        super().__init__(application)
        self._dispatcher = Dispatcher(
            application, self._store, _DisabledScheduler(self._store), DEFAULT_WORKER_COUNT, _ORIGIN
        )

    @override
    def submit_job(self, request: JobRequest) -> Job:
        with self._store.database.transaction():
            job = super().submit_job(request)
            self._store.set_checkpoint(job.job_id, ORIGIN_KEY, _ORIGIN)
        self._dispatcher.notify_change()
        return job

    @override
    def get_job(self, job_id: str) -> Job:
        job = super().get_job(job_id)
        if job.kind != "analysis":
            raise JobNotFoundError(f"Job {job.job_id} is not an analysis.")
        return job

    @override
    def cancel_job(self, job_id: str) -> Job:
        return super().cancel_job(self.get_job(job_id).job_id)


class _DisabledScheduler(Scheduler):
    @override
    def submit_due_job(self, now: datetime) -> None:
        return None
