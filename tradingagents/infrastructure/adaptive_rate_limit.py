"""A rate limit that is inferred from a server's refusals."""

import math
import threading
import time

from tradingagents.infrastructure.cancellation import CancellationToken

INITIAL_PAUSE_SECONDS = 1.0
MIN_INTERVAL_SECONDS = 0.25
# Ends a call that is always refused while others are accepted, such as one to a model with a quota of its own.
MAX_REFUSALS_PER_CALL = 30

_MAX_PAUSE_SECONDS = 30.0
_MAX_INTERVAL_SECONDS = 20.0
_RECOVERY_FACTOR = 0.85


class AdaptiveRateLimiter:
    """Delays the requests to one host and key after a refusal, and imposes no limit before the first. Thread-safe.

    A refusal pauses all requests, for a time that doubles with each consecutive refusal. The first refusal of such a
    series also doubles the interval between requests, and each accepted request shortens that interval.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._interval_seconds = 0.0
        self._pause_seconds = 0.0  # zero unless the latest request was refused
        self._next_permit_at = -math.inf
        self._first_refusal_at = -math.inf
        self._last_refusal_at = -math.inf

    def wait_for_permit(self, cancellation: CancellationToken) -> None:
        """Block until a permit is available, without acquiring it. Raises JobCancelledError through `cancellation`."""
        while (delay_seconds := self._next_permit_at - time.monotonic()) > 0:
            cancellation.sleep_for(delay_seconds)

    def try_acquire_permit(self) -> float | None:
        """Acquire a permit and return its `time.monotonic` value, or return None if none is available."""
        with self._lock:
            now = time.monotonic()
            if now < self._next_permit_at:
                return None
            self._next_permit_at = now + self._interval_seconds
            return now

    def acquire_permit(self) -> float:
        """Block until a request may be sent, and return the permit's `time.monotonic` value.

        Raises:
            JobCancelledError: The active job was cancelled during the wait.
        """
        while (permitted_at := self.try_acquire_permit()) is None:
            self.wait_for_permit(CancellationToken.get_active())
        return permitted_at

    def record_acceptance(self, permitted_at: float) -> None:
        """Record that the server accepted the request whose permit has the time `permitted_at`."""
        with self._lock:
            self._first_refusal_at = time.monotonic()
            if permitted_at >= self._last_refusal_at:
                self._pause_seconds = 0.0
            self._interval_seconds *= _RECOVERY_FACTOR
            if self._interval_seconds < MIN_INTERVAL_SECONDS / 10:
                self._interval_seconds = 0.0

    def record_refusal(self, permitted_at: float, retry_after_seconds: float, max_wait_seconds: float) -> bool:
        """Record that a rate limit refused a request, and pause all requests if a retry is worthwhile.

        Args:
            permitted_at: The time of the request's permit.
            retry_after_seconds: The delay that the server requested, or 0.
            max_wait_seconds: How long the caller waits for a server that accepts no request at all.

        Returns:
            Whether the pause ends within `max_wait_seconds` of the first consecutive refusal.
        """
        with self._lock:
            now = time.monotonic()
            # Requests that were in flight at the last refusal report the same overload, so they count once.
            if permitted_at >= self._last_refusal_at:
                if self._pause_seconds and now - self._last_refusal_at <= max_wait_seconds:
                    self._pause_seconds = min(2 * self._pause_seconds, _MAX_PAUSE_SECONDS)
                else:
                    self._first_refusal_at, self._pause_seconds = now, INITIAL_PAUSE_SECONDS
                    interval_seconds = max(2 * self._interval_seconds, MIN_INTERVAL_SECONDS)
                    self._interval_seconds = min(interval_seconds, _MAX_INTERVAL_SECONDS)
                self._last_refusal_at = now
            resume_at = max(now + retry_after_seconds, self._last_refusal_at + self._pause_seconds)
            if resume_at - self._first_refusal_at > max_wait_seconds:
                return False
            self._next_permit_at = max(self._next_permit_at, resume_at)
            return True
