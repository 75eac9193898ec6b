"""The cache of model replies, which lets an interrupted analysis or a repeated backtest resume at no cost."""

import hashlib
import json
import threading
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.infrastructure.storage import Database
from tradingagents.llm.prompt import Prompt
from tradingagents.llm.providers import ModelSpec
from tradingagents.llm.request_locks import RequestLocks
from tradingagents.llm.urls import strip_userinfo
from tradingagents.settings import Settings

MIGRATIONS = ("CREATE TABLE replies (key TEXT PRIMARY KEY, entry TEXT NOT NULL)",)

# A call keeps its lock while it waits to retry, so there are more locks than concurrent requests.
_EXTRA_LOCK_COUNT = 32


def compute_cache_key(spec: ModelSpec, settings: Settings, prompt: Prompt, schema: dict[str, Any], sample: int) -> str:
    """Return the digest of every input that affects a reply. The user and password in the address do not.

    Args:
        spec: The model and its address.
        settings: The `temperature` and `max_tokens` of the request.
        prompt: The untrimmed prompt.
        schema: The reply's JSON schema.
        sample: The index that distinguishes repeats of the same request.
    """
    model = [spec.provider, strip_userinfo(spec.address or ""), spec.model]
    options = [settings.temperature, settings.max_tokens]
    request = [prompt.system, prompt.user, schema, sample]
    return hashlib.sha256(json.dumps([model, options, request]).encode()).hexdigest()


class ReplyCache:
    """Model replies in `replies.sqlite`, under the cache directory of `settings`.

    Raises:
        StorageError: The file is corrupt or cannot be written. It is never replaced, since its replies were paid for.
    """

    def __init__(self, settings: Settings) -> None:
        self._request_locks = RequestLocks(
            settings.cache_path / "reply-locks", settings.max_concurrent_calls + _EXTRA_LOCK_COUNT
        )
        self._database = Database(settings.cache_path / "replies.sqlite", MIGRATIONS)
        self._pending_entries: dict[str, str] = {}
        self._lock = threading.Lock()

    @contextmanager
    def lock_key(self, key: str, cancellation: CancellationToken) -> Generator[None]:
        """Lock `key` among all threads and processes that use this cache, so that its request is paid for once.

        Raises:
            JobCancelledError: `cancellation` was cancelled during the wait.
            StorageError: The lock file cannot be created.
        """
        with self._request_locks.lock_key(key, cancellation):
            yield

    def get_entry(self, key: str) -> bytes | None:
        """Return the entry of `key`, or None. It is bytes because a corrupt entry may not be valid text."""
        self.flush_pending()
        sql = "SELECT CAST(entry AS BLOB) FROM replies WHERE key = ?"
        entry: bytes | None = self._database.fetch_value(sql, (key,))
        return entry

    def put_entry(self, key: str, entry: str) -> None:
        """Store `entry` under `key`. If the write raises StorageError, the entry stays pending in memory."""
        with self._lock:
            self._pending_entries[key] = entry
        self.flush_pending()

    def flush_pending(self) -> None:
        """Write the pending entries or raise StorageError, so that no reply is paid for while none can be stored."""
        with self._lock:
            if self._pending_entries:
                with self._database.transaction() as connection:
                    connection.executemany(
                        "INSERT OR REPLACE INTO replies VALUES (?, ?)", self._pending_entries.items()
                    )
                self._pending_entries.clear()

    def close(self) -> None:
        """Close the database."""
        self._database.close()
