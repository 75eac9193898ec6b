"""The registry of rate limiters: one for each host and key."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.adaptive_rate_limit import AdaptiveRateLimiter
from tradingagents.infrastructure.redis_connection import RedisConnection

if TYPE_CHECKING:
    from tradingagents.infrastructure.shared_rate_limit import SharedRateLimiter


class RateLimiterRegistry:
    """One limiter for all clients of a host and key. `redis`, if given, shares the limits among processes."""

    def __init__(self, redis: RedisConnection | None = None) -> None:
        self._redis = redis
        self._limiters: dict[str, SharedRateLimiter] = {}
        self._adaptive_limiters: dict[tuple[str, str], AdaptiveRateLimiter] = {}

    def get_adaptive_limiter(self, url: str, key_name: str) -> AdaptiveRateLimiter:
        """Return the limiter of a host with no published rate, for its `url` (or provider name) and `key_name`."""
        return self._adaptive_limiters.setdefault((urlsplit(url).netloc or url, key_name), AdaptiveRateLimiter())

    def get_limiter(self, url: str, key: str, requests_per_second: float) -> SharedRateLimiter:
        """Return the limiter of a host and key, creating it on first use.

        Args:
            url: Any address on the host.
            key: What the host counts requests by: an API key, or the name of a quota. Redis receives only a digest.
            requests_per_second: The maximum rate. The first call for a host and key sets it.
        """
        from tradingagents.infrastructure.shared_rate_limit import SharedRateLimiter  # slow to import

        name = compute_digest(urlsplit(url).netloc, key)
        return self._limiters.setdefault(name, SharedRateLimiter(self._redis, name, requests_per_second))
