"""Save the choice of a model in the home's `.env` file, with its key bound to one address."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_choice
from tradingagents.infrastructure.env_file import check_value
from tradingagents.llm.authentication import COMPATIBLE_KEY, get_key_name
from tradingagents.llm.keys import PROVIDER_KEYS
from tradingagents.llm.providers import RULES_PROVIDER, resolve_model_spec
from tradingagents.services import setup
from tradingagents.settings import Credentials, Settings, get_env_name
from tradingagents.settings.credentials import KEY_URL_SUFFIX, select_backend_provider
from tradingagents.settings.variables import Source, read_env_file, read_environment

SELF_HOSTED_KEYS = {"ollama": get_key_name("ollama"), "openai_compatible": COMPATIBLE_KEY}

_KEY_NAMES = PROVIDER_KEYS | SELF_HOSTED_KEYS
_BACKEND_URL = get_env_name("backend_url")

type _Variables = dict[str, str | None]


@dataclass(frozen=True)
class ModelChoice:
    """What the user entered. An empty value was left out.

    Attributes:
        provider: A hosted provider, a key of SELF_HOSTED_KEYS, or `rules`.
        model: The model of the two managers. Only `openai` has a default.
        quick_model: The model of the other roles, by default `model`.
        url: The address of a self-hosted provider. Other providers ignore it.
        key: A new API key.
    """

    provider: str
    model: str = ""
    quick_model: str = ""
    url: str = ""
    key: str = field(default="", repr=False)


def list_model_labels(settings: Settings) -> list[str]:
    """Return the distinct labels of the models in `settings`, or none if a key, address or name is missing."""
    try:
        specs = [resolve_model_spec(settings, "deep"), resolve_model_spec(settings, "quick")]
    except InputError:
        return []
    return list(dict.fromkeys(spec.label for spec in specs))


def list_selectable_providers(settings: Settings) -> dict[str, setup.HostedProvider]:
    """Return the installed hosted providers by name. Only the current one keeps the `backend_url` of `settings`."""
    providers = [*setup.list_hosted_providers(settings.with_changes(backend_url=None))]
    providers += setup.list_hosted_providers(settings)
    return {provider.name: provider for provider in providers if not provider.missing_package}


def list_saved_keys(settings: Settings) -> list[str]:
    """Return the names of the model keys in the home's `.env` file of `settings`."""
    return [name for name in _KEY_NAMES.values() if setup.is_key_saved(settings, name)]


def remove_saved_key(settings: Settings, key_name: str) -> None:
    """Remove `key_name` from the home's `.env` file. Raises InputError unless `list_saved_keys` returns it."""
    if key_name not in list_saved_keys(settings):
        raise InputError("No such key is saved.")
    setup.save_home_variables(settings, {key_name: None, key_name + KEY_URL_SUFFIX: None})


def save_model_choice(settings: Settings, choice: ModelChoice) -> None:
    """Write `choice` to the home's `.env` file of `settings`. A key that is already set gains no new address.

    Raises:
        InputError: `choice` is invalid or incomplete, or another source overrides it. Nothing was written.
        StorageError: The file cannot be written.
    """
    # The file may have gained a key since `settings` were loaded.
    home_source = read_env_file(setup.get_env_path(settings), read_environment())
    settings = settings.with_credentials(_replace_home_source(settings, home_source))
    names = [*list_selectable_providers(settings), *SELF_HOSTED_KEYS, RULES_PROVIDER]
    provider = parse_choice(choice.provider, names, "provider")
    values: _Variables = {"llm_provider": provider, "deep_think_provider": None, "quick_think_provider": None}
    model_values: _Variables = dict.fromkeys(("deep_think_llm", "quick_think_llm", "backend_url"))
    if provider != RULES_PROVIDER:
        values |= _validate_model_values(settings, provider, choice)
    for name, value in values.items():
        _check_precedence(settings, get_env_name(name), value)
    values = model_values | values
    variables = {get_env_name(name): value for name, value in values.items()}
    variables |= _bind_current_key(settings, values["backend_url"])
    if provider != RULES_PROVIDER:
        variables |= _validate_key(settings, provider, choice.key, variables)
    setup.save_home_variables(settings, variables)


