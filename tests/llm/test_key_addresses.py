"""A key is sent only to the address that it was set for."""

import json
import os
import runpy
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.server import Response, serve_http
from tests.support.vendors import create_history
from tradingagents.application import Application
from tradingagents.data_sources.reddit import RedditPosts
from tradingagents.data_sources.vendors import create_vendor_sources
from tradingagents.domain.errors import InputError, ModelSetupError, TradingAgentsError
from tradingagents.infrastructure.dask.worker_settings import WorkerSettings
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.llm.prompt import Prompt
from tradingagents.services.doctor import Ready
from tradingagents.settings import load_settings

KEY = "saved0key0123456789"
ROOT = Path(__file__).parents[2]
BACKEND_URL = "TRADINGAGENTS_LLM_BACKEND_URL"
SOURCES = ("environment", "working_directory", "home")


def set_variables(source, variables):
    if source == "environment":
        os.environ |= variables
        return
    path = Path(os.environ["TRADINGAGENTS_HOME"] if source == "home" else source.replace("working_directory", "."))
    path.mkdir(exist_ok=True)
    with (path / ".env").open("a", encoding="utf-8") as file:
        file.writelines(f"{name}='{value}'\n" for name, value in variables.items())


def call_model(config):
    settings = load_settings(config).with_changes(deep_think_llm="m", llm_max_retries=0)
    with Application(settings) as application:
        client = application.create_models(application.create_context()).get_client("deep")
        client.request_reply("The test", Prompt("system", "user"), Ready)


def call_embedder(config):
    with Application(config) as application:
        application.embedder.embed_texts(["text"])


def create_vendor_call(name):
    def call(config):
        with ExitStack() as exit_stack:
            sources = create_vendor_sources(load_settings(config), exit_stack, None)[1]
            source = next(source for source in sources if source.name == name)
            source.get_facts(create_history(), datetime.now(UTC) - timedelta(days=7), datetime.now(UTC))

    return call


@pytest.fixture
def server():
    """Yields the address of a server that answers 401, and its requests."""
    requests = []
    with serve_http(lambda request: requests.append(request) or Response({"error": "unauthorized"}, 401)) as url:
        yield url, requests


@pytest.mark.parametrize("address_source", SOURCES)
@pytest.mark.parametrize("key_source", SOURCES)
@pytest.mark.parametrize(
    ("call", "config", "key_names", "variable"),
    [
        (call_model, {}, ["OPENAI_API_KEY"], BACKEND_URL),
        (call_model, {}, ["OPENAI_API_KEY"], "OPENAI_BASE_URL"),
        (call_model, {}, ["OPENAI_API_KEY"], "OPENAI_API_BASE"),
        (call_model, {"llm_provider": "openai_compatible"}, ["OPENAI_COMPATIBLE_API_KEY"], BACKEND_URL),
        (call_model, {"llm_provider": "ollama"}, ["OLLAMA_API_KEY"], "OLLAMA_HOST"),
        (call_embedder, {"embedding_provider": "openai"}, ["OPENAI_API_KEY"], "TRADINGAGENTS_EMBEDDING_URL"),
        (call_embedder, {"embedding_provider": "openai"}, ["OPENAI_API_KEY"], "OPENAI_BASE_URL"),
        (call_embedder, {"embedding_provider": "ollama"}, ["OLLAMA_API_KEY"], "TRADINGAGENTS_EMBEDDING_URL"),
        (create_vendor_call("FRED"), {}, ["FRED_API_KEY"], "fred"),
        (create_vendor_call("Alpha Vantage"), {}, ["ALPHA_VANTAGE_API_KEY"], "alpha_vantage"),
        (create_vendor_call("Alpaca"), {}, ["APCA_API_KEY_ID", "APCA_API_SECRET_KEY"], "alpaca"),
    ],
)
def test_key_is_sent_only_to_an_address_from_its_own_source(
    server, call, config, key_names, variable, key_source, address_source
):
    url, requests = server
    set_variables(key_source, dict.fromkeys(key_names, KEY))
    is_vendor = variable.islower()
    address = {"TRADINGAGENTS_VENDOR_URLS": json.dumps({variable: url})} if is_vendor else {variable: f"{url}/"}
    set_variables(address_source, address)
    with pytest.raises(TradingAgentsError) as raised:
        call(config)
    assert (KEY in str(requests)) == (key_source == address_source)
    if key_source != address_source and config != {"embedding_provider": "ollama"}:
        assert raised.match(f"{key_names[0]} from .* {next(iter(address))}. Set both")


@pytest.mark.parametrize("key_source", SOURCES)
def test_address_argument_receives_only_the_environments_key(server, key_source):
    url, requests = server
    set_variables(key_source, {"OPENAI_API_KEY": KEY})
    with pytest.raises(TradingAgentsError):
        call_model({"backend_url": url})
    assert (KEY in str(requests)) == (key_source == "environment")


@pytest.mark.parametrize(("path", "is_sent"), [("/v1", True), ("/other", False)])
def test_key_url_variable_allows_exactly_one_address(server, path, is_sent):
    url, requests = server
    set_variables("home", {"OPENAI_COMPATIBLE_API_KEY": KEY, "OPENAI_COMPATIBLE_API_KEY_URL": f"{url}/v1"})
    with pytest.raises(ModelSetupError):
        call_model({"llm_provider": "openai_compatible", "backend_url": url + path})
    assert (len(requests), KEY in str(requests)) == (1, is_sent)


