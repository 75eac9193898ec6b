"""A reply cache shared through Redis. Each reply that a process uses is also stored in its SQLite cache."""

from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tradingagents.infrastructure.cancellation import POLL_SECONDS, CancellationToken
from tradingagents.infrastructure.redis_connection import KEY_PREFIX, RedisConnection
from tradingagents.llm.cache import ReplyCache
from tradingagents.settings import Settings

_ENTRY_TTL_SECONDS = 24 * 3600
_LOCK_TTL_SECONDS = 900

# Acquires the lock if it is free, or if its owner is the dead process ARGV[2]. Otherwise returns the owner.
_ACQUIRE_SCRIPT = """
local owner = redis.call('GET', KEYS[1])
if owner and owner ~= ARGV[2] then return owner end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[3])
"""


class SharedReplyCache(ReplyCache):
    """The cache of `settings`, extended through `redis` to processes with other cache directories.

    While Redis is unreachable, it behaves as a `ReplyCache`.
    """

    def __init__(self, settings: Settings, redis: RedisConnection) -> None:
        super().__init__(settings)
        self._redis = redis

    @contextmanager
    def lock_key(self, key: str, cancellation: CancellationToken) -> Generator[None]:
        """Lock `key` as `ReplyCache.lock_key` does, and also in Redis."""
        lock_name = f"{KEY_PREFIX}asking:{key}"
        with super().lock_key(key, cancellation):
            while self._redis.try_command(partial(self._acquire_or_get_owner, lock_name)):
                cancellation.sleep_for(POLL_SECONDS)
            try:
                yield
            finally:
                self._redis.try_command(lambda client: client.delete(lock_name))

    def get_entry(self, key: str) -> bytes | None:
        """Return the entry of `key` from SQLite or else from Redis, or None. One from Redis is copied to SQLite."""
        entry = super().get_entry(key)
        if entry is None:
            entry = self._redis.try_command(lambda client: client.get(f"{KEY_PREFIX}reply:{key}"))
            if entry is not None:
                super().put_entry(key, entry.decode(errors="replace"))
        return entry

    def put_entry(self, key: str, entry: str) -> None:
        """Store `entry` under `key` in SQLite and in Redis. Raises StorageError if SQLite cannot be written."""
        super().put_entry(key, entry)
        self._redis.try_command(lambda client: client.set(f"{KEY_PREFIX}reply:{key}", entry, ex=_ENTRY_TTL_SECONDS))

    def _acquire_or_get_owner(self, lock_name: str, client: Any) -> bytes | None:
        acquire = partial(client.eval, _ACQUIRE_SCRIPT, 1, lock_name, self._redis.get_process_name())
        owner: bytes | None = acquire("", _LOCK_TTL_SECONDS)
        if owner and not self._redis.is_process_alive(owner):
            owner = acquire(owner, _LOCK_TTL_SECONDS)
        return owner
