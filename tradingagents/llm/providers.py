"""Resolves the settings into a model."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input
from tradingagents.llm.authentication import COMPATIBLE_KEY, get_key_name
from tradingagents.settings import Settings, get_env_name
from tradingagents.settings.credentials import Destination, select_backend_provider

Tier = Literal["deep", "quick"]

RULES_PROVIDER = "rules"
OPENAI_MODELS: dict[Tier, str] = {"deep": "gpt-6.2-sol", "quick": "gpt-6-luna"}

# By provider, the package extra that installs its client.
PROVIDER_EXTRAS = {
    "anthropic": "anthropic",
    "bedrock": "bedrock",
    "deepseek": "deepseek",
    "google_genai": "google",
    "groq": "groq",
    "mistralai": "mistral",
    "xai": "xai",
}
# The providers, other than OpenAI, that need only one key and a model.
HOSTED_PROVIDERS = ("anthropic", "deepseek", "google_genai", "groq", "mistralai", "openrouter", "xai")

_MISSING_KEY_MESSAGE = """\
No model is set up: OPENAI_API_KEY is not set, and no other provider is chosen. Choose one:
  OpenAI          set OPENAI_API_KEY, in the environment or in .env
  No key          --provider rules (fixed rules, no language model)
  Ollama          --provider ollama --model NAME
  Another server  --provider openai_compatible --backend-url URL --model NAME
  Other vendors   --provider anthropic, groq, ... --model NAME, with their key"""

# The model families that do not reason unless a request asks them to. Any other model is assumed to reason.
_NON_REASONING_MODEL = re.compile(
    r"gpt-[34]|claude-(3|\w+-4)|gemini-(1|2\.0)|gemma-?[23]|llama|mi[nsx]\w*tral|nova-(micro|lite|pro)|qwen2"
    r"|deepseek-chat|non-reasoning"
)
_REASONING_VARIANT = re.compile(r"r1|think|nemotron|(?<!non-)reason")
_HOSTED_REASONING_TOKENS = 16_384
# Lower, because a self-hosted server counts the limit against a small context, and Groq against a small rate limit.
_CONSTRAINED_REASONING_TOKENS = 8_192
_GPT_VERSION = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
_FIRST_VERSION_WITHOUT_FLEX = (6, 2)


@dataclass(frozen=True)
class ModelSpec:
    """One tier's model.

    Attributes:
        tier: `deep` for the two managers, `quick` for the other roles.
        provider: A LangChain provider name, `openai_compatible` or `rules`.
        model: The provider's name for the model.
        url: The value of `backend_url`, if it belongs to this provider.
        destination: The resolved address, which decides the keys that may be sent.
        service_tier: OpenAI's processing tier, or None for the account's default and for a model without it.
    """

    tier: Tier
    provider: str
    model: str
    url: str | None = field(repr=False)  # it can contain a password
    destination: Destination | None = None
    service_tier: str | None = None

    @property
    def label(self) -> str:
        """`provider:model`, or `rules`."""
        return RULES_PROVIDER if self.provider == RULES_PROVIDER else f"{self.provider}:{self.model}"

    @property
    def address(self) -> str | None:
        """Where requests go: `url`, or else a provider variable such as OPENAI_BASE_URL. None is the default."""
        return self.destination.url if self.destination else self.url

    @property
    def is_compatible(self) -> bool:
        """Whether the server is a third party's implementation of OpenAI's API."""
        return self.provider == "openai_compatible"

    @property
    def is_self_hosted(self) -> bool:
        """Whether the provider is one that users run themselves."""
        return self.provider in ("openai_compatible", "ollama")

    @property
    def key_name(self) -> str:
        """The key's variable, or a description of the login, for error messages."""
        if self.is_compatible:
            return COMPATIBLE_KEY
        is_known = self.provider in ("openai", "azure_openai", *HOSTED_PROVIDERS)
        return get_key_name(self.provider) if is_known else f"the login for {self.provider}"


def resolve_model_spec(settings: Settings, tier: Tier) -> ModelSpec:
    """Return the model that `settings` select for `tier`, without importing its client, which is slow.

    Raises:
        InputError: The provider is unknown, or its key, address or model name is missing.
    """
    providers = {
        "deep": settings.deep_think_provider or settings.llm_provider,
        "quick": settings.quick_think_provider or settings.llm_provider,
    }
    models = {"deep": settings.deep_think_llm, "quick": settings.quick_think_llm}
    provider, model = providers[tier], models[tier]
    if provider == RULES_PROVIDER:
        return ModelSpec(tier, RULES_PROVIDER, RULES_PROVIDER, None)
    # backend_url applies to one provider only, so that its server never receives the other provider's key.
    url_provider = select_backend_provider(settings.llm_provider, providers["deep"], providers["quick"])
    url = settings.backend_url if provider == url_provider else None
    destination = settings.credentials.resolve_destination(provider, url, "backend_url")
    if provider == "openai":
        if not settings.credentials.get_key("OPENAI_API_KEY", destination):
            raise InputError(_MISSING_KEY_MESSAGE)
        model = model or OPENAI_MODELS[tier]
    elif provider == "openai_compatible" and url is None:
        raise InputError(
            f"openai_compatible needs the server's address: --backend-url or {get_env_name('backend_url')}."
        )
    elif providers["deep"] == providers["quick"]:
        model = model or models["deep"] or models["quick"]
    if model is None:
        known_providers = ["openai", "openai_compatible", "ollama", "azure_openai", "bedrock", RULES_PROVIDER]
        known_providers += HOSTED_PROVIDERS
        if provider not in known_providers and (
            matches := get_close_matches(provider, known_providers, n=1, cutoff=0.8)
        ):
            raise InputError(f"Unknown provider {quote_input(provider)}. Did you mean {matches[0]}?")
        raise InputError(
            f"Provider {quote_input(provider)} needs a model: --model or {get_env_name(f'{tier}_think_llm')}. "
            "Built-in providers are openai, openai_compatible, ollama and rules."
        )
    lacks_tier = settings.service_tier == "flex" and parse_gpt_version(model) >= _FIRST_VERSION_WITHOUT_FLEX
    service_tier = settings.service_tier if provider == "openai" and not lacks_tier else None
    return ModelSpec(tier, provider, model, url, destination, service_tier)


def parse_gpt_version(model: str) -> tuple[int, int]:
    """Return the major and minor version in the name `model`, such as (6, 2), or (0, 0) if it is not a GPT's."""
    match = _GPT_VERSION.match(model)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)


def get_reasoning_allowance(spec: ModelSpec) -> int:
    """Return the output tokens that the hidden reasoning of the model `spec` needs, beyond its visible reply."""
    name = spec.model.lower()
    # An Azure deployment's name is arbitrary, so it does not identify the model.
    if spec.provider != "azure_openai" and _NON_REASONING_MODEL.search(name) and not _REASONING_VARIANT.search(name):
        return 0
    return _CONSTRAINED_REASONING_TOKENS if spec.is_self_hosted or spec.provider == "groq" else _HOSTED_REASONING_TOKENS
