"""Copying and replacing SQLite databases that other processes may have open."""

import shutil
import sqlite3
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from tradingagents.domain.errors import StorageError
from tradingagents.infrastructure.storage import (
    CorruptDatabaseError,
    lock_file,
    translate_storage_errors,
    write_atomically,
)
from tradingagents.infrastructure.storage.database import has_stale_wal, rename_sidecars

_TIMEOUT_SECONDS = 120


def snapshot_databases(paths: Mapping[str, Path], output_directory: Path) -> dict[str, Path]:
    """Copy the databases in `paths`, all as of one instant, into `output_directory`. Writers wait for the copy.

    Returns:
        The path of each copy, under the same keys as `paths`.

    Raises:
        StorageError: A database is damaged or unreadable.
    """
    copies = {name: output_directory / f"{index}.sqlite" for index, name in enumerate(paths)}
    with ExitStack() as stack:
        readers = {}
        for path in paths.values():
            with translate_storage_errors(path, "read"):
                _prepare_file(path)
                readers[path] = stack.enter_context(_connect(path))
        _begin_simultaneous_reads(readers)
        for name, path in paths.items():
            with translate_storage_errors(path, "copy"), closing(sqlite3.connect(copies[name])) as copy:
                readers[path].backup(copy)
                readers[path].rollback()
    for name, path in paths.items():
        with translate_storage_errors(path, "read"), _connect(copies[name]) as copy:
            _check_integrity(copy, path)
    return copies


def check_database(path: Path) -> int:
    """Check the integrity of the database `path` and return its format version, or raise CorruptDatabaseError."""
    with translate_storage_errors(path, "read"):
        _prepare_file(path)
        with _connect(path) as connection:
            _check_integrity(connection, path)
            return int(connection.execute("PRAGMA user_version").fetchone()[0])


class GuardedDatabase:
    """A context manager for the intact database at `path`, which is overwritten only if unchanged since its opening.

    Raises:
        StorageError: The database cannot be read.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with translate_storage_errors(path, "read"), ExitStack() as stack:
            self._connection = stack.enter_context(_connect(path))
            self._data_version = _read_data_versions({path: self._connection})
            self._exit_stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit_stack.close()

    def try_overwrite(self, source: Path) -> bool:
        """Replace the content by that of `source` and close, or return False if another connection has committed.

        The write goes through SQLite, so it supersedes any write-ahead log, and open connections read the new content.

        Raises:
            StorageError: The database cannot be written, or another writer holds it past the timeout.
        """
        path, writer = self._path, self._connection

        def raise_if_busy(status: int, _remaining_pages: int, _total_pages: int) -> None:
            if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):  # Connection.backup would retry forever
                raise StorageError(
                    f"Cannot write {path}: another process has locked it for {_TIMEOUT_SECONDS} seconds."
                )

        with translate_storage_errors(path, "write"), self._exit_stack, _connect(source) as reader:
            writer.execute("BEGIN EXCLUSIVE")
            if _read_data_versions({path: writer}) != self._data_version:
                return False
            # Keeps the lock until the copy. With a write-ahead log, it would wait for every other connection to close.
            if writer.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
                writer.execute("PRAGMA locking_mode = EXCLUSIVE")
            writer.commit()
            reader.backup(writer, progress=raise_if_busy)
            writer.execute("PRAGMA busy_timeout = 1000")  # a long read delays only the checkpoint, not the commit
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return True


def install_database(source: Path, target: Path, label: str) -> Path | None:
    """Copy `source` to `target`, which is missing or damaged.

    The old database and its logs, if any, are renamed to `TARGET.damaged-LABEL`, where LABEL is `label`.

    Returns:
        The new path of the last renamed file, or None if there was none.

    Raises:
        StorageError: `target` cannot be written.
    """
    target = target.resolve()
    preserved_path = None
    with write_atomically(target) as temporary_path:
        shutil.copyfile(source, temporary_path)
        # The logs move first, since SQLite would apply them to the new file.
        for suffix in ("-shm", "-wal", "-journal", ""):
            if (path := Path(f"{target}{suffix}")).exists():
                preserved_path = path.replace(f"{target}.damaged-{label}{suffix}")
    return preserved_path


def _connect(path: Path) -> closing[sqlite3.Connection]:
    # mode=rw never creates the file, and unlike mode=ro it removes the -wal and -shm files on closing.
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return closing(sqlite3.connect(uri, uri=True, timeout=_TIMEOUT_SECONDS, isolation_level=None))


def _prepare_file(path: Path) -> None:
    if path.stat().st_size == 0:
        raise CorruptDatabaseError(path, "the file is empty")
    with lock_file(Path(f"{path}.lock")):
        if has_stale_wal(path.resolve()):
            rename_sidecars(path.resolve())


def _check_integrity(connection: sqlite3.Connection, path: Path) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        raise CorruptDatabaseError(path, "it fails SQLite's integrity check")


def _read_data_versions(readers: Mapping[Path, sqlite3.Connection]) -> list[int]:
    versions = []
    for path, connection in readers.items():
        with translate_storage_errors(path, "read"):
            versions.append(connection.execute("PRAGMA data_version").fetchone()[0])
    return versions


def _begin_simultaneous_reads(readers: Mapping[Path, sqlite3.Connection]) -> None:
    """Begin a read transaction on each database, such that all see the same instant.

    With a rollback journal, a reader excludes commits. With a write-ahead log it does not, so the transactions
    are retried until no such database had a commit while they began.
    """
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    with ExitStack() as stack:
        observers = {}  # inside a transaction data_version is constant, so other connections have to read it
        for path, connection in readers.items():
            with translate_storage_errors(path, "read"):
                if connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
                    observers[path] = stack.enter_context(_connect(path))
        while time.monotonic() < deadline:
            versions = _read_data_versions(observers)
            for path, connection in readers.items():
                with translate_storage_errors(path, "read"):
                    connection.execute("BEGIN")
                    connection.execute("SELECT count(*) FROM sqlite_schema").fetchall()
            if _read_data_versions(observers) == versions:
                return
            for connection in readers.values():
                connection.rollback()
    raise StorageError(f"The databases changed continuously for {_TIMEOUT_SECONDS} seconds. Run the command again.")
