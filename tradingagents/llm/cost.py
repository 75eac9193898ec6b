"""Costs, as a provider reports them or from the table that ships with genai-prices. Nothing is fetched."""

import math
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from tradingagents.llm.providers import RULES_PROVIDER, ModelSpec
from tradingagents.llm.urls import strip_userinfo

# By LangChain's provider name, where the price table uses a different one.
_PRICE_TABLE_PROVIDERS = {
    "azure_openai": "azure",
    "bedrock": "aws",
    "bedrock_converse": "aws",
    "google_genai": "google",
    "google_vertexai": "google",
    "mistralai": "mistral",
    "xai": "x-ai",
}


def extract_reported_cost(spec: ModelSpec, raw_usage: Any) -> float | None:
    """Return the US dollars in `raw_usage`, a response's `usage` object, or None if `spec` reports no valid cost."""
    # Other servers' `cost` fields have no documented unit.
    if spec.provider != "openrouter" and urlsplit(spec.address or "").hostname != "openrouter.ai":
        return None
    with suppress(KeyError, TypeError, ValueError):
        cost_usd = float(raw_usage["cost"])
        if raw_usage.get("is_byok"):  # with the user's own upstream key, `cost` is only OpenRouter's fee
            cost_usd += float(raw_usage["cost_details"]["upstream_inference_cost"])
        if 0 <= cost_usd < math.inf:
            return cost_usd
    return None


def compute_cost(
    spec: ModelSpec, input_tokens: int, output_tokens: int, cache_read_tokens: int = 0, cache_write_tokens: int = 0
) -> float | None:
    """Return the cost of a request in US dollars, or None if the model's price is unknown.

    Args:
        spec: The model and its service tier.
        input_tokens: All input tokens, including those read from or written to the provider's prompt cache.
        output_tokens: All output tokens.
        cache_read_tokens: The input tokens read from the provider's prompt cache.
        cache_write_tokens: The input tokens written to it.
    """
    if spec.provider == RULES_PROVIDER:
        return 0.0
    if spec.provider == "ollama":
        return None  # a hosted model's price does not apply to a local model of the same name

    from genai_prices import Usage, calc_price

    cache_read_tokens = min(cache_read_tokens, input_tokens)
    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=min(cache_write_tokens, input_tokens - cache_read_tokens),
    )
    with suppress(LookupError):
        if spec.provider != "openai_compatible":
            provider_id = _PRICE_TABLE_PROVIDERS.get(spec.provider, spec.provider)
            price = calc_price(
                usage,
                spec.model,
                provider_id=provider_id,
                price_context={"service_tier": spec.service_tier} if spec.service_tier else None,
            )
            return float(price.total_price)
        with suppress(LookupError):
            return float(calc_price(usage, spec.model, provider_api_url=strip_userinfo(spec.url or "")).total_price)
        # No vendor has this address, so it may be a gateway that forwards the model's name.
        return float(calc_price(usage, spec.model).total_price)
    return None
