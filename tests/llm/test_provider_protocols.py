"""Each provider's real client against a loopback server that speaks its protocol."""

import os
import time
from importlib.util import find_spec

import pytest

from tests.llm.calls import request_reply
from tests.support import providers
from tests.support.model import build_completion, build_valid_reply, get_prompt
from tests.support.server import Response
from tradingagents.agents.prompting import assemble_prompt
from tradingagents.agents.replies import Order
from tradingagents.domain.errors import BudgetError, InputError
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.llm.cost import extract_reported_cost
from tradingagents.llm.endpoint import Endpoint
from tradingagents.llm.parsing import build_json_schema
from tradingagents.llm.providers import ModelSpec, get_reasoning_allowance, resolve_model_spec
from tradingagents.llm.request_format import RequestFormat
from tradingagents.settings import load_settings

KEY = "test-key-0123456789"
# By provider: the package, the key's variable, a model and the server.
PROVIDERS = {
    "openai": ("openai", "OPENAI_API_KEY", "gpt-6-luna", providers.respond_as_openai),
    "openai_compatible": ("openai", "OPENAI_COMPATIBLE_API_KEY", "m", providers.respond_as_llama_server),
    "ollama": ("ollama", "OLLAMA_API_KEY", "m", providers.respond_as_ollama),
    "azure_openai": ("openai", "AZURE_OPENAI_API_KEY", "gpt-5-mini", providers.respond_as_azure),
    "anthropic": ("anthropic", "ANTHROPIC_API_KEY", "claude-sonnet-5", providers.respond_as_anthropic),
    "bedrock": ("aws", "AWS_BEARER_TOKEN_BEDROCK", "us.anthropic.claude-sonnet-4-6", providers.respond_as_bedrock),
    "deepseek": ("deepseek", "DEEPSEEK_API_KEY", "deepseek-v4-pro", providers.respond_as_deepseek),
    "google_genai": ("google_genai", "GOOGLE_API_KEY", "gemini-2.5-flash", providers.respond_as_google),
    "groq": ("groq", "GROQ_API_KEY", "openai/gpt-oss-120b", providers.respond_as_groq),
    "mistralai": ("mistralai", "MISTRAL_API_KEY", "mistral-large-latest", providers.respond_as_chat_completions),
    "openrouter": ("openai", "OPENROUTER_API_KEY", "openai/gpt-4o-mini", providers.respond_as_openrouter),
    "xai": ("xai", "XAI_API_KEY", "grok-4", providers.respond_as_chat_completions),
}


