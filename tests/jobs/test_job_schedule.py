from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.support.jobs import wait_for_job, wait_until
from tradingagents.domain.errors import InputError
from tradingagents.jobs.schedule import Scheduler
from tradingagents.jobs.store import JobStore

NEW_YORK = {"is_enabled": True, "time": "08:00", "time_zone": "America/New_York"}


def parse_utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    store = JobStore(tmp_path / "home", lambda: datetime.now(UTC))
    with store.database:
        yield store


def run_due_job(store, now):
    """Return whether the schedule submits a job at `now`, and finish that job."""
    Scheduler(store).submit_due_job(now)
    jobs = store.list_unfinished()
    for job in jobs:
        store.set_status(job.job_id, "succeeded")
    return bool(jobs)


@pytest.mark.parametrize(
    ("options", "start", "expected"),
    [
        # A weekend, then Presidents' Day.
        ({}, "2024-02-16", ["02-16 13:00", "02-20 13:00"]),
        # Daylight saving time starts on Sunday.
        ({}, "2024-03-08", ["03-08 13:00", "03-11 12:00", "03-12 12:00"]),
        # 08:00 on Saturday in Sydney is Friday in New York.
        ({"time_zone": "Australia/Sydney"}, "2024-02-16", ["02-16 21:00", "02-20 21:00"]),
        ({"calendar_ticker": "VOD.L"}, "2024-02-16", ["02-16 13:00", "02-19 13:00", "02-20 13:00"]),
        ({"is_enabled": False}, "2024-02-16", []),
    ],
)
def test_the_schedule_runs_once_on_each_trading_day(store, options, start, expected):
    Scheduler(store).update_options(NEW_YORK | options, parse_utc(start))
    instants = (parse_utc(start) + timedelta(hours=hours) for hours in range(5 * 24))

    assert [f"{now:%m-%d %H:%M}" for now in instants if run_due_job(store, now)] == expected


def test_downtime_is_caught_up_once_and_a_new_time_does_not_repeat_the_day(store):
    scheduler = Scheduler(store)
    scheduler.update_options(NEW_YORK, parse_utc("2024-01-02 15:00"))
    assert not run_due_job(store, parse_utc("2024-01-02 15:01"))

    assert [run_due_job(store, parse_utc("2024-02-15 16:00")) for _ in range(2)] == [True, False]
    scheduler.update_options({"time": "12:00"}, parse_utc("2024-02-15 16:01"))
    assert not run_due_job(store, parse_utc("2024-02-15 17:01"))
    schedule = scheduler.get_schedule(parse_utc("2024-02-15 17:01"))
    assert schedule.to_json()["next_run_at"] == "2024-02-16T12:00:00-05:00"
    assert schedule.last_run_date == date(2024, 2, 15)


def test_several_servers_submit_one_job(store, tmp_path):
    Scheduler(store).update_options(NEW_YORK, parse_utc("2024-02-15"))
    schedulers = [Scheduler(JobStore(tmp_path / "home", lambda: datetime.now(UTC))) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda scheduler: scheduler.submit_due_job(parse_utc("2024-02-15 14:00")), schedulers))

    assert len(store.list_jobs(None, 10)) == 1


def test_a_started_queue_runs_the_missed_morning_and_sends_no_broker_order(open_queue, run, model):
    run("watchlist", "add", "NVDA")
    open_queue(is_started=False, clock=lambda: parse_utc("2024-02-14 20:00")).set_schedule(**NEW_YORK, execute=True)

    queue = open_queue(clock=lambda: parse_utc("2024-02-15 14:00"), broker_url=f"{model.url}/broker")
    wait_until(queue.list_jobs)
    job = wait_for_job(queue, queue.list_jobs()[0])

    assert (job.error, job.is_scheduled, job.result["analysed"]) == (None, True, ["NVDA"])
    assert [order["side"] for order in job.result["orders"]] == ["buy"]
    assert {request.path for request in model.requests} == {"/v1/chat/completions"}
    assert queue.get_schedule().last_job_id == job.job_id


@pytest.mark.parametrize("changes", [{"time": "24:00"}, {"time_zone": "../UTC"}, {"submit": True}])
def test_an_invalid_option_changes_nothing(open_queue, changes):
    queue = open_queue(is_started=False)
    with pytest.raises(InputError, match=next(iter(changes))):
        queue.set_schedule(is_enabled=True, **changes)
    assert not queue.get_schedule().is_enabled
