"""Cancellation of one job, and waits that end when it is cancelled."""

import sys
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

from tradingagents.domain.errors import JobCancelledError

POLL_SECONDS = 0.05
# After Ctrl-C, the time allowed for a paid reply to arrive and be cached before the process exits.
GRACE_SECONDS = 2.0

_ACTIVE_TOKEN: ContextVar[CancellationToken | None] = ContextVar("active_cancellation_token", default=None)


class CancellationToken:
    """The cancellation flag of one job. Ctrl-C acts on every token, since Python interrupts only the main thread."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()

    @staticmethod
    def get_active() -> CancellationToken:
        """Return the token of the enclosing `activate` block, or else one that only Ctrl-C cancels."""
        return _ACTIVE_TOKEN.get() or CancellationToken()

    @contextmanager
    def activate(self) -> Generator[None]:
        """Make this token end the block's waits in clients that jobs share. New threads need a copy of the context."""
        with _ACTIVE_TOKEN.set(self):
            yield

    @property
    def is_cancelled(self) -> bool:
        """Whether `cancel` has been called."""
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """Cancel the job, from any thread. It sends no further model call."""
        self._cancelled.set()

    def raise_if_cancelled(self) -> None:
        """Raise JobCancelledError after `cancel`, or KeyboardInterrupt while the process is handling Ctrl-C."""
        if self.is_cancelled:
            raise JobCancelledError("The job was cancelled.")
        if _is_interrupted():
            raise KeyboardInterrupt

    def sleep_for(self, seconds: float) -> None:
        """Sleep for `seconds`. Raises as `raise_if_cancelled` does."""
        deadline = time.monotonic() + seconds
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            self.raise_if_cancelled()
            time.sleep(min(remaining_seconds, POLL_SECONDS))

    @contextmanager
    def hold_semaphore(self, semaphore: threading.Semaphore) -> Generator[None]:
        """Hold `semaphore` for the block. While it waits, it raises as `raise_if_cancelled` does."""
        while not semaphore.acquire(timeout=POLL_SECONDS):
            self.raise_if_cancelled()
        try:
            yield
        finally:
            semaphore.release()

    def run_until[T](self, deadline: float, function: Callable[[], T]) -> T:
        """Return the result of `function`, run in a daemon thread because a blocked request cannot be interrupted.

        Args:
            deadline: The `time.monotonic` value at which to stop waiting.
            function: The blocking call. It keeps running after a timeout or a cancellation.

        Raises:
            TimeoutError: `deadline` has passed.
            JobCancelledError: The job was cancelled.
        """
        future: Future[T] = Future()

        def run_function() -> None:
            try:
                future.set_result(function())
            except BaseException as error:  # noqa: BLE001 - raised again in the waiting thread
                future.set_exception(error)

        threading.Thread(target=copy_context().run, args=(run_function,), daemon=True).start()
        try:
            while not wait([future], POLL_SECONDS).done:
                self.raise_if_cancelled()
                if time.monotonic() > deadline:
                    raise TimeoutError
        except KeyboardInterrupt:
            wait([future], GRACE_SECONDS)
            raise
        return future.result()


def run_with_timeout[T](timeout_seconds: float, function: Callable[[], T]) -> T:
    """Return the result of `function`. An HTTP client's own timeout bounds each read, but this bounds the whole call.

    Raises:
        TimeoutError: `timeout_seconds` have passed.
        JobCancelledError: The active job was cancelled.
    """
    return CancellationToken.get_active().run_until(time.monotonic() + timeout_seconds, function)


def _is_interrupted() -> bool:
    # A signal handler would replace the host program's own, and would need resetting before the next job.
    if getattr(threading, "_SHUTTING_DOWN", False):
        return True
    error = sys._current_exceptions().get(threading.main_thread().ident or 0)
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
