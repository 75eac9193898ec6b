"""The stored form of a job and of its events, and the queue's errors."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.jobs.requests import JobKind, JobRequest

type JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
type EventKind = Literal["status", "progress", "role_started", "role_finished", "ticker_failed"]

FINISHED_STATUSES = ("succeeded", "failed", "cancelled")


class JobNotFoundError(InputError):
    """No job has the given id."""


class QueueFullError(TradingAgentsError):
    """The queue has reached its limit of unfinished jobs."""


@dataclass(frozen=True)
class Job:
    """A snapshot of one job.

    Attributes:
        result: The `to_json()` of the service's result, or None.
        error: The redacted reason for a failure, or None.
        usage: The model usage of all attempts.
        started_at: The start of the first attempt.
        is_scheduled: Whether the schedule submitted the job.
        is_cancel_requested: Whether `cancel_job` was called. A running job stays `running` until it has stopped.
        crash_count: The number of attempts during which the process died.
    """

    job_id: str
    kind: JobKind
    status: JobStatus
    request: JobRequest
    result: Any
    error: str | None
    usage: Usage
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    is_scheduled: bool
    is_cancel_requested: bool
    crash_count: int

    @property
    def is_finished(self) -> bool:
        """Whether the status is final."""
        return self.status in FINISHED_STATUSES

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        times = {name: value.isoformat() for name, value in vars(self).items() if isinstance(value, datetime)}
        return vars(self) | times | {"request": self.request.to_json(), "usage": asdict(self.usage)}


@dataclass(frozen=True)
class JobEvent:
    """One stored event. `event_id` increases in the order of storage.

    The keys of `data`, by `kind`:
        status: `status`, `error`.
        progress: `task`, `completed_count`, `total_count`.
        role_started: `ticker`, `title`.
        role_finished: `ticker`, `title`, `role`, `round`, `text`, `reply`, `notes`, `unverified`, `usage`, `seconds`.
        ticker_failed: `ticker`.
    """

    event_id: int
    kind: EventKind
    created_at: datetime
    data: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        """Return `event_id`, `kind`, `created_at` and the keys of `data` as one object."""
        return {"event_id": self.event_id, "kind": self.kind, "created_at": self.created_at.isoformat(), **self.data}
