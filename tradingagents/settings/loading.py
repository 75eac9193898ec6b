"""Merges arguments, the environment and `.env` files into `Settings`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import find_closest_name
from tradingagents.domain.text import quote_input
from tradingagents.settings.credentials import Credentials
from tradingagents.settings.schema import Settings, validate_settings
from tradingagents.settings.variables import ENV_NAMES, PREFIX, Source, get_env_name, read_env_file, read_environment

type Config = Settings | Mapping[str, Any] | None

_MAX_NAME_LENGTH = 60


def load_settings(config: Config = None) -> Settings:
    """Return the settings, with their credentials.

    Args:
        config: Values that take precedence over the environment, then `.env` in the working directory, then
            `.env` in the home. A `Settings` is returned unchanged.

    Raises:
        InputError: A setting is unknown or invalid, or a `.env` file is unreadable.
    """
    if isinstance(config, Settings):
        return config
    overrides, environment = dict(config or {}), read_environment()
    sources = [environment, read_env_file(Path(".env"), environment)]
    home = validate_settings(_merge_sources(sources) | overrides).home
    sources.append(read_env_file(home / ".env", environment))
    settings = validate_settings(_merge_sources(sources) | overrides | {"home": home})
    return settings.with_credentials(Credentials(tuple(sources)))


def _merge_sources(sources: Sequence[Source]) -> dict[str, Any]:
    keys = {get_env_name(key): key for key in Settings.model_fields}
    values: dict[str, Any] = {}
    for source in sources:
        for name in source.variables:
            if name in keys:
                values.setdefault(keys[name], source.get_value(name))
            elif name.startswith(PREFIX):
                key, quoted_name = name.removeprefix(PREFIX).lower(), quote_input(name, _MAX_NAME_LENGTH)
                hint = get_env_name(key) if key in ENV_NAMES else find_closest_name(name[:_MAX_NAME_LENGTH], keys)
                raise InputError(f"Unknown setting {quoted_name} in {source.label}. Did you mean {hint}?")
    return values
