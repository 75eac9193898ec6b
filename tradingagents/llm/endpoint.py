"""Sends one request through a provider's client, and normalises the response."""

import json
import threading
import warnings
from dataclasses import dataclass, replace
from enum import Enum
from typing import TYPE_CHECKING, Any

from tradingagents.domain.decision import Usage
from tradingagents.domain.redaction import redact_reply
from tradingagents.llm.budget import estimate_tokens
from tradingagents.llm.chat_models import create_chat_model
from tradingagents.llm.cost import compute_cost, extract_reported_cost
from tradingagents.llm.failures import Failure, classify_error
from tradingagents.llm.prompt import Prompt
from tradingagents.llm.providers import ModelSpec
from tradingagents.llm.request_format import RequestFormat
from tradingagents.llm.structured_output import bind_schema
from tradingagents.settings import Settings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class ReplyDefect(Enum):
    """Why a response is invalid whatever its text. The value is shown to the user and, on a retry, to the model."""

    TRUNCATED = "the reply was cut off at the token limit"
    FILTERED = "the provider's content filter stopped the reply"
    REFUSED = "the model refused to answer"
    SERVER_ERROR = "the server failed while it was answering"


_DEFECTS_BY_FINISH_REASON = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), ReplyDefect.TRUNCATED),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened", "safety"), ReplyDefect.FILTERED),
    **dict.fromkeys(("recitation", "prohibited_content", "blocklist"), ReplyDefect.FILTERED),
    **dict.fromkeys(("error", "failed", "insufficient_system_resource"), ReplyDefect.SERVER_ERROR),
    "incomplete": ReplyDefect.TRUNCATED,
    "refusal": ReplyDefect.REFUSED,
}
_DEFECTS_BY_ERROR_TYPE = {
    "LengthFinishReasonError": ReplyDefect.TRUNCATED,
    "ContentFilterFinishReasonError": ReplyDefect.FILTERED,
}
_FINISH_REASON_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
# OpenAI's parameters that change only the price, by a term in the error of a model or gateway that rejects them.
_PRICING_OPTIONS_BY_TERM = {
    "prompt_cache_options": "prompt_cache_options",
    "service_tier": "service_tier",
    "flex": "service_tier",
}
# Text has fewer bytes per token than this, so a higher ratio means that the server dropped input.
_MAX_BYTES_PER_TOKEN = 6
_OLLAMA_REPLY_FRACTION = 0.25  # of the context, at most, that a prompt must leave for the reply


@dataclass(frozen=True)
class ModelResponse:
    """A response that was charged for.

    Attributes:
        text: The visible text or the tool arguments, redacted.
        usage: The tokens and the cost.
        defect: If set, `text` must not be used, even if it parses.
    """

    text: str
    usage: Usage
    defect: ReplyDefect | None = None


