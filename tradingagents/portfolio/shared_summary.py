"""A Redis cache of an account's summary."""

import socket
from collections.abc import Callable
from pathlib import Path

from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.redis_connection import KEY_PREFIX, RedisConnection

_TTL_SECONDS = 60


class SharedSummary:
    """Caches the summary of the ledger at `ledger_path` in `redis`. A Redis failure is a cache miss."""

    def __init__(self, redis: RedisConnection, ledger_path: Path) -> None:
        self._redis = redis
        self._key = f"{KEY_PREFIX}summary:{compute_digest(socket.gethostname(), ledger_path)}"

    def get_or_compute(self, inputs_digest: str, compute: Callable[[], str]) -> str:
        """Return the summary cached under `inputs_digest`, or else cache and return the result of `compute`.

        The digest keeps the result current even if an `invalidate` call did not reach Redis.
        """
        cached: bytes | None = self._redis.try_command(lambda client: client.hget(self._key, inputs_digest))
        if cached is not None:
            return cached.decode()
        text = compute()
        key = self._key
        self._redis.try_command(
            lambda client: (
                client.pipeline().delete(key).hset(key, inputs_digest, text).expire(key, _TTL_SECONDS).execute()
            )
        )
        return text

    def invalidate(self) -> None:
        """Delete the cached summary."""
        self._redis.try_command(lambda client: client.delete(self._key))
