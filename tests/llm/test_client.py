import json
import threading
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.llm.calls import request_concurrently, request_reply
from tests.support.faults import (
    HIDDEN_REASONING,
    INVALID_RESPONSES,
    PARSEABLE_RESPONSES,
    TRANSIENT_ERRORS,
    FlakyModel,
    build_error_response,
    build_tool_call,
    script_in_sequence,
)
from tests.support.model import build_completion, build_valid_reply, get_prompt
from tests.support.server import Response
from tradingagents.domain.errors import ModelError, ModelSetupError
from tradingagents.llm import client

NEWS = "\n".join(["## News", *(f'- 2024-01-{day:02} "Story {day} {"word " * 60}"' for day in range(1, 29))])
CONTEXT_LENGTH_ERROR = build_error_response(
    400, "This model's maximum context length is 900 tokens; lower max_tokens.", "context_length_exceeded"
)


def read_stored_bytes(tmp_path):
    return b"".join(path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file())


def get_output_mode(request):
    return next((key for key in ("response_format", "tools") if key in request.json), "plain")


@pytest.mark.parametrize("name", PARSEABLE_RESPONSES)
def test_parses_wrapped_reply_without_retry(create_models, model, tmp_path, name):
    model.script = PARSEABLE_RESPONSES[name]
    reply = request_reply(create_models()).reply
    assert (reply.action, reply.confidence, reply.target_weight, len(model.requests)) == ("BUY", 0.6, 0.1, 1)
    assert HIDDEN_REASONING.encode() not in read_stored_bytes(tmp_path) + reply.model_dump_json().encode()


@pytest.mark.parametrize("name", INVALID_RESPONSES | TRANSIENT_ERRORS)
def test_retries_fault_then_fails_without_caching(create_models, model, name):
    fault = (INVALID_RESPONSES | TRANSIENT_ERRORS)[name]
    model.script = script_in_sequence(fault, fault, fault)
    models = create_models(llm_max_retries=1)
    with pytest.raises(ModelError, match="Trader got no answer") as raised:
        request_reply(models)
    assert (raised.type, len(model.requests)) == (ModelError, 2)
    assert models.total_usage.input_tokens == (2000 if name in INVALID_RESPONSES else 0)
    assert (request_reply(models).reply.action, len(model.requests)) == ("BUY", 4)
    assert ("Your last try failed" in get_prompt(model.requests[-1])) == (name in INVALID_RESPONSES)


def test_flaky_server_changes_no_reply(create_models, model):
    model.script = FlakyModel(share=0.5)
    futures = request_concurrently(create_models(llm_max_retries=20), range(20))
    assert {future.result().reply.action for future in futures} == {"BUY"}
    assert len(model.script.fault_counts) > 5


@pytest.mark.parametrize(
    ("response", "setting"),
    [
        (build_error_response(401, "No"), "OPENAI_COMPATIBLE_API_KEY"),
        (build_error_response(403, "No"), "OPENAI_COMPATIBLE_API_KEY"),
        (build_error_response(400, "API key not valid."), "OPENAI_COMPATIBLE_API_KEY"),
        (Response({"error": {"message": "No", "code": 401}}), "OPENAI_COMPATIBLE_API_KEY"),
        (build_error_response(404, "No"), "quick_think_llm.*backend_url"),
        (build_error_response(429, "You exceeded your current quota", "insufficient_quota"), "quota or credit"),
        (build_error_response(400, "Your credit balance is too low"), "quota or credit"),
        (build_error_response(402, "Pay"), "quota or credit"),
        (build_error_response(400, "max_tokens is too large"), "Lower max_tokens"),
    ],
)
def test_setup_error_is_not_retried(create_models, model, response, setting):
    model.script = lambda request: response
    with pytest.raises(ModelSetupError, match=setting):
        request_reply(create_models(max_tokens=9000))
    assert len(model.requests) == 1


def test_filtered_prompt_is_not_retried(create_models, model):
    model.script = lambda request: build_error_response(400, "Blocked", "content_filter")
    with pytest.raises(ModelError, match="Blocked"):
        request_reply(create_models())
    assert len(model.requests) == 1


