"""A rate limit that threads, workers and runs share."""

import time
from contextvars import ContextVar
from typing import Any, cast

from pyrate_limiter import GCRA, Decision, InMemoryStateStore, Rate, RedisStateStore, StateStore

from tradingagents.infrastructure.adaptive_rate_limit import AdaptiveRateLimiter
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.infrastructure.redis_connection import KEY_PREFIX, RedisConnection

# The number of this job's tasks that can run concurrently. Without Redis, they divide each rate limit equally.
PARALLEL_TASK_COUNT = ContextVar("parallel_task_count", default=1)


class SharedRateLimiter(AdaptiveRateLimiter):
    """Spaces requests evenly at a published rate, and further apart after a refusal. Thread-safe.

    Args:
        redis: Shares the limit among processes. If it is None or unreachable, this process is limited to
            `requests_per_second` divided by the value of `PARALLEL_TASK_COUNT` at construction.
        name: Identifies the limit in Redis. It must not contain a secret.
        requests_per_second: The maximum rate of all processes combined.
    """

    def __init__(self, redis: RedisConnection | None, name: str, requests_per_second: float) -> None:
        super().__init__()
        interval_ms = max(round(1000 / requests_per_second), 1)
        self._redis = redis
        self._redis_key = f"{KEY_PREFIX}rate_limit:{name}"
        self._shared_rate = Rate(1, interval_ms)
        self._local_rate = Rate(1, interval_ms * PARALLEL_TASK_COUNT.get())
        self._local_store = InMemoryStateStore()

    def acquire_permit(self) -> float:
        """Block until both limits allow one more request. Returns and raises as the base class does."""
        cancellation = CancellationToken.get_active()
        while True:
            self.wait_for_permit(cancellation)
            if delay_ms := self._request_permit().retry_after_ms:
                cancellation.raise_if_cancelled()
                time.sleep(delay_ms / 1000)
            elif (permitted_at := self.try_acquire_permit()) is not None:
                return permitted_at

    def _request_permit(self) -> Decision:
        decision = self._redis.try_command(self._request_shared_permit) if self._redis else None
        if decision is None:
            return _check_limit(self._local_store, self._local_rate, round(time.monotonic() * 1000))
        return decision

    def _request_shared_permit(self, client: Any) -> Decision:
        seconds, microseconds = client.time()  # The server's clock, because the workers' clocks can differ.
        store = RedisStateStore(client, self._redis_key)
        return _check_limit(store, self._shared_rate, seconds * 1000 + microseconds // 1000)


def _check_limit(store: StateStore, rate: Rate, now_ms: int) -> Decision:
    # pyrate_limiter.Limiter would hold its lock during the Redis call.
    return cast(Decision, store.check(GCRA(), [rate], now_ms, 1))
