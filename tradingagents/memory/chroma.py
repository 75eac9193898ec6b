"""Safe access to a Chroma directory.

Chroma corrupts a directory that two processes write, returns stale data in a process that stays open beside a writer,
and may not survive SIGKILL. So each operation takes a lock, opens the directory, closes it, and writes a manifest of
its files (`<directory>.seal`). An index that does not match its manifest is deleted and rebuilt. Only Chroma's own
files are deleted, and a Chroma database that the user created is never opened for writing.
"""

import json
import re
import sqlite3
import threading
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from tradingagents.domain.errors import StorageError, TradingAgentsError
from tradingagents.domain.memory import MEMORY_ROLES, SHARED
from tradingagents.infrastructure.storage import (
    DISK_FULL_ADVICE,
    create_private_directory,
    create_private_file,
    lock_file,
    restrict_to_owner,
    translate_storage_errors,
)
from tradingagents.memory.index import EPISODES

# Release 0.1.0 also wrote `trades`.
_COLLECTIONS = {*MEMORY_ROLES, SHARED, EPISODES, "trades"}
_DATABASE_NAME = "chroma.sqlite3"
_INDEX_FILE_PATTERN = re.compile(
    r"chroma\.sqlite3(-journal|-wal|-shm)?"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/((data_level0|header|length|link_lists)\.bin|index_metadata\.pickle)"
)

# Chroma's table of open clients is shared by the process and has no lock of its own.
_CLIENT_LOCK = threading.RLock()


class _ChromaError(Exception):
    pass


@contextmanager
def _translate_chroma_errors() -> Generator[None]:
    """Chroma raises its own errors, built-in errors, and Rust panics, which do not derive from Exception."""
    try:
        yield
    except TradingAgentsError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:
        raise _ChromaError(str(error) or type(error).__name__) from error


def open_collection(client: Any, name: str) -> Any:
    """Return the collection `name` of the Chroma `client`, and create it if it is missing."""
    # The vectors are of unit length, so the inner product is the cosine and they are stored as given.
    configuration = {"hnsw": {"space": "ip", "ef_search": 200}}
    return client.get_or_create_collection(name, configuration=configuration, embedding_function=None)


class ChromaDirectory:
    """A Chroma index on the local disk.

    Args:
        directory: The index directory. If it holds the user's own Chroma database, the sibling directory
            `tradingagents-<name>` is used instead.
        model: The embedding model's name. An index of another model is rebuilt.
    """

    def __init__(self, directory: Path, model: str) -> None:
        self._directory = directory
        self._fallback_directory = directory.with_name(f"tradingagents-{directory.name}")
        self._lock_path = directory.with_suffix(".lock")
        self._model = model

    @property
    def _manifest_path(self) -> Path:
        return self._directory.with_suffix(".seal")

    def with_collection[T](self, collection: str, operation: Callable[[Any], T]) -> T:
        """Return the result of `operation` on `collection`. After a failure it is retried once, on an empty index.

        Raises:
            StorageError: The retry failed, or the directory is not usable.
        """
        try:
            with _CLIENT_LOCK, lock_file(self._lock_path):
                if not self._matches_manifest():
                    self._select_directory()
                    if not self._matches_manifest():
                        self._delete_index_files()
                try:
                    return self._run_operation(collection, operation)
                except _ChromaError:
                    self._delete_index_files()
                    return self._run_operation(collection, operation)
        except (_ChromaError, OSError) as error:
            cause = str(error).rstrip(".")
            raise StorageError(f"Cannot use the index in {self._directory}: {cause}. {DISK_FULL_ADVICE}") from error

    def clear(self) -> None:
        """Delete the index files and no others. Raises StorageError if that fails."""
        with _CLIENT_LOCK, lock_file(self._lock_path), translate_storage_errors(self._directory):
            self._select_directory()
            self._delete_index_files()

    def _matches_manifest(self) -> bool:
        return self._manifest_path.is_file() and self._manifest_path.read_bytes() == self._build_manifest()

    def _select_directory(self) -> None:
        if self._fallback_directory.with_suffix(".seal").exists() or self._has_foreign_data():
            self._directory = self._fallback_directory
            if self._has_foreign_data():
                raise StorageError(f"{self._directory} has data that TradingAgents did not create. Move it elsewhere.")

    def _has_foreign_data(self) -> bool:
        if self._directory.exists() and not self._directory.is_dir():
            return True
        if not self._manifest_path.exists():
            return bool(self._list_index_files())
        # `immutable` takes no lock and rolls back no journal. With a manifest, an unreadable database is corrupt.
        uri = f"{(self._directory / _DATABASE_NAME).absolute().as_uri()}?mode=ro&immutable=1"
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as connection:
            return not {name for (name,) in connection.execute("SELECT name FROM collections")} <= _COLLECTIONS
        return False

    def _run_operation[T](self, collection: str, operation: Callable[[Any], T]) -> T:
        create_private_file(self._manifest_path)  # first, so that the files left by SIGKILL count as this index's
        create_private_directory(self._directory)
        create_private_file(self._directory / _DATABASE_NAME)
        try:
            with _translate_chroma_errors(), closing(self._open_client()) as client:
                result = operation(open_collection(client, collection))
        finally:
            for path in self._list_index_files():  # Chroma creates them with the umask's mode
                restrict_to_owner(path)
                if path.parent != self._directory:
                    restrict_to_owner(path.parent)
        self._manifest_path.write_bytes(self._build_manifest())
        return result

    def _open_client(self) -> Any:
        import chromadb
        from chromadb.api.shared_system_client import SharedSystemClient
        from chromadb.config import Settings

        try:
            # Chroma would read its own settings from the working directory's .env file.
            settings = Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]
            return chromadb.PersistentClient(self._directory, settings)
        except BaseException:
            # Chroma caches a client that failed to start, and would return it for this directory again.
            # Its public method clears the whole cache, including the host program's clients.
            for table in ("_identifier_to_system", "_identifier_to_refcount"):
                getattr(SharedSystemClient, table, {}).pop(str(self._directory), None)
            raise

    def _list_index_files(self) -> list[Path]:
        paths = sorted([*self._directory.glob("*"), *self._directory.glob("*/*")])
        return [path for path in paths if _INDEX_FILE_PATTERN.fullmatch(path.relative_to(self._directory).as_posix())]

    def _build_manifest(self) -> bytes:
        files = [(path, path.stat()) for path in self._list_index_files()]
        entries = [
            (str(path.relative_to(self._directory)), status.st_size, status.st_mtime_ns) for path, status in files
        ]
        return json.dumps([self._model, entries]).encode()

    def _delete_index_files(self) -> None:
        paths = self._list_index_files()
        for path in paths:
            path.unlink()
        for directory in {path.parent for path in paths} - {self._directory}:
            if not any(directory.iterdir()):
                directory.rmdir()
