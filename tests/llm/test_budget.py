import threading
import time

import pytest

from tests.llm.calls import request_concurrently, request_reply
from tests.support.faults import INVALID_RESPONSES, script_in_sequence
from tests.support.model import build_completion, build_valid_reply
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import BudgetError, InputError
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.llm.budget import Budget
from tradingagents.llm.cost import compute_cost
from tradingagents.llm.providers import OPENAI_MODELS, ModelSpec
from tradingagents.settings import Settings

# Published prices per million tokens: $2.50 in, $1.25 in from the provider's cache, and $10 out.
PRICED_MODELS = {"deep_think_llm": "gpt-4o", "quick_think_llm": "gpt-4o"}
CALL_COST_USD = 0.0035
GPT_4O = ModelSpec("deep", "openai", "gpt-4o", None)


@pytest.mark.parametrize(
    ("provider", "name", "expected_cost"),
    [
        ("openai", "gpt-4o", pytest.approx(CALL_COST_USD)),
        ("openai_compatible", "gpt-4o", pytest.approx(CALL_COST_USD)),
        ("openai", "nonesuch", None),
        ("nonesuch", "nonesuch", None),
        ("openai_compatible", "my-model", None),
        ("ollama", "deepseek-chat", None),
        ("rules", "rules", 0),
    ],
)
def test_computes_cost_or_none_for_unknown_price(provider, name, expected_cost):
    assert compute_cost(ModelSpec("deep", provider, name, "http://127.0.0.1/v1"), 1000, 100) == expected_cost


@pytest.mark.parametrize(
    ("provider", "name"),
    [*(("openai", name) for name in OPENAI_MODELS.values()), ("google_genai", "gemini-2.5-pro"), ("xai", "grok-4")],
)
def test_hosted_models_have_a_price(provider, name):
    assert compute_cost(ModelSpec("deep", provider, name, None), 1000, 100) > 0


def test_cost_includes_failed_attempts_and_cache_discount(create_models, model):
    def respond_with_cached_tokens(request):
        response = build_completion(build_valid_reply(request))
        response.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 800}
        return response

    model.script = script_in_sequence(INVALID_RESPONSES["cut_off"], respond_with_cached_tokens)
    models = create_models(**PRICED_MODELS)
    assert request_reply(models).usage == models.total_usage
    assert (models.total_usage.input_tokens, models.total_usage.cost_usd) == (
        2000,
        pytest.approx(2 * CALL_COST_USD - 0.001),
    )


def test_cap_applies_when_server_reports_no_usage(create_models, model):
    def respond_without_usage(request):
        response = build_completion(build_valid_reply(request))
        del response.body["usage"]
        return response

    model.script = respond_without_usage
    models = create_models(max_total_tokens=5000)
    errors = [error for future in request_concurrently(models, range(30)) if (error := future.exception())]
    assert {type(error) for error in errors} == {BudgetError}
    assert 0 < models.total_usage.input_tokens + models.total_usage.output_tokens <= 5000


@pytest.mark.parametrize("cap", [{"max_total_tokens": 30_000}, {"max_cost_usd": 0.1}])
def test_cap_holds_when_replies_grow_to_their_output_limit(create_models, model, cap):
    def respond_at_output_limit(request):
        response = build_completion(build_valid_reply(request))
        response.body["usage"]["completion_tokens"] = (
            request.json.get("max_tokens") or request.json["max_completion_tokens"]
        )
        return response

    models = create_models(**PRICED_MODELS, **cap)
    request_reply(models, sample=99)
    model.script = respond_at_output_limit
    errors = [error for future in request_concurrently(models, range(40)) if (error := future.exception())]
    usage = models.total_usage
    spent = usage.cost_usd if "max_cost_usd" in cap else usage.input_tokens + usage.output_tokens
    (limit,) = cap.values()
    assert {type(error) for error in errors} == {BudgetError}
    assert limit / 2 < spent <= limit


def test_cap_below_one_call_sends_no_request(create_models, model):
    with pytest.raises(BudgetError, match=r"No request was sent.*max_total_tokens \(1,000\)"):
        request_reply(create_models(max_total_tokens=1000))
    assert not model.requests


