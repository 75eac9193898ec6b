"""Runs tasks in threads, and isolates their errors."""

from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from tradingagents.domain.errors import TradingAgentsError

_MAX_WORKERS = 32


def run_tasks[Key: Hashable, T](
    tasks: Mapping[Key, Callable[[], T]], errors: dict[Key, TradingAgentsError], parallel: bool
) -> dict[Key, T]:
    """Return the result of each task that succeeds, by key and in the order of `tasks`.

    Args:
        tasks: The functions to call.
        errors: Receives the TradingAgentsError of each task that fails. Any other exception propagates.
        parallel: Whether to use a thread pool, which is faster only for I/O-bound tasks.
    """
    results = {}
    pool = ThreadPoolExecutor(_MAX_WORKERS)
    try:
        if parallel and len(tasks) > 1:
            tasks = {key: pool.submit(copy_context().run, task).result for key, task in tasks.items()}
        for key, task in tasks.items():
            try:
                results[key] = task()
            except TradingAgentsError as error:
                errors[key] = error
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, queued tasks must not start
    return results
