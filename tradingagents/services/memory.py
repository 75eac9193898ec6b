"""Inspect, search, move and reindex the memory, and manage its advice."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.inputs import DateLike
from tradingagents.domain.memory import Note, parse_role
from tradingagents.infrastructure.output_paths import ConfirmReplacement, check_output_path, has_prefix
from tradingagents.learning import advice
from tradingagents.learning.search import Match, RoleMemory
from tradingagents.memory import exchange
from tradingagents.memory.bank import MemoryStats
from tradingagents.run_context import RunContext

_EXPORT_HEADER = f'{{"format": "{exchange.FORMAT}"'.encode()
# The header and the record count.
_EMPTY_EXPORT_LINE_COUNT = 2


@dataclass(frozen=True)
class ExportResult:
    """An export of `record_count` records at `path`."""

    record_count: int
    path: Path

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory export --json`."""
        return {"records": self.record_count, "file": str(self.path)}


@dataclass(frozen=True)
class ImportResult:
    """The `record_count` records that were read, and the memory's `stats` afterwards."""

    record_count: int
    stats: MemoryStats

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory import --json`."""
        return {"records": self.record_count} | self.stats.to_json()


@dataclass(frozen=True)
class ReindexResult:
    """The `text_count` distinct texts that were indexed."""

    text_count: int

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory reindex --json`."""
        return {"texts": self.text_count}


@dataclass(frozen=True)
class AdviceListing:
    """Advice, as `notes`, oldest first."""

    notes: list[Note]

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory add --json` and `memory advice --json`."""
        return {
            "advice": [
                {
                    "id": note.id,
                    "role": note.role,
                    "situation": note.situation,
                    "advice": note.text,
                    "known_at": note.known_at and note.known_at.isoformat(),
                }
                for note in self.notes
            ]
        }


@dataclass(frozen=True)
class RemovalResult:
    """The `ids` of the advice that was removed."""

    ids: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory remove --json`."""
        return {"removed": self.ids}


def get_memory_stats(application: Application) -> MemoryStats:
    """Return the counts of the memory. Raises InputError if `memory_dir` is set and holds none."""
    with application.use_existing_memory() as reader:
        return replace(reader.memory.get_stats(), folder=str(application.settings.memory_path))


def search_memory(
    application: Application, role: str, text: str, count: int, as_of: DateLike | None = None
) -> list[Match]:
    """Return the `count` memories of `role` that are nearest in meaning to `text` and known by `as_of`, best first.

    Raises:
        InputError: An argument is invalid, or `memory_dir` is set and holds no memory.
    """
    with application.use_existing_memory() as reader:
        return _open_role_memory(reader, role).search_text(text, count, as_of)


def add_advice(
    application: Application,
    role: str,
    situations_and_advice: Iterable[tuple[str, str]],
    known_at: DateLike | None = None,
) -> AdviceListing:
    """Store (situation, advice) pairs in the memory of `role`, known from `known_at` or else now, and return them.

    Raises:
        InputError: The role, a text or `known_at` is invalid. Nothing was written.
    """
    role, known_at = parse_role(role), application.clock() if known_at is None else known_at
    application.memory.check_index()
    return AdviceListing(advice.add_advice(application.memory, role, situations_and_advice, known_at))


def list_advice(application: Application, role: str | None = None) -> AdviceListing:
    """Return the advice of `role`, or of all roles. Raises InputError for an invalid role or `memory_dir`."""
    role = None if role is None else parse_role(role)
    with application.use_existing_memory() as reader:
        return AdviceListing([note for note in reader.memory.notes.list_advice() if role in (None, note.role)])


def remove_advice(application: Application, ids: Iterable[str]) -> RemovalResult:
    """Remove the advice with `ids`. Raises InputError, and removes nothing, if an id is unknown."""
    with application.use_existing_memory() as reader:
        return RemovalResult(advice.remove_advice(reader.memory, ids))


def reindex_memory(application: Application, context: RunContext) -> ReindexResult:
    """Rebuild the index with the configured embedding model, and report progress to `context`.

    Raises:
        InputError: `memory_dir` is set and holds no memory.
    """
    with application.use_existing_memory() as reader:
        return ReindexResult(reader.memory.rebuild_index(partial(context.report_progress, "Indexing")))


def export_memory(application: Application, path: Path, confirm: ConfirmReplacement | None = None) -> ExportResult:
    """Write the memory to `path`. A file of another kind is replaced only if `confirm` agrees.

    Raises:
        InputError: There is no memory, or `path` must not be replaced.
    """
    application.check_memory_directory(is_required=True)
    is_empty = application.memory.is_empty()

    def is_replaceable(existing: Path) -> bool:
        if not has_prefix(existing, _EXPORT_HEADER):
            return False
        return not is_empty or existing.read_bytes().count(b"\n") <= _EMPTY_EXPORT_LINE_COUNT

    kind = "the export of an empty memory" if is_empty else "a memory export"
    check_output_path(path, application.settings, kind=kind, is_same_kind=is_replaceable, confirm=confirm)
    return ExportResult(exchange.export_memory(application.memory, path), path)


def import_memory(application: Application, context: RunContext, path: Path) -> ImportResult:
    """Merge the export at `path` into the memory, and report the indexing to `context`.

    Raises:
        InputError: The file is unreadable, incomplete or invalid. Nothing was written.
    """
    records, bank = exchange.read_export(path), application.memory
    bank.check_index()
    record_count = exchange.import_memory(bank, records, context.clock())
    bank.complete_index(partial(context.report_progress, "Indexing"))
    return ImportResult(record_count, bank.get_stats())


def _open_role_memory(application: Application, role: str) -> RoleMemory:
    memory = RoleMemory(application.memory, role, application.settings.horizon_days)
    application.memory.check_index()
    return memory
