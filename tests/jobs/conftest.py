import threading
from contextlib import ExitStack, closing

import pytest

from tests.support.jobs import TIMEOUT_SECONDS
from tests.support.model import get_prompt, get_role_name
from tradingagents.application import Application
from tradingagents.jobs.queue import JobQueue


@pytest.fixture
def config(data, model):
    return model.config | {"load_historical_memories": False}


@pytest.fixture
def open_queue(config):
    """Returns a function that opens a queue with its own application, as a server does."""
    with ExitStack() as exit_stack:

        def open_queue(is_started=True, worker_count=4, clock=None, **changes):
            application = exit_stack.enter_context(Application(config | changes, **({"clock": clock} if clock else {})))
            queue = exit_stack.enter_context(closing(JobQueue(application, worker_count)))
            if is_started:
                queue.start()
            return queue

        yield open_queue


class Barrier:
    """Blocks the trader's requests about NVDA until `released` is set."""

    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def __call__(self, request):
        if get_role_name(request).startswith("trader") and "NVDA" in get_prompt(request):
            self.reached.set()
            self.released.wait(TIMEOUT_SECONDS)


@pytest.fixture
def barrier(model):
    model.script = barrier = Barrier()
    yield barrier
    barrier.released.set()
