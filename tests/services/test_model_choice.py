import pytest

from tradingagents.domain.errors import InputError
from tradingagents.llm.authentication import get_auth_options
from tradingagents.llm.providers import resolve_model_spec
from tradingagents.services.model_choice import ModelChoice, list_model_labels, remove_saved_key, save_model_choice
from tradingagents.settings import load_settings

FIRST_URL, SECOND_URL = "http://127.0.0.1:7001/v1", "http://127.0.0.1:7002/v1"


@pytest.fixture
def env_path(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home" / ".env"


def save_server(url, key=""):
    save_model_choice(load_settings(), ModelChoice("openai_compatible", "small", url=url, key=key))


def get_sent_key():
    settings = load_settings()
    spec = resolve_model_spec(settings, "deep")
    assert spec.destination
    key = get_auth_options(settings.credentials, spec.destination, spec.is_compatible)["api_key"]
    return key if isinstance(key, str) else key.get_secret_value()


def test_saved_key_goes_only_to_its_address():
    save_server(FIRST_URL, "first-secret")
    assert (list_model_labels(load_settings()), get_sent_key()) == (["openai_compatible:small"], "first-secret")
    save_server(SECOND_URL)
    assert get_sent_key() == "none"
    save_server(FIRST_URL)
    assert get_sent_key() == "first-secret"


@pytest.mark.parametrize("has_rules_step", [False, True])
def test_handwritten_key_does_not_follow_a_new_address(env_path, has_rules_step):
    env_path.write_text(
        "TRADINGAGENTS_LLM_PROVIDER=openai_compatible\n"
        f"TRADINGAGENTS_LLM_BACKEND_URL={FIRST_URL}\nOPENAI_COMPATIBLE_API_KEY=first-secret\n"
    )
    if has_rules_step:
        save_model_choice(load_settings(), ModelChoice("rules"))
    save_server(SECOND_URL)
    assert get_sent_key() == "none"
    save_server(FIRST_URL)
    assert get_sent_key() == "first-secret"


def test_key_without_an_address_blocks_a_new_address_until_removed(env_path):
    env_path.write_text("OPENAI_COMPATIBLE_API_KEY=first-secret\n")
    with pytest.raises(InputError, match="not for this address"):
        save_server(SECOND_URL)
    assert env_path.read_text() == "OPENAI_COMPATIBLE_API_KEY=first-secret\n"
    remove_saved_key(load_settings(), "OPENAI_COMPATIBLE_API_KEY")
    save_server(SECOND_URL)
    assert get_sent_key() == "none"


def test_key_added_after_loading_does_not_go_to_a_new_address(env_path):
    settings = load_settings()
    env_path.write_text("OPENAI_COMPATIBLE_API_KEY=first-secret\n")
    with pytest.raises(InputError, match="not for this address"):
        save_model_choice(settings, ModelChoice("openai_compatible", "small", url=SECOND_URL))


def test_environment_key_does_not_go_to_a_typed_address(monkeypatch):
    monkeypatch.setenv("OPENAI_COMPATIBLE_API_KEY", "environment-secret")
    save_server(FIRST_URL)
    assert get_sent_key() == "none"


def test_hosted_provider_ignores_a_typed_address():
    save_server(FIRST_URL)
    save_model_choice(load_settings(), ModelChoice("openai", url=SECOND_URL, key="hosted-secret"))
    assert (resolve_model_spec(load_settings(), "deep").address, get_sent_key()) == (None, "hosted-secret")


@pytest.mark.parametrize(
    ("choice", "environment", "message"),
    [
        (ModelChoice("openai"), {}, "Enter the API key"),
        (ModelChoice("ollama", url=FIRST_URL), {}, "name of the model"),
        (ModelChoice("ollama", "small", url="localhost"), {}, "The URL must be"),
        (ModelChoice("module:function"), {}, "provider"),
        (ModelChoice("openai", key="typed\nNAME=value"), {}, "cannot be saved"),
        (ModelChoice("openai", key="typed-secret"), {"OPENAI_API_KEY": "other-secret"}, "takes precedence"),
        (ModelChoice("rules"), {"TRADINGAGENTS_LLM_PROVIDER": "openai"}, "takes precedence"),
    ],
)
def test_rejected_choice_writes_nothing(env_path, monkeypatch, choice, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message):
        save_model_choice(load_settings(), choice)
    assert not env_path.exists()
