"""The resources that a worker caches between the tasks of a job."""

import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from cachetools import LRUCache

_MAX_CACHED_JOBS = 2


class JobResources:
    """The resources of one job. They are closed when neither the cache nor a running task refers to this object."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_open = False
        self._value: Any = None
        self._exit_stack = ExitStack()
        weakref.finalize(self, self._exit_stack.close)

    def get_or_create(self, create_resources: Callable[[], Any]) -> Any:
        """Return the result of the first successful call of `create_resources`, entered if it is a context manager."""
        with self._lock:
            if not self._is_open:
                value = create_resources()
                is_managed = isinstance(value, AbstractContextManager)
                self._value = self._exit_stack.enter_context(value) if is_managed else value
                self._is_open = True
            return self._value


class ResourceCache:
    """The resources of one worker's most recently used jobs. It is thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries = LRUCache[str, JobResources](_MAX_CACHED_JOBS)

    def get_entry(self, job_id: str) -> JobResources:
        """Return the entry of `job_id`, adding it if it is missing. A task holds a reference to it while it runs."""
        with self._lock:
            if job_id not in self._entries:
                self._entries[job_id] = JobResources()
            return self._entries[job_id]
