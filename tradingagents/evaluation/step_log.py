"""The persistent log of a simulation's steps, from which it resumes."""

import threading
import uuid
from collections.abc import Generator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tradingagents.domain.backtest import DecisionResult
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import StorageError
from tradingagents.infrastructure.storage import Database
from tradingagents.llm.budget import Budget

_MIGRATIONS = [
    # A step's name is written on completion. Steps are idempotent, so an interrupted one is run again.
    "CREATE TABLE steps (name TEXT PRIMARY KEY, body TEXT NOT NULL)"
]
_INTERRUPTED_PREFIX = "cut short"


@dataclass
class StepRecord:
    """The stored result of one training or trading step.

    Attributes:
        decided: The number of decisions made.
        failures: An error message for each decision that failed.
        missing: A (source, reason) pair for each source that was unavailable to a decision.
        usage: The step's model usage.
        decisions: Each decision made, without its outcome.
    """

    decided: int = 0
    failures: list[str] = field(default_factory=list)
    missing: list[tuple[str, str]] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    decisions: list[DecisionResult] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        """Whether the step attempted decisions and all of them failed."""
        return bool(self.failures) and not self.decided


_RECORD_ADAPTER = TypeAdapter(StepRecord)


class StepLog:
    """The step records in `database`. Its methods raise CorruptDatabaseError if the file is corrupt."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read_records(self) -> dict[str, StepRecord]:
        """Return the records by step name, in execution order. Interrupted attempts have generated names."""
        rows = self._database.fetch_rows("SELECT name, body FROM steps ORDER BY rowid")
        return {name: _RECORD_ADAPTER.validate_json(body) for name, body in rows}

    def list_resumable_steps(self) -> set[str]:
        """Return the names of the logged steps, or an empty set if the last completed step failed."""
        records = self.read_records()
        completed = [record for name, record in records.items() if not name.startswith(_INTERRUPTED_PREFIX)]
        return set() if completed and completed[-1].has_failed else set(records)

    @contextmanager
    def record_step(self, name: str, budget: Budget) -> Generator[StepRecord]:
        """Yield an empty record, and store it on exit with the usage that `budget` has recorded meanwhile.

        It is stored as `name` on success. Until then it has a generated name, and is stored after each paid call, so
        that the usage of a step that fails or is killed counts and the step is run again.
        """
        record, initial_usage = StepRecord(), asdict(budget.total_usage)
        interrupted_name, lock, is_closed = f"{_INTERRUPTED_PREFIX} {uuid.uuid4()}", threading.Lock(), False

        def save_record(stored_name: str, stored_record: StepRecord) -> None:
            increase: dict[str, Any] = {
                key: None if value is None else value - initial_usage[key]
                for key, value in asdict(budget.total_usage).items()
            }
            stored_record.usage = Usage(**increase) if increase["calls"] else Usage()
            body = _RECORD_ADAPTER.dump_json(stored_record).decode()
            with self._database.transaction() as connection:
                connection.execute("DELETE FROM steps WHERE name = ?", [interrupted_name])
                connection.execute("INSERT INTO steps VALUES (?, ?)", [stored_name, body])

        def save_usage() -> None:
            # An error here would keep the paid reply out of the cache. The write on exit raises it instead.
            with lock, suppress(StorageError):
                if not is_closed:
                    save_record(interrupted_name, StepRecord())

        final_name = interrupted_name
        try:
            with budget.observe_usage(save_usage):
                yield record
            final_name = name
        finally:
            with lock:
                is_closed = True
                save_record(final_name, record)


@contextmanager
def open_step_log(path: Path) -> Generator[StepLog]:
    """Yield the log at `path`, which is created if it is missing. Raises CorruptDatabaseError if it is corrupt."""
    with Database(path, _MIGRATIONS) as database:
        yield StepLog(database)
