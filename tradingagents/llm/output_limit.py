"""The number of output tokens that a request may use."""

from typing import Any

from tradingagents.llm.providers import ModelSpec, get_reasoning_allowance

# The largest limit that practically every model accepts.
PORTABLE_OUTPUT_TOKENS = 4096

_STRUCTURE_TOKENS = 512  # keys, numbers and punctuation
_MIN_RAISED_TOKENS = 8192


def compute_output_limit(spec: ModelSpec, schema: dict[str, Any]) -> int:
    """Return the output tokens that the model `spec` needs for its reasoning and the longest reply of `schema`."""
    # One token for each character suffices for Chinese, and is about four times what English needs.
    text_tokens: int = sum(field.get("maxLength", 0) for field in schema["properties"].values())
    return text_tokens + _STRUCTURE_TOKENS + get_reasoning_allowance(spec)


def raise_output_limit(token_count: int) -> int:
    """Return the limit for the retry of a reply that was truncated at `token_count`, perhaps by hidden reasoning."""
    return max(2 * token_count, _MIN_RAISED_TOKENS)
