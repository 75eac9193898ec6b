"""Keys and passwords appear in no error, traceback or log."""

import logging
import os
import traceback
from pathlib import Path

import pytest

from tests.support.server import Response, serve_http
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.memory.embedder_factory import create_embedder
from tradingagents.settings import load_settings

KEY = "echoed0key0123456789"
PASSWORD = "pass%23word%2F0123"


@pytest.fixture
def echoing_embedder():
    def echo_key(request):
        header = request.headers["authorization"]
        return Response({"error": {"message": f"Bad key {header.split()[1]}"}}, 401, {"x-key": header.split()[1]})

    with serve_http(echo_key) as url:
        lines = [
            f"OPENAI_API_KEY={KEY}",
            "TRADINGAGENTS_EMBEDDING_PROVIDER=openai",
            f"TRADINGAGENTS_EMBEDDING_URL={url}",
        ]
        Path(".env").write_text("\n".join(lines), encoding="utf-8")
        yield


def test_echoed_key_is_in_no_exception_or_library_log(echoing_embedder, open_application, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(UnavailableError, match="401") as raised:
        open_application().embedder.embed_texts(["text"])
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert (raised.value.__context__, "x-key" in caplog.text) == (None, True)


def test_echoed_key_is_not_in_the_debug_traceback(echoing_embedder, data, run):
    result = run("--debug", "memory", "build", "NVDA", "--start", "2023-01-01", "--end", "2023-03-01")
    assert (result.status, "Traceback" in result.err, "(401)" in result.err) == (1, True, True)
    assert KEY not in result.out + result.err


@pytest.mark.parametrize("flags", [[], ["--debug"]])
def test_unexpected_error_and_its_cause_are_redacted(run, monkeypatch, flags):
    def raise_chained_error(application):
        raise RuntimeError(f"outer {KEY} pass#word/0123") from ValueError(f"inner {KEY} {PASSWORD}")

    monkeypatch.setattr("tradingagents.services.doctor.diagnose_setup", raise_chained_error)
    os.environ |= {"FRED_API_KEY": KEY, "TRADINGAGENTS_REDIS_URL": f"redis://:{PASSWORD}@127.0.0.1:1"}
    result = run(*flags, "doctor")
    assert "outer [hidden] [hidden]" in result.err
    assert ("inner [hidden] [hidden]" in result.err) == bool(flags)


def test_logged_exception_is_redacted_and_other_records_keep_their_arguments(caplog):
    os.environ["FRED_API_KEY"] = KEY
    load_settings()
    logger = logging.getLogger("library")
    logger.error("GET %s", "http://me:pw@127.0.0.1/", exc_info=ValueError(KEY))
    logger.error("%d rows", 3)
    assert "GET http://[hidden]@127.0.0.1/\nValueError: [hidden]" in caplog.text
    assert caplog.records[1].args == (3,)


def test_malformed_provider_variable_is_rejected_by_name():
    os.environ |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "http://me:hun[ter2@127.0.0.1"}
    with pytest.raises(InputError, match="OPENAI_BASE_URL in the environment") as raised:
        create_embedder(load_settings({"embedding_provider": "openai"}))
    assert "ter2" not in str(raised.value)
