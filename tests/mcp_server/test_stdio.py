import json
import os
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.support.jobs import wait_for_job
from tradingagents.jobs.queue import JobQueue
from tradingagents.jobs.requests import AnalysisRequest, DailyRequest
from tradingagents.mcp_server.analysis_queue import AnalysisQueue
from tradingagents.mcp_server.server import create_server
from tradingagents.mcp_server.tools import Tools
from tradingagents.services.memory import add_advice
from tradingagents.settings import get_env_name

DATE = "2024-02-15"
READ_ONLY_TOOLS = {
    *("get_forecast", "list_lessons", "search_memory", "screen_stocks", "get_portfolio_risk"),
    *("list_runs", "get_run", "get_job"),
}
SERVER_ARGUMENTS = ["-m", "cli.main", "mcp"]


def build_environment(config):
    overrides = {get_env_name(key): value for key, value in config.items()}
    return os.environ | overrides | {"PYTHONPATH": str(Path(__file__).parents[2])}


def wait_until(predicate, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class BlockingClient:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def call_tool(self, name, **arguments):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def get_error(self, name, **arguments):
        result = self.portal.call(self.client.call_tool, name, arguments)
        assert result.is_error
        return result.content[0].text

    def wait_for_job(self, job_id):
        wait_until(lambda: self.call_tool("get_job", job_id=job_id)["status"] not in ("queued", "running"))
        return self.call_tool("get_job", job_id=job_id)


@contextmanager
def connect_client(server):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield BlockingClient(portal, client)


@pytest.fixture
def server_parameters(data, model):
    return StdioServerParameters(command=sys.executable, args=SERVER_ARGUMENTS, env=build_environment(model.config))


@pytest.fixture
def client(application):
    """An in-process client, on the rules provider."""
    with AnalysisQueue(application) as queue, connect_client(create_server(application, queue)) as client:
        yield client


def test_client_calls_each_tool_over_stdio(server_parameters, application, model, run):
    add_advice(application, "bear", [("A crowded trade", "Wait for the release.")], "2024-01-02")
    with connect_client(server_parameters) as client:
        forecast = client.call_tool("get_forecast", ticker="nvda", date=DATE)
        assert client.call_tool("list_lessons")["summary"].startswith("No outcome is known yet")
        (match,) = client.call_tool("search_memory", query="crowded", role="bear")["matches"]
        assert match["recommendation"] == "Wait for the release."
        assert client.call_tool("search_memory", query="crowded", role="bear", date="2024-01-01") == {"matches": []}

        expected_rows = run("screen", "--all", "--date", DATE, "--sort", "-rsi", "--json").json
        screen = client.call_tool("screen_stocks", date=DATE, sort="-rsi", limit=1)
        assert (screen["rows"], screen["match_count"]) == (expected_rows[:1], len(expected_rows))
        expected_risk = run("portfolio", "risk", "--as-of", DATE, "--what-if", "NVDA=0.1", "--json").json
        assert client.call_tool("get_portfolio_risk", date=DATE, what_if={"NVDA": 0.1}) == expected_risk
        assert model.requests == []

        # `execute` is not a parameter, so it has no effect.
        job_id = client.call_tool("start_analysis", tickers=["NVDA", "ZZZ"], date=DATE, depth="quick", execute=True)[
            "job_id"
        ]
        job = client.wait_for_job(job_id)
        decision, failure = job["result"]
        assert (job["status"], decision["action"], set(failure)) == ("succeeded", "BUY", {"ticker", "error"})
        assert job["usage"]["calls"] == job["finished_role_count"] == len(model.requests) == 5
        assert job["request"]["execute"] is False
        assert run("portfolio", "show", "--as-of", "2024-02-20", "--json").json["positions"] == []

        (summary,) = client.call_tool("list_runs", ticker="NVDA")["runs"]
        saved = client.call_tool("get_run", run_id=summary["run_id"], include_debate=True)
        assert (saved["run_id"], saved["base_rate"]) == (decision["run_id"], forecast["base_rate"])
        assert saved["debate"][-1]["reply"]["rationale"] == "The rationale of the risk manager."
        assert str(application.settings.home) not in json.dumps([job, summary, saved])
        assert "No run id" in client.get_error("get_run", run_id="../x")

        model.requests.clear()
        release = threading.Event()
        model.script = lambda request: release.wait(60) and None
        job_id = client.call_tool("start_analysis", tickers=["AMD"], date=DATE, depth="quick")["job_id"]
        wait_until(lambda: len(model.requests) == 2)  # the bull and the bear
        client.call_tool("cancel_job", job_id=job_id)
        release.set()
        assert (client.wait_for_job(job_id)["status"], len(model.requests)) == ("cancelled", 2)


def test_stdout_holds_only_the_protocol_and_the_server_exits_at_eof(data):
    code = (
        "import os, cli.main, tradingagents.services.lessons as lessons;"
        "find = lessons.find_lessons;"
        "lessons.find_lessons = lambda *arguments: (print('noise'), os.write(1, b'noise'), find(*arguments))[-1];"
        "cli.main.main(['mcp'])"
    )
    parameters = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": parameters},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "list_lessons", "arguments": {}}},
    ]
    command, environment = [sys.executable, "-c", code], build_environment({})
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, text=True) as process:
        assert process.stdin and process.stdout
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
            if "id" in message:
                response = json.loads(process.stdout.readline())
                assert (response["id"], "result" in response) == (message["id"], True)
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output, errors.count("noise")) == (0, "", 2)


