"""List the usable model providers, and validate and save the keys and settings that a user enters."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input
from tradingagents.infrastructure.env_file import check_value, save_variables
from tradingagents.llm.authentication import COMPATIBLE_KEY
from tradingagents.llm.keys import PROVIDER_KEYS
from tradingagents.llm.providers import RULES_PROVIDER, resolve_model_spec
from tradingagents.llm.urls import strip_userinfo
from tradingagents.settings import Settings, get_env_name
from tradingagents.settings.credentials import Destination


@dataclass(frozen=True)
class HostedProvider:
    """A model provider that requires an API key.

    Attributes:
        name: The value for `llm_provider`.
        key_name: The environment variable of its key.
        url: The configured address that receives the key, or None for the provider's default.
        has_key: Whether a key is set that may be sent to `url`.
        missing_package: The package that must be installed to use it, or None.
    """

    name: str
    key_name: str
    url: str | None = None
    has_key: bool = False
    missing_package: str | None = None


def list_hosted_providers(settings: Settings) -> list[HostedProvider]:
    """Return the hosted providers that are installed, or whose key is set in `settings`."""
    credentials, providers = settings.credentials, []
    for name, key_name in PROVIDER_KEYS.items():
        # A backend_url that was set for one provider must not receive another provider's key.
        if settings.backend_url and name != settings.llm_provider:
            continue
        if find_spec(f"langchain_{name}"):
            destination = credentials.resolve_destination(name, settings.backend_url, "backend_url")
            has_key = bool(credentials.find_key(key_name, destination))
            providers.append(HostedProvider(name, key_name, destination.url, has_key))
        elif credentials.get_source(key_name):
            providers.append(HostedProvider(name, key_name, missing_package=f"langchain-{name.replace('_', '-')}"))
    return providers


def list_configured_models(settings: Settings) -> list[str]:
    """Return the labels of the models in `settings`, or none if they are invalid, all `openai` or all `rules`."""
    try:
        specs = [resolve_model_spec(settings, "deep"), resolve_model_spec(settings, "quick")]
    except InputError:
        return []
    if {spec.provider for spec in specs} in ({"openai"}, {RULES_PROVIDER}):
        return []
    return list(dict.fromkeys(spec.label for spec in specs))


def may_need_server_key(settings: Settings, url: str, previous_url: str | None) -> bool:
    """Return whether the OpenAI-compatible server at `url` has no key, and is not a keyless `previous_url`."""
    destination = Destination("openai_compatible", url, get_env_name("backend_url"))
    is_keyless = url == previous_url and not settings.credentials.get_source(COMPATIBLE_KEY)
    return not settings.credentials.find_key(COMPATIBLE_KEY, destination) and not is_keyless


def needs_sec_contact(settings: Settings, analysts: list[str]) -> bool:
    """Return whether `analysts` will request SEC data, and `settings` has no `sec_contact`."""
    return "fundamentals" in analysts and not settings.data_dir and not settings.sec_contact


def get_env_path(settings: Settings) -> Path:
    """Return the path of the `.env` file in the home of `settings`."""
    return settings.home / ".env"


def is_key_saved(settings: Settings, key_name: str) -> bool:
    """Return whether the home's `.env` file defined `key_name` when `settings` were loaded."""
    label = str(get_env_path(settings))
    return any(source.label == label and key_name in source.variables for source in settings.credentials.sources)


def save_home_variables(settings: Settings, variables: Mapping[str, str | None]) -> Path:
    """Write `variables` to the home's `.env` file, and return its path. A value of None removes the variable.

    Raises:
        InputError: A value cannot be stored in the file.
        StorageError: The file cannot be written.
    """
    path = get_env_path(settings)
    save_variables(path, variables)
    return path


def validate_api_key(key: str, is_required: bool) -> str:
    """Return `key`. Raises InputError if it is malformed, or is empty and `is_required` is true."""
    if " " in key:
        raise InputError("An API key must not contain spaces.")
    return check_value(key) if key or is_required else ""


def validate_server_url(settings: Settings, url: str) -> str:
    """Return `url` as `settings` store it. Raises InputError, without quoting it, if it is invalid or has a secret."""
    if not url.startswith(("http://", "https://")) or not url.partition("://")[2].strip("/") or " " in url:
        raise InputError("The URL must be http://HOST:PORT, often with /v1 at the end.")
    if strip_userinfo(url) != url or "?" in url:  # the URL is saved, and printed in the equivalent command
        raise InputError(f"Set a URL with credentials or a query in {get_env_name('backend_url')}.")
    return str(settings.with_changes(backend_url=url).backend_url)


def validate_model_name(name: str) -> str:
    """Return `name`. Raises InputError if it is empty or not printable."""
    if not name or not name.isprintable():
        raise InputError(f"The model name must be printable and not empty, not {quote_input(name)}.")
    return name


def validate_sec_contact(settings: Settings, contact: str) -> str:
    """Return `contact` as `settings` store it. Raises InputError unless it is empty or has an email address."""
    try:
        return contact and check_value(str(settings.with_changes(sec_contact=contact).sec_contact))
    except InputError:
        raise InputError("sec_contact must be an email address, such as you@example.com.") from None
