"""The interactive prompts for the provider, the model and the API key."""

from collections.abc import Mapping
from functools import partial

from cli import questions
from cli.answers import ModelChoice
from cli.output import print_stdout
from tradingagents.domain.errors import InputError, StorageError
from tradingagents.domain.redaction import redact_text
from tradingagents.llm.authentication import COMPATIBLE_KEY
from tradingagents.llm.providers import OPENAI_MODELS, RULES_PROVIDER
from tradingagents.services import setup
from tradingagents.settings import Settings
from tradingagents.settings.credentials import KEY_URL_SUFFIX

_CONFIGURED = "as configured"
_DEFAULT_SERVER_URLS = {"ollama": "http://localhost:11434", "openai_compatible": ""}
_UNHOSTED_DESCRIPTIONS = {
    "ollama": "a model on your own machine",
    "openai_compatible": "any chat-completions server",
    RULES_PROVIDER: "fixed rules: free, no key, no language model",
}


def ask_model(settings: Settings, previous: ModelChoice | None) -> tuple[ModelChoice, Settings]:
    """Prompt for the model, with `previous` as the default. Return the choice, and `settings` with any new key."""
    hosted_providers = {provider.name: provider for provider in setup.list_hosted_providers(settings)}
    provider = _ask_provider(settings, hosted_providers, previous.provider if previous else None)
    if provider == _CONFIGURED:
        return ModelChoice(), settings
    if provider == RULES_PROVIDER:
        return ModelChoice(provider=RULES_PROVIDER), settings
    defaults = previous if previous and previous.provider == provider else ModelChoice()
    url = None
    if provider in _DEFAULT_SERVER_URLS:
        default_url = defaults.backend_url or _DEFAULT_SERVER_URLS[provider]
        url = questions.ask_text("Server address", partial(setup.validate_server_url, settings), default_url)
        if provider == "openai_compatible" and setup.may_need_server_key(settings, url, defaults.backend_url):
            settings = _ask_key(settings, COMPATIBLE_KEY, url, is_required=False)
    elif not (hosted := hosted_providers[provider]).has_key:
        settings = _ask_key(settings, hosted.key_name, hosted.url, is_required=True)
    if provider == "openai":
        deep_model = settings.deep_think_llm or OPENAI_MODELS["deep"]
        quick_model = settings.quick_think_llm or OPENAI_MODELS["quick"]
        choices = {
            "usual": f"{deep_model} for the two managers, {quick_model} for the rest",
            "other": "one model for every role",
        }
        if questions.ask_choice("Models", choices, "other" if defaults.model else "usual") == "usual":
            return ModelChoice(provider=provider), settings
    model = questions.ask_text("Model name", setup.validate_model_name, defaults.model or "")
    return ModelChoice(provider=provider, model=model, backend_url=url), settings


def offer_to_save(settings: Settings, variables: Mapping[str, str | None]) -> None:
    """Offer to save `variables` in the `.env` file of the home of `settings`. A value of None removes one."""
    if not questions.ask_confirmation("Save it for next time, in a file that only you can read?"):
        return
    try:
        path = setup.save_home_variables(settings, variables)
    except (InputError, StorageError) as error:
        print_stdout(f"  {error} It is used for this run only.")
    else:
        print_stdout(f"  Saved in {path}")


def _ask_provider(
    settings: Settings, hosted_providers: Mapping[str, setup.HostedProvider], previous_provider: str | None
) -> str:
    choices = {}
    if labels := setup.list_configured_models(settings):
        choices[_CONFIGURED] = " and ".join(labels)
    for name, provider in hosted_providers.items():
        if provider.missing_package:
            print_stdout(f"  {provider.key_name} is set, but {name} needs the package {provider.missing_package}.")
        else:
            choices[name] = f"{provider.key_name} is set" if provider.has_key else "asks for your key"
    choices |= _UNHOSTED_DESCRIPTIONS
    default_candidates = [
        previous_provider,
        _CONFIGURED,
        RULES_PROVIDER if settings.llm_provider == RULES_PROVIDER else None,
        *(name for name, provider in hosted_providers.items() if provider.has_key),
        RULES_PROVIDER,
    ]
    default = next(name for name in default_candidates if name and name in choices)
    return questions.ask_choice("Provider", choices, default)


def _ask_key(settings: Settings, key_name: str, url: str | None, is_required: bool) -> Settings:
    if url and is_required:  # the URL comes from the settings, so the user has not seen it
        print_stdout(f"  The key will be sent to {redact_text(url, settings.collect_secrets())}")
    hint = "hidden" if is_required else "hidden; Enter if none"
    validate_key = partial(setup.validate_api_key, is_required=is_required)
    key = questions.ask_text(key_name, validate_key, hint=hint, is_secret=True)
    if not key:
        return settings
    if setup.is_key_saved(settings, key_name):
        print_stdout(f"  Saving it replaces the {key_name} in {setup.get_env_path(settings)}")
    offer_to_save(settings, {key_name: key, key_name + KEY_URL_SUFFIX: url})
    return settings.with_credentials(settings.credentials.with_key(key_name, key, url))
