"""One interface for running tasks, in this process or on Dask workers.

A task's first argument is the job's resources, which stay in the process that created them. Its other arguments
must be picklable. It must be idempotent, since it runs again if its worker dies.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Protocol

from tradingagents.domain.events import ProgressCallback
from tradingagents.infrastructure.dask import ResourceFactory
from tradingagents.infrastructure.extras import require_extra
from tradingagents.settings import Settings


class Executor(Protocol):
    """Runs the tasks of one job."""

    def submit_task[T](self, task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Schedule `task(resources, *arguments)`. Return a function that returns its result or raises its error."""

    def forward_progress(self, progress: ProgressCallback) -> ProgressCallback:
        """Return a proxy for `progress` that can be passed to a task."""

    @property
    def prefetch_count(self) -> int:
        """The number of tasks to submit before their results are needed."""


class _LocalExecutor[Resources]:
    prefetch_count = 0

    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def submit_task[T](self, task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        return partial(task, self._resources, *arguments)

    def forward_progress(self, progress: ProgressCallback) -> ProgressCallback:
        return progress


def uses_workers(settings: Settings, task_count: int) -> bool:
    """Return whether a job of `task_count` tasks runs on Dask workers under `settings`."""
    return task_count > 1 and (settings.jobs > 1 or bool(settings.scheduler))


def create_executor[Resources](
    settings: Settings,
    task_count: int,
    resources: Resources,
    create_resources: ResourceFactory[Resources],
    check_cancelled: Callable[[], None] = lambda: None,
) -> AbstractContextManager[Executor]:
    """Return an executor for `task_count` tasks: on Dask if `settings` select it, and otherwise in this process.

    Args:
        settings: Selects the workers, and is sent to them.
        task_count: The number of tasks that could run in parallel.
        resources: The first argument of each task in this process.
        create_resources: Creates that argument on a worker, which caches it for the job.
        check_cancelled: Called while a worker's result is awaited. It raises to abandon the wait.

    Raises:
        InputError: Workers are selected, and Dask is not installed.
    """
    if uses_workers(settings, task_count):
        return create_dask_executor(settings, task_count, create_resources, check_cancelled)
    return nullcontext(_LocalExecutor(resources))


def create_dask_executor(
    settings: Settings,
    task_count: int,
    create_resources: ResourceFactory[Any],
    check_cancelled: Callable[[], None] = lambda: None,
) -> AbstractContextManager[Executor]:
    """Return an executor that always uses Dask. The arguments and errors are those of `create_executor`."""
    require_extra("distributed", "Setting jobs or scheduler")
    from tradingagents.infrastructure.dask.cluster import connect_executor

    return connect_executor(settings, task_count, create_resources, check_cancelled)


def map_in_order[T](
    executor: Executor, task: Callable[..., T], argument_tuples: Iterable[tuple[Any, ...]]
) -> Iterator[Callable[[], T]]:
    """Submit `task` for each of `argument_tuples`, and yield the functions that return the results, in order.

    At most `executor.prefetch_count` tasks are submitted ahead of the consumer, which bounds the memory for results.
    """
    pending: deque[Callable[[], T]] = deque()
    for arguments in argument_tuples:
        pending.append(executor.submit_task(task, *arguments))
        if len(pending) > executor.prefetch_count:
            yield pending.popleft()
    while pending:
        yield pending.popleft()