def save_sec_contact(settings: Settings, contact: str) -> None:
    """Write `contact` to the home's `.env` file, or remove it if empty. Raises InputError if invalid or overridden."""
    name, value = get_env_name("sec_contact"), setup.validate_sec_contact(settings, contact) or None
    _check_precedence(settings, name, value)
    setup.save_home_variables(settings, {name: value})


def _validate_model_values(settings: Settings, provider: str, choice: ModelChoice) -> _Variables:
    if not choice.model and provider != "openai":
        raise InputError("Enter the name of the model.")
    model, quick_model = (
        check_value(setup.validate_model_name(name)) if name else None
        for name in (choice.model, choice.quick_model or choice.model)
    )
    if provider in SELF_HOSTED_KEYS:
        url: str | None = setup.validate_server_url(settings, choice.url)
    else:
        url = settings.backend_url if provider == settings.llm_provider else None
    return {"deep_think_llm": model, "quick_think_llm": quick_model, "backend_url": url}


def _check_precedence(settings: Settings, name: str, value: str | None) -> None:
    source = settings.credentials.get_source(name)
    if source and not _is_home_source(settings, source) and source.get_value(name) != value:
        raise InputError(f"{name} is set in {source.label}, which takes precedence. Remove it there and restart.")


def _is_home_source(settings: Settings, source: Source) -> bool:
    return source.label == str(setup.get_env_path(settings))


def _bind_current_key(settings: Settings, new_url: str | None) -> _Variables:
    """Restrict a saved key that follows the file's `backend_url` to that address, before `new_url` replaces it."""
    source = settings.credentials.get_source(_BACKEND_URL)
    provider = select_backend_provider(
        settings.llm_provider, settings.deep_think_provider, settings.quick_think_provider
    )
    key_name = _KEY_NAMES.get(provider, "")
    if not source or not _is_home_source(settings, source) or settings.backend_url == new_url:
        return {}
    is_unbound = key_name in source.variables and key_name + KEY_URL_SUFFIX not in source.variables
    return {key_name + KEY_URL_SUFFIX: source.get_value(_BACKEND_URL)} if is_unbound else {}


def _validate_key(settings: Settings, provider: str, key: str, variables: _Variables) -> _Variables:
    """Return the variables of a new `key`, after checking which key `provider` would receive with `variables`."""
    key_name, credentials = _KEY_NAMES[provider], settings.credentials
    destination = credentials.resolve_destination(provider, variables[_BACKEND_URL], "backend_url")
    key = setup.validate_api_key(key, is_required=False)
    key_variables: _Variables = {key_name: key, key_name + KEY_URL_SUFFIX: destination.url} if key else {}
    sent_key = _preview_credentials(settings, variables | key_variables).find_key(key_name, destination)
    if key and (not sent_key or sent_key.get_secret_value() != key):
        raise InputError(f"{key_name} is set elsewhere, which takes precedence. Remove it there and restart.")
    if not sent_key and provider not in SELF_HOSTED_KEYS:
        raise InputError("Enter the API key.")
    if not key and sent_key and sent_key != credentials.find_key(key_name, destination):
        raise InputError(f"The saved {key_name} is not for this address. Enter its key, or remove the saved one.")
    return key_variables


def _preview_credentials(settings: Settings, variables: Mapping[str, str | None]) -> Credentials:
    sources = settings.credentials.sources
    saved = {
        name: item.get_value(name) for item in sources if _is_home_source(settings, item) for name in item.variables
    }
    return _replace_home_source(settings, Source.from_values(str(setup.get_env_path(settings)), {**saved, **variables}))


def _replace_home_source(settings: Settings, home_source: Source) -> Credentials:
    other_sources = (source for source in settings.credentials.sources if not _is_home_source(settings, source))
    return Credentials((*other_sources, home_source))
