"""Binds a reply's JSON schema to a provider's client, in the form that the provider accepts."""

from typing import Any

from tradingagents.llm.providers import ModelSpec
from tradingagents.llm.request_format import OutputMode

_STRICT_MODE_PROVIDERS = ("openai", "openai_compatible", "azure_openai", "groq", "openrouter", "xai")
_BOUND_KEYWORDS = frozenset(
    ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems")
)


def bind_schema(model: Any, spec: ModelSpec, schema: dict[str, Any], mode: OutputMode) -> Any:
    """Return `model`, the client of `spec`, set to reply with `schema` in `mode`.

    Raises:
        AttributeError, NotImplementedError, TypeError, ValueError: The client does not support `mode`.
    """
    if mode == "plain":
        return model
    if mode == "json_schema" and spec.provider == "deepseek":
        # DeepSeek has no schema mode, and its thinking mode rejects the forced tool call that LangChain substitutes.
        return model.bind(response_format={"type": "json_object"})
    # A self-hosted server compiles bounds into its grammar, which stops a small model's endless string.
    # Hosted providers reject them, and the reply's validators apply them in any case.
    if not spec.is_self_hosted:
        schema = _remove_bounds(schema)
    options = {"strict": True} if mode == "json_schema" and spec.provider in _STRICT_MODE_PROVIDERS else {}
    # Only the model of `model | parser`. LangChain's parser repairs truncated JSON, and
    # `include_raw` sends from a thread that Python would wait for at exit.
    return model.with_structured_output(schema, method=mode, **options).first


def _remove_bounds(schema: dict[str, Any]) -> dict[str, Any]:
    result = {keyword: value for keyword, value in schema.items() if keyword not in _BOUND_KEYWORDS}
    if "properties" in result:
        result["properties"] = {name: _remove_bounds(field) for name, field in result["properties"].items()}
    if "items" in result:
        result["items"] = _remove_bounds(result["items"])
    if "anyOf" in result:
        result["anyOf"] = [_remove_bounds(option) for option in result["anyOf"]]
    return result
