import json
import os
import stat
from typing import Any

import pytest

from tests.support.jobs import list_statuses, wait_for_job, wait_until
from tests.support.model import get_prompt, get_role_name
from tests.support.server import Response
from tradingagents.domain.errors import InputError
from tradingagents.domain.events import ProgressUpdated
from tradingagents.jobs import store as store_module
from tradingagents.jobs.events import EventBuffer
from tradingagents.jobs.queue import MAX_UNFINISHED_JOBS, JobNotFoundError, QueueFullError
from tradingagents.jobs.requests import (
    REQUEST_TYPES,
    AnalysisRequest,
    AskRequest,
    BacktestRequest,
    DailyRequest,
    MemoryBuildRequest,
    MemoryScoreRequest,
)
from tradingagents.jobs.store import JobStore

NVDA = AnalysisRequest(tickers=["NVDA"], date="2024-02-15")
AMD = AnalysisRequest(tickers=["AMD"], date="2024-02-15")
PERIOD: dict[str, Any] = {"start": "2024-02-12", "end": "2024-02-15"}


def test_an_analysis_stores_its_result_usage_and_events(open_queue, model, tmp_path):
    queue = open_queue()
    job = wait_for_job(queue, queue.submit_job(NVDA))

    assert (job.status, job.result[0]["action"], job.error) == ("succeeded", "BUY", None)
    assert (job.usage.calls, job.usage.input_tokens) == (len(model.requests), 1000 * len(model.requests))
    reader = open_queue(is_started=False)
    events = reader.list_events(job.job_id)
    texts = [event.data["text"] for event in events if event.kind == "role_finished"]
    assert len(texts) == len(model.requests) == sum(event.kind == "role_started" for event in events)
    assert all(f"of the {get_role_name(request)}." in "".join(texts) for request in model.requests)
    assert list_statuses(reader, job) == ["queued", "running", "succeeded"]
    assert reader.list_events(job.job_id, events[-2].event_id) == events[-1:]
    assert json.loads(json.dumps(events[-1].to_json()))["status"] == "succeeded"
    assert json.loads(json.dumps(job.to_json()))["request"]["date"] == "2024-02-15"
    assert stat.S_IMODE((tmp_path / "home/jobs/jobs.sqlite").stat().st_mode) == 0o600
    wait_until(lambda: not any((tmp_path / "home/jobs").glob("*/*")))  # no lock or marker is left

    question = AskRequest(run_id=job.result[0]["run_id"], question="Why buy?")
    model.script = lambda request: Response({"error": {"message": "bad request"}}, 400)
    assert wait_for_job(queue, queue.submit_job(question)).status == "failed"
    assert "Why buy?" in get_prompt(model.requests[-1])


def test_every_other_kind_runs_its_service(open_queue, run):
    queue = open_queue(llm_provider="rules")
    run("watchlist", "add", "NVDA")
    build = wait_for_job(
        queue, queue.submit_job(MemoryBuildRequest(tickers=["AMD"], start="2023-01-02", end="2024-01-02"))
    )
    requests = [
        MemoryScoreRequest(tickers=["AMD"], start="2024-01-02", end="2024-03-01"),
        BacktestRequest(tickers=["NVDA"], policies=["rules"], **PERIOD),
        DailyRequest(date="2024-02-15"),
    ]
    score, backtest, daily = (wait_for_job(queue, job) for job in [queue.submit_job(item) for item in requests])

    assert [job.error for job in (build, score, backtest, daily)] == [None] * 4
    assert build.result["new_samples"] > 0
    assert "7" in score.result["horizons"]
    assert list(backtest.result["policies"]) == ["rules"]
    assert daily.result["analysed"] == ["NVDA"]
    (progress,) = (event for event in queue.list_events(backtest.job_id) if event.kind != "status")
    assert progress.data["completed_count"] == progress.data["total_count"] > 1
    assert [job.job_id for job in queue.list_jobs("backtest")] == [backtest.job_id]
    assert [job.kind for job in queue.list_jobs(limit=2)] == ["daily", "backtest"]


@pytest.mark.parametrize("uses_other_server", [False, True])
def test_a_cancelled_job_sends_no_further_call_and_the_others_finish(open_queue, model, barrier, uses_other_server):
    queue = open_queue(worker_count=1)
    canceller = open_queue(is_started=False) if uses_other_server else queue
    running, queued, other = map(queue.submit_job, (NVDA, AnalysisRequest(tickers=["TSLA"], date="2024-02-15"), AMD))
    wait_until(barrier.reached.is_set)
    call_count = len(model.requests)

    assert canceller.cancel_job(queued.job_id).status == "cancelled"
    canceller.cancel_job(running.job_id)
    barrier.released.set()

    assert wait_for_job(queue, other).status == "succeeded"
    assert list_statuses(queue, running) == ["queued", "running", "cancelled"]
    assert len(model.requests) == call_count + queue.get_job(other.job_id).usage.calls
    assert queue.get_job(running.job_id).usage.calls == call_count
    assert queue.cancel_job(other.job_id).status == "succeeded"


