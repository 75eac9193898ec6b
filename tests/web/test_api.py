"""The HTTP API, against a real server."""

import json
import threading
import time

import pytest

from tests.support.model import get_prompt
from tradingagents.jobs import queue

DATE = "2024-02-15"
_TIMEOUT_SECONDS = 60


def submit_job(api, path, **body):
    response = api.post(path, json=body)
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/api/jobs/{response.json()['job_id']}"
    return response.headers["location"]


def read_events(api, job_path, **headers):
    response = api.get(f"{job_path}/events", headers=headers)
    assert response.headers["content-type"].startswith("text/event-stream")
    blocks = [block for block in response.text.strip().split("\n\n") if not block.startswith(":")]
    return [dict(line.split(": ", 1) for line in block.splitlines()) for block in blocks]


def wait_for_job(api, job_path):
    read_events(api, job_path)
    return api.get(job_path).json()


def wait_until(is_true):
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def reply_gate(model):
    """An event that the model waits for before each reply."""
    gate = threading.Event()
    model.script = lambda request: gate.wait(_TIMEOUT_SECONDS) and None
    yield gate
    gate.set()


@pytest.fixture
def model_server(data, model, start_server):
    return start_server(model.config | {"depth": "quick"})


def test_analysis_streams_its_events_is_listed_and_answers_questions(model_server, model, open_client, run, tmp_path):
    api = open_client(model_server, "bearer")
    job_path = submit_job(api, "/api/analyses", tickers=["nvda"], date=DATE)
    events = read_events(api, job_path)
    assert [event["event"] for event in events].count("role_finished") == len(model.requests) > 1
    assert (events[-1]["event"], json.loads(events[-1]["data"])["status"]) == ("status", "succeeded")
    stored_events = read_events(api, job_path)
    assert read_events(api, job_path, **{"Last-Event-ID": stored_events[2]["id"]}) == stored_events[3:]
    assert api.get(f"{job_path}/events", headers={"Last-Event-ID": events[-1]["id"]}).status_code == 204

    [listed] = api.get("/api/runs").json()
    assert (listed["ticker"], listed["date"], listed["action"]) == ("NVDA", DATE, "BUY")
    assert listed == api.get(f"/api/runs/{listed['run_id']}").json() == run("runs", "list", "--json").json[0]
    assert listed["run_id"] in json.dumps(api.get(job_path).json()["result"])
    assert api.get("/api/runs", params={"ticker": "AMD"}).json() == []

    job = wait_for_job(api, submit_job(api, "/api/ask", run_id="NVDA", question="Why buy?"))
    assert job["status"] == "succeeded" and "Why buy?" in get_prompt(model.requests[-1])
    [answer] = api.get(f"/api/runs/{listed['run_id']}/answers").json()
    assert answer["answer"] == job["result"]["answer"]
    assert [job["kind"] for job in api.get("/api/jobs").json()] == ["ask", "analysis"]
    stored_files = [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert not any(model_server.token.encode() in path.read_bytes() for path in stored_files)


def test_cancelling_one_job_stops_its_calls_and_not_the_other_job(model_server, model, reply_gate, open_client):
    def count_calls(ticker):
        return sum(ticker in get_prompt(request) for request in model.requests)

    api = open_client(model_server, "bearer")
    cancelled_path, other_path = (
        submit_job(api, "/api/analyses", tickers=[ticker], date=DATE, analysts=["market"]) for ticker in ("TSLA", "AMD")
    )
    wait_until(lambda: count_calls("TSLA") == count_calls("AMD") == 2)  # the bull and the bear run in parallel
    assert api.delete(cancelled_path).json()["is_cancel_requested"]
    reply_gate.set()
    assert [wait_for_job(api, path)["status"] for path in (cancelled_path, other_path)] == ["cancelled", "succeeded"]
    assert count_calls("TSLA") == 2 < count_calls("AMD")
    assert [listed["ticker"] for listed in api.get("/api/runs").json()] == ["AMD"]
    assert api.delete(other_path).json()["status"] == "succeeded"


def test_full_queue_is_429_and_a_stream_outlives_reloaded_settings(
    model_server, model, reply_gate, open_client, monkeypatch
):
    monkeypatch.setattr(queue, "MAX_UNFINISHED_JOBS", 1)
    api = open_client(model_server, "bearer")
    job_path = submit_job(api, "/api/analyses", tickers=["AMD"], date=DATE)
    assert api.post("/api/daily", json={}).status_code == 429
    wait_until(lambda: model.requests)
    with api.stream("GET", f"{job_path}/events") as response:
        model_server.state.reload_settings()
        reply_gate.set()
        last_data = [line for line in response.iter_lines() if line.startswith("data: ")][-1]
    assert json.loads(last_data.removeprefix("data: "))["status"] == "succeeded"


def test_running_job_keeps_its_settings_and_the_next_job_gets_the_new_ones(
    model_server, model, reply_gate, open_client
):
    api, state = open_client(model_server, "bearer"), model_server.state
    job_path = submit_job(api, "/api/analyses", tickers=["AMD"], date=DATE, depth="quick")
    wait_until(lambda: model.requests)
    new_settings = state.application.settings.with_changes(deep_think_llm="new", quick_think_llm="new")
    state._read_settings = lambda: new_settings
    for _ in range(3):
        state.reload_settings()
    reply_gate.set()
    assert wait_for_job(api, job_path)["status"] == "succeeded"
    assert sorted(request.json["model"] for request in model.requests) == ["big"] * 2 + ["small"] * 3
    wait_for_job(api, submit_job(api, "/api/analyses", tickers=["AMD"], date=DATE, depth="quick"))
    assert [request.json["model"] for request in model.requests[5:]] == ["new"] * 5


def test_other_jobs_succeed_and_reads_equal_the_commands(api, run):
    assert api.post("/api/watchlist", json={"tickers": ["amd", "TSLA"]}).json() == {"tickers": ["AMD", "TSLA"]}
    assert api.delete("/api/watchlist/tsla").json() == {"tickers": ["AMD"]}
    period = {"tickers": ["AMD"], "start": "2024-01-02", "end": "2024-01-31"}
    for path, body in {
        "/api/memory/builds": {"tickers": ["AMD"], "start": "2023-01-01", "end": "2024-01-01", "interval": 14},
        "/api/memory/scores": period,
        "/api/backtests": period | {"policies": ["buy-and-hold"], "every": 10},
        "/api/daily": {"date": DATE, "depth": "quick"},
    }.items():
        job = wait_for_job(api, submit_job(api, path, **body))
        assert (job["status"], job["error"]) == ("succeeded", None)
    for path, command in {
        "/api/watchlist": "watchlist show",
        "/api/lessons": "memory lessons",
        "/api/memory": "memory stats",
        "/api/memory/search?role=bear&text=oversold&count=2": "memory search oversold --role bear -n 2",
        f"/api/screen?date={DATE}&sort=-rsi&limit=2": f"screen --all --date {DATE} --sort -rsi --limit 2",
        f"/api/portfolio?as_of={DATE}": f"portfolio show --as-of {DATE}",
        f"/api/portfolio/risk?as_of={DATE}&what_if=AMD=0.1": f"portfolio risk --as-of {DATE} --what-if AMD=0.1",
        "/api/scorecard": "scorecard",
    }.items():
        assert api.get(path).json() == run(*command.split(), "--json").json, path
    [listed] = api.get("/api/runs").json()
    assert api.get(f"/api/forecast?ticker=AMD&date={DATE}").json()["base_rate"] == listed["base_rate"]

    api.patch("/api/schedule", json={"time": "07:30"})
    api.patch("/api/schedule", json={"depth": "quick"})
    schedule = api.get("/api/schedule").json()
    assert (schedule["time"], schedule["depth"], schedule["is_enabled"]) == ("07:30", "quick", False)


def test_invalid_request_is_4xx_with_a_message_and_queues_nothing(api):
    period = {"tickers": ["AMD"], "start": "2024-01-02", "end": "2024-01-31"}
    for method, path, body, status_code, message in [
        ("POST", "/api/analyses", {"tickers": []}, 422, "tickers"),
        ("POST", "/api/analyses", {"tickers": ["../x"]}, 422, "../x"),
        ("POST", "/api/analyses", {"tickers": ["AMD"], "date": "soon"}, 422, "date"),
        ("POST", "/api/analyses", {"tickers": ["AMD"], "data_dir": "/"}, 422, "data_dir"),
        ("POST", "/api/backtests", period | {"policies": ["module:function"]}, 422, "policy"),
        ("POST", "/api/ask", {"run_id": "AMD", "question": "Why?"}, 404, "no runs"),
        ("GET", "/api/jobs/missing", None, 404, "missing"),
        ("GET", "/api/jobs/missing/events", None, 404, "missing"),
        ("DELETE", "/api/jobs/missing", None, 404, "missing"),
        ("GET", "/api/forecast?ticker=ZZZZ", None, 400, "ZZZZ"),
        ("GET", "/api/screen?where=colour>1", None, 400, "colour"),
    ]:
        response = api.request(method, path, json=body)
        assert (response.status_code, message in response.json()["detail"]) == (status_code, True), response.text
    for content in (b"{", b"\xff", b"[" * 100_000, rb'{"tickers":["\ud800"]}', rb'{"\ud800":NaN}'):
        response = api.post("/api/analyses", content=content, headers={"Content-Type": "application/json"})
        assert response.status_code in (400, 422), response.text
    assert api.get("/api/jobs").json() == []


def test_bearer_token_reads_the_users_data_while_a_browser_shows_the_sample(server, api, client):
    api.post("/api/watchlist", json={"tickers": ["AMD"]})
    server.state.use_sample(True)
    assert [caller.get("/api/watchlist").json()["tickers"] for caller in (api, client)] == [["AMD"], []]
    server.state.use_sample(False)
    assert client.get("/api/watchlist").json()["tickers"] == ["AMD"]


def test_extreme_dates_and_texts_cause_no_server_error(api):
    date_paths = [
        *("/api/forecast?ticker=AMD&date=", "/api/lessons?as_of=", "/api/lessons?ticker=AMD&as_of="),
        *("/api/memory/search?role=bear&text=calm&as_of=", "/api/screen?date=", "/api/portfolio?as_of="),
        *("/api/portfolio/risk?what_if=AMD=0.1&as_of=", "/api/scorecard?since="),
    ]
    text_paths = [
        *("/api/runs/", "/api/jobs/", "/api/runs?ticker=", "/api/forecast?ticker=", "/api/lessons?ticker="),
        *("/api/memory/search?role=bear&text=", "/api/screen?where=", "/api/screen?sort=", "/api/screen?show="),
        *("/api/portfolio/risk?what_if=", "/api/scorecard?policy=", "/static/", "/?token="),
    ]
    dates = ["0001-01-01", "1900-01-01", "2022-01-03", "2024-02-17", "9999-12-31"]
    texts = ["", "%00", "%ff", "%20", "AMD=nan", "rsi<1e999", "(" * 3000, "not%20" * 1500]
    paths = [
        path + value
        for paths, values in ((date_paths, dates), (text_paths, texts))
        for path in paths
        for value in values
    ]
    assert [path[:80] for path in paths if api.get(path).status_code >= 500] == []
