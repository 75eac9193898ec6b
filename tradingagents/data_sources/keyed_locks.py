"""Deduplication of concurrent downloads."""

import threading
from weakref import WeakValueDictionary


class KeyedLocks:
    """One lock per key, so that a download blocks only the threads that need its result. Unused locks are freed."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._registry_lock = threading.Lock()

    def get_lock(self, key: str) -> threading.Lock:
        """Return the lock of `key`."""
        with self._registry_lock:
            return self._locks.setdefault(key, threading.Lock())
