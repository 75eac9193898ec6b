import json

import pytest

from tests.support.model import build_valid_reply
from tests.support.server import Response
from tradingagents.domain.errors import InputError
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.llm.providers import OPENAI_MODELS, resolve_model_spec
from tradingagents.settings import load_settings


def get_action(settings, **changes):
    with TradingAgentsGraph(config=settings.with_changes(depth="quick", **changes)) as graph:
        return graph.propagate("AMD", "2024-02-15")[1]


def test_default_models_are_current_in_provider_package():
    from langchain_openai import ChatOpenAI

    for name in OPENAI_MODELS.values():
        profile = ChatOpenAI(model=name, api_key="test").profile
        assert profile["structured_output"]
        assert profile.get("status") != "deprecated"


def test_openai_key_is_sent_only_to_openai_provider(settings, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    settings = load_settings()
    get_action(settings, **model.config)
    assert not any("sk-private" in str(request.headers) for request in model.requests)
    assert resolve_model_spec(settings.with_changes(**model.config, deep_think_provider="openai"), "deep").url is None
    get_action(settings, llm_provider="openai", backend_url=model.url)
    assert model.requests[-1].headers["authorization"] == "Bearer sk-private"
    assert model.requests[-1].json["model"] == OPENAI_MODELS["deep"]


def test_sets_ollama_context_size(settings, model):
    def respond_as_ollama(request):
        message = {"role": "assistant", "content": json.dumps(build_valid_reply(request))}
        return Response({"model": "m", "message": message, "done": True, "done_reason": "stop"})

    model.script = respond_as_ollama
    assert get_action(settings, llm_provider="ollama", backend_url=model.url, quick_think_llm="m") == "BUY"
    assert (model.requests[0].path, model.requests[0].json["options"]["num_ctx"]) == ("/api/chat", 16_384)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"llm_provider": "openai_compatible"}, "--backend-url"),
        ({"llm_provider": "opnai"}, "Did you mean openai"),
        ({"llm_provider": "ollama"}, "needs a model"),
        ({"llm_provider": "nonesuch", "deep_think_llm": "m"}, "Cannot use provider 'nonesuch'"),
    ],
)
def test_incomplete_model_settings_raise_input_error(settings, changes, message):
    with pytest.raises(InputError, match=message):
        get_action(settings, **changes)
