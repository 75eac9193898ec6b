"""The settings that are sent to a worker, which exclude every URL that may contain a password."""

import json
from dataclasses import dataclass, field
from typing import Any

from tradingagents.domain.errors import InputError
from tradingagents.domain.registry import list_registrations
from tradingagents.settings import Credentials, Settings, get_env_name, load_settings
from tradingagents.settings.schema import validate_settings
from tradingagents.settings.variables import Source

# The Dask configuration key of a `LocalSecrets`.
LOCAL_SECRETS_KEY = "tradingagents-local-secrets"


def get_secret_urls(settings: Settings) -> dict[str, Any]:
    """Return the URLs in `settings` that have userinfo or a query, by setting name. They are not sent to workers."""
    addresses = {key: value for key, value in settings if key.endswith(("_url", "_urls")) and value}
    return {key: value for key, value in addresses.items() if {"@", "?"} & set(json.dumps(value))}


@dataclass(frozen=True)
class LocalSecrets:
    """The keys and withheld addresses for a child process, passed when it is spawned and never to a scheduler."""

    addresses: dict[str, Any] = field(repr=False)
    sources: tuple[Source, ...] = field(repr=False)


@dataclass(frozen=True)
class WorkerSettings:
    """Settings without secrets.

    Attributes:
        values: The settings that are sent.
        withheld: The names of those that are not.
        file_urls: The addresses in `values` that came from a `.env` file of the caller.
    """

    values: dict[str, Any]
    withheld: tuple[str, ...]
    file_urls: tuple[str, ...]

    @classmethod
    def from_settings(cls, settings: Settings) -> WorkerSettings:
        """Return the part of `settings` that may be sent through a scheduler.

        Raises:
            InputError: An analyst or a data source is registered, which a worker would run without.
        """
        if registrations := list_registrations():
            raise InputError(
                f"The {registrations[0].label} is registered in this process only, so Dask workers cannot use it. "
                "Set jobs to 1, and unset scheduler."
            )
        withheld = get_secret_urls(settings)
        values = settings.model_dump(exclude=set(withheld)) | {"jobs": 1, "scheduler": None}
        file_urls = filter(settings.credentials.is_file_address, validate_settings(values).list_urls())
        return cls(values, tuple(withheld), tuple(file_urls))

    def to_settings(self, secrets: LocalSecrets | None = None) -> Settings:
        """Return the settings, completed by `secrets` or else by the worker's own environment and `.env`.

        Raises:
            InputError: A withheld address is not set on the worker.
        """
        if secrets:
            return validate_settings(self.values | secrets.addresses).with_credentials(Credentials(secrets.sources))
        settings = load_settings(self.values)
        for key in self.withheld:
            if not getattr(settings, key):
                raise InputError(
                    f"{key} may hold a password, so it is not sent to workers. Set {get_env_name(key)} there."
                )
        return settings.with_credentials(settings.credentials.with_file_addresses("the caller's .env", self.file_urls))
