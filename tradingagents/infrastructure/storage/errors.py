"""Storage errors that name the file and the recovery step."""

import errno
import sqlite3
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from tradingagents.domain.errors import InputError, StorageError

_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

DISK_FULL_ADVICE = "If the disk is full, make room and run the command again; saved data is intact."


class CorruptDatabaseError(StorageError):
    """The database at `path` is corrupt, as `cause` describes. A retry cannot succeed."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({cause}). Restore it from a backup, or move it away to start an empty one."
        )
        self.path = path


def check_format_version(source: object, version: int, max_version: int) -> None:
    """Raise InputError, naming `source`, if its format `version` is above `max_version`."""
    if version > max_version:
        raise InputError(
            f"{source} has format version {version}, and this TradingAgents reads up to {max_version}. "
            "Upgrade TradingAgents to open it; nothing was changed."
        )


@contextmanager
def translate_storage_errors(path: Path, operation: str = "use") -> Generator[None]:
    """Translate the block's OSError or SQLite error into one that names `path` and the failed `operation`, a verb.

    Raises:
        CorruptDatabaseError: SQLite reports corruption.
        StorageError: Any other such error occurs.
    """
    try:
        yield
    except OSError as error:
        advice = f" {DISK_FULL_ADVICE}" if error.errno in _DISK_FULL_ERRNOS else ""
        raise StorageError(f"Cannot {operation} {path}: {error.strerror or error}.{advice}") from error
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the primary result code
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise CorruptDatabaseError(path, error) from error
        advice = f" {DISK_FULL_ADVICE}" if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) else ""
        raise StorageError(f"Cannot {operation} {path}: {error}.{advice}") from error
