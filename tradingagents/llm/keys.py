"""Which keys and variables are set, by name and never by value."""

import re

from tradingagents.llm.authentication import COMPATIBLE_KEY, get_key_name
from tradingagents.llm.providers import HOSTED_PROVIDERS
from tradingagents.settings import Credentials
from tradingagents.settings.variables import ENVIRONMENT

PROVIDER_KEYS = {provider: get_key_name(provider) for provider in ("openai", *HOSTED_PROVIDERS)}
VENDOR_KEYS = (
    *("APCA_API_KEY_ID", "APCA_API_SECRET_KEY", "ALPHA_VANTAGE_API_KEY"),
    *("REDDIT_CLIENT_ID", "REDDIT_CLIENT_SECRET", "FRED_API_KEY"),
)

_LIBRARY_VARIABLE = re.compile(
    r"\w{1,20}_PROXY|(LANGSMITH|LANGCHAIN|OTEL|HF|SSL_CERT)_\w{1,40}|\w{1,20}_CA_BUNDLE", re.ASCII | re.IGNORECASE
)


def list_configured_keys(credentials: Credentials) -> list[str]:
    """Return the names of the provider and vendor keys in `credentials`."""
    return [name for name in (*PROVIDER_KEYS.values(), COMPATIBLE_KEY, *VENDOR_KEYS) if credentials.get_source(name)]


def list_ignored_variables(credentials: Credentials) -> list[str]:
    """Return the proxy, tracing and certificate variables that only a `.env` file sets, which no library reads."""
    names = {name for source in credentials.sources for name in source.variables if _LIBRARY_VARIABLE.fullmatch(name)}
    return sorted(name for name in names if (source := credentials.get_source(name)) and source.label != ENVIRONMENT)
