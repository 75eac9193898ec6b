"""One lock file for each request in progress, so that processes that share a cache send an identical request once."""

import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from tradingagents.infrastructure.cancellation import POLL_SECONDS, CancellationToken
from tradingagents.infrastructure.storage import create_private_directory, translate_storage_errors
from tradingagents.infrastructure.storage.permissions import PRIVATE_FILE_MODE


class RequestLocks:
    """Exclusive locks by key, among threads and processes. A lock's file is deleted when it is released.

    Args:
        directory: Contains the lock files. Those that a killed process left are deleted here.
        max_count: The maximum number of locks that this object holds at once, each of which is an open file.
    """

    def __init__(self, directory: Path, max_count: int) -> None:
        self._directory = directory
        self._slots = threading.Semaphore(max_count)
        for path in directory.glob("*.lock"):
            with suppress(OSError):
                if lock := _try_acquire(path):
                    _delete_and_release(lock)

    @contextmanager
    def lock_key(self, key: str, cancellation: CancellationToken) -> Generator[None]:
        """Hold the lock of `key`, a hexadecimal digest, for the block. Any thread may exit the block.

        Raises:
            JobCancelledError: `cancellation` was cancelled during the wait.
            StorageError: The lock file cannot be created.
        """
        path = self._directory / f"{key}.lock"
        with cancellation.hold_semaphore(self._slots):
            with translate_storage_errors(path):
                create_private_directory(self._directory)
                while (lock := _try_acquire(path)) is None:
                    cancellation.sleep_for(POLL_SECONDS)
            try:
                yield
            finally:
                _delete_and_release(lock)


def _try_acquire(path: Path) -> BaseFileLock | None:
    lock = FileLock(path, mode=PRIVATE_FILE_MODE, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _delete_and_release(lock: BaseFileLock) -> None:
    # In this order: filelock rejects a lock that it obtains on an unlinked file, so there is never a second owner.
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()