def test_each_job_has_its_own_cap(open_queue):
    queue = open_queue()
    capped, other = queue.submit_job(NVDA.model_copy(update={"max_total_tokens": 3000})), queue.submit_job(AMD)

    assert "max_total_tokens (3,000)" in wait_for_job(queue, capped).error
    assert wait_for_job(queue, other).usage.input_tokens > 3000


def test_the_command_line_works_beside_a_running_job(open_queue, barrier, run):
    queue = open_queue()
    job = queue.submit_job(NVDA)
    wait_until(barrier.reached.is_set)
    os.environ |= {"TRADINGAGENTS_LLM_PROVIDER": "rules", "TRADINGAGENTS_LOAD_HISTORICAL_MEMORIES": "false"}

    assert run("analyze", "AMD", "--date", "2024-02-15", "--execute", "--json").json["ticker"] == "AMD"
    barrier.released.set()
    assert wait_for_job(queue, job).status == "succeeded"


def test_two_servers_run_each_job_once(open_queue, model):
    first, _ = open_queue(), open_queue()
    requests = [AskRequest(run_id=f"NVDA-2024-02-15-{index:08}", question="Why?") for index in range(12)]
    jobs = [first.submit_job(request) for request in [NVDA.model_copy(update={"fresh": True}), *requests]]

    for job in jobs:
        assert list_statuses(first, wait_for_job(first, job))[:-1] == ["queued", "running"]
    assert len({get_role_name(request) for request in model.requests}) == len(model.requests)


def test_errors_are_redacted(open_queue, model, monkeypatch):
    queue = open_queue()
    model.script = lambda request: Response({"error": {"message": "Incorrect key sk-abcdef123456"}}, 401)
    job = wait_for_job(queue, queue.submit_job(NVDA))
    assert job.status == "failed"
    assert "abcdef123456" not in str([job, queue.list_events(job.job_id)])

    monkeypatch.setattr("tradingagents.services.analysis.analyze_tickers", lambda *_: {}["private value"])
    error = wait_for_job(queue, queue.submit_job(NVDA)).error
    assert error == "Unexpected KeyError. The server's log has the traceback."


def test_the_queue_and_its_history_are_bounded(open_queue, monkeypatch):
    queue = open_queue(is_started=False)
    jobs = [queue.submit_job(NVDA) for _ in range(MAX_UNFINISHED_JOBS)]
    with pytest.raises(QueueFullError, match="limit of 50"):
        queue.submit_job(NVDA)

    queue.cancel_job(jobs[1].job_id)
    monkeypatch.setattr(store_module, "MAX_STORED_JOBS", 10)
    queue.submit_job(NVDA)
    assert queue.get_job(jobs[0].job_id).status == "queued"
    for method in (queue.get_job, queue.cancel_job, queue.list_events):
        for job_id in (jobs[1].job_id, "../x", "\ud800"):
            with pytest.raises(JobNotFoundError):
                method(job_id)


def test_progress_is_coalesced_and_reaches_a_client_that_reconnects(application):
    store, buffer = JobStore(application.settings.home, application.clock), EventBuffer(includes_roles=True)
    job_id, last_id = store.add_job(NVDA).job_id, 1
    for counts in (range(500), range(500, 1001)):
        for count in counts:
            buffer.add_event(ProgressUpdated("Sampling", count, 1000))
        store.add_events(job_id, buffer.list_rows())
        (event,) = store.list_events(job_id, last_id)
        assert event.data["completed_count"] == counts[-1]
        last_id = event.event_id
    assert len(store.list_events(job_id, 0)) == 2


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("analysis", {"tickers": []}, "tickers"),
        ("analysis", {"tickers": [f"A{index}" for index in range(26)]}, "at most 25"),
        ("analysis", {"tickers": ["../prices"]}, "not a ticker"),
        ("analysis", {"tickers": ["A"], "data_dir": "/tmp"}, "data_dir"),
        ("analysis", {"tickers": ["A"], "execute": "no"}, "execute"),
        ("analysis", {"tickers": ["A"], "max_cost_usd": float("nan")}, "max_cost_usd"),
        ("daily", {"date": "2024-02-30"}, "not a date"),
        ("backtest", {"tickers": ["A"], "policies": ["module:function"], **PERIOD}, "Unknown policy"),
        ("backtest", {"tickers": ["A"], "start": "1990-01-01", "end": "2024-01-01"}, "30 years"),
        ("memory_score", {"tickers": ["A"], "start": "2024-01-02", "end": "2024-01-01"}, "after the end"),
        ("memory_build", {"start": "1900-01-01"}, "30 years"),
        ("ask", {"run_id": "../run", "question": "Why?"}, "run_id"),
        ("ask", {"run_id": "latest", "question": " "}, "question"),
    ],
)
def test_an_invalid_request_is_rejected(kind, values, expected):
    with pytest.raises(InputError, match=expected):
        REQUEST_TYPES[kind].parse_values(values)