@pytest.fixture
def configure(model, tmp_path):
    """Returns a function that points a provider at `model`, and returns its config."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "ANTHROPIC_"))]:
        del os.environ[name]
    # Credential discovery is pointed at the same server, where it would count as an extra request.
    os.environ |= {
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{model.url}/metadata/",
        **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP"), model.url.removeprefix("http://")),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"), str(tmp_path / "none")),
        "AWS_REGION": "us-east-1",
    }

    def configure_provider(provider, **changes):
        package, key_name, name, respond = PROVIDERS[provider]
        if find_spec(f"langchain_{package}") is None:
            pytest.skip(f"the extra for {provider} is not installed")
        os.environ[key_name] = KEY
        model.script = providers.enforce_protocol(respond)
        names = {"deep_think_llm": name, "quick_think_llm": name}
        return {"llm_provider": provider, "backend_url": model.url, **names, **changes}

    return configure_provider


def send_request(config, max_output_tokens=777):
    settings = load_settings(config)
    prompt = assemble_prompt(["# NVDA on 2024-02-15"], "trader", Order, settings)
    endpoint = Endpoint(resolve_model_spec(settings, "quick"), settings)
    return endpoint.send_request(prompt, build_json_schema(Order), RequestFormat(), max_output_tokens)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_completes_analysis_without_rejected_request(data, configure, model, provider):
    with TradingAgentsGraph(config=load_settings(configure(provider, depth="quick"))) as graph:
        assert graph.propagate("AMD", "2024-02-15")[1] == "BUY"
    assert len(model.requests) == 5
    assert all(KEY in str(request.headers) for request in model.requests)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_sends_output_limit_and_reads_usage(configure, model, provider):
    usage = send_request(configure(provider)).usage
    assert b":777" in model.requests[0].body.replace(b" ", b"")
    assert (usage.input_tokens, usage.output_tokens) == (1000, 100)
    assert bool(usage.cost_usd) == (provider not in ("ollama", "openai_compatible"))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_sdk_does_not_retry(configure, model, provider):
    config = configure(provider)
    model.script = lambda request: Response({"error": {"message": "unavailable", "code": 503}}, 503)
    assert send_request(config).kind == "transient"
    assert len(model.requests) == 1


@pytest.mark.parametrize("provider", PROVIDERS)
def test_timeout_is_in_seconds(configure, model, provider):
    config = configure(provider, llm_timeout=30.5)
    respond = model.script
    model.script = lambda request: time.sleep(0.1) or respond(request)
    assert send_request(config).defect is None


def test_lowers_output_limit_to_model_maximum(configure, model):
    send_request(configure("openai", quick_think_llm="gpt-4o"), 20_000)
    assert model.requests[0].json["max_completion_tokens"] == 16_384


@pytest.mark.parametrize("finish_reason", ["stop", "length"])
def test_records_cost_that_openrouter_reports(configure, model, finish_reason):
    def respond(request):
        response = providers.respond_as_openrouter(request)
        response.body["choices"][0]["finish_reason"] = finish_reason
        return response

    config = configure("openrouter")
    model.script = respond
    assert send_request(config).usage.cost_usd == 0.5


@pytest.mark.parametrize(
    ("raw_usage", "expected_cost"),
    [
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        *((raw_usage, None) for raw_usage in (None, {}, {"cost": None}, {"cost": -1}, {"cost": "nan"})),
    ],
)
def test_validates_reported_cost(raw_usage, expected_cost):
    assert extract_reported_cost(ModelSpec("deep", "openrouter", "m", None), raw_usage) == expected_cost


def test_reported_cost_counts_against_cap(configure, create_models, model):
    models = create_models(**configure("openrouter", max_cost_usd=0.5))
    request_reply(models)
    with pytest.raises(BudgetError):
        request_reply(models, sample=1)
    assert len(model.requests) == 1


def test_openrouter_never_receives_openai_key(configure, model):
    config = configure("openrouter")
    os.environ["OPENAI_API_KEY"] = os.environ.pop("OPENROUTER_API_KEY")
    with pytest.raises(InputError, match="set OPENROUTER_API_KEY"):
        send_request(config)
    assert not model.requests


def test_bedrock_signs_with_access_key_and_needs_region(configure, model):
    config = configure("bedrock")
    del os.environ["AWS_BEARER_TOKEN_BEDROCK"]
    os.environ |= {"AWS_ACCESS_KEY_ID": "test-key-id", "AWS_SECRET_ACCESS_KEY": KEY}
    send_request(config)
    assert [request.headers["authorization"].split()[0] for request in model.requests] == ["AWS4-HMAC-SHA256"]
    del os.environ["AWS_REGION"]
    with pytest.raises(InputError, match="Set AWS_REGION"):
        send_request(config | {"backend_url": None})


@pytest.mark.parametrize("path", ["/openai/v1", "/openai/deployments/other"])
def test_azure_accepts_address_with_path(configure, model, path):
    assert send_request(configure("azure_openai", backend_url=model.url + path)).defect is None


def test_azure_needs_address(configure):
    with pytest.raises(InputError, match="--backend-url or AZURE_OPENAI_ENDPOINT"):
        send_request(configure("azure_openai", backend_url=None))


def test_ollama_prompt_is_trimmed_to_context_with_note(configure, create_models, model):
    models = create_models(**configure("ollama", backend_url=f"{model.url}/v1", ollama_context_tokens=4096))
    result = request_reply(models, "\n".join(f"- 2024-01-02 Headline number {index}" for index in range(1000)))
    (request,) = model.requests
    assert request.json["options"]["num_ctx"] == 4096
    assert len(get_prompt(request)) < 4096 * 3
    assert "evidence was trimmed" in result.notes[-1]


def test_detects_truncation_by_ollama_behind_openai_api(create_models, model):
    def respond(request):
        response = build_completion(build_valid_reply(request))
        response.body["system_fingerprint"] = "fp_ollama"
        response.body["usage"]["prompt_tokens"] = min(len(get_prompt(request)) // 4, 2048)
        return response

    model.script = respond
    result = request_reply(create_models(), "\n".join(f"- 2024-01-02 Headline {index}" for index in range(1000)))
    assert "evidence was trimmed" in result.notes[-1]


@pytest.mark.parametrize(("served_tier", "price_ratio"), [("flex", 0.5), ("default", 1)])
def test_flex_is_priced_by_tier_that_served_request(configure, model, served_tier, price_ratio):
    def respond(request):
        response = providers.respond_as_openai(request)
        response.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 400}
        if "service_tier" in request.json:
            response.body["service_tier"] = served_tier
        return response

    config = configure("openai")
    model.script = respond
    standard_cost = send_request(config).usage.cost_usd
    assert send_request(config | {"service_tier": "flex"}).usage.cost_usd == pytest.approx(standard_cost * price_ratio)
    assert model.requests[1].json["service_tier"] == "flex"


def test_flex_shares_reply_cache_and_raises_default_timeout(configure, create_models, model):
    request_reply(create_models(**configure("openai")))
    request_reply(create_models(**configure("openai", service_tier="flex")))
    assert len(model.requests) == 1
    assert load_settings({"service_tier": "flex"}).llm_timeout == 900
    assert load_settings({"service_tier": "flex", "llm_timeout": 60}).llm_timeout == 60


def test_rejected_flex_falls_back_to_standard_tier_once(configure, create_models, model):
    models = create_models(**configure("openai", service_tier="flex", quick_think_llm="gpt-4o"))
    rejection = Response({"error": {"message": "Flex is not available for this model."}}, 400)
    model.script = lambda request: rejection if "service_tier" in request.json else None
    costs = [request_reply(models, sample=sample).usage.cost_usd for sample in range(2)]
    assert costs == pytest.approx([(1000 * 2.5 + 100 * 10) / 1e6] * 2)
    assert len(model.requests) == 3


def test_backtest_flag_selects_flex(data, configure, model, run):
    configure("openai")
    options = ("--policy", "desk", "--depth", "quick", "--backend-url", model.url, "--flex", "--yes")
    result = run("backtest", "AMD", "--start", "2024-02-14", "--end", "2024-02-16", "--every", 5, *options)
    assert result.status == 0, result.err
    assert {(request.json["model"], request.json.get("service_tier")) for request in model.requests} == {
        ("gpt-6-luna", "flex"),
        ("gpt-6.2-sol", None),
    }


@pytest.mark.parametrize(("name", "expected_options"), [("gpt-6-luna", {"mode": "explicit"}), ("gpt-5-mini", None)])
def test_disables_billed_cache_writes(configure, model, name, expected_options):
    send_request(configure("openai", quick_think_llm=name))
    assert model.requests[0].json.get("prompt_cache_options") == expected_options


def test_omits_cache_options_that_gateway_rejects(configure, model):
    config = configure("openai")
    rejection = Response({"error": {"message": "Unknown parameter: prompt_cache_options"}}, 400)
    model.script = lambda request: rejection if "prompt_cache_options" in request.json else None
    assert send_request(config).defect is None
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("provider", "name", "expected_tokens"),
    [
        ("openai", "gpt-4o", 0),
        ("openai", "gpt-6-luna", 16_384),
        ("azure_openai", "gpt-4-replacement", 16_384),
        ("mistralai", "mistral-large-latest", 0),
        ("mistralai", "magistral-medium-latest", 16_384),
        ("xai", "grok-4-fast-non-reasoning", 0),
        ("ollama", "llama3.2", 0),
        ("groq", "deepseek-r1-distill-llama-70b", 8192),
    ],
)
def test_reasoning_allowance(provider, name, expected_tokens):
    assert get_reasoning_allowance(ModelSpec("deep", provider, name, None)) == expected_tokens
