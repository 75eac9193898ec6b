"""Decisions and their settlements, in SQLite."""

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, partial

from pydantic import TypeAdapter, ValidationError

from tradingagents.domain.errors import InputError
from tradingagents.domain.settlement import RecordedDecision, Settlement
from tradingagents.infrastructure.storage import Database, to_seconds
from tradingagents.memory.validation import validate_decision, validate_settlement

_DECISION_ADAPTER = TypeAdapter(RecordedDecision)
_SETTLEMENT_ADAPTER = TypeAdapter(Settlement)
_DECISION_CACHE_SIZE = 4096


def _parse_record[T](adapter: TypeAdapter[T], validate: Callable[[T], T], body: str) -> T | None:
    try:
        return validate(adapter.validate_json(body))
    except InputError, ValidationError:
        return None


class DecisionStore:
    """The decisions and settlements in `database`. Reads omit invalid records, which format 1 could import."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # A decision is read at every step until it settles.
        self._parse_decision = lru_cache(_DECISION_CACHE_SIZE)(
            partial(_parse_record, _DECISION_ADAPTER, validate_decision)
        )

    def add_decision(self, recorded: RecordedDecision) -> None:
        """Store `recorded`, unless it equals the last decision with its key."""
        with self._database.transaction() as connection:
            connection.execute(
                "INSERT INTO decisions SELECT NULL, ?1, ?2 WHERE ?2 IS NOT "
                "(SELECT body FROM decisions WHERE key = ?1 ORDER BY id DESC LIMIT 1)",
                [recorded.key, _DECISION_ADAPTER.dump_json(recorded).decode()],
            )

    def list_latest(self) -> list[RecordedDecision]:
        """Return the last decision of each key, in insertion order."""
        rows = self._database.fetch_rows("SELECT body, max(id) FROM decisions GROUP BY key ORDER BY 2")
        return [recorded for body, _ in rows if (recorded := self._parse_decision(body))]

    def has_decision(self, key: str) -> bool:
        """Return whether a decision with `key` is stored."""
        return bool(self._database.fetch_value("SELECT 1 FROM decisions WHERE key = ?", [key]))

    def list_unsettled(self) -> list[RecordedDecision]:
        """Return the pending decisions, ordered by date and key."""
        decisions = (recorded for _, _, recorded in self._read_queue() if recorded)
        return sorted(decisions, key=lambda recorded: (recorded.date, recorded.key))

    def dequeue_invalid(self) -> list[str]:
        """Remove invalid decisions from the settlement queue, and return their keys. Their records are kept."""
        invalid_rows = [(key, row_id) for key, row_id, recorded in self._read_queue() if recorded is None]
        if invalid_rows:
            with self._database.transaction() as connection:
                connection.executemany("DELETE FROM unsettled WHERE key = ? AND decision = ?", invalid_rows)
        return [key for key, _ in invalid_rows]

    def _read_queue(self) -> list[tuple[str, int, RecordedDecision | None]]:
        rows = self._database.fetch_rows(
            "SELECT u.key, id, body FROM unsettled u CROSS JOIN decisions d ON d.id = decision"
        )
        return [(key, row_id, self._parse_decision(body)) for key, row_id, body in rows]

    def add_settlement(self, settlement: Settlement) -> bool:
        """Store `settlement` and return True, or return False if its decision is already settled."""
        recorded = settlement.recorded
        body = _SETTLEMENT_ADAPTER.dump_json(settlement).decode()
        with self._database.transaction() as connection:
            cursor = connection.execute(
                "INSERT OR IGNORE INTO settlements VALUES (NULL, ?, ?, ?, ?)",
                [recorded.key, recorded.policy, to_seconds(settlement.known_at), body],
            )
        return cursor.rowcount == 1

    def get_settlement(self, key: str) -> Settlement | None:
        """Return the settlement of the decision `key`, or None."""
        return next(iter(self._read_settlements("WHERE key = ?", key)), None)

    def list_settlements(self) -> list[Settlement]:
        """Return all settlements, in insertion order."""
        return self._read_settlements("ORDER BY id")

    def list_settlements_after(self, row_id: int) -> list[tuple[int, Settlement | None]]:
        """Return each row id above `row_id`, in order, with its settlement, or None if that is invalid."""
        rows = self._database.fetch_rows("SELECT id, body FROM settlements WHERE id > ? ORDER BY id", [row_id])
        return [(later_id, _parse_record(_SETTLEMENT_ADAPTER, validate_settlement, body)) for later_id, body in rows]

    def list_unreviewed(self) -> list[Settlement]:
        """Return the settlements that are not part of a review, ordered by `known_at` and key."""
        return self._read_settlements("WHERE key IN (SELECT key FROM unreviewed) ORDER BY known_at, key")

    def are_unreviewed(self, keys: Collection[str]) -> bool:
        """Return whether every decision in `keys` is settled and not yet part of a review."""
        return all(self._database.fetch_value("SELECT 1 FROM unreviewed WHERE key = ?", [key]) for key in keys)

    def mark_reviewed(self, keys: Iterable[str]) -> None:
        """Record that the decisions in `keys` are part of a review."""
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO reviewed VALUES (?)", ([key] for key in keys))

    def count_by_status(self) -> dict[str, int]:
        """Return the numbers of `settled` and `pending` decisions."""
        settled_count, pending_count = (
            self._database.fetch_value(f"SELECT count(*) FROM {table}") for table in ("settlements", "unsettled")
        )
        return {"settled": settled_count, "pending": pending_count}

    def _read_settlements(self, clause: str, *parameters: object) -> list[Settlement]:
        rows = self._database.fetch_rows(f"SELECT body FROM settlements {clause}", parameters)
        return [
            settlement
            for (body,) in rows
            if (settlement := _parse_record(_SETTLEMENT_ADAPTER, validate_settlement, body))
        ]
