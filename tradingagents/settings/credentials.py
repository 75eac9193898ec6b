"""Keys, and the rule that decides which address each may be sent to."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from pydantic import SecretStr

from tradingagents.domain.errors import InputError
from tradingagents.domain.redaction import register_secrets
from tradingagents.settings.addresses import expand_ollama_host, validate_http_url
from tradingagents.settings.variables import ENVIRONMENT, Source, get_env_name

# NAME_URL restricts the key NAME of the same source to one address.
KEY_URL_SUFFIX = "_URL"

_BACKEND_URL = get_env_name("backend_url")
_VENDOR_URLS = get_env_name("vendor_urls")
_URL_VARIABLES = {
    "azure_openai": ("AZURE_OPENAI_ENDPOINT",),
    **dict.fromkeys(("bedrock", "bedrock_converse"), ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL")),
    "google_genai": ("GOOGLE_GEMINI_BASE_URL",),
    "mistralai": ("MISTRAL_BASE_URL",),
    "ollama": ("OLLAMA_HOST",),
}


class KeyAddressError(InputError):
    """A key is set, but not for the address that would receive it."""


@dataclass(frozen=True)
class Destination:
    """Where a key would be sent.

    Attributes:
        service: A model provider, or a vendor by its name in `vendor_urls`.
        url: The address, or None for the service's default.
        variable: The variable that sets `url`.
    """

    service: str
    url: str | None = field(repr=False)
    variable: str


@dataclass(frozen=True)
class Credentials:
    """Keys with their sources. They are left out of `repr`, comparisons and pickles.

    A key is sent to its service's default address, or to an address that the key's own source sets. An address
    passed as a flag or in `config` belongs to the environment.

    Attributes:
        sources: The sources, highest precedence first.
    """

    sources: tuple[Source, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        register_secrets(self.collect_secrets())

    def __reduce__(self) -> tuple[Any, ...]:
        return Credentials, ()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def collect_secrets(self) -> set[str]:
        """Return every key and password, for redaction."""
        return {secret for source in self.sources for secret in source.collect_secrets()}

    def get_source(self, name: str) -> Source | None:
        """Return the source of highest precedence that sets the variable `name`, if any."""
        return next((source for source in self.sources if name in source.variables), None)

    def get_option(self, name: str) -> str | None:
        """Return the value of `name`, a variable that is not a key, or None if it is not set."""
        source = self.get_source(name)
        return source.get_value(name) if source else None

    def get_key(self, name: str, destination: Destination) -> SecretStr | None:
        """Return the key `name` that may be sent to `destination`, or None if no source sets it.

        Raises:
            KeyAddressError: Every source that sets the key sets it for another address.
        """
        sources = [source for source in self.sources if name in source.variables]
        for source in sources:
            if self._is_allowed(source, name, destination):
                return source.variables[name]
        if not sources:
            return None
        origin, restriction = sources[0].label, name + KEY_URL_SUFFIX
        if restriction in sources[0].variables:
            remedy = f"It is restricted to {restriction}: change that variable there, or set another key"
        else:
            remedy = (
                f"Set both, for this provider, in one .env file or in the environment, or set {restriction} "
                "to the address beside the key"
            )
        target = f"that of {destination.variable}" if destination.url else "the default"
        raise KeyAddressError(
            f"{name} from {origin} was not sent, because it belongs to another address than {target}. {remedy}."
        )

    def find_key(self, name: str, destination: Destination) -> SecretStr | None:
        """Return the key `name` that may be sent to `destination`, or None, for a server whose key is optional."""
        with suppress(KeyAddressError):
            return self.get_key(name, destination)
        return None

    def resolve_destination(self, provider: str, url: str | None, setting: str) -> Destination:
        """Return where requests to `provider` go: `url`, the value of `setting`, or else the provider's variable.

        Raises:
            InputError: The provider's variable, such as OPENAI_BASE_URL, is malformed.
        """
        defaults = tuple(f"{provider.upper()}_{suffix}" for suffix in ("API_BASE", "API_URL", "BASE_URL"))
        for source in () if url else self.sources:
            for name in _URL_VARIABLES.get(provider, defaults):
                for address in _list_addresses(source, name):
                    try:
                        return Destination(provider, validate_http_url(address), name)
                    except ValueError as error:
                        raise InputError(f"Bad variable {name} in {source.label}: {error}.") from None
        return Destination(provider, url, get_env_name(setting))

    def is_file_address(self, url: str) -> bool:
        """Return whether a `.env` file sets `url` and the environment does not."""
        return bool(labels := self._find_address_sources(url)) and ENVIRONMENT not in labels

    def with_key(self, name: str, value: str, url: str | None) -> Credentials:
        """Return a copy in which the key `name` is `value`, for `url` only (None is the default address)."""
        return Credentials((Source.from_values("the prompt", {name: value, name + KEY_URL_SUFFIX: url}), *self.sources))

    def with_file_addresses(self, label: str, urls: Iterable[str]) -> Credentials:
        """Return a copy that treats `urls` as set by the `.env` file `label`, which another process read."""
        return Credentials((*self.sources, *(Source.from_values(label, {_BACKEND_URL: url}) for url in urls)))

    def _is_allowed(self, source: Source, name: str, destination: Destination) -> bool:
        url = destination.url
        if restricted_urls := _list_addresses(source, name + KEY_URL_SUFFIX):
            return url in restricted_urls
        if url is None or _sets_destination(source, destination):
            return True
        # By value, because an address from a file can return as an argument, as it does through DEFAULT_CONFIG.
        return source.label == ENVIRONMENT and not self._find_address_sources(url)

    def _find_address_sources(self, url: str) -> set[str]:
        return {
            source.label for source in self.sources for name in source.variables if url in _list_addresses(source, name)
        }


def select_backend_provider(default: str, deep: str | None, quick: str | None) -> str:
    """Return the one provider that `backend_url` belongs to, given `llm_provider` and each tier's provider."""
    providers = (deep or default, quick or default)
    return next((name for name in ("openai_compatible", "ollama") if name in providers), default)


