"""Runs tasks on Dask: on the workers of an existing scheduler, or on a local cluster started for the job."""

import logging
import os
import pickle
import time
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import dask.config
import distributed
from distributed.comm.core import CommClosedError

from tradingagents import __version__
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.events import ProgressCallback
from tradingagents.domain.text import quote_input
from tradingagents.infrastructure.dask import ResourceFactory
from tradingagents.infrastructure.dask.worker import EventForwarder, WorkerJob, execute_task
from tradingagents.infrastructure.dask.worker_settings import (
    LOCAL_SECRETS_KEY,
    LocalSecrets,
    WorkerSettings,
    get_secret_urls,
)
from tradingagents.settings import Settings, get_env_name

CONNECT_TIMEOUT_SECONDS = 10.0
WORKER_TIMEOUT_SECONDS = 60.0

# Always passed: without a host, Dask listens on every interface and probes a public address to find its own.
_LOOPBACK = "127.0.0.1"
_NO_HTTP_ROUTES: dict[str, Any] = {"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []}
_POLL_SECONDS = 0.5
_PREFETCH_PER_THREAD = 4
_RESUME_ADVICE = "Completed work is saved, so a rerun resumes from it."


class DaskExecutor:
    """An Executor that submits the tasks of `job` through `client`, and calls `check_cancelled` while it waits."""

    def __init__(self, client: Any, job: WorkerJob, check_cancelled: Callable[[], None]) -> None:
        self.prefetch_count = _PREFETCH_PER_THREAD * job.parallel_task_count
        self._client = client
        self._job = job
        self._check_cancelled = check_cancelled

    def submit_task[T](self, task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Schedule `task(resources, *arguments)`. Return a function that returns its result or raises its error.

        Raises:
            TradingAgentsError: The scheduler or the workers were lost. The returned function raises this too.
        """
        payload = pickle.dumps((self._job, task, arguments))
        with self._translate_cluster_errors():
            future = self._client.submit(execute_task, payload, key=f"{task.__name__.strip('_')}-{uuid.uuid4().hex}")
        return partial(self._get_result, future)

    def forward_progress(self, progress: ProgressCallback) -> ProgressCallback:
        """Return a picklable proxy for `progress`, which is then called from Dask's event loop."""
        self._client.subscribe_topic(self._job.id, lambda event: progress(*event[1]))
        return EventForwarder(self._job.id)

    def _get_result(self, future: Any) -> Any:
        with self._translate_cluster_errors():
            result, error = pickle.loads(self._wait_for_payload(future))
        if error:
            raise error
        return result

    def _wait_for_payload(self, future: Any) -> Any:
        # Dask has no timeout for a cluster that has lost all its workers.
        last_worker_time = time.monotonic()
        while True:
            try:
                return future.result(_POLL_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
            self._check_cancelled()
            if self._client.nthreads():
                last_worker_time = time.monotonic()
            elif time.monotonic() - last_worker_time > WORKER_TIMEOUT_SECONDS:
                raise TradingAgentsError(f"The Dask scheduler has lost all its workers. {_RESUME_ADVICE}")

    @contextmanager
    def _translate_cluster_errors(self) -> Generator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise TradingAgentsError(
                f"Every worker that ran a task died, possibly out of memory. {_RESUME_ADVICE}"
            ) from None
        except Exception as error:
            is_disconnected = isinstance(error, CancelledError | CommClosedError)
            if is_disconnected or self._client.status != "running":
                raise TradingAgentsError(f"The connection to the Dask scheduler was lost. {_RESUME_ADVICE}") from None
            raise


@contextmanager
def connect_executor(
    settings: Settings, task_count: int, create_resources: ResourceFactory[Any], check_cancelled: Callable[[], None]
) -> Generator[DaskExecutor]:
    """Yield an executor on `settings.scheduler`, or else on a local cluster that is stopped afterwards.

    Args:
        settings: Selects the scheduler or the number of local processes, and is sent to the workers.
        task_count: The maximum number of local processes that the job can use.
        create_resources: Creates the first argument of the tasks on a worker.
        check_cancelled: Called while a result is awaited. It raises to abandon the wait.

    Raises:
        TradingAgentsError: The scheduler is unreachable, or has no workers.
    """
    with ExitStack() as exit_stack:
        exit_stack.enter_context(_suppress_dask_logs())
        process_count = min(settings.jobs, task_count)
        address = settings.scheduler or exit_stack.enter_context(_start_local_cluster(settings, process_count))
        client = _connect_client(address)
        exit_stack.callback(client.close)
        try:
            client.wait_for_workers(1, CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise TradingAgentsError(f"The Dask scheduler at {quote_input(address, 80)} has no workers.") from None
        thread_count = max(sum(client.nthreads().values()), 1)
        worker_settings = WorkerSettings.from_settings(settings)
        job = WorkerJob(uuid.uuid4().hex, __version__, worker_settings, create_resources, thread_count)
        yield DaskExecutor(client, job, check_cancelled)


def _connect_client(address: str) -> Any:
    try:
        # Not the default client, which a host program's own Dask code would start to use.
        return distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError, ValueError, TypeError, RuntimeError, AssertionError:
        raise TradingAgentsError(
            f"No Dask scheduler answers at {quote_input(address, 80)}. "
            f"Start it, or unset scheduler ({get_env_name('scheduler')})."
        ) from None


@contextmanager
def _start_local_cluster(settings: Settings, process_count: int) -> Generator[str]:
    original_environment = dict(os.environ)
    secrets = LocalSecrets(get_secret_urls(settings), settings.credentials.sources)
    try:
        with (
            dask.config.set(_NO_HTTP_ROUTES),
            distributed.LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=process_count,
                threads_per_worker=1,
                processes=True,
                host=_LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
                memory_limit=0,  # an equal share of memory would pause a worker that has loaded a large memory bank
                preload=[execute_task.__module__],
                silence_logs=logging.CRITICAL,
                config=dask.config.config | {LOCAL_SECRETS_KEY: secrets},
            ) as cluster,
        ):
            yield cluster.scheduler_address
    finally:
        # Dask itself writes its workers' thread limits to os.environ, where they would slow later subprocesses.
        for name in (*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED", "__DASK_PARENT_PID"):
            os.environ.pop(name, None)
            os.environ.update({name: original_environment[name]} if name in original_environment else {})


@contextmanager
def _suppress_dask_logs() -> Generator[None]:
    # Dask logs a traceback for each failure that it recovers from, or that DaskExecutor reports as an error.
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)
