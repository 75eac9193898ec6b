"""The code that wraps each task on a Dask worker."""

import pickle
import signal
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.config
from distributed import get_worker, secede

from tradingagents import __version__
from tradingagents.domain import errors
from tradingagents.infrastructure.dask import ResourceFactory
from tradingagents.infrastructure.dask.resource_cache import ResourceCache
from tradingagents.infrastructure.dask.worker_settings import LOCAL_SECRETS_KEY, WorkerSettings
from tradingagents.infrastructure.shared_rate_limit import PARALLEL_TASK_COUNT

_PROGRESS_INTERVAL_SECONDS = 0.2
# The attribute of Dask's Worker object that holds its ResourceCache.
_CACHE_ATTRIBUTE = "tradingagents_resource_cache"


@dataclass(frozen=True)
class WorkerJob:
    """The description of a job, which is sent with each of its tasks.

    Attributes:
        id: The key of the job's cached resources, and the topic of its progress events.
        version: The caller's TradingAgents version, which the worker's must equal.
        settings: The job's settings, without secrets.
        create_resources: Creates the first argument of the job's tasks.
        parallel_task_count: The number of worker threads in the cluster.
    """

    id: str
    version: str
    settings: WorkerSettings
    create_resources: ResourceFactory[Any]
    parallel_task_count: int


def dask_setup(worker: object) -> None:
    """Ignore SIGINT in a local `worker`, since its parent handles Ctrl-C and stops it. Dask calls this on preload."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def execute_task(payload: bytes) -> bytes:
    """Run the pickled (job, task, arguments) in `payload`, and return the pickled (result, TradingAgentsError).

    Both are bytes so that Dask does not traverse them.
    """
    job, task, arguments = pickle.loads(payload)
    PARALLEL_TASK_COUNT.set(job.parallel_task_count)
    entry = vars(get_worker()).setdefault(_CACHE_ATTRIBUTE, ResourceCache()).get_entry(job.id)
    try:
        resources = entry.get_or_create(partial(_create_job_resources, job))
        return pickle.dumps((task(resources, *arguments), None))
    except errors.TradingAgentsError as error:
        # Subclasses in other modules have other constructor parameters, and would not unpickle.
        error_type = next(base for base in type(error).__mro__ if base.__module__ == errors.__name__)
        return pickle.dumps((None, error_type(str(error))))


def _create_job_resources(job: WorkerJob) -> Any:
    if job.version != __version__:
        raise errors.TradingAgentsError(f"A worker has TradingAgents {__version__}, and the caller has {job.version}.")
    return job.create_resources(job.settings.to_settings(dask.config.get(LOCAL_SECRETS_KEY, None)))


def release_worker_slot() -> None:
    """Remove the current I/O-bound task from the worker's thread pool, so that the worker can start another."""
    secede()  # type: ignore[no-untyped-call]


@dataclass
class EventForwarder:
    """A picklable ProgressCallback that publishes a task's progress to the Dask `topic`, at a limited rate."""

    topic: str
    _next_event_time: float = 0.0

    def __call__(self, task: str, completed_count: int, total_count: int) -> None:
        """Publish `completed_count` of `total_count` for `task`. Raises TradingAgentsError if it was cancelled."""
        worker = get_worker()
        # Dask cannot interrupt a running task, and a cancelled one must not make further paid calls.
        task_state = worker.state.tasks.get(worker.get_current_task())
        if task_state is None or task_state.state == "cancelled":
            raise errors.TradingAgentsError("The task was cancelled.")
        if completed_count == total_count or time.monotonic() >= self._next_event_time:
            self._next_event_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
            worker.log_event(self.topic, (task, completed_count, total_count))