def test_default_config_has_no_key_and_does_not_turn_a_files_address_into_an_argument(server):
    url, requests = server
    set_variables("environment", {"OPENAI_API_KEY": KEY})
    set_variables("working_directory", {BACKEND_URL: url})
    config = runpy.run_module("tradingagents.default_config", run_name="fresh")["DEFAULT_CONFIG"]
    with pytest.raises(InputError, match="was not sent"):
        call_model(config)
    assert (KEY in json.dumps(config), requests) == (False, [])


def test_home_chosen_by_the_working_directory_does_not_receive_the_environments_key(server):
    url, requests = server
    del os.environ["TRADINGAGENTS_HOME"]
    set_variables("environment", {"OPENAI_API_KEY": KEY})
    set_variables("working_directory", {"TRADINGAGENTS_HOME": "moved"})
    set_variables("moved", {BACKEND_URL: url})
    with pytest.raises(InputError, match="was not sent"):
        call_model({})
    assert requests == []


def test_another_providers_address_in_the_same_file_does_not_receive_the_key(server):
    url, requests = server
    set_variables("home", {"OPENAI_API_KEY": KEY, "TRADINGAGENTS_LLM_PROVIDER": "ollama", BACKEND_URL: url})
    set_variables("working_directory", {"TRADINGAGENTS_LLM_PROVIDER": "openai"})
    with pytest.raises(InputError, match="was not sent"):
        call_model({})
    assert requests == []


@pytest.mark.parametrize(
    "lines", ["OPENAI_COMPATIBLE_API_KEY=${OPENAI_API_KEY}", f"A=${{OPENAI_API_KEY}}\n{BACKEND_URL}=URL/${{A}}"]
)
def test_interpolation_does_not_copy_the_environments_key(server, lines):
    url, requests = server
    set_variables("environment", {"OPENAI_API_KEY": KEY})
    Path(".env").write_text(f"{BACKEND_URL}={url}\n{lines.replace('=URL', f'={url}')}", encoding="utf-8")
    with pytest.raises(InputError, match="interpolates a secret"):
        call_model({"llm_provider": "openai_compatible"})
    assert requests == []


def test_clients_fallback_token_is_not_sent_to_an_address_from_a_file(server):
    url, requests = server
    set_variables("environment", {"AZURE_OPENAI_AD_TOKEN": KEY})
    variables = {"AZURE_OPENAI_API_KEY": "other", "AZURE_OPENAI_ENDPOINT": url, "OPENAI_API_VERSION": "2024-10-21"}
    set_variables("working_directory", variables)
    with pytest.raises(InputError, match="AZURE_OPENAI_AD_TOKEN from the environment was not sent"):
        call_model({"llm_provider": "azure_openai"})
    del os.environ["AZURE_OPENAI_AD_TOKEN"]
    with pytest.raises(ModelSetupError):
        call_model({"llm_provider": "azure_openai"})
    assert [request.headers["api-key"] for request in requests] == ["other"]


def test_proxy_and_tracing_variables_in_a_file_are_ignored_and_reported(server, model, data):
    url, requests = server
    keys = {"OPENAI_API_KEY": KEY, "LANGSMITH_API_KEY": KEY}
    set_variables("home", keys | {BACKEND_URL: model.url})
    proxies = dict.fromkeys(("HTTP_PROXY", "OPENAI_PROXY", "all_proxy", "LANGSMITH_ENDPOINT"), url)
    set_variables("working_directory", proxies | {"LANGSMITH_TRACING": "true"})
    environment = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
    command = [sys.executable, "-m", "cli.main", "doctor", "--json"]
    result = subprocess.run(command, env=environment | {"PYTHONPATH": str(ROOT)}, capture_output=True, check=False)
    assert (requests, model.requests[0].headers["authorization"]) == ([], f"Bearer {KEY}")
    details = {check["name"]: check["detail"] for check in json.loads(result.stdout)["checks"]}
    assert "HTTP_PROXY" in details["variables"]


@pytest.mark.filterwarnings("ignore:The praw.ini")
def test_praw_ini_in_the_working_directory_does_not_set_reddits_address(server, monkeypatch):
    monkeypatch.setattr("praw.config.Config.CONFIG", None)
    Path("praw.ini").write_text(f"[DEFAULT]\nreddit_url={server[0]}\noauth_url={server[0]}", encoding="utf-8")
    with closing(RedditPosts("client", KEY, rate_limiters=RateLimiterRegistry())) as vendor:
        config = vendor._reddit.config
    assert (config.reddit_url, config.oauth_url) == ("https://www.reddit.com", "https://oauth.reddit.com")


def test_remote_workers_key_is_not_sent_to_an_address_from_the_callers_file(server):
    url, requests = server
    set_variables("working_directory", {BACKEND_URL: url, "OPENAI_API_KEY": "callers-key"})
    worker_settings = WorkerSettings.from_settings(load_settings())
    Path(".env").unlink()
    os.environ["OPENAI_API_KEY"] = KEY
    with suppress(TradingAgentsError):
        call_model(worker_settings.to_settings())
    assert requests == []


def test_local_workers_use_a_key_from_a_file(data, model, run):
    pytest.importorskip("distributed", reason="the scale extra is not installed")
    set_variables("home", {"OPENAI_API_KEY": KEY, BACKEND_URL: model.url})
    result = run("analyze", "NVDA", "AMD", "--date", "2024-02-15", "--depth", "quick", "--jobs", 2, "--json")
    assert result.status == 0, result.err
    assert [request.headers["authorization"] for request in model.requests] == [f"Bearer {KEY}"] * 10