def test_backoff_grows_and_honours_retry_after(create_models, model, retry_delays):
    retry_date = format_datetime(datetime.now(UTC) + timedelta(seconds=300), usegmt=True)
    responders = [
        lambda request, delay=delay: build_error_response(503, "Unavailable", retry_after=delay)
        for delay in (40, retry_date, "soon")
    ]
    model.script = script_in_sequence(TRANSIENT_ERRORS["500"], *responders)
    request_reply(create_models())
    assert [
        low <= delay <= high
        for delay, (low, high) in zip(retry_delays, [(0.5, 1), (41, 42), (200, 304), (4, 8)], strict=True)
    ] == [True] * 4


def test_fails_when_retry_delay_exceeds_time_limit(create_models, model, retry_delays):
    model.script = lambda request: build_error_response(429, "Slow down", retry_after=3600)
    with pytest.raises(ModelError, match="time limit"):
        request_reply(create_models())
    assert (retry_delays, len(model.requests)) == ([], 1)


@pytest.mark.parametrize("time_limit", [600, 0])
def test_times_out_on_hung_connection(create_models, model, monkeypatch, retry_delays, time_limit):
    monkeypatch.setattr(client, "TIME_LIMIT_SECONDS", time_limit)
    released = threading.Event()
    model.script = lambda request: released.wait(30) and None
    with pytest.raises(ModelError, match="timed out" if time_limit else "time limit"):
        request_reply(create_models(llm_timeout=0.01, llm_max_retries=2))
    released.set()
    assert len(retry_delays) == (2 if time_limit else 0)


@pytest.mark.parametrize(
    ("rejected", "status", "message", "expected"),
    [
        ({"response_format"}, 400, "json_schema is not supported", ["response_format"] + ["tools"] * 4),
        ({"response_format", "tools"}, 422, "Bad request", ["response_format", "tools"] + ["plain"] * 4),
        ({"response_format", "tools"}, 500, "tools requires --jinja", ["response_format", "tools"] + ["plain"] * 4),
    ],
)
def test_negotiates_output_mode_once(create_models, model, rejected, status, message, expected):
    def script(request):
        if get_output_mode(request) in rejected:
            return build_error_response(status, message)
        return build_tool_call(json.dumps(build_valid_reply(request))) if get_output_mode(request) == "tools" else None

    model.script = script
    futures = request_concurrently(create_models(llm_max_retries=0), range(4))
    assert [future.result().reply.action for future in futures] == ["BUY"] * 4
    assert [get_output_mode(request) for request in model.requests] == expected
    assert model.requests[0].json["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    ("provider", "rejected", "expected_options"),
    [
        ("openai_compatible", "temperature", {"max_tokens"}),
        ("openai_compatible", "max_tokens", {"temperature", "max_completion_tokens"}),
        ("openai", "max_completion_tokens", {"temperature", "max_tokens"}),
    ],
)
def test_negotiates_rejected_option_once(create_models, model, monkeypatch, provider, rejected, expected_options):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    model.script = lambda request: (
        build_error_response(400, f"Unsupported parameter: {rejected}") if rejected in request.json else None
    )
    futures = request_concurrently(create_models(llm_provider=provider, temperature=0.2, max_tokens=500), range(4))
    assert ("temperature" in str(futures[0].result().notes)) == (rejected == "temperature")
    assert [get_output_mode(request) for request in model.requests] == ["response_format"] * 5
    assert {"temperature", "max_tokens", "max_completion_tokens"} & set(model.requests[-1].json) == expected_options


def test_trims_oldest_evidence_and_preserves_task(create_models, model):
    model.script = lambda request: CONTEXT_LENGTH_ERROR if len(get_prompt(request)) > 5000 else None
    result = request_reply(create_models(llm_max_retries=0), NEWS)
    first_prompt, last_prompt = get_prompt(model.requests[0]), get_prompt(model.requests[-1])
    assert last_prompt.split("## Your task")[1] == first_prompt.split("## Your task")[1]
    assert ("Story 28 " in last_prompt, "Story 1 " in last_prompt, "trimmed" in result.notes[-1]) == (True, False, True)
    cached_result = request_reply(create_models(), NEWS)
    assert (cached_result.usage.cached_calls, cached_result.notes, cached_result.prompt) == (
        1,
        result.notes,
        result.prompt,
    )


