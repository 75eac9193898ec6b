import gc
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.model import get_prompt
from tests.support.servers import wait_until
from tradingagents.application import Application
from tradingagents.domain.errors import BudgetError, JobCancelledError, TradingAgentsError
from tradingagents.domain.events import RoleFinished
from tradingagents.services.analysis import analyze_tickers
from tradingagents.settings import RunOptions

DESCRIPTORS = Path("/proc/self/fd")
requires_procfs = pytest.mark.skipif(not DESCRIPTORS.exists(), reason="open files are counted in /proc")


def count_requests(model, ticker):
    return sum(ticker in get_prompt(request) for request in model.requests)


def list_open_files(directory):
    targets = [path.resolve() for path in DESCRIPTORS.iterdir()]
    return [target for target in targets if target.is_relative_to(directory)]


def measure_resources():
    time.sleep(0.2)  # the loopback server's threads end after their replies
    gc.collect()
    return sys.getallocatedblocks(), threading.active_count(), len(list(DESCRIPTORS.iterdir()))


def test_cancelling_one_job_leaves_the_other_running_on_its_own_budget(data, model, open_application):
    application = open_application(model.config)
    request_arrived, may_reply = threading.Event(), threading.Event()

    def block_tsla(request):
        if "TSLA" in get_prompt(request):
            request_arrived.set()
            may_reply.wait(60)

    model.script, events = block_tsla, []
    cancelled = application.create_context(RunOptions(depth="standard", analysts=["market"]))
    surviving = application.create_context(RunOptions(depth="quick"), events.append)
    with ThreadPoolExecutor(2) as pool:
        cancelled_job = pool.submit(analyze_tickers, application, cancelled, "TSLA", "2024-02-15")
        assert request_arrived.wait(60)
        surviving_job = pool.submit(analyze_tickers, application, surviving, "AMD", "2024-02-15")
        cancelled.cancellation.cancel()
        with pytest.raises(JobCancelledError):
            cancelled_job.result(60)
        result = surviving_job.result(60)
        may_reply.set()

    assert [record.ticker for record in result.records] == ["AMD"]
    assert (count_requests(model, "TSLA"), count_requests(model, "AMD")) == (1, 5)
    assert (surviving.budget.total_usage.calls, surviving.budget.total_usage.input_tokens) == (5, 5 * 1000)
    assert [event.ticker for event in events if isinstance(event, RoleFinished)] == ["AMD"] * 5
    assert [decision.ticker for decision in application.memory.decisions.list_unsettled()] == ["AMD"]


def test_a_spent_budget_stops_only_its_own_job(data, model, open_application):
    application = open_application(model.config | {"depth": "quick"})
    capped = application.create_context(RunOptions(max_total_tokens=1500))
    assert isinstance(analyze_tickers(application, capped, "TSLA", "2024-02-15").failures["TSLA"], BudgetError)
    result = analyze_tickers(application, application.create_context(), "AMD", "2024-02-15")
    assert (result.failures, result.records[0].usage.calls) == ({}, 5)


@requires_procfs
def test_200_analyses_leak_no_memory_threads_or_files(data, model, open_application):
    application = open_application(model.config | {"depth": "quick"})

    def run_analyses(count):
        for index in range(count):
            context = application.create_context(RunOptions(fresh=index % 10 == 0))
            assert not analyze_tickers(application, context, ["NVDA", "AMD"][index % 2], "2024-02-15").failures
            model.requests.clear()

    run_analyses(10)
    blocks_before, threads_before, files_before = measure_resources()
    run_analyses(200)
    blocks_after, threads_after, files_after = measure_resources()
    # One retained record is about 3,000 blocks, so retaining each would add 600,000.
    assert blocks_after - blocks_before < 20_000
    assert threads_after <= threads_before
    assert files_after <= files_before


@requires_procfs
def test_close_releases_every_file(data, model, tmp_path):
    with Application(model.config | {"depth": "quick"}) as application:
        analyze_tickers(application, application.create_context(RunOptions(execute=True)), "NVDA", "2024-02-15")
        assert {path.name for path in list_open_files(tmp_path)} >= {"memory.sqlite", "ledger.sqlite", "replies.sqlite"}
    # Chroma closes its file from a thread of its own.
    wait_until(lambda: not list_open_files(tmp_path), "every file to close")
    with pytest.raises(TradingAgentsError, match="closed"):
        _ = application.memory


def test_opening_an_application_creates_nothing(tmp_path):
    with Application() as application:
        application.create_context()
    assert list(tmp_path.iterdir()) == []
