"""The connection to Redis, which stores only disposable data."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from tradingagents.domain.errors import TradingAgentsError
from tradingagents.infrastructure.extras import require_extra
from tradingagents.settings import get_env_name

KEY_PREFIX = "tradingagents:"

_TIMEOUT_SECONDS = 5
_RETRY_DELAY_SECONDS = 30


class RedisConnection:
    """A thread-safe connection pool for the Redis server at `url`.

    Attributes:
        client: The redis-py client, for commands whose failure the caller handles.
        errors: The exception types that such a command can raise.

    Raises:
        InputError: The redis package is not installed.
        TradingAgentsError: `url` is invalid, or the server is unreachable.
    """

    def __init__(self, url: str) -> None:
        require_extra("redis", "redis_url")
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        self.errors = (redis.RedisError, OSError)
        self._retry_at = 0.0
        self._process_name = ""
        self._subscription: Any = None
        self._lock = threading.Lock()
        try:
            self.client: Any = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),  # commands are not idempotent
            )
            self.client.ping()
        except (*self.errors, ValueError, TypeError) as error:
            # Neither chained nor quoted: the URL can contain a password.
            raise TradingAgentsError(
                f"Cannot use Redis ({type(error).__name__}). Start it or check redis_url ({get_env_name('redis_url')})."
            ) from None

    def try_command[T](self, command: Callable[[Any], T]) -> T | None:
        """Return `command(client)`, or None if it fails. For 30 seconds after a failure, no command is sent."""
        if time.monotonic() < self._retry_at:
            return None
        try:
            return command(self.client)
        except self.errors:
            if not self._retry_at:
                logging.getLogger(__name__).warning("Redis was lost. Nothing is shared through it until it reconnects.")
            self._retry_at = time.monotonic() + _RETRY_DELAY_SECONDS
            self.unsubscribe()
            return None

    def get_process_name(self) -> str:
        """Return a channel name for `is_process_alive`. This process subscribes to it until it exits.

        Raises:
            redis.RedisError: The server is unreachable.
        """
        stale_name = self._process_name
        if stale_name and self.is_process_alive(stale_name):
            return stale_name
        name, subscription = f"{KEY_PREFIX}process:{uuid.uuid4().hex}", self.client.pubsub()
        try:
            subscription.subscribe(name)
            subscription.get_message(timeout=_TIMEOUT_SECONDS)
            with self._lock:
                if self._process_name in (stale_name, ""):  # otherwise another thread has subscribed first
                    self._process_name = name
                    self._subscription, subscription = subscription, self._subscription
                return self._process_name
        finally:
            if subscription:
                subscription.close()

    def unsubscribe(self) -> None:
        """End the liveness subscription, so that no process waits for a lock that this one failed to release."""
        with self._lock:
            if self._subscription:
                self._subscription.close()
            self._process_name, self._subscription = "", None

    def is_process_alive(self, name: str | bytes) -> bool:
        """Return whether the channel `name`, from `get_process_name`, has a subscriber, or raise a RedisError."""
        return bool(self.client.pubsub_numsub(name)[0][1])

    def close(self) -> None:
        """Close the subscription and every pooled connection."""
        self.unsubscribe()
        self.client.close()