def test_never_repeats_an_oversized_prompt(create_models, model):
    model.script = lambda request: CONTEXT_LENGTH_ERROR
    with pytest.raises(ModelError, match="No more evidence can be trimmed"):
        request_reply(create_models(), NEWS, f'## Debate\nBull: "{"up " * 300}"\nBear: "{"down " * 300}"')
    prompts = [get_prompt(request) for request in model.requests]
    assert len(set(prompts)) == len(prompts) > 2
    assert all('Bear: "down' in prompt and 'Bull: "up' in prompt for prompt in prompts)
    assert all(line.count('"') % 2 == 0 for prompt in prompts for line in prompt.splitlines())


def test_redacts_secrets_in_errors_and_cache(create_models, model, monkeypatch, tmp_path):
    key, password = "private-key-0123456789", "private-password"
    monkeypatch.setenv("OPENAI_COMPATIBLE_API_KEY", key)
    url = model.config["backend_url"].replace("://", f"://me:{password}@")
    model.script = script_in_sequence(
        lambda request: build_error_response(401, f"{key} {password} {url} {request.headers['authorization']}"),
        lambda request: build_completion(build_valid_reply(request, rationale=f"{key} {password}")),
    )
    with pytest.raises(ModelSetupError) as raised:
        request_reply(create_models(backend_url=url))
    output = "".join(traceback.format_exception(raised.value)) + str(request_reply(create_models(backend_url=url)))
    for secret in (key, password, model.requests[0].headers["authorization"].split()[1]):
        assert secret.encode() not in output.encode() + read_stored_bytes(tmp_path)


def test_handles_faults_from_ollama(create_models, model):
    def respond_as_ollama(request, done_reason="stop"):
        message = {"role": "assistant", "thinking": HIDDEN_REASONING, "content": json.dumps(build_valid_reply(request))}
        counts = {"prompt_eval_count": 700, "eval_count": 70}
        return Response({"model": "m", "message": message, "done": True, "done_reason": done_reason, **counts})

    model.script = script_in_sequence(
        lambda request: Response({"error": "overloaded"}, 529),
        lambda request: Response({"error": "runner stopped"}),
        TRANSIENT_ERRORS["html"],
        lambda request: respond_as_ollama(request, "length"),
        respond_as_ollama,
        lambda request: Response({"error": "model 'small' not found"}, 404),
    )
    models = create_models(llm_provider="ollama", backend_url=model.url)
    result = request_reply(models)
    assert (result.reply.action, result.usage.input_tokens, result.usage.cost_usd) == ("BUY", 1400, None)
    with pytest.raises(ModelSetupError, match="quick_think_llm"):
        request_reply(models, sample=1)


@pytest.mark.parametrize(("name", "is_truncated"), [("cut_off", True), ("content_filter", False), ("empty", False)])
def test_advises_raising_max_tokens_only_for_truncated_reply(create_models, model, name, is_truncated):
    model.script = INVALID_RESPONSES[name]
    with pytest.raises(ModelError) as raised:
        request_reply(create_models(llm_max_retries=0))
    assert ("Raise max_tokens" in str(raised.value)) == is_truncated


def test_backoff_doubles_up_to_its_maximum(create_models, model, retry_delays, monkeypatch):
    monkeypatch.setattr(client.random, "uniform", max)
    in_milliseconds = build_error_response(503, "Try again in 1500ms")
    model.script = script_in_sequence(lambda request: in_milliseconds, *[TRANSIENT_ERRORS["500"]] * 6)
    request_reply(create_models(llm_max_retries=7))
    assert retry_delays == [2.5, 2, 4, 8, 16, 30, 30]
