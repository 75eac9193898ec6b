import time
from types import SimpleNamespace

import pytest

from tradingagents.infrastructure import adaptive_rate_limit
from tradingagents.llm import request_format


@pytest.fixture
def retry_delays():
    """The retry delays, in seconds, of the jobs from `create_models`."""
    return []


@pytest.fixture
def create_models(model, open_application, retry_delays, monkeypatch):
    """Returns a function that starts a job in a new application on the same home. Retry delays are skipped."""
    monkeypatch.setattr(request_format, "PROBE_DELAY_SECONDS", 60)
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(retry_delays))
    monkeypatch.setattr(adaptive_rate_limit, "time", clock)

    def create(**changes):
        application = open_application(model.config | changes)
        context = application.create_context()
        sleep_for = context.cancellation.sleep_for
        # A shorter sleep is the poll interval of a lock.
        context.cancellation.sleep_for = lambda seconds: (retry_delays.append if seconds >= 0.5 else sleep_for)(seconds)
        return application.create_models(context)

    return create
