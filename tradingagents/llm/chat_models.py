"""The constructor arguments of each provider's client, which differ in names, units and defaults."""

import json
import math
import re
from typing import TYPE_CHECKING, Any

from tradingagents.domain.errors import InputError
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import collapse_whitespace, quote_input, truncate_text
from tradingagents.llm.authentication import get_auth_options
from tradingagents.llm.providers import PROVIDER_EXTRAS, ModelSpec, parse_gpt_version
from tradingagents.llm.request_format import RequestFormat
from tradingagents.settings import Settings, get_env_name
from tradingagents.settings.credentials import Destination

if TYPE_CHECKING:
    import httpx
    from langchain_core.language_models import BaseChatModel

_OPENROUTER_URL = "https://openrouter.ai/api/v1"
_AZURE_API_VERSION = "2025-04-01-preview"
# LangChain's name for the client, where it differs. Its `bedrock` client has no structured output, and its
# `openrouter` client reads the timeout as milliseconds and retries inside the SDK.
_CLIENT_NAMES = {"openai_compatible": "openai", "openrouter": "openai", "bedrock": "bedrock_converse"}
_FIRST_EXPLICIT_CACHE_VERSION = (5, 6)


def create_chat_model(
    spec: ModelSpec,
    settings: Settings,
    request_format: RequestFormat,
    max_output_tokens: int | None,
    omitted_options: frozenset[str],
) -> BaseChatModel:
    """Return the provider's client, with its key and address passed as arguments. It never retries.

    Args:
        spec: The model.
        settings: The keys and the request options.
        request_format: Whether to send `temperature`, and the name of the output limit.
        max_output_tokens: The limit on a reply and its hidden reasoning, or None for the provider's.
        omitted_options: The names of optional parameters that the server has rejected.

    Raises:
        InputError: The provider's package, key or address is missing, or its client rejects the options.
    """
    from langchain.chat_models import init_chat_model

    provider = spec.provider
    client_name = _CLIENT_NAMES.get(provider, provider)
    destination = spec.destination or Destination(provider, spec.url, get_env_name("backend_url"))
    options = get_auth_options(settings.credentials, destination, spec.is_compatible) | {
        "temperature": settings.temperature if request_format.sends_temperature else None,
        "max_tokens": max_output_tokens,
        "timeout": settings.llm_timeout,
        "max_retries": 0,  # ModelClient retries, under one policy and one deadline
    }
    # LangChain sends max_completion_tokens, which OpenAI needs and many other servers silently ignore.
    is_third_party = provider in ("openai_compatible", "openrouter")
    has_two_names = client_name in ("openai", "azure_openai")
    if max_output_tokens and has_two_names and is_third_party != request_format.renames_max_tokens:
        options |= {"max_tokens": None, "extra_body": {"max_tokens": max_output_tokens}}
    try:
        options |= _get_provider_options(spec, settings, options)
        arguments: dict[str, Any] = {
            name: value for name, value in options.items() if value is not None and name not in omitted_options
        }
        model: BaseChatModel = init_chat_model(spec.model, model_provider=client_name, **arguments)
    except ImportError as error:
        if extra := PROVIDER_EXTRAS.get(provider):
            raise InputError(f'Provider {provider} needs an extra: pip install ".[{extra}]"') from error
        raise InputError(collapse_whitespace(str(error))) from error
    except InputError:
        raise
    except Exception as error:  # noqa: BLE001 - each provider has its own errors
        detail = truncate_text(collapse_whitespace(redact_text(str(error), settings.collect_secrets())), 500)
    else:
        return model
    if "specify a region" in detail:
        detail = "no region is set. Set AWS_REGION, such as us-east-1."
    # Outside the handler, so that it has no __context__: a client's own error can quote the key.
    raise InputError(f"Cannot use provider {quote_input(provider)} (llm_provider): {detail}")


def _get_provider_options(spec: ModelSpec, settings: Settings, options: dict[str, Any]) -> dict[str, Any]:
    # Returns overrides of `options`, in which None removes an argument.
    match spec.provider:
        case "openai":
            # A cache write costs more than plain input, and no two roles share a prefix long enough to be cached.
            has_explicit_mode = parse_gpt_version(spec.model) >= _FIRST_EXPLICIT_CACHE_VERSION
            cache_options = {"mode": "explicit"} if has_explicit_mode else None
            return {"service_tier": spec.service_tier, "prompt_cache_options": cache_options}
        case "openai_compatible":
            return {"use_responses_api": False}
        case "openrouter":
            return {"use_responses_api": False, "base_url": spec.address or _OPENROUTER_URL}
        case "azure_openai":
            return _get_azure_options(spec, options)
        case "bedrock" | "bedrock_converse":
            return _get_bedrock_options(settings, options)
        case "mistralai":
            return {"timeout": math.ceil(settings.llm_timeout)}
        case "ollama":
            return _get_ollama_options(spec, settings, options)
    return {}


def _get_azure_options(spec: ModelSpec, options: dict[str, Any]) -> dict[str, Any]:
    if spec.address is None:
        raise InputError("azure_openai needs the resource's address: --backend-url or AZURE_OPENAI_ENDPOINT.")
    return {
        "base_url": None,
        # The portal also shows addresses with a path, which the client appends itself.
        "azure_endpoint": re.sub(r"(?<!/)/openai(/.*)?$", "", spec.address),
        "api_version": options.get("api_version", _AZURE_API_VERSION),
    }


def _get_bedrock_options(settings: Settings, options: dict[str, Any]) -> dict[str, Any]:
    from botocore import UNSIGNED
    from botocore.config import Config

    overrides: dict[str, Any] = {"timeout": math.ceil(settings.llm_timeout)}
    config: dict[str, Any] = {"max_pool_connections": settings.max_concurrent_calls}
    if api_key := options.get("api_key"):
        # A client that signs looks for AWS credentials, as far as the instance metadata service, even with an API key.
        config["signature_version"] = UNSIGNED
        overrides["default_headers"] = {"Authorization": f"Bearer {api_key}"}
    return overrides | {"config": Config(**config)}


def _get_ollama_options(spec: ModelSpec, settings: Settings, options: dict[str, Any]) -> dict[str, Any]:
    client_options = {"timeout": settings.llm_timeout, "event_hooks": {"request": [_disable_truncation]}}
    return {
        **dict.fromkeys(("max_tokens", "timeout", "max_retries")),
        # Ollama's OpenAI-compatible API, under /v1, ignores num_ctx.
        "base_url": spec.address and spec.address.removesuffix("/v1"),
        "num_predict": options["max_tokens"],
        "num_ctx": settings.ollama_context_tokens,
        "client_kwargs": options["client_kwargs"] | client_options,
    }


def _disable_truncation(request: httpx.Request) -> None:
    # By default, Ollama drops input that exceeds the context. Its client has no parameter for these two fields.
    from httpx import ByteStream

    body = json.dumps(json.loads(request.read()) | {"truncate": False, "shift": False}).encode()
    request.stream = ByteStream(body)
    request.headers["content-length"] = str(len(body))
