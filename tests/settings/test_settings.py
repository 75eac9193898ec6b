import copy
import os
import pickle
import traceback
from pathlib import Path

import pytest

from tradingagents.domain.errors import InputError
from tradingagents.settings import Settings, get_env_name, load_settings


def test_config_overrides_environment_which_overrides_env_file():
    lines = ["TRADINGAGENTS_HORIZON_DAYS=1", "TRADINGAGENTS_MEMORY_TOP_K=1", "TRADINGAGENTS_MAX_RISK_ROUNDS=3"]
    Path(".env").write_text("\r\n".join(lines), encoding="utf-8-sig")
    os.environ |= {"TRADINGAGENTS_HORIZON_DAYS": "2", "TRADINGAGENTS_MEMORY_TOP_K": "2"}
    settings = load_settings({"horizon_days": 30})
    assert (settings.horizon_days, settings.memory_top_k, settings.max_risk_discuss_rounds) == (30, 2, 3)


def test_blank_value_does_not_override_key_in_home(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / ".env").write_text("OPENAI_API_KEY=saved")
    Path(".env").write_text("OPENAI_API_KEY=")
    credentials = load_settings().credentials
    key = credentials.get_key("OPENAI_API_KEY", credentials.resolve_destination("openai", None, "backend_url"))
    assert (key.get_secret_value(), credentials.get_source("OPENAI_API_KEY").label) == (
        "saved",
        str(tmp_path / "home/.env"),
    )


def test_directories_default_to_home(tmp_path):
    settings = load_settings({"home": tmp_path / "other_home"})
    assert {path.parent for path in (settings.memory_path, settings.results_path, settings.cache_path)} == {
        tmp_path / "other_home"
    }


def test_unknown_setting_suggests_closest_name():
    with pytest.raises(InputError, match="Did you mean 'memory_dir'"):
        load_settings({"memroy_dir": "x"})
    os.environ["TRADINGAGENTS_BACKEND_URL"] = "http://127.0.0.1"
    with pytest.raises(InputError, match="Did you mean TRADINGAGENTS_LLM_BACKEND_URL"):
        load_settings()


def test_records_and_errors_exclude_addresses():
    assert "secret" not in str(load_settings({"backend_url": "http://me:secret@127.0.0.1"}).to_record())
    with pytest.raises(InputError) as raised:
        load_settings({"backend_url": "me:secret@127.0.0.1"})
    assert "secret" not in str(raised.value)


def test_loading_does_not_write_environment():
    Path(".env").write_text("OPENAI_API_KEY=saved\nHTTP_PROXY=http://127.0.0.1:1\nLANGSMITH_TRACING=true")
    before = dict(os.environ)
    load_settings()
    assert dict(os.environ) == before


def test_constructor_ignores_variables():
    os.environ |= {"OPENAI_API_KEY": "exported", "TRADINGAGENTS_HORIZON_DAYS": "2"}
    assert (Settings().horizon_days, Settings().credentials.get_source("OPENAI_API_KEY")) == (7, None)


def test_keys_survive_copy_and_are_never_serialized():
    Path(".env").write_text("OPENAI_API_KEY=key-in-the-file")
    settings = copy.deepcopy(load_settings().with_changes(depth="quick").with_rules_provider())
    assert "key-in-the-file" in settings.collect_secrets()
    dumps = [settings, settings.credentials, settings.credentials.sources, dict(settings), settings.to_record()]
    assert "key-in-the-file" not in f"{dumps} {settings.model_dump_json()} {pickle.dumps(settings)}"
    assert "hunter2" not in repr(settings.with_changes(backend_url="http://me:hunter2@127.0.0.1"))


@pytest.mark.parametrize(
    "setting", ["backend_url", "embedding_url", "chroma_url", "redis_url", "scheduler", "vendor_urls"]
)
@pytest.mark.parametrize(
    "authority",
    [
        *(f"me:{start}{symbol}ter2@127.0.0.1" for start in ("hun", "12") for symbol in "#/[]? \\"),
        *("127.0.0.1:ter2", "[ter2", "ter2..x", "127.0.0.1:99999/ter2", "ter2\x1b", "a\nter2"),
    ],
)
def test_rejects_malformed_address_without_quoting_it(setting, authority):
    url = f"{ {'redis_url': 'redis', 'scheduler': 'tcp'}.get(setting, 'http') }://{authority}"
    config = {setting: {"fred": url} if setting == "vendor_urls" else url}
    with pytest.raises(InputError, match=f"{setting} .{get_env_name(setting)}") as raised:
        load_settings(config)
    assert "ter2" not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


@pytest.mark.parametrize(
    ("setting", "address"),
    [
        ("backend_url", "https://me:a%23%2F%5B@[::1]:8080/v1?api-version=1"),
        ("chroma_url", "http://chroma_db:8000"),
        ("redis_url", "rediss://:p@ss@127.0.0.1:6379/0"),
        ("redis_url", "unix:///run/redis.sock?db=1"),
        ("scheduler", "127.0.0.1:8786"),
        ("scheduler", "tls://127.0.0.1:8786"),
    ],
)
def test_well_formed_address_is_unchanged(setting, address):
    assert getattr(load_settings({setting: address}), setting) == address


@pytest.mark.parametrize("template", ["depth={}", "analysts={}", "model_cutoff={}", "benchmark_ticker={}", "{}=1"])
def test_errors_truncate_and_escape_input(template):
    key, value = template.format("\x1b[2J" + "x" * 100_000).split("=")
    with pytest.raises(InputError) as raised:
        load_settings({key: value})
    assert len(str(raised.value)) < 400
    assert str(raised.value).isprintable()
