import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from tests.support.jobs import list_statuses, wait_for_job, wait_until
from tests.support.model import get_role_name
from tradingagents.backup import create_backup, restore_backup
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.jobs.attempt import run_attempt
from tradingagents.jobs.events import EventBuffer
from tradingagents.jobs.requests import AnalysisRequest, BacktestRequest, DailyRequest
from tradingagents.jobs.store import JobStore
from tradingagents.runs.daily_store import load_daily_record
from tradingagents.services.watchlist import add_to_watchlist

NVDA: dict[str, Any] = {"tickers": ["NVDA"], "date": "2024-02-15"}


def count_roles(model):
    return Counter(map(get_role_name, model.requests))


def count_records(application):
    """Return the number of saved runs, of decisions in the memory and of decisions in the ledger."""
    return (
        len(list(application.settings.results_path.glob("*/run.json"))),
        application.memory_database.fetch_value("SELECT count(*) FROM decisions"),
        len(application.ledger.list_entries(["decision"])),
    )


def test_a_fresh_job_resumes_after_sigkill(open_queue, open_application, config, model, barrier):
    queue = open_queue(is_started=False)
    job = queue.submit_job(AnalysisRequest(**NVDA, fresh=True, execute=True))
    command = [sys.executable, "-m", "tests.support.jobs", json.dumps(config)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        try:
            wait_until(lambda: barrier.reached.is_set() or process.poll() is not None)
            queue.start()  # it must not take the job while the other process lives
            wait_for_job(queue, queue.submit_job(AnalysisRequest(tickers=["MISSING"])))
            assert list_statuses(queue, job) == ["queued", "running"]
        finally:
            process.kill()
    barrier.released.set()
    job = wait_for_job(queue, job)

    assert (job.status, job.crash_count) == ("succeeded", 1)
    # Only the request that was in flight is sent again.
    assert {role: count for role, count in count_roles(model).items() if count > 1} == {"trader": 2}
    assert job.usage.input_tokens == 1000 * (len(model.requests) - 1)
    titles = [event.data["title"] for event in queue.list_events(job.job_id) if event.kind == "role_finished"]
    assert len(titles) == len(set(titles)) == len(model.requests) - 1
    assert count_records(open_application(config)) == (1, 1, 1)


@pytest.mark.parametrize(
    "job_request",
    [
        AnalysisRequest(**NVDA, fresh=True),
        BacktestRequest(tickers=["NVDA"], start="2024-02-14", end="2024-02-15", policies=["desk"], fresh=True),
    ],
    ids=["analysis", "backtest"],
)
def test_a_fresh_job_reuses_only_its_own_replies_after_close(open_queue, model, barrier, job_request):
    queue = open_queue()
    barrier.released.set()
    first_job = wait_for_job(queue, queue.submit_job(job_request.model_copy(update={"fresh": False})))
    barrier.released.clear()
    barrier.reached.clear()
    job = queue.submit_job(job_request)
    wait_until(barrier.reached.is_set)

    queue.close()  # returns while the model has not replied
    queue = open_queue(is_started=False)
    assert queue.get_job(job.job_id).status == "queued"
    barrier.released.set()
    queue.start()
    job = wait_for_job(queue, job)

    assert (job.status, job.crash_count) == ("succeeded", 0)
    assert len(model.requests) == 2 * first_job.usage.calls
    assert job.usage.input_tokens == first_job.usage.input_tokens


@pytest.mark.parametrize("is_reply_late", [False, True])
def test_earlier_spending_counts_against_the_cap(open_queue, model, barrier, is_reply_late):
    queue = open_queue(max_tokens=100)
    job = queue.submit_job(AnalysisRequest(**NVDA))
    wait_until(barrier.reached.is_set)
    queue.close()
    call_count = len(model.requests)

    # The remaining calls alone would fit under this cap.
    queue = open_queue(is_started=is_reply_late, max_tokens=100, max_total_tokens=1100 * call_count)
    if is_reply_late:  # the trader's reply arrives after the second attempt has started
        wait_until(lambda: list_statuses(queue, job).count("running") == 2)
    barrier.released.set()
    wait_until(lambda: queue.get_job(job.job_id).usage.input_tokens >= 1000 * call_count)
    queue.start()
    job = wait_for_job(queue, job)

    assert "max_total_tokens" in job.error
    assert len(model.requests) == call_count


def test_an_attempt_that_died_after_recording_is_not_recorded_twice(open_application, config, model):
    application = open_application(config)
    store = JobStore(application.settings.home, application.clock)
    job = store.add_job(AnalysisRequest(**NVDA, execute=True))

    first = run_attempt(application, store, job, CancellationToken(), EventBuffer(True))
    entries = application.ledger.list_entries_after(application.clock().replace(year=2000))
    Path(first.result[0]["report"]).unlink()
    second = run_attempt(application, store, store.get_job(job.job_id), CancellationToken(), EventBuffer(True))

    assert second.result == first.result
    assert Path(second.result[0]["report"]).exists()
    assert count_records(application) == (1, 1, 1)
    assert application.ledger.list_entries_after(application.clock().replace(year=2000)) == entries
    assert set(count_roles(model).values()) == {1}


def test_a_daily_attempt_that_died_after_saving_is_not_charged_twice(open_application, config, model):
    application = open_application(config | {"load_historical_memories": False})
    store = JobStore(application.settings.home, application.clock)
    for ticker in ("NVDA", "AMD"):  # the second job adds to the record of the first
        add_to_watchlist(application, ticker)
        job_id = store.add_job(DailyRequest(date="2024-02-15", depth="quick")).job_id
        for _ in range(2):
            run_attempt(application, store, store.get_job(job_id), CancellationToken(), EventBuffer(True))
        usage = load_daily_record(application.settings.results_path, None).usage
        assert usage.input_tokens == 1000 * len(model.requests) > 0


def test_a_job_fails_after_three_crashes_and_last_attempts_run_alone(open_queue, open_application, config, model):
    application = open_application(config)
    store = JobStore(application.settings.home, application.clock)
    jobs = [store.add_job(AnalysisRequest(tickers=[ticker], date="2024-02-15")) for ticker in ("NVDA", "AMD", "TSLA")]
    for job, earlier_crash_count in zip(jobs, (2, 1, 1), strict=True):
        for _ in range(earlier_crash_count):
            store.record_crash(job.job_id)
        store.set_status(job.job_id, "running")  # as a dead process leaves it

    queue = open_queue(llm_provider="rules")
    failed, first, second = (wait_for_job(queue, job) for job in jobs)

    assert (failed.status, first.status, second.status) == ("failed", "succeeded", "succeeded")
    assert "died 3 times" in failed.error
    *_, last_start, _ = (event for event in queue.list_events(second.job_id) if event.kind == "status")
    assert last_start.created_at >= first.finished_at


def test_a_restored_queue_keeps_its_history_and_spends_nothing(open_queue, config, model, tmp_path):
    queue = open_queue(is_started=False)
    job = queue.submit_job(AnalysisRequest(**NVDA))
    queue.set_schedule(is_enabled=True, time="07:15")
    create_backup(tmp_path / "backup.zip", config)
    restore_backup(tmp_path / "backup.zip", config | {"home": tmp_path / "restored"})

    restored_queue = open_queue(home=tmp_path / "restored")
    job, schedule = wait_for_job(restored_queue, job), restored_queue.get_schedule()

    assert (job.status, model.requests) == ("cancelled", [])
    assert "restored from a backup" in job.error
    assert (schedule.is_enabled, schedule.time, schedule.next_run_at) == (False, "07:15", None)
    assert restored_queue.set_schedule(is_enabled=True).next_run_at
