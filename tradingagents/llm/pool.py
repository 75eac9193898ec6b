"""The model resources that all jobs of one process share."""

import threading

from cachetools import LRUCache

from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.llm.cache import ReplyCache
from tradingagents.llm.endpoint import Endpoint
from tradingagents.llm.providers import ModelSpec
from tradingagents.llm.request_format import FormatNegotiator
from tradingagents.llm.shared_cache import SharedReplyCache
from tradingagents.settings import Settings

_MAX_ENDPOINTS = 32


class ModelPool:
    """The reply cache, the providers' clients and the limit on concurrent calls.

    Args:
        settings: The cache directory and `max_concurrent_calls`.
        redis: Shares replies between processes, if given.
        rate_limiters: Supplies the limiter of each host and key.

    Attributes:
        raised_output_limits: By model label, the output tokens that a model needed beyond its default limit.

    Raises:
        StorageError: The reply cache cannot be opened.
    """

    def __init__(self, settings: Settings, redis: RedisConnection | None, rate_limiters: RateLimiterRegistry) -> None:
        self.rate_limiters = rate_limiters
        self.raised_output_limits: dict[str, int] = {}
        self.cache = SharedReplyCache(settings, redis) if redis else ReplyCache(settings)
        self.call_slots = threading.Semaphore(settings.max_concurrent_calls)
        self._endpoints: LRUCache[tuple[object, ...], tuple[Endpoint, FormatNegotiator]] = LRUCache(_MAX_ENDPOINTS)
        self._lock = threading.Lock()

    def get_endpoint(self, spec: ModelSpec, settings: Settings) -> tuple[Endpoint, FormatNegotiator]:
        """Return the client and the format negotiator for `spec` and `settings`. Raises InputError for a bad setup."""
        key = spec.label, spec.address, settings.temperature, settings.max_tokens, settings.llm_timeout
        with self._lock:
            if key not in self._endpoints:
                self._endpoints[key] = Endpoint(spec, settings), FormatNegotiator()
            return self._endpoints[key]

    def close(self) -> None:
        """Close the reply cache and release the clients."""
        self._endpoints.clear()
        self.cache.close()
