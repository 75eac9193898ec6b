import json
from dataclasses import replace

import pytest

from tests.llm.calls import request_reply
from tests.support.faults import INVALID_RESPONSES, build_error_response, script_in_sequence
from tests.support.model import build_completion, build_valid_reply, get_prompt
from tradingagents.agents.replies import Order, RiskView
from tradingagents.domain.errors import ModelError
from tradingagents.llm import client, output_limit, parsing

# The characters of the text fields, and 512 tokens for the rest.
ORDER_TOKENS = 1400 + 280 + 512
RISK_VIEW_TOKENS = 800 + 280 + 512


@pytest.fixture(autouse=True)
def disable_reasoning_allowance(monkeypatch):
    monkeypatch.setattr(output_limit, "get_reasoning_allowance", lambda spec: 0)


def get_output_limits(model):
    return [request.json["max_tokens"] for request in model.requests]


def test_output_limit_depends_on_reply_type_and_model(create_models, model, monkeypatch):
    models = create_models()
    request_reply(models)
    request_reply(models, reply_type=RiskView)
    monkeypatch.setattr(output_limit, "get_reasoning_allowance", lambda spec: 5000)
    request_reply(models, sample=1)
    assert request_reply(models).usage.cached_calls == 1
    assert get_output_limits(model) == [ORDER_TOKENS, RISK_VIEW_TOKENS, ORDER_TOKENS + 5000]


@pytest.mark.parametrize(("max_tokens", "expected"), [(None, [ORDER_TOKENS, 8192]), (300, [300, 300])])
def test_truncated_reply_is_paid_for_twice_at_most(create_models, model, max_tokens, expected):
    model.script = INVALID_RESPONSES["cut_off"]
    with pytest.raises(ModelError, match="Raise max_tokens"):
        request_reply(create_models(max_tokens=max_tokens))
    assert get_output_limits(model) == expected


@pytest.mark.parametrize(("output_tokens", "expected"), [(5000, 8192), (100, ORDER_TOKENS)])
def test_raised_limit_is_kept_only_if_model_used_it(create_models, model, output_tokens, expected):
    def respond(request):
        response = build_completion(build_valid_reply(request))
        response.body["usage"]["completion_tokens"] = output_tokens
        return response

    model.script = script_in_sequence(INVALID_RESPONSES["cut_off"], respond)
    models = create_models()
    request_reply(models)
    request_reply(models, sample=1)
    assert get_output_limits(model) == [ORDER_TOKENS, 8192, expected]


def test_rejected_default_limit_is_lowered(create_models, model, monkeypatch):
    monkeypatch.setattr(output_limit, "get_reasoning_allowance", lambda spec: 5000)
    model.script = script_in_sequence(lambda request: build_error_response(400, "max_tokens is too large"))
    request_reply(create_models())
    assert get_output_limits(model) == [ORDER_TOKENS + 5000, 4096]


def test_deadline_bounds_slow_reply(create_models, model, monkeypatch):
    models = create_models(llm_timeout=0.7)
    request_reply(models, sample=1)  # loads the client
    monkeypatch.setattr(client, "DEADLINE_MARGIN_SECONDS", -0.2)
    model.script = lambda request: replace(build_completion(build_valid_reply(request)), seconds_per_byte=0.003)
    with pytest.raises(ModelError, match=r"timed out after 0\.7 s \(llm_timeout\)"):
        request_reply(models)
    assert len(model.requests) == 1 + 2


def test_prompt_states_every_length_limit(create_models, model):
    request_reply(create_models())
    lines = [line for line in get_prompt(model.requests[0]).splitlines() if line.endswith(" chars)")]
    assert [(line.split()[1], line.split()[-2]) for line in lines] == [("rationale:", "1400"), ("would_change:", "280")]


@pytest.mark.parametrize("text", ['{"a":' * 20_000, '{"a" } ' * 20_000, '{"a":</think>' * 20_000], ids=len)
def test_degenerate_reply_is_rejected_after_few_decodings(monkeypatch, text):
    positions = []

    class CountingDecoder(json.JSONDecoder):
        def raw_decode(self, s, idx=0):
            positions.append(idx)
            return super().raw_decode(s, idx)

    monkeypatch.setattr(parsing, "_DECODER", CountingDecoder())
    with pytest.raises(parsing.BadReplyError, match="not whole, valid JSON"):
        parsing.parse_reply(text, Order)
    assert len(positions) == 20