def build_ollama_options(key: SecretStr | None) -> dict[str, Any]:
    """Return the `client_kwargs` that send `key`. Without a header, Ollama's client sends the environment's key."""
    return {"headers": {"Authorization": f"Bearer {key.get_secret_value() if key else 'none'}"}}


def _sets_destination(source: Source, destination: Destination) -> bool:
    if destination.variable == _VENDOR_URLS:
        return _parse_vendor_urls(source).get(destination.service) == destination.url
    if destination.url not in _list_addresses(source, destination.variable):
        return False
    # A source that names a provider sets its address for that provider only.
    if destination.variable == _BACKEND_URL:
        default, deep, quick = (_get_provider(source, prefix) for prefix in ("llm", "deep_think", "quick_think"))
        return select_backend_provider(default or destination.service, deep, quick) == destination.service
    if destination.variable == get_env_name("embedding_url"):
        return _get_provider(source, "embedding") in ("", destination.service)
    return True


def _get_provider(source: Source, prefix: str) -> str:
    return (source.get_value(get_env_name(f"{prefix}_provider")) or "").lower()


def _list_addresses(source: Source, name: str) -> list[str]:
    if name == _VENDOR_URLS:
        return list(_parse_vendor_urls(source).values())
    value = source.get_value(name)
    return [(expand_ollama_host(value) if name == "OLLAMA_HOST" else value).rstrip("/")] if value else []


def _parse_vendor_urls(source: Source) -> dict[str, str]:
    # A source of lower precedence is not validated, so its value can be malformed.
    with suppress(ValueError, AttributeError):
        urls = json.loads(source.get_value(_VENDOR_URLS) or "{}")
        return {vendor: str(url).strip().rstrip("/") for vendor, url in urls.items()}
    return {}
