"""A cancelled job sends no further request, wherever its calls are waiting."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.llm.calls import request_reply
from tests.support.faults import INVALID_RESPONSES, build_error_response
from tradingagents.domain.errors import JobCancelledError
from tradingagents.llm import request_format

TIMEOUT_SECONDS = 30


class BlockingScript:
    """Delays every response until `released` is set."""

    def __init__(self):
        self.received = threading.Event()
        self.released = threading.Event()

    def __call__(self, request):
        self.received.set()
        self.released.wait(TIMEOUT_SECONDS)


@pytest.fixture
def script(model):
    model.script = BlockingScript()
    yield model.script
    model.script.released.set()


def start_job(application):
    context = application.create_context()
    return context.cancellation, application.create_models(context)


def test_cancelled_job_sends_no_first_request(model, open_application):
    cancellation, models = start_job(open_application(model.config))
    cancellation.cancel()
    with pytest.raises(JobCancelledError):
        request_reply(models)
    assert model.requests == []


def test_cancellation_ends_retry_delay(model, open_application):
    model.script = lambda request: build_error_response(429, "Slow down", retry_after=400)
    cancellation, models = start_job(open_application(model.config))
    sleep_for, is_sleeping = cancellation.sleep_for, threading.Event()
    cancellation.sleep_for = lambda seconds: is_sleeping.set() or sleep_for(seconds)
    with ThreadPoolExecutor() as executor:
        future = executor.submit(request_reply, models)
        assert is_sleeping.wait(TIMEOUT_SECONDS)
        cancellation.cancel()
        assert isinstance(future.exception(TIMEOUT_SECONDS), JobCancelledError)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "respond",
    [
        INVALID_RESPONSES["empty"],
        lambda request: build_error_response(400, "json_schema is not supported"),
        lambda request: build_error_response(413, "Too large"),
    ],
    ids=["invalid_reply", "format_fallback", "trimmed_prompt"],
)
def test_cancellation_prevents_immediate_retry(model, open_application, respond):
    cancellation, models = start_job(open_application(model.config))
    model.script = lambda request: cancellation.cancel() or respond(request)
    with pytest.raises(JobCancelledError):
        request_reply(models, "## News\n" + "word " * 500)
    assert len(model.requests) == 1


@pytest.mark.parametrize("is_released_at_once", [False, True])
@pytest.mark.parametrize(
    ("config", "sample", "probe_delay_seconds"),
    [({"max_concurrent_calls": 1}, 1, 0), ({"max_total_tokens": 12_000}, 1, 0), ({}, 1, 60), ({"fresh": True}, 0, 0)],
    ids=["call_slot", "budget", "format_probe", "key_lock"],
)
def test_cancellation_removes_call_from_queue(
    model, script, open_application, monkeypatch, config, sample, probe_delay_seconds, is_released_at_once
):
    monkeypatch.setattr(request_format, "PROBE_DELAY_SECONDS", probe_delay_seconds)
    application = open_application(model.config | config)
    active_context, queued_context = application.create_context(), application.create_context()
    queued_context.budget = active_context.budget
    with ThreadPoolExecutor() as executor:
        active = executor.submit(request_reply, application.create_models(active_context))
        assert script.received.wait(TIMEOUT_SECONDS)
        queued = executor.submit(request_reply, application.create_models(queued_context), sample=sample)
        time.sleep(0.15)
        assert not queued.done()
        queued_context.cancellation.cancel()
        if is_released_at_once:
            script.released.set()
        assert isinstance(queued.exception(TIMEOUT_SECONDS), JobCancelledError)
        script.released.set()
    assert (active.result().reply.action, len(model.requests)) == ("BUY", 1)


def test_identical_call_waits_for_request_of_cancelled_job(model, script, open_application):
    application = open_application(model.config)
    cancellation, models = start_job(application)
    with ThreadPoolExecutor() as executor:
        cancelled = executor.submit(request_reply, models)
        assert script.received.wait(TIMEOUT_SECONDS)
        cancellation.cancel()
        assert isinstance(cancelled.exception(TIMEOUT_SECONDS), JobCancelledError)
        identical = executor.submit(request_reply, start_job(application)[1])
        time.sleep(0.3)
        script.released.set()
    assert (identical.result().usage.cached_calls, len(model.requests)) == (1, 1)


def test_caches_reply_that_arrives_after_keyboard_interrupt(model, script, create_models):
    models = create_models()
    with ThreadPoolExecutor(1) as executor:
        executor.submit(request_reply, models)
        queued = executor.submit(request_reply, models, sample=1)
        script.received.wait(TIMEOUT_SECONDS)
        try:
            raise KeyboardInterrupt
        except KeyboardInterrupt:
            script.released.set()
            assert isinstance(queued.exception(TIMEOUT_SECONDS), KeyboardInterrupt)
    assert (request_reply(models).usage.cached_calls, len(model.requests)) == (1, 1)
