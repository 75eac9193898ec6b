"""The key and address arguments of each provider's client."""

from typing import Any

from tradingagents.domain.errors import InputError
from tradingagents.settings import Credentials
from tradingagents.settings.credentials import Destination, KeyAddressError, build_ollama_options

COMPATIBLE_KEY = "OPENAI_COMPATIBLE_API_KEY"

_OLLAMA_KEY = "OLLAMA_API_KEY"
# By provider, the client parameter of each key variable. The default is PROVIDER_API_KEY as api_key.
_KEY_PARAMETERS = {
    "azure_openai": {"AZURE_OPENAI_API_KEY": "api_key", "AZURE_OPENAI_AD_TOKEN": "azure_ad_token"},
    "bedrock": {
        "AWS_ACCESS_KEY_ID": "aws_access_key_id",
        "AWS_SECRET_ACCESS_KEY": "aws_secret_access_key",
        "AWS_SESSION_TOKEN": "aws_session_token",
        "AWS_BEARER_TOKEN_BEDROCK": "api_key",
    },
    "cohere": {"COHERE_API_KEY": "cohere_api_key"},
    "google_genai": {"GOOGLE_API_KEY": "api_key", "GEMINI_API_KEY": "api_key"},
    "huggingface": {"HUGGINGFACEHUB_API_TOKEN": "huggingfacehub_api_token"},
    "ibm": {"WATSONX_API_KEY": "api_key", "WATSONX_APIKEY": "api_key"},
    "mistralai": {"MISTRAL_API_KEY": "api_key"},
    "perplexity": {"PPLX_API_KEY": "api_key", "PERPLEXITY_API_KEY": "api_key"},
}
# The same for variables that are neither keys nor addresses.
_OPTION_PARAMETERS = {
    "azure_openai": {"OPENAI_API_VERSION": "api_version"},
    "bedrock": {
        "AWS_REGION": "region_name",
        "AWS_DEFAULT_REGION": "region_name",
        "AWS_PROFILE": "credentials_profile_name",
    },
    "openai": {"OPENAI_ORG_ID": "organization", "OPENAI_ORGANIZATION": "organization"},
}


def get_key_name(provider: str) -> str:
    """Return the name of the main key variable of `provider`."""
    return next(iter(_get_key_parameters(provider)))


def get_auth_options(credentials: Credentials, destination: Destination, is_compatible: bool) -> dict[str, Any]:
    """Return the client arguments that set the address and the keys.

    Args:
        credentials: The keys.
        destination: The provider and its address.
        is_compatible: Whether the server is called as `openai_compatible`.

    Raises:
        KeyAddressError: A hosted provider's key is not set for this address. A self-hosted server is called
            without its key instead, because it may need none.
        InputError: OpenRouter's or Mistral's key is not set.
    """
    provider, url = destination.service, destination.url
    if is_compatible:
        return {"base_url": url, "api_key": credentials.find_key(COMPATIBLE_KEY, destination) or "none"}
    if provider == "ollama":
        return {"base_url": url, "client_kwargs": build_ollama_options(credentials.find_key(_OLLAMA_KEY, destination))}
    options: dict[str, Any] = {}
    for name, parameter in _get_key_parameters(provider).items():
        if parameter not in options and (key := credentials.get_key(name, destination)):
            options[parameter] = key.get_secret_value()
    if not options and url and credentials.is_file_address(url):
        # The client would fall back to a login of its own, such as an AWS profile.
        raise KeyAddressError(
            f"{destination.variable} is set in a .env file without a key. "
            f"Set {get_key_name(provider)} in that file, or set the address in the environment."
        )
    # Without a key, OpenRouter's client would send OPENAI_API_KEY, and Mistral's an invalid header.
    if not options and provider in ("openrouter", "mistralai"):
        raise InputError(f"Provider {provider} needs a key: set {get_key_name(provider)}.")
    for name, parameter in _OPTION_PARAMETERS.get(_get_family(provider), {}).items():
        if value := credentials.get_option(name):
            options.setdefault(parameter, value)
    return options | {"endpoint_url" if _get_family(provider) == "bedrock" else "base_url": url}


def explain_unsent_key(credentials: Credentials, destination: Destination | None, is_compatible: bool) -> str | None:
    """Return why a self-hosted server at `destination` was called without its key, or None if it was not."""
    if destination and (is_compatible or destination.service == "ollama"):
        try:
            credentials.get_key(COMPATIBLE_KEY if is_compatible else _OLLAMA_KEY, destination)
        except KeyAddressError as error:
            return str(error)
    return None


def _get_family(provider: str) -> str:
    return "bedrock" if "bedrock" in provider else provider


def _get_key_parameters(provider: str) -> dict[str, str]:
    return _KEY_PARAMETERS.get(_get_family(provider), {f"{provider.upper()}_API_KEY": "api_key"})
