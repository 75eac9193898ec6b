"""A job on a Dask cluster has the same result as in one process."""

import os
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from tests.support import servers
from tests.support.model import get_prompt, get_role_name
from tests.support.server import Response
from tradingagents.api.backtest import Backtest
from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.api.trading_graph import TradingAgentsGraph
from tradingagents.application import Application
from tradingagents.domain.errors import BudgetError, InputError, ModelSetupError, TradingAgentsError
from tradingagents.domain.events import ProgressUpdated, ignore_progress
from tradingagents.evaluation.forecasts import walk_forward
from tradingagents.infrastructure.executor import create_dask_executor
from tradingagents.learning.sampling import SamplingPlan

TICKERS = ["NVDA", "TSLA", "AMD"]
DAY = "2024-02-15"
TOKENS_PER_CALL = 1100


def with_other_home(settings, **changes):
    return settings.with_changes(home=settings.home.with_name("other-home"), **changes)


def create_listener(on_progress):
    return lambda event: isinstance(event, ProgressUpdated) and on_progress(event.task)


def build_memory(settings, on_progress=lambda task: None):
    with HistoricalMemoryBuilder(settings, create_listener(on_progress)) as builder:
        result = builder.build([*TICKERS, "NONE", "SPY"], "2022-01-01", "2024-06-01", interval=7)
        failures = {ticker: repr(error) for ticker, error in result.failures.items()}
        return replace(result, failures=failures), list(builder.application.memory.episodes)


def analyze_tickers(settings, execute=False):
    with TradingAgentsGraph(config=settings) as graph:
        return graph.analyze(TICKERS, DAY, execute=execute)


def schedule_worker_kill(cluster, model, request_count):
    lock = threading.Lock()

    def kill_when_due(request):
        with lock:
            if len(model.requests) >= request_count:
                cluster.kill_busy_worker()

    model.requests.clear()
    model.script = kill_when_due


def test_build_and_score_survive_killed_worker(settings, cluster, open_application):
    cluster_settings = with_other_home(settings, scheduler=cluster.url)
    result, episodes = build_memory(cluster_settings, lambda task: cluster.kill_busy_worker())
    assert cluster.killed_workers
    assert (result, episodes) == build_memory(settings)
    assert len(episodes) > 400
    assert list(result.failures) == ["NONE"]

    cluster.wait_for_workers()
    tickers = [*TICKERS, "NONE"]
    plan = SamplingPlan.from_arguments(episodes[-1].date, "2023-06-01", "2024-03-01", interval=2)
    actual, skipped = walk_forward(
        open_application(cluster_settings),
        tickers,
        plan,
        lambda task, *_: task == "Forecasting" and cluster.kill_busy_worker(),
    )
    assert cluster.killed_workers
    expected, expected_skipped = walk_forward(open_application(settings), tickers, plan, ignore_progress)
    assert skipped == expected_skipped != []
    np.testing.assert_equal(list(map(vars, actual)), list(map(vars, expected)))
    assert np.isfinite(actual[0].methods["memory"]).all()


def test_analysis_batch_survives_killed_worker(settings, cluster, model):
    def run_analysis(config):
        result = analyze_tickers(config, execute=True)
        assert not result.failures
        return [
            (record.briefing, record.decision, record.notes, [(turn.prompt, turn.reply) for turn in record.transcript])
            for record in result.records
        ]

    settings = settings.with_changes(**model.config, depth="quick")
    expected = run_analysis(settings)
    schedule_worker_kill(cluster, model, request_count=5)
    assert run_analysis(with_other_home(settings, scheduler=cluster.url)) == expected
    assert cluster.killed_workers


def test_backtest_with_dask_redis_and_chroma_survives_killed_worker(settings, cluster, model, redis, chroma):
    def run_backtest(config, on_progress=lambda task: None):
        with Application(config) as application:
            HistoricalMemoryBuilder(application).build("AMD", "2023-01-01", "2024-01-01")
            options = {"every": 3, "config": application, "listener": create_listener(on_progress)}
            record = Backtest("NVDA", "2024-02-01", "2024-02-23", ["desk", "rules", "sma"], **options).run()
        # The usage differs, because an interrupted call is repeated.
        policies = [replace(policy, usage=None) for policy in record.policies]
        return record.id, record.notes, record.comparisons, policies

    settings, reported_tasks = settings.with_changes(**model.config, depth="quick"), set()
    expected = run_backtest(settings)
    schedule_worker_kill(cluster, model, request_count=12)
    cluster_settings = with_other_home(settings, scheduler=cluster.url, redis_url=redis.url, chroma_url=chroma.url)
    assert run_backtest(cluster_settings.with_changes(max_total_tokens=10**6), reported_tasks.add) == expected
    assert cluster.killed_workers
    assert "desk" in reported_tasks
    assert expected[3][0].fills


