"""The model, the saved keys and the connection test. They always belong to the user, never to the sample."""

from fastapi import APIRouter, Request
from starlette.responses import Response

from tradingagents.domain.redaction import redact_text
from tradingagents.llm.providers import OPENAI_MODELS, RULES_PROVIDER
from tradingagents.services import model_choice
from tradingagents.services.doctor import diagnose_setup
from tradingagents.settings import Settings
from tradingagents.web.pages.form_values import Submission, Submitted
from tradingagents.web.rendering import redirect_to
from tradingagents.web.state import ServerState, WebState

router = APIRouter(prefix="/settings")

_PROVIDER_TITLES = {
    "openai": "OpenAI",
    "anthropic": "Anthropic",
    "deepseek": "DeepSeek",
    "google_genai": "Google",
    "groq": "Groq",
    "mistralai": "Mistral",
    "openrouter": "OpenRouter",
    "xai": "xAI",
}
_UNHOSTED_OPTIONS = [
    ("ollama", "Ollama", "A model on your own machine"),
    ("openai_compatible", "Another server", "With OpenAI's API"),
    (RULES_PROVIDER, "Fixed rules", "Free, with no language model"),
]


def get_user_settings(state: ServerState) -> Settings:
    """Return the user's settings in `state`, even while the sample is shown."""
    return state.user_workspace.application.settings


def build_model_form_values(settings: Settings, submission: Submission) -> dict[str, object]:
    """Return the variables of model_form.html: the choice in `submission`, or else that in `settings`."""
    options = []
    for name, provider in model_choice.list_selectable_providers(settings).items():
        detail = "A key is set" if provider.has_key else "Needs an API key"
        address = f", for {redact_text(provider.url)}" if provider.url else ""
        options.append((name, _PROVIDER_TITLES.get(name, name), detail + address))
    is_self_hosted = settings.llm_provider in model_choice.SELF_HOSTED_KEYS
    choice = {
        "provider": settings.llm_provider,
        "model": settings.deep_think_llm or "",
        "quick_model": (settings.quick_think_llm != settings.deep_think_llm and settings.quick_think_llm) or "",
        "url": redact_text(settings.backend_url or "") if is_self_hosted else "",
    }
    if "provider" in submission.values:
        choice = {name: submission.values[name] for name in choice}
    return {
        "provider_options": options + _UNHOSTED_OPTIONS,
        "choice": choice,
        "default_models": OPENAI_MODELS,
        "model_labels": model_choice.list_model_labels(settings),
    }


def save_submitted_model(state: ServerState, submission: Submission) -> None:
    """Save the model in `submission`, apply it to `state`, and leave the sample. Raises InputError if it is invalid."""
    fields = {name: submission.values[name] for name in ("provider", "model", "quick_model", "url", "key")}
    model_choice.save_model_choice(get_user_settings(state), model_choice.ModelChoice(**fields))
    state.reload_settings()
    state.use_sample(False)


@router.get("")
def show_settings(state: WebState, submission: Submitted) -> Response:
    """Render the model form, the names of the saved keys, and the latest connection test of these settings."""
    settings = get_user_settings(state)
    tested_settings, diagnosis = getattr(submission.request.app.state, "connection_test", (None, None))
    return submission.render_page(
        "settings.html",
        settings=settings,
        saved_keys=model_choice.list_saved_keys(settings),
        diagnosis=diagnosis if tested_settings is settings else None,
        **build_model_form_values(settings, submission),
    )


@router.post("")
def save_settings(state: WebState, submission: Submitted) -> Response:
    """Save the field `sec_contact` if it was submitted, or else the model form."""
    with submission.capture_error():
        if "sec_contact" in submission.values:
            model_choice.save_sec_contact(get_user_settings(state), submission.values["sec_contact"])
            state.reload_settings()
        else:
            save_submitted_model(state, submission)
        return redirect_to(submission.request, "/settings", "The settings were saved.")
    return show_settings(state, submission)


@router.post("/keys/remove")
def remove_key(state: WebState, submission: Submitted) -> Response:
    """Remove the saved key that the field `name` names."""
    model_choice.remove_saved_key(get_user_settings(state), submission.values["name"])
    state.reload_settings()
    return redirect_to(submission.request, "/settings", "The key was removed.")


@router.post("/test")
def run_connection_test(state: WebState, request: Request) -> Response:
    """Run `doctor` on the user's settings, and redirect to its result."""
    application = state.user_workspace.application
    request.app.state.connection_test = application.settings, diagnose_setup(application)
    return redirect_to(request, "/settings#connection-test")
