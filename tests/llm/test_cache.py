import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.llm.calls import request_concurrently, request_reply
from tests.support.faults import build_error_response
from tests.support.model import build_completion, build_valid_reply, get_role_name
from tradingagents.agents.replies import Order, Plan
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError, ModelError, StorageError
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.llm.prompt import Prompt
from tradingagents.llm.result import decode_result


def run_analysis(settings, model, **changes):
    with TradingAgentsGraph(config=settings.with_changes(**model.config, **changes)) as graph:
        return graph.propagate("NVDA", "2024-02-15")[0]["run"]


def execute_in_cache(tmp_path, sql):
    with closing(sqlite3.connect(tmp_path / "home/cache/replies.sqlite")) as connection:
        connection.executescript(sql)


def test_cached_call_is_counted_and_free(create_models, model):
    first, models = request_reply(create_models()), create_models(llm_timeout=99)
    second = request_reply(models)
    assert (second.reply, second.notes, len(model.requests)) == (first.reply, first.notes, 1)
    assert second.usage == models.total_usage == Usage(calls=1, cached_calls=1)


def test_every_request_input_changes_cache_key(create_models, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    changes = [{}, {"llm_provider": "openai"}, {"backend_url": f"{model.url}/v2"}, {"quick_think_llm": "other"}]
    for change in [*changes, {"temperature": 0}, {"max_tokens": 900}]:
        request_reply(create_models(**change))
    request_reply(create_models(), "## News")
    request_reply(create_models(), reply_type=Plan)
    request_reply(create_models(), sample=1)
    assert len(model.requests) == 9


def test_fresh_replaces_cached_reply(create_models, model):
    request_reply(create_models())
    model.script = lambda request: build_completion(build_valid_reply(request, action="SELL"))
    assert [request_reply(create_models(fresh=fresh)).reply.action for fresh in (False, True, False)] == [
        "BUY",
        "SELL",
        "SELL",
    ]


def test_identical_calls_from_threads_send_one_request(create_models, model):
    futures = request_concurrently(create_models(), [0] * 6)
    assert (sum(future.result().usage.cached_calls for future in futures), len(model.requests)) == (5, 1)


def test_replaces_corrupt_entry_and_rejects_newer_format(create_models, model, tmp_path):
    request_reply(create_models())
    execute_in_cache(tmp_path, "UPDATE replies SET entry = '{'")
    assert [request_reply(create_models()).usage.cached_calls for _ in range(2)] == [0, 1]
    execute_in_cache(tmp_path, "PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        request_reply(create_models())


def test_caches_other_replies_when_one_role_fails(settings, model):
    model.script = lambda request: (
        build_error_response(500, "Down") if get_role_name(request) == "bear researcher" else None
    )
    with pytest.raises(ModelError, match="Bear researcher"):
        run_analysis(settings, model, llm_max_retries=0)
    model.script = lambda request: None
    assert run_analysis(settings, model).usage.calls == 12
    assert [name for name, count in Counter(map(get_role_name, model.requests)).items() if count > 1] == [
        "bear researcher"
    ]
    assert run_analysis(settings, model).usage == Usage(calls=12, cached_calls=12)


@pytest.mark.parametrize(("signal_number", "samples"), [(signal.SIGKILL, 1), (signal.SIGINT, 1), (signal.SIGINT, 2)])
def test_killed_process_repeats_no_completed_call(settings, model, signal_number, samples):
    """The bull is in a 400 s retry delay and the bear's request hangs, so the process must not wait for either."""
    researcher_barrier, released = threading.Barrier(2 * samples + 1), threading.Event()

    def script(request):
        if get_role_name(request).endswith("researcher"):
            researcher_barrier.wait(100)
            if get_role_name(request) == "bear researcher":
                released.wait(100)
            return build_error_response(429, "Slow down", retry_after=400)
        return None

    model.script = script
    config = model.config | {"samples": samples}
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from tradingagents.infrastructure import cancellation; cancellation.GRACE_SECONDS = 0\n"
        "from tradingagents.graph.trading_graph import TradingAgentsGraph\n"
        f"TradingAgentsGraph(config={config!r}).propagate('NVDA', '2024-02-15')"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, "-c", program], env=environment) as process:
        try:
            researcher_barrier.wait(100)
            process.send_signal(signal_number)
            assert process.wait(30) == -signal_number
        finally:
            process.kill()
            released.set()
    model.script = lambda request: None
    usage = run_analysis(settings, model).usage
    assert (usage.calls, usage.cached_calls, len(model.requests)) == (12, 4, 6 * samples + 8)
    assert list((settings.cache_path / "reply-locks").iterdir()) == []


def test_sends_no_request_while_a_reply_cannot_be_stored(create_models, model, tmp_path):
    models = create_models(max_concurrent_calls=1)
    models.get_client("quick")
    execute_in_cache(
        tmp_path, "CREATE TRIGGER disk_full BEFORE INSERT ON replies BEGIN SELECT RAISE(ABORT, 'full'); END"
    )
    assert [type(future.exception()) for future in request_concurrently(models, range(6))] == [StorageError] * 6
    assert len(model.requests) == 1
    execute_in_cache(tmp_path, "DROP TRIGGER disk_full")
    assert sum(request_reply(models, sample=sample).usage.cached_calls for sample in range(6)) == 1


def test_cache_key_uses_the_jobs_settings(model, open_application):
    application = open_application(model.config)
    for temperature in (0, 1, 1):
        settings = application.settings.with_changes(temperature=temperature)
        request_reply(application.create_models(application.create_context(), settings))
    assert [request.json["temperature"] for request in model.requests] == [0, 1]


def test_identical_calls_from_two_processes_send_one_request(create_models, model, tmp_path):
    program = (
        "from tests.llm.calls import request_reply\n"
        "from tradingagents.application import Application\n"
        f"with Application({model.config!r}) as application:\n"
        "    request_reply(application.create_models(application.create_context()))"
    )
    models, request_received = create_models(), threading.Event()
    models.get_client("quick")
    model.script = lambda request: request_received.set() or time.sleep(0.5)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen([sys.executable, "-c", program], env=environment) as process:
        assert request_received.wait(100)
        usage = request_reply(models).usage
    assert (process.returncode, usage.cached_calls, len(model.requests)) == (0, 1, 1)
    assert list((tmp_path / "home/cache/reply-locks").iterdir()) == []


def test_reads_validation_notes_of_version_1_entry():
    reply = {"rationale": "Up.", "action": "BUY", "confidence": 0.6, "would_change": "A gap.", "target_weight": 0.1}
    notes = ('No stop: "8%" is not a price.', "ollama:m refused the temperature, so its own was used.")
    entry = json.dumps({"reply": reply, "notes": notes, "trimmed": None}).encode()
    result = decode_result(entry, Order, Prompt("system", "user"))
    assert (result.notes, result.validation_notes) == (notes, notes[:1])