def test_workers_share_one_token_cap(settings, cluster, model, redis):
    max_total_tokens = 12 * TOKENS_PER_CALL
    settings = settings.with_changes(
        **model.config, scheduler=cluster.url, max_total_tokens=max_total_tokens, max_tokens=100
    )
    with pytest.raises(InputError, match="only through Redis"):
        analyze_tickers(settings)
    assert not model.requests

    result = analyze_tickers(settings.with_changes(redis_url=redis.url))
    assert [type(error) for error in result.failures.values()] == [BudgetError] * 3
    assert 2 < len(model.requests) <= 12
    assert len({get_prompt(request) for request in model.requests}) == len(model.requests)


def test_failed_backtest_cancels_running_policy(settings, cluster, model):
    def fail_first_policy(request):
        if "bull researcher" in get_role_name(request):
            servers.wait_until(lambda: any("trader" in role for role in map(get_role_name, model.requests)), "a trader")
            return Response({"error": {"message": "Incorrect API key"}}, 401)
        return None

    def is_cluster_idle():
        return not any(cluster.client.run(lambda dask_worker: len(dask_worker.active_keys)).values())

    model.script = fail_first_policy
    settings = settings.with_changes(**model.config, scheduler=cluster.url)
    with Backtest("NVDA", "2023-01-01", "2024-06-01", ["desk", "desk-no-debate"], config=settings) as backtest:
        with pytest.raises(ModelSetupError):
            backtest.run()
        servers.wait_until(is_cluster_idle, "idle workers")
        assert 0 < len(backtest.job.simulations[1].list_completed_steps()) < len(backtest.job.period.decision_days)


def test_jobs_starts_workers_on_loopback_and_stops_them(settings):
    psutil = pytest.importorskip("psutil", reason="the scale extra is not installed")
    expected = build_memory(settings)
    parent, environment, listening_addresses, workers = psutil.Process(), dict(os.environ), set(), set()
    existing_children = set(parent.children(recursive=True))

    def inspect_processes(task):
        if task == "Sampling":
            children = set(parent.children()) - existing_children
            workers.update(child for child in children if "spawn_main" in str(child.cmdline()))
            sockets = [socket for process in (parent, *workers) for socket in process.net_connections()]
            listening_addresses.update(socket.laddr.ip for socket in sockets if socket.status == "LISTEN")

    # Local workers receive a URL with a password when they are spawned.
    parallel_settings = with_other_home(settings, jobs=2, backend_url="http://me:secret@127.0.0.1")
    assert build_memory(parallel_settings, inspect_processes) == expected
    assert (len(workers), listening_addresses) == (2, {servers.LOOPBACK})
    assert not any(worker.is_running() for worker in workers)
    assert dict(os.environ) == environment


def test_reports_empty_lost_and_unreachable_scheduler(settings, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="the scale extra is not installed")
    monkeypatch.setattr("tradingagents.infrastructure.dask.cluster.CONNECT_TIMEOUT_SECONDS", 2)
    with servers.start_dask_scheduler(tmp_path / "dask") as scheduler:
        settings = settings.with_changes(scheduler=scheduler.url)
        with pytest.raises(TradingAgentsError, match="has no workers"):
            build_memory(settings)
        monkeypatch.setattr(distributed.Client, "wait_for_workers", lambda *_: None)
        monkeypatch.setattr("tradingagents.infrastructure.dask.cluster.WORKER_TIMEOUT_SECONDS", 0)
        with pytest.raises(TradingAgentsError, match="lost all its workers"):
            build_memory(settings)
        with create_dask_executor(settings, 1, Application) as executor:
            get_result = executor.submit_task(bool)
            scheduler.kill()
            with pytest.raises(TradingAgentsError, match="scheduler was lost"):
                get_result()
        with pytest.raises(TradingAgentsError, match="No Dask scheduler answers"):
            build_memory(settings)


def test_reports_missing_extra_in_one_line(settings, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = run("memory", "build", *TICKERS, "--jobs", 2)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert 'pip install ".[scale]"' in result.err


def test_single_process_run_imports_neither_dask_nor_redis(data):
    code = (
        "import sys, tradingagents.evaluation.backtest, tradingagents.evaluation.forecasts;"
        "import tradingagents.services.doctor;"
        "from tradingagents.graph.trading_graph import TradingAgentsGraph as Graph;"
        f"print(len(Graph(config={{'llm_provider': 'rules'}}).analyze({TICKERS}, '{DAY}').records),"
        "sorted({'dask', 'distributed', 'redis'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "3 []\n"