class Endpoint:
    """The provider's client for the model `spec`, with the request options and keys of `settings`.

    Raises:
        InputError: The provider's package or key is missing.
    """

    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        self._spec = spec
        self._settings = settings
        self._chat_models: dict[tuple[bool, bool, int | None, frozenset[str]], BaseChatModel] = {}
        self._omitted_options = frozenset[str]()
        self._lock = threading.Lock()
        # OpenAI's client warns about content that is a list of blocks, and its warning quotes hidden reasoning.
        warnings.filterwarnings("ignore", r"(?s)Pydantic serializer warnings.*field_name='content'", UserWarning)
        # Reports a missing package before any request is paid for.
        profile = self._get_chat_model(RequestFormat(), settings.max_tokens, self._omitted_options).profile or {}
        uses_profile = settings.max_tokens is None and not spec.is_self_hosted
        self._model_output_limit = profile.get("max_output_tokens") if uses_profile else None

    def send_request(
        self, prompt: Prompt, schema: dict[str, Any], request_format: RequestFormat, max_output_tokens: int
    ) -> ModelResponse | Failure:
        """Send one request. A provider's error is returned, not raised.

        Args:
            prompt: The messages.
            schema: The reply's JSON schema.
            request_format: How the schema and the options are sent.
            max_output_tokens: The limit on the reply and its hidden reasoning. A default is capped at the model's.
        """
        if failure := self._check_context_size(prompt, max_output_tokens):
            return failure
        output_limit = min(max_output_tokens, self._model_output_limit or max_output_tokens)
        omitted_options = self._omitted_options
        chat_model = self._get_chat_model(request_format, output_limit, omitted_options)
        try:
            model = bind_schema(chat_model, self._spec, schema, request_format.mode)
        except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
            return Failure("output_mode", str(error))
        try:
            message = model.invoke([("system", prompt.system), ("user", prompt.user)])
        except Exception as error:  # noqa: BLE001 - each provider has its own errors
            if self._spec.provider == "openai" and (
                rejected_options := _find_rejected_options(error) - omitted_options
            ):
                with self._lock:
                    self._omitted_options |= rejected_options
                return self.send_request(prompt, schema, request_format, max_output_tokens)
            return self._extract_defective_response(error, prompt) or classify_error(error)
        text = _extract_text(message)
        usage = self._extract_usage(message, prompt, text)
        is_ollama_v1 = message.response_metadata.get("system_fingerprint") == "fp_ollama"
        if is_ollama_v1 and len(str(prompt).encode()) > usage.input_tokens * _MAX_BYTES_PER_TOKEN:
            return Failure("context_length", "Ollama truncated the prompt: use --provider ollama for a larger context")
        return ModelResponse(redact_reply(text, self._settings.collect_secrets()), usage, _find_defect(message))

    def _check_context_size(self, prompt: Prompt, max_output_tokens: int) -> Failure | None:
        # Ollama accepts a prompt that leaves no room for the reply.
        context_tokens = self._settings.ollama_context_tokens
        reply_tokens = min(max_output_tokens, context_tokens * _OLLAMA_REPLY_FRACTION)
        if self._spec.provider == "ollama" and estimate_tokens(str(prompt)) + reply_tokens > context_tokens:
            return Failure("context_length", f"the prompt and reply exceed ollama_context_tokens ({context_tokens})")
        return None

    def _extract_usage(self, message: Any, prompt: Prompt, text: str) -> Usage:
        token_counts, metadata = message.usage_metadata or {}, message.response_metadata
        details = token_counts.get("input_token_details") or {}
        service_tier = metadata.get("service_tier")
        # LangChain prefixes the cache counts with the service tier, unless it is the default.
        return self._build_usage(
            token_counts.get("input_tokens") or estimate_tokens(str(prompt)),
            token_counts.get("output_tokens") or estimate_tokens(text),
            details.get("cache_read") or details.get(f"{service_tier}_cache_read") or 0,
            details.get("cache_creation") or details.get(f"{service_tier}_cache_creation") or 0,
            service_tier,
            metadata.get("token_usage"),
        )

    def _extract_defective_response(self, error: Exception, prompt: Prompt) -> ModelResponse | None:
        # OpenAI's client raises for a truncated or filtered reply, which is still charged for.
        defect = _DEFECTS_BY_ERROR_TYPE.get(type(error).__name__)
        if defect is None:
            return None
        completion: Any = getattr(error, "completion", None)
        raw_usage = completion.usage.model_dump(warnings=False) if completion and completion.usage else {}
        details = raw_usage.get("prompt_tokens_details") or {}
        usage = self._build_usage(
            raw_usage.get("prompt_tokens") or estimate_tokens(str(prompt)),
            raw_usage.get("completion_tokens") or 0,
            details.get("cached_tokens") or 0,
            details.get("cache_write_tokens") or 0,
            getattr(completion, "service_tier", None),
            raw_usage,
        )
        return ModelResponse("", usage, defect)

    def _build_usage(
        self,
        input_tokens: int,
        output_tokens: int,
        cache_read_tokens: int,
        cache_write_tokens: int,
        service_tier: str | None,
        raw_usage: Any,
    ) -> Usage:
        # OpenAI bills the tier that served the request, which can differ from the requested one.
        spec = replace(self._spec, service_tier=service_tier if self._spec.provider == "openai" else None)
        cost_usd = extract_reported_cost(spec, raw_usage)
        if cost_usd is None:
            cost_usd = compute_cost(spec, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
        return Usage(calls=1, input_tokens=input_tokens, output_tokens=output_tokens, cost_usd=cost_usd)

    def _get_chat_model(
        self, request_format: RequestFormat, max_output_tokens: int | None, omitted_options: frozenset[str]
    ) -> BaseChatModel:
        key = (request_format.sends_temperature, request_format.renames_max_tokens, max_output_tokens, omitted_options)
        with self._lock:
            if key not in self._chat_models:
                self._chat_models[key] = create_chat_model(
                    self._spec, self._settings, request_format, max_output_tokens, omitted_options
                )
            return self._chat_models[key]


def _find_rejected_options(error: Exception) -> frozenset[str]:
    text = str(error).lower() if getattr(error, "status_code", None) == 400 else ""
    return frozenset(name for term, name in _PRICING_OPTIONS_BY_TERM.items() if term in text)


def _extract_text(message: Any) -> str:
    # The tool arguments, or else the text blocks. Reasoning blocks and fields are excluded.
    arguments = [json.dumps(call["args"], ensure_ascii=False) for call in message.tool_calls]
    arguments += [call["args"] or "" for call in message.invalid_tool_calls]
    if arguments:
        return "\n".join(arguments)
    blocks = [message.content] if isinstance(message.content, str) else message.content
    return "".join(map(_extract_block_text, blocks))


def _extract_block_text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    is_visible = block.get("type", "text") in ("text", "output_text") and not block.get("thought")
    return str(block.get("text") or "") if is_visible else ""


def _find_defect(message: Any) -> ReplyDefect | None:
    blocks = [block for block in message.content if isinstance(block, dict)]
    if message.additional_kwargs.get("refusal") or any(block.get("type") == "refusal" for block in blocks):
        return ReplyDefect.REFUSED
    finish_reasons = (str(message.response_metadata.get(key)).lower() for key in _FINISH_REASON_KEYS)
    return next(filter(None, map(_DEFECTS_BY_FINISH_REASON.get, finish_reasons)), None)
