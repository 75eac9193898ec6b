"""SQLite files that are complete after every commit.

A store uses a rollback journal, so a commit is in the database file itself, however the process ends.
Only a backtest's working databases use a write-ahead log, which needs fewer fsync calls per commit.
"""

import re
import sqlite3
import threading
import weakref
from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from tradingagents.infrastructure.storage.errors import (
    CorruptDatabaseError,
    check_format_version,
    translate_storage_errors,
)
from tradingagents.infrastructure.storage.files import lock_file, write_atomically
from tradingagents.infrastructure.storage.permissions import restrict_to_owner

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BUSY_TIMEOUT_SECONDS = 120
_BACKTEST_DIRECTORY = re.compile(r"/backtests/[0-9a-f]{12,}/")
_SIDECAR_SUFFIXES = ("-wal", "-shm", "-journal")
_FORMAT_OFFSET, _ROLLBACK_FORMAT = 18, b"\x01\x01"  # in SQLite's file header

# One item for each open connection. It is global because POSIX file locks belong to the process.
_open_paths: list[str] = []


def to_seconds(instant: datetime) -> int:
    """Return the time-zone-aware `instant` as whole seconds since the Unix epoch."""
    return int((instant - _EPOCH).total_seconds())


def from_seconds(seconds: int) -> datetime:
    """Return the UTC datetime that is `seconds` after the Unix epoch."""
    return _EPOCH + timedelta(seconds=seconds)


def build_append_only_triggers(*tables: str) -> str:
    """Return the SQL of triggers that abort any UPDATE or DELETE on `tables`."""
    return "".join(
        f"CREATE TRIGGER {table}_no_{operation} BEFORE {operation} ON {table} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END;"
        for table in tables
        for operation in ("update", "delete")
    )


