"""The schedule, which submits one `daily` job on each trading day."""

import datetime as dt
import json
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, StrictBool
from pydantic_core import to_jsonable_python

from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input
from tradingagents.infrastructure.storage import write_text
from tradingagents.jobs.requests import CostCap, DailyRequest, Depth, StrictModel, Ticker, TokenCap
from tradingagents.jobs.store import JobStore

# Longer than any closure of an exchange for holidays.
_SEARCH_DAYS = 21


def _validate_time_zone(name: str) -> str:
    if name not in available_timezones():
        raise InputError(f"{quote_input(name)} is not an IANA time zone, such as America/New_York.")
    return name


class ScheduleOptions(StrictModel):
    """When and how `daily` runs.

    Attributes:
        time: The local time, as HH:MM.
        time_zone: The IANA zone of `time`, or None for that of the machine.
        calendar_ticker: A ticker whose exchange defines the trading days.
        execute: Whether to place the orders in the paper account. No job sends an order to a broker.
    """

    is_enabled: StrictBool = False
    time: Annotated[str, Field(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")] = "08:00"
    time_zone: Annotated[str, AfterValidator(_validate_time_zone)] | None = None
    calendar_ticker: Ticker = "SPY"
    execute: StrictBool = False
    depth: Depth | None = None
    max_cost_usd: CostCap | None = None
    max_total_tokens: TokenCap | None = None


class Schedule(ScheduleOptions):
    """The options, with the time of the next run (None if disabled), and the local date and job of the last one."""

    next_run_at: dt.datetime | None = None
    last_run_date: dt.date | None = None
    last_job_id: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return self.model_dump(mode="json")


@dataclass(frozen=True)
class _ScheduleState:
    options: ScheduleOptions
    saved_at: dt.datetime | None = None
    last_run_date: dt.date | None = None
    last_job_id: str | None = None

    def find_run_time(self, now: dt.datetime) -> dt.datetime | None:
        """Return the latest missed run time at `now`, or else the next one, or None if the schedule is disabled."""
        if not (self.options.is_enabled and self.saved_at):
            return None
        run_times = [
            run_time
            for run_time in _list_run_times(self.options, now)
            if run_time >= self.saved_at and run_time.date() > (self.last_run_date or dt.date.min)
        ]
        return max((run_time for run_time in run_times if run_time <= now), default=min(run_times, default=None))


class Scheduler:
    """The schedule in `store`. It is enabled only while a marker file, which backups omit, names its revision."""

    def __init__(self, store: JobStore) -> None:
        self._store = store
        self._marker_path = store.directory / "schedule.revision"

    def get_schedule(self, now: dt.datetime) -> Schedule:
        """Return the schedule at the instant `now`."""
        state = self._load_state()
        return Schedule(
            **state.options.model_dump(),
            next_run_at=state.find_run_time(now),
            last_run_date=state.last_run_date,
            last_job_id=state.last_job_id,
        )

    def update_options(self, changes: dict[str, Any], now: dt.datetime) -> None:
        """Apply `changes` to the options. Times before `now` are not caught up. Raises InputError for a bad value."""
        with self._store.database.transaction() as connection:
            options = ScheduleOptions.parse_values(self._load_state().options.model_dump() | changes)
            revision = uuid.uuid4().hex
            connection.execute(
                "INSERT INTO schedule (id, options, revision, saved_at) VALUES (1, ?1, ?2, ?3) "
                "ON CONFLICT DO UPDATE SET options = ?1, revision = ?2, saved_at = ?3",
                (json.dumps(to_jsonable_python(options)), revision, now.isoformat()),
            )
            write_text(self._marker_path, revision)

    def submit_due_job(self, now: dt.datetime) -> None:
        """Queue one `daily` job if a run time has passed at `now`. One transaction makes it once among processes."""
        state = self._load_state()
        run_time = state.find_run_time(now)  # outside the transaction, since loading a calendar is slow
        if run_time is None or run_time > now:
            return
        with self._store.database.transaction() as connection:
            if self._load_state() != state:
                return
            request = DailyRequest.parse_values(state.options.model_dump(include=set(DailyRequest.model_fields)))
            # A scheduled job has no date, so one that is still pending covers this run too.
            pending_job = next((job for job in self._store.list_unfinished() if job.is_scheduled), None)
            job = pending_job or self._store.add_job(request, is_scheduled=True)
            connection.execute(
                "UPDATE schedule SET last_run_date = ?, last_job_id = ?", (run_time.date().isoformat(), job.job_id)
            )

    def _load_state(self) -> _ScheduleState:
        rows = self._store.database.fetch_rows(
            "SELECT options, revision, saved_at, last_run_date, last_job_id FROM schedule"
        )
        if not rows:
            return _ScheduleState(ScheduleOptions())
        options, revision, saved_at, last_run_date, last_job_id = rows[0]
        is_restored = not self._marker_path.exists() or self._marker_path.read_bytes() != revision.encode()
        return _ScheduleState(
            ScheduleOptions.model_construct(**json.loads(options) | ({"is_enabled": False} if is_restored else {})),
            dt.datetime.fromisoformat(saved_at),
            last_run_date and dt.date.fromisoformat(last_run_date),
            last_job_id,
        )


def _list_run_times(options: ScheduleOptions, now: dt.datetime) -> Iterator[dt.datetime]:
    from tradingagents.market_data.calendar import get_exchange

    exchange = get_exchange(options.calendar_ticker)
    zone = ZoneInfo(options.time_zone) if options.time_zone else None
    for offset in range(-_SEARCH_DAYS, _SEARCH_DAYS + 1):
        day = now.date() + dt.timedelta(days=offset)
        run_time = dt.datetime.combine(day, dt.time.fromisoformat(options.time), zone).astimezone(zone)
        if exchange.is_open(exchange.get_local_date(run_time)):
            yield run_time
