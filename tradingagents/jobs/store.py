"""The jobs, their events and their checkpoints in SQLite."""

import json
import uuid
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.domain.decision import Usage
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import quote_input, truncate_text
from tradingagents.infrastructure.storage import Database, translate_storage_errors, write_text
from tradingagents.jobs.events import EventRow
from tradingagents.jobs.records import FINISHED_STATUSES, Job, JobEvent, JobNotFoundError, JobStatus
from tradingagents.jobs.requests import REQUEST_TYPES, JobRequest
from tradingagents.runs.job_schema import JOB_DATABASE_PATH, MIGRATIONS

MAX_STORED_JOBS = 1000

_MAX_ERROR_LENGTH = 4000
_SELECT_JOBS = (
    "SELECT id, kind, status, request, result, error, usage, created_at, started_at, finished_at, is_scheduled, "
    "is_cancel_requested, crash_count FROM jobs "
)


class JobStore:
    """The job database of `home`, with times from `clock`. Every method raises StorageError if SQLite fails.

    Each unfinished job also has a marker file, which backups omit, so a restored job can be recognised.
    """

    def __init__(self, home: Path, clock: Callable[[], datetime]) -> None:
        self.database = Database(home / JOB_DATABASE_PATH, MIGRATIONS)
        self.directory = self.database.path.parent
        self._clock = clock

    def add_job(self, request: JobRequest, is_scheduled: bool = False) -> Job:
        """Store and return a queued job for `request`, and delete finished jobs beyond MAX_STORED_JOBS."""
        job_id = uuid.uuid4().hex
        write_text(self._get_marker_path(job_id), "")
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT INTO jobs (id, kind, status, request, created_at, is_scheduled) VALUES (?, ?, ?, ?, ?, ?)",
                (job_id, request.kind, "queued", _dump_json(request), self._clock().isoformat(), is_scheduled),
            )
            self._insert_event(job_id, None, "status", {"status": "queued", "error": None})
            expired_ids = connection.execute(
                "SELECT id FROM jobs WHERE rowid <= (SELECT max(rowid) FROM jobs) - ? AND finished_at IS NOT NULL",
                (MAX_STORED_JOBS,),
            ).fetchall()
            connection.executemany("DELETE FROM events WHERE job_id = ?", expired_ids)
            connection.executemany("DELETE FROM jobs WHERE id = ?", expired_ids)
            return self.get_job(job_id)

    def get_job(self, job_id: str) -> Job:
        """Return the job `job_id`, or raise JobNotFoundError."""
        rows = self.database.fetch_rows(_SELECT_JOBS + "WHERE id = ?", (job_id,)) if job_id.isascii() else []
        if not rows:
            raise JobNotFoundError(f"There is no job {quote_input(job_id)}.")
        return _parse_job(rows[0])

    def list_jobs(self, kind: str | None, limit: int) -> list[Job]:
        """Return the newest `limit` jobs of `kind`, or of every kind, newest first."""
        sql = _SELECT_JOBS + "WHERE kind = coalesce(?, kind) ORDER BY rowid DESC LIMIT ?"
        return [_parse_job(row) for row in self.database.fetch_rows(sql, (kind, limit))]

    def list_unfinished(self) -> list[Job]:
        """Return the queued and running jobs, oldest first."""
        sql = _SELECT_JOBS + "WHERE status IN ('queued', 'running') ORDER BY rowid"
        return [_parse_job(row) for row in self.database.fetch_rows(sql)]

    def is_restored(self, job_id: str) -> bool:
        """Return whether the unfinished job `job_id` came from a backup, and is not pending in this home."""
        return not self._get_marker_path(job_id).exists()

    def set_status(self, job_id: str, status: JobStatus, error: str | None = None, result: Any = None) -> None:
        """Store the `status`, `error` and `result` of `job_id` with a status event, unless the job has finished."""
        now, is_final = self._clock().isoformat(), status in FINISHED_STATUSES
        error = error and truncate_text(redact_text(error), _MAX_ERROR_LENGTH).encode(errors="replace").decode()
        times = (now if status == "running" else None, now if is_final else None)
        with self.database.transaction() as connection:
            cursor = connection.execute(
                "UPDATE jobs SET status = ?1, error = ?2, result = ?3, started_at = coalesce(started_at, ?4), "
                "finished_at = ?5 WHERE id = ?6 AND finished_at IS NULL AND status != ?1",
                (status, error, _dump_json(result), *times, job_id),
            )
            if cursor.rowcount:
                self._insert_event(job_id, None, "status", {"status": status, "error": error})
            if is_final:
                connection.execute("DELETE FROM checkpoints WHERE job_id = ?", (job_id,))

    def delete_marker(self, job_id: str) -> None:
        """Delete the marker of `job_id`. Call it after the final status is committed."""
        path = self._get_marker_path(job_id)
        with translate_storage_errors(path):
            path.unlink(missing_ok=True)

    def request_cancellation(self, job_id: str) -> None:
        """Flag `job_id` for cancellation, and cancel it at once if it is queued. Raises JobNotFoundError."""
        with self.database.transaction() as connection:
            job = self.get_job(job_id)
            if not job.is_finished:
                connection.execute("UPDATE jobs SET is_cancel_requested = 1 WHERE id = ?", (job_id,))
            if job.status == "queued":
                self.set_status(job_id, "cancelled")
        if job.status == "queued":
            self.delete_marker(job_id)

    def record_crash(self, job_id: str) -> None:
        """Increment the `crash_count` of `job_id`, and queue it again."""
        with self.database.transaction() as connection:
            connection.execute("UPDATE jobs SET crash_count = crash_count + 1 WHERE id = ?", (job_id,))
            self.set_status(job_id, "queued")

    def add_usage(self, job_id: str, usage: Usage) -> None:
        """Add `usage` to the total of `job_id`, in any status. Raises JobNotFoundError."""
        with self.database.transaction() as connection:
            total_usage = self.get_job(job_id).usage + usage
            connection.execute("UPDATE jobs SET usage = ? WHERE id = ?", (_dump_json(total_usage), job_id))

    def add_events(self, job_id: str, rows: Sequence[EventRow]) -> None:
        """Store the `rows` that `job_id` does not have yet. Progress replaces that of its task, with a new id."""
        with self.database.transaction() as connection:
            for row in rows:
                if row.kind == "progress":
                    connection.execute("DELETE FROM events WHERE job_id = ? AND key = ?", (job_id, row.key))
                self._insert_event(job_id, row.key, row.kind, row.data)

    def list_events(self, job_id: str, after_id: int) -> list[JobEvent]:
        """Return the events of `job_id` whose id is above `after_id`, oldest first."""
        sql = "SELECT id, kind, created_at, data FROM events WHERE job_id = ? AND id > ? ORDER BY id"
        return [
            JobEvent(event_id, kind, datetime.fromisoformat(created_at), json.loads(data))
            for event_id, kind, created_at, data in self.database.fetch_rows(sql, (job_id, after_id))
        ]

    def get_checkpoint(self, job_id: str, key: str) -> str | None:
        """Return the value that an attempt of `job_id` stored under `key`, or None."""
        sql = "SELECT value FROM checkpoints WHERE job_id = ? AND key = ?"
        value: str | None = self.database.fetch_value(sql, (job_id, key))
        return value

    def set_checkpoint(self, job_id: str, key: str, value: str) -> None:
        """Store `value` under `key` until `job_id` finishes."""
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO checkpoints SELECT id, ?, ? FROM jobs WHERE id = ? AND finished_at IS NULL",
                (key, value, job_id),
            )

    def _insert_event(self, job_id: str, key: str | None, kind: str, data: dict[str, Any]) -> None:
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?)",
                (job_id, key, kind, self._clock().isoformat(), _dump_json(data)),
            )

    def _get_marker_path(self, job_id: str) -> Path:
        return self.directory / "pending" / job_id


def _dump_json(value: Any) -> str:
    return json.dumps(to_jsonable_python(value, inf_nan_mode="null"))


def _parse_job(row: Sequence[Any]) -> Job:
    job_id, kind, status, request, result, error, usage, created_at, started_at, finished_at, *rest = row
    is_scheduled, is_cancel_requested, crash_count = rest
    return Job(
        job_id=job_id,
        kind=kind,
        status=status,
        request=REQUEST_TYPES[kind].load_stored(request),
        result=result and json.loads(result),
        error=error,
        usage=Usage(**json.loads(usage)),
        created_at=datetime.fromisoformat(created_at),
        started_at=started_at and datetime.fromisoformat(started_at),
        finished_at=finished_at and datetime.fromisoformat(finished_at),
        is_scheduled=bool(is_scheduled),
        is_cancel_requested=bool(is_cancel_requested),
        crash_count=crash_count,
    )