class Database:
    """A SQLite file shared by threads and processes. Its format version is the number of applied migrations.

    The connection is closed by `close`, a `with` block, garbage collection or interpreter exit.

    Args:
        path: The file. A missing one is created atomically, with mode 0600.
        migrations: SQL scripts, oldest first.

    Raises:
        CorruptDatabaseError: The file is empty, truncated or corrupt, or has another schema.
        InputError: The file has a newer format version.
        StorageError: The file cannot be read or written.
    """

    def __init__(self, path: Path, migrations: Sequence[str]) -> None:
        self.path = path
        self._lock = threading.RLock()
        # A change of journal mode ignores the busy timeout, so openings are serialized.
        with translate_storage_errors(path), lock_file(Path(f"{path}.lock")):
            target = path.resolve()
            if not target.exists():
                _create_database(target, migrations)
            elif not target.stat().st_size:  # SQLite would initialize it, and delete its -wal file
                raise CorruptDatabaseError(path, "the file is empty")
            elif has_stale_wal(target):
                rename_sidecars(target)
            self._connection = sqlite3.connect(
                target, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            _open_paths.append(str(target))
            self._finalizer = weakref.finalize(self, _close_connection, self._connection, self._lock, target)
            try:
                version = self._validate_file(target, migrations)
                self._set_journal_mode(target)
                _apply_migrations(self._connection, migrations, version)
            except BaseException:
                self.close()  # a failed migration would otherwise retain its write lock
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _validate_file(self, target: Path, migrations: Sequence[str]) -> int:
        self._connection.execute("BEGIN")
        with self._connection:
            version: int = self.fetch_value("PRAGMA user_version")
            check_format_version(self.path, version, len(migrations))
            if version < 1 or not _get_expected_columns(tuple(migrations[:version])) <= _get_columns(self._connection):
                raise CorruptDatabaseError(self.path, "it does not have this store's tables")
            # SQLite detects missing pages, but pads an incomplete last page with zeros.
            if target.stat().st_size % self.fetch_value("PRAGMA page_size") and not _has_wal_frames(target):
                raise CorruptDatabaseError(self.path, "the file is truncated")
        return version

    def _set_journal_mode(self, target: Path) -> None:
        if _BACKTEST_DIRECTORY.search(self.path.as_posix()):
            self._connection.execute("PRAGMA journal_mode = WAL")
            return
        # Without spilling, a long transaction neither blocks readers nor changes the file before its commit.
        self._connection.execute("PRAGMA cache_spill = OFF")
        if self.fetch_value("PRAGMA journal_mode") == "wal":  # written by a release that also used the umask's mode
            for suffix in ("", *_SIDECAR_SUFFIXES):
                restrict_to_owner(Path(f"{target}{suffix}"))
            try:
                self._connection.execute("PRAGMA journal_mode = DELETE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:  # open elsewhere: a later opening converts it
                    raise

    def fetch_rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Return every row of the query `sql` with `parameters` bound, or raise StorageError."""
        with self._lock, translate_storage_errors(self.path):
            return self._connection.execute(sql, parameters).fetchall()

    def fetch_value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """Return the first value of the query `sql` with `parameters`, None for no rows, or raise StorageError."""
        rows = self.fetch_rows(sql, parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Generator[sqlite3.Connection]:
        """Yield the connection in a write transaction, which an exception rolls back. Nested calls share it.

        Raises:
            StorageError: A statement or the commit fails.
        """
        with self._lock:
            if self._connection.in_transaction:
                yield self._connection
                return
            with translate_storage_errors(self.path):
                self._connection.execute("BEGIN IMMEDIATE")
                with self._connection:
                    yield self._connection

    def close(self) -> None:
        """Close the connection. Further calls do nothing."""
        self._finalizer()


def _close_connection(connection: sqlite3.Connection, lock: threading.RLock, path: Path) -> None:
    # At exit a daemon thread may hold the lock indefinitely; SQLite rolls its transaction back.
    if not lock.acquire(timeout=5):
        return
    try:
        # SQLite itself checkpoints only when the last connection closes. After a failure the log stays valid.
        with suppress(sqlite3.Error, OSError):
            if _has_wal_frames(path):
                connection.execute("PRAGMA busy_timeout = 2000")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.close()
        _open_paths.remove(str(path))
    finally:
        lock.release()


def _create_database(path: Path, migrations: Sequence[str]) -> None:
    rename_sidecars(path)
    with (
        write_atomically(path) as temporary_path,
        closing(sqlite3.connect(temporary_path, isolation_level=None)) as connection,
    ):
        connection.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")  # synced on replace
        _apply_migrations(connection, migrations, 0)


def _apply_migrations(connection: sqlite3.Connection, migrations: Sequence[str], version: int) -> None:
    for new_version, script in enumerate(migrations[version:], version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {new_version}; COMMIT;")


def _get_columns(connection: sqlite3.Connection) -> frozenset[tuple[str, str]]:
    sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    return frozenset(connection.execute(sql))


@lru_cache(maxsize=32)
def _get_expected_columns(migrations: tuple[str, ...]) -> frozenset[tuple[str, str]]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        _apply_migrations(connection, migrations, 0)
        return _get_columns(connection)


def _has_wal_frames(path: Path) -> bool:
    try:
        return Path(f"{path}-wal").stat().st_size > 0
    except FileNotFoundError:
        return False


def has_stale_wal(path: Path) -> bool:
    """Return whether the database at `path` uses a rollback journal, but has a non-empty write-ahead log."""
    # Closing any descriptor of a file releases the process's POSIX locks on it, so an open database is not read.
    if not _has_wal_frames(path) or str(path) in _open_paths:
        return False
    with path.open("rb") as file:
        file.seek(_FORMAT_OFFSET)
        return file.read(len(_ROLLBACK_FORMAT)) == _ROLLBACK_FORMAT


def rename_sidecars(path: Path) -> None:
    """Rename the log files of a moved or overwritten database at `path`, so that SQLite does not apply them."""
    for suffix in _SIDECAR_SUFFIXES:
        with suppress(FileNotFoundError):
            restrict_to_owner(Path(f"{path}{suffix}").replace(f"{path}.orphaned{suffix}"))