def test_tools_are_described_and_annotated(client):
    tools = {tool.name: tool for tool in client.portal.call(client.client.list_tools).tools}
    assert set(tools) == READ_ONLY_TOOLS | {"start_analysis", "cancel_job"}
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == READ_ONLY_TOOLS
    assert "- days_to_earnings: " in tools["screen_stocks"].description
    assert set(tools["start_analysis"].input_schema["properties"]) == {"tickers", "date", "depth", "max_cost_usd"}
    manual = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text(encoding="utf-8")
    assert [name for name in tools if f"`{name}`" not in manual] == []


def test_invalid_arguments_are_tool_errors(client):
    cases = [
        ("get_forecast", {"ticker": "../x"}, "ticker"),
        ("get_forecast", {"ticker": "NVDA", "date": "2025-01-02"}, "2024-06-28"),
        ("list_lessons", {"date": "soon"}, "soon"),
        ("search_memory", {"query": "x", "role": "oracle"}, "risk_manager"),
        ("search_memory", {"query": "x", "limit": 21}, "20"),
        ("screen_stocks", {"where": "speed > 1"}, "speed"),
        ("get_portfolio_risk", {"what_if": {"NVDA": 7}}, "-1 to 1"),
        ("list_runs", {"limit": 101}, "100"),
        ("start_analysis", {"tickers": list("ABCDEF")}, "at most 5"),
        ("start_analysis", {"tickers": ["NVDA"], "date": "soon"}, "soon"),
        ("get_job", {"job_id": "x"}, "no job"),
        ("cancel_job", {"job_id": "x"}, "no job"),
    ]
    for name, arguments, message in cases:
        assert message in client.get_error(name, **arguments)


def test_oversized_result_is_a_tool_error(client, application):
    add_advice(application, "trader", [(f"Case {index}", "Wait. " * 1000) for index in range(20)])
    assert "the limit is 80,000" in client.get_error("search_memory", query="case", limit=20)
    assert len(client.call_tool("search_memory", query="case", limit=2)["matches"]) == 2


def test_cost_cap_can_only_be_lowered(settings, open_application):
    application = open_application(settings.with_changes(max_cost_usd=2.0))
    queue = AnalysisQueue(application)
    jobs = [Tools(application, queue).start_analysis(["NVDA"], max_cost_usd=cap) for cap in (1.0, 50.0)]
    queue.close()
    assert [job["request"]["max_cost_usd"] for job in jobs] == [1.0, 2.0]


def test_restart_resumes_own_jobs_but_not_the_schedule_or_the_web_apps_jobs(application):
    web_queue, stopped_queue = JobQueue(application), AnalysisQueue(application)
    web_queue.set_schedule(is_enabled=True, execute=True)
    order_job = web_queue.submit_job(AnalysisRequest(tickers=["AMD"], date=DATE, execute=True))
    daily_job = web_queue.submit_job(DailyRequest(date=DATE, execute=True))
    job_id = stopped_queue.submit_job(AnalysisRequest(tickers=["NVDA"], date=DATE)).job_id
    stopped_queue.close()
    due_time = web_queue.get_schedule().next_run_at
    application.clock = lambda: due_time
    with AnalysisQueue(application) as queue, connect_client(create_server(application, queue)) as client:
        assert client.wait_for_job(job_id)["status"] == "succeeded"
        assert "not an analysis" in client.get_error("cancel_job", job_id=daily_job.job_id)
    statuses = {job.job_id: job.status for job in web_queue.list_jobs()}
    web_queue.close()
    assert statuses == {order_job.job_id: "queued", daily_job.job_id: "queued", job_id: "succeeded"}


def test_web_server_leaves_an_assistants_job_to_the_mcp_server(application):
    stopped_queue = AnalysisQueue(application)
    job_id = stopped_queue.submit_job(AnalysisRequest(tickers=["NVDA"], date=DATE)).job_id
    stopped_queue.close()
    with JobQueue(application) as web_queue:
        later_job = web_queue.submit_job(AnalysisRequest(tickers=["AMD"], date=DATE))
        assert wait_for_job(web_queue, later_job).status == "succeeded"
        assert web_queue.get_job(job_id).status == "queued"
