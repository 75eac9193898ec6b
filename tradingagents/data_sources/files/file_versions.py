"""Content digests that detect when a file or a directory changes."""

import hashlib
import os
import time
from functools import lru_cache
from pathlib import Path

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import compute_digest

_MAX_CACHED_DIGESTS = 4096
# Two writes within this interval can have the same timestamps.
_TIMESTAMP_RESOLUTION_NS = 2_000_000_000


class FileVersions:
    """Computes the versions of files and directories, and caches each until the status of its path changes."""

    def __init__(self) -> None:
        # The second argument is used only as part of the cache key.
        self._get_digest = lru_cache(_MAX_CACHED_DIGESTS)(lambda path, _status: _compute_path_digest(path))

    def get_version(self, path: Path) -> str:
        """Return a digest of the bytes or entry names of `path`, or "" if it does not exist.

        Raises:
            InputError: `path` is unreadable.
        """
        try:
            status = path.stat()
            if abs(time.time_ns() - status.st_ctime_ns) < _TIMESTAMP_RESOLUTION_NS:
                return _compute_path_digest(path)
            return self._get_digest(path, _get_signature(status))
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error

    @staticmethod
    def list_entry_statuses(directory: Path) -> frozenset[tuple[str, tuple[int, ...]]]:
        """Return the name of each entry of `directory`, with a file's times and size. No file is read."""
        if not directory.is_dir():
            return frozenset()
        with os.scandir(directory) as entries:
            return frozenset((entry.name, _get_signature(entry.stat()) if entry.is_file() else ()) for entry in entries)


def _get_signature(status: os.stat_result) -> tuple[int, ...]:
    # A copy can preserve the modification time, but not the change time.
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size


def _compute_path_digest(path: Path) -> str:
    if path.is_dir():
        return compute_digest(*sorted(entry.name for entry in path.iterdir()))
    if not path.is_file():
        return ""  # reading a pipe or a device would block or consume it
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
