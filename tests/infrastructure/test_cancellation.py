import threading
import time

import pytest

from tradingagents.domain.errors import JobCancelledError
from tradingagents.infrastructure.cancellation import CancellationToken


def test_run_until_times_out_on_blocked_function():
    released = threading.Event()
    with pytest.raises(TimeoutError):
        CancellationToken().run_until(time.monotonic(), released.wait)
    released.set()


def test_run_until_returns_result_or_raises_error():
    token, deadline = CancellationToken(), time.monotonic() + 30
    assert token.run_until(deadline, lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        token.run_until(deadline, lambda: 1 / 0)


def test_cancel_ends_every_wait_of_only_that_token():
    token, other_token, released = CancellationToken(), CancellationToken(), threading.Event()
    token.cancel()
    with pytest.raises(JobCancelledError):
        token.sleep_for(30)
    with pytest.raises(JobCancelledError), token.hold_semaphore(threading.Semaphore(0)):
        pass
    with pytest.raises(JobCancelledError):
        token.run_until(time.monotonic() + 30, released.wait)
    released.set()
    assert not other_token.is_cancelled
