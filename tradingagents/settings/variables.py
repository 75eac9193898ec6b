"""Variables from the environment and from `.env` files, separated by source. `os.environ` is only read."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dotenv import dotenv_values
from pydantic import SecretStr

from tradingagents.domain.errors import InputError
from tradingagents.domain.redaction import extract_url_secrets
from tradingagents.domain.text import quote_input

PREFIX = "TRADINGAGENTS_"
ENVIRONMENT = "the environment"
ENV_NAMES = {
    "data_cache_dir": "CACHE_DIR",
    "backend_url": "LLM_BACKEND_URL",
    "max_risk_discuss_rounds": "MAX_RISK_ROUNDS",
}

_KEY_SUFFIXES = (
    *("_API_KEY", "_APIKEY", "_SECRET_KEY", "_ACCESS_KEY", "_KEY_ID"),
    *("_TOKEN", "_SECRET", "_PASSWORD", "_BEDROCK", "_CLIENT_ID"),
)
_ADDRESS_SUFFIXES = (
    *("_API_BASE", "_API_URL", "_BASE_URL", "OLLAMA_HOST"),
    *("OPENAI_ENDPOINT", "AWS_ENDPOINT_URL", "_BEDROCK_RUNTIME"),
)
_MIN_INTERPOLATED_LENGTH = 8


def get_env_name(key: str) -> str:
    """Return the name of the variable for the setting `key`."""
    return PREFIX + ENV_NAMES.get(key, key.upper())


@dataclass(frozen=True)
class Source:
    """The variables of one origin.

    Attributes:
        label: The origin as errors name it: `ENVIRONMENT`, or a file's path.
        variables: The values that are not blank, by name.
    """

    label: str
    variables: Mapping[str, SecretStr] = field(repr=False)

    @classmethod
    def from_values(cls, label: str, values: Mapping[str, str | None]) -> Self:
        """Return a source named `label` with the stripped `values` that are not blank."""
        return cls(label, {name: SecretStr(text) for name, value in values.items() if (text := (value or "").strip())})

    def get_value(self, name: str) -> str | None:
        """Return the value of the variable `name`, or None if it is not set."""
        value = self.variables.get(name)
        return value.get_secret_value() if value else None

    def collect_secrets(self) -> set[str]:
        """Return the keys, and the passwords in addresses and proxy variables."""
        secrets = set()
        for name, value in self.variables.items():
            if name.endswith(_KEY_SUFFIXES):
                secrets.add(value.get_secret_value())
            elif name.upper().endswith((*_ADDRESS_SUFFIXES, "_PROXY")) or name.startswith(PREFIX):
                secrets |= extract_url_secrets(value.get_secret_value())
        return secrets


def read_environment() -> Source:
    """Return a snapshot of `os.environ`."""
    return Source.from_values(ENVIRONMENT, os.environ.copy())


def read_env_file(path: Path, environment: Source) -> Source:
    """Return the variables of the `.env` file at `path`, or none if it does not exist.

    Raises:
        InputError: The file is unreadable, or interpolates a secret of `environment` into a key, an address or
            a setting, which would let the file send that secret anywhere.
    """
    try:
        values = dotenv_values(path, encoding="utf-8-sig")
        literals = dotenv_values(path, encoding="utf-8-sig", interpolate=False) if path.is_file() else {}
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    secrets = {secret for secret in environment.collect_secrets() if len(secret) >= _MIN_INTERPOLATED_LENGTH}
    for name, literal in literals.items():
        if not any(secret in (values[name] or "") and secret not in (literal or "") for secret in secrets):
            continue
        del values[name]
        is_used = name.startswith(PREFIX) or name.endswith((*_ADDRESS_SUFFIXES, "_API_KEY"))
        if is_used and name not in environment.variables:
            raise InputError(
                f"{quote_input(name)} in {path} interpolates a secret of the environment. "
                "Set that variable in the environment, or write its whole value in the file."
            )
    return Source.from_values(str(path.absolute()), values)