def test_timed_out_request_counts_against_the_cap(create_models, model):
    model.script = lambda request: time.sleep(1)
    with pytest.raises(BudgetError):
        request_reply(create_models(max_total_tokens=6000, llm_timeout=0.3))
    assert len(model.requests) == 1


def test_cost_cap_requires_a_price(create_models):
    with pytest.raises(InputError, match=r"price of openai_compatible:big is unknown.*max_total_tokens"):
        create_models(max_cost_usd=1)


@pytest.mark.parametrize(("cap", "call_count"), [({"max_total_tokens": 7000}, 4), ({"max_cost_usd": 0.021}, 4)])
def test_cap_applies_across_threads_and_reruns_progress(create_models, model, cap, call_count):
    for run_count in (1, 2):
        models = create_models(**PRICED_MODELS, **cap)
        errors = [error for future in request_concurrently(models, range(12)) if (error := future.exception())]
        assert (len(model.requests), models.total_usage.input_tokens) == (run_count * call_count, call_count * 1000)
        assert [type(error) for error in errors] == [BudgetError] * (12 - run_count * call_count)
        assert next(iter(cap)) in str(errors[0])


def test_limits_concurrent_requests(create_models, model):
    models, active_requests, active_counts = create_models(max_concurrent_calls=3), [], []
    request_reply(models, sample=99)
    barrier = threading.Barrier(3)

    def script(request):
        active_requests.append(1)
        barrier.wait(30)
        time.sleep(0.005)
        active_counts.append(len(active_requests))
        active_requests.pop()

    model.script = script
    assert all(future.result() for future in request_concurrently(models, range(9)))
    assert max(active_counts) == 3


def test_cache_tokens_cannot_exceed_input_tokens():
    assert compute_cost(GPT_4O, 1000, 100, cache_read_tokens=5000) == pytest.approx(0.00125 + 0.001)


def test_charges_for_cache_writes():
    # Per million tokens: $3 in, $0.30 read from the cache, $3.75 written to it, and $15 out.
    spec = ModelSpec("deep", "anthropic", "claude-sonnet-4-5", None)
    assert compute_cost(spec, 1000, 100, 200, 300) == pytest.approx((500 * 3 + 200 * 0.3 + 300 * 3.75 + 1500) / 1e6)


def test_usage_adds_each_field_and_propagates_unknown_cost():
    assert Usage(1, 2, 3, 4, 0.5) + Usage(10, 20, 30, 40, 0.25) == Usage(11, 22, 33, 44, 0.75)
    assert (Usage() + Usage(cost_usd=None)).cost_usd is (Usage(cost_usd=None) + Usage()).cost_usd is None


# After a call of 1000 + 100 tokens, a request reserves 512 tokens and one for each byte, and at least 1000.
@pytest.mark.parametrize(
    ("max_tokens", "prompt", "required_tokens"),
    [(None, "", 1100 + 1000 + 200), (500, "", 1100 + 1000 + 500), (None, "é" * 2500, 1100 + 5512 + 200)],
    ids=["peak_usage", "max_tokens", "long_prompt"],
)
def test_reservation_may_reach_but_not_exceed_token_cap(max_tokens, prompt, required_tokens):
    def reserve_output_tokens(max_total_tokens):
        budget = Budget(Settings(max_total_tokens=max_total_tokens, max_tokens=max_tokens))
        budget.record_usage(GPT_4O, Usage(1, 0, 1000, 100))
        with budget.reserve_call(GPT_4O, prompt, max_tokens or 900, CancellationToken()) as reservation:
            return reservation.max_usage.output_tokens

    limits = [reserve_output_tokens(required_tokens + extra_tokens) for extra_tokens in (0, 37, 5000)]
    assert limits == ([500, 500, 500] if max_tokens else [200, 237, 900])
    with pytest.raises(BudgetError, match="Stopped after 1,100 tokens"):
        reserve_output_tokens(required_tokens - 1)
