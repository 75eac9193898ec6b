import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.llm.calls import request_reply
from tests.support.faults import RATE_LIMIT_ERRORS, SlidingWindowLimit, build_error_response, script_in_sequence
from tradingagents.domain.errors import JobCancelledError, ModelError, ModelSetupError
from tradingagents.infrastructure import adaptive_rate_limit


@pytest.mark.parametrize("sends_retry_after", [False, True])
def test_jobs_share_limit_and_all_finish(model, open_application, monkeypatch, sends_retry_after):
    scale = 1 / 32  # of a limit of 5 requests in 8 seconds
    monkeypatch.setattr(adaptive_rate_limit, "INITIAL_PAUSE_SECONDS", scale)
    monkeypatch.setattr(adaptive_rate_limit, "MIN_INTERVAL_SECONDS", scale / 4)
    model.script = limit = SlidingWindowLimit(5, 8 * scale, sends_retry_after)
    application = open_application(model.config | {"llm_max_retries": 1})

    def run_job(index):
        models = application.create_models(application.create_context())
        return [request_reply(models, sample=3 * index + offset).reply.action for offset in range(3)]

    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(run_job, range(8))) == [["BUY"] * 3] * 8
    assert len(limit.accepted_times) == 24
    assert limit.refusal_count < 48


@pytest.mark.parametrize("name", RATE_LIMIT_ERRORS)
def test_refusals_use_no_retry(create_models, model, retry_delays, name):
    model.script = script_in_sequence(*[RATE_LIMIT_ERRORS[name]] * 6)
    assert request_reply(create_models(llm_max_retries=1)).reply.action == "BUY"
    assert retry_delays == pytest.approx([1, 2, 4, 8, 16, 30], abs=0.5)


@pytest.mark.parametrize(
    ("message", "headers", "expected_seconds"),
    [
        ("Limit on tokens per day (TPD). Please try again in 1m5.2s.", {}, 65.2),
        ("Limit on requests per day", {"retry_after": 9}, 9),
        ("You exceeded your current quota. 'retryDelay': '37s'", {}, 37),
        ("Please retry after 12 seconds.", {}, 12),
        ("Slow down", {"x_ratelimit_reset_requests": "1m5.2s"}, 65.2),
        (
            "Slow down",
            {"x_ratelimit_reset_requests": "2h", "x_ratelimit_remaining_requests": 9, "x_ratelimit_reset_tokens": "6s"},
            6,
        ),
    ],
)
def test_waits_for_requested_delay(create_models, model, retry_delays, message, headers, expected_seconds):
    model.script = script_in_sequence(lambda request: build_error_response(429, message, **headers))
    assert request_reply(create_models()).reply.action == "BUY"
    assert retry_delays == pytest.approx([expected_seconds], abs=0.5)


@pytest.mark.parametrize(
    "response",
    [
        build_error_response(429, "Limit on tokens per day. Please try again in 3h2m1s."),
        build_error_response(429, "Limit on requests per day"),
        build_error_response(429, "Check your plan", "insufficient_quota", retry_after=1),
    ],
)
def test_spent_quota_fails_without_waiting(create_models, model, retry_delays, response):
    model.script = lambda request: response
    with pytest.raises(ModelSetupError, match="quota or credit"):
        request_reply(create_models())
    assert (retry_delays, len(model.requests)) == ([], 1)


def test_endless_rate_limit_fails_at_time_limit(create_models, model, retry_delays):
    model.script = RATE_LIMIT_ERRORS["429"]
    with pytest.raises(ModelError, match="time limit of 600 s"):
        request_reply(create_models())
    assert 540 < sum(retry_delays) <= 600


def test_refusal_pauses_other_job_until_it_is_cancelled(model, open_application):
    model.script = lambda request: build_error_response(429, "Slow down", retry_after=300)
    application = open_application(model.config | {"llm_max_retries": 0})
    with pytest.raises(ModelError, match="Slow down"):
        request_reply(application.create_models(application.create_context()))
    context = application.create_context()
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(request_reply, application.create_models(context))
        time.sleep(0.3)
        context.cancellation.cancel()
        with pytest.raises(JobCancelledError):
            future.result(10)
    assert len(model.requests) == 1
