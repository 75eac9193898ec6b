"""Every tool of `tradingagents mcp`, through the MCP client over stdio."""

import sys
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.checkout import CLI_ARGUMENTS
from benchmarks.homes import copy_server_home
from benchmarks.inputs import ANALYSIS_DAY, SCREEN_CONDITION
from benchmarks.model import serve_model
from benchmarks.report import MeasurementError, check_coverage, format_milliseconds, print_table, record_failure
from benchmarks.timing import CallTimer
from tests.support.servers import wait_until


class ToolTimer(CallTimer):
    """Calls tools through the MCP `client`, whose event loop runs behind `portal`."""

    def __init__(self, portal, client):
        super().__init__()
        self._portal, self._client = portal, client
        self.measured_tools = set()

    def list_tools(self):
        """Return the names of the server's tools."""
        return [tool.name for tool in self._portal.call(self._client.list_tools).tools]

    def call_tool(self, name, **arguments):
        """Return the result of the tool `name` with `arguments`, untimed. Raises MeasurementError on a tool error."""
        result = self._portal.call(self._client.call_tool, name, arguments)
        if result.is_error:
            raise MeasurementError(result.content[0].text)
        return result.structured_content

    def measure_tool(self, name, **arguments):
        """Time and return the result of the tool `name` with `arguments`."""
        self.measured_tools.add(name)
        return self.measure_call(name, self.call_tool, name, **arguments)


@contextmanager
def connect_timer(checkout, home, config):
    """Yield a ToolTimer for a new server process of `checkout` on `home`, under `config`."""
    environment = checkout.build_environment(home, **config)
    server = StdioServerParameters(
        command=sys.executable, args=[*CLI_ARGUMENTS, "mcp"], env=environment, cwd=checkout.root
    )
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield ToolTimer(portal, client)


def measure_read_tools(timer, ticker, call_count):
    """Call each tool that starts no job `call_count` times, for `ticker` where it takes one."""
    for name, arguments in {
        "get_forecast": {"ticker": ticker, "date": ANALYSIS_DAY},
        "list_lessons": {"date": ANALYSIS_DAY},
        "search_memory": {"query": "oversold", "date": ANALYSIS_DAY},
        "screen_stocks": {"where": SCREEN_CONDITION, "date": ANALYSIS_DAY},
        "get_portfolio_risk": {"what_if": {ticker: 0.1}},
        "list_runs": {},
    }.items():
        with record_failure(name):
            for _ in range(call_count):
                timer.measure_tool(name, **arguments)
    with record_failure("get_run"):
        run_id = timer.call_tool("list_runs", limit=1)["runs"][0]["run_id"]
        for _ in range(call_count):
            timer.measure_tool("get_run", run_id=run_id, include_debate=True)


def measure_job_tools(timer, ticker):
    """Start an analysis of `ticker`, read its job, cancel it, and wait until it has stopped."""
    job_id = timer.measure_tool("start_analysis", tickers=[ticker], date=ANALYSIS_DAY)["job_id"]
    timer.measure_tool("get_job", job_id=job_id)
    timer.measure_tool("cancel_job", job_id=job_id)
    wait_until(
        lambda: timer.call_tool("get_job", job_id=job_id)["status"] not in ("queued", "running"), "the job to stop"
    )


def run_suite(checkout, options):
    """Print the timings of the tools of `checkout`. Raises MeasurementError if one is not covered."""
    sizes, ticker = checkout.inputs.sizes, checkout.inputs.tickers[0]
    with (
        copy_server_home(checkout) as home,
        serve_model(sizes.model_seconds) as model,
        connect_timer(checkout, home, model.config) as timer,
    ):
        tool_names = timer.list_tools()
        measure_read_tools(timer, ticker, 1 + sizes.repeat_count)
        with record_failure("The job tools"):
            for _ in range(1 + sizes.repeat_count):
                measure_job_tools(timer, ticker)
    print_table(
        ("Tool", "First", "Median of later ones"),
        [(f"`{name}`", *map(format_milliseconds, seconds)) for name, seconds in timer.summarize_samples().items()],
    )
    check_coverage("tools", tool_names, timer.measured_tools)
