"""The error that a failed model call raises, with the setting to check."""

from tradingagents.domain.errors import ModelError, ModelSetupError
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import collapse_whitespace, truncate_text
from tradingagents.llm.authentication import explain_unsent_key
from tradingagents.llm.failures import Failure, FailureKind
from tradingagents.llm.parsing import BadReplyError
from tradingagents.llm.providers import ModelSpec
from tradingagents.settings import Settings, get_env_name

_MAX_DETAIL_LENGTH = 300
_SETUP_FAILURES: tuple[FailureKind, ...] = ("authentication", "not_found", "quota", "max_tokens_value")


def make_call_error(
    caller_name: str, cause: Failure | BadReplyError, spec: ModelSpec, settings: Settings, remedy: str | None = None
) -> ModelError:
    """Return the redacted error for a failed call: a ModelSetupError if every further call would fail too.

    Args:
        caller_name: The role or task that made the call.
        cause: The outcome of the last attempt.
        spec: The model that was called.
        settings: The secrets to redact.
        remedy: Replaces the advice for this kind of failure.
    """
    prefix = f"{caller_name} got no answer from {spec.label}"
    if isinstance(cause, BadReplyError):
        advice = f" Raise max_tokens ({get_env_name('max_tokens')})." if cause.is_truncated else ""
        return ModelError(f"{prefix}: {cause}.{advice}")
    detail = truncate_text(collapse_whitespace(redact_text(cause.text, settings.collect_secrets())), _MAX_DETAIL_LENGTH)
    error_type = ModelSetupError if cause.kind in _SETUP_FAILURES else ModelError
    return error_type(f"{prefix}: {detail.rstrip('.')}. {remedy or _format_remedy(cause.kind, spec, settings)}".strip())


def _format_remedy(kind: FailureKind, spec: ModelSpec, settings: Settings) -> str:
    model_setting = f"{spec.tier}_think_llm"
    url_setting = f"backend_url ({get_env_name('backend_url')})"
    match kind:
        case "authentication":
            unsent_reason = explain_unsent_key(settings.credentials, spec.destination, spec.is_compatible)
            return unsent_reason or f"Check {spec.key_name}, and that it may use this model."
        case "not_found":
            return f"Check {model_setting} ({get_env_name(model_setting)}){f' and {url_setting}' if spec.url else ''}."
        case "quota":
            return f"The quota or credit of {spec.key_name} is exhausted."
        case "max_tokens_value":
            return f"Lower max_tokens ({get_env_name('max_tokens')})."
        case "context_length":
            return f"No more evidence can be trimmed: lower max_tokens, or choose another {model_setting}."
        case "transient" if spec.url:
            return f"If this persists, check {url_setting} and llm_timeout."
    return ""
