"""Export and import as JSON Lines: a header, one record per line, and a record count that detects truncation."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import StringConstraints, TypeAdapter, ValidationError

from tradingagents.domain.errors import InputError
from tradingagents.domain.memory import Episode, Note
from tradingagents.domain.settlement import RecordedDecision, Settlement
from tradingagents.domain.text import quote_input
from tradingagents.infrastructure.storage import check_format_version, write_atomically
from tradingagents.memory import validation
from tradingagents.memory.bank import MemoryBank
from tradingagents.memory.notes import Feedback

FORMAT = "tradingagents-memory"
VERSION = 2

_NOT_AN_EXPORT = "is not a UTF-8 file made by `tradingagents memory export`."
_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    "episode": TypeAdapter(Episode),
    "note": TypeAdapter(Note),
    "removal": TypeAdapter(Annotated[str, StringConstraints(min_length=1, max_length=1000)]),
    "feedback": TypeAdapter(Feedback),
    "decision": TypeAdapter(RecordedDecision),
    "settlement": TypeAdapter(Settlement),
    "reviewed": TypeAdapter(str),
    "end": TypeAdapter(int),
}
_VALIDATORS: dict[str, Callable[[Any], Any]] = {
    "episode": validation.validate_episode,
    "note": validation.validate_note,
    "removal": str,
    "feedback": validation.validate_feedback,
    "decision": validation.validate_decision,
    "settlement": validation.validate_settlement,
    "reviewed": validation.validate_decision_key,
    "end": int,
}


def export_memory(bank: MemoryBank, path: Path) -> int:
    """Write `bank` to `path`, replacing any file there, and return the number of records.

    Vectors are omitted: an import computes them with its own model.
    """
    record_count = 0
    with bank.database.transaction(), write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")
        for kind, record in _iterate_records(bank):
            file.write(b'{"%s":%s}\n' % (kind.encode(), _ADAPTERS[kind].dump_json(record)))
            record_count += 1
        file.write(b'{"end":%d}\n' % record_count)
    return record_count


def _iterate_records(bank: MemoryBank) -> Iterator[tuple[str, Any]]:
    settlements = bank.decisions.list_settlements()
    unreviewed_keys = {settlement.recorded.key for settlement in bank.decisions.list_unreviewed()}
    return chain(
        (("episode", episode) for episode in bank.episodes),
        (("note", note) for note in bank.notes),
        (("removal", note_id) for note_id in bank.notes.list_removals()),
        (("feedback", feedback) for feedback in bank.notes.list_feedback()),
        (("decision", decision) for decision in bank.decisions.list_latest()),
        (("settlement", settlement) for settlement in settlements),
        (
            ("reviewed", settlement.recorded.key)
            for settlement in settlements
            if settlement.recorded.key not in unreviewed_keys
        ),
    )


def import_memory(bank: MemoryBank, records: dict[str, list[Any]], now: datetime) -> int:
    """Merge `records` from `read_export` into `bank`, keeping what is already stored, and return their number.

    Undated advice, which format 1 has, is known from `now`. A removal applies to the advice that `bank` holds too.
    """
    with bank.database.transaction():
        settled_keys = {settlement.recorded.key for settlement in bank.decisions.list_settlements()}
        bank.episodes.add_episodes(records["episode"])
        stored_ids = {}
        for note in records["note"]:
            known_at = note.known_at or note.visible_at or now
            bank.notes.add_notes([replace(note, known_at=known_at, visible_at=note.visible_at or known_at)])
            stored_ids[note.id] = bank.notes.resolve_id(note).id
        bank.notes.add_removals(records["removal"])
        bank.notes.add_feedback(
            feedback._replace(memory=stored_ids.get(feedback.memory, feedback.memory))
            for feedback in records["feedback"]
            if feedback.decision not in settled_keys
        )
        new_decisions = [recorded for recorded in records["decision"] if not bank.decisions.has_decision(recorded.key)]
        for recorded in new_decisions:
            bank.decisions.add_decision(recorded)
        for settlement in records["settlement"]:
            bank.decisions.add_settlement(settlement)
        bank.decisions.mark_reviewed(records["reviewed"])
    return sum(map(len, records.values()))


def read_export(path: Path) -> dict[str, list[Any]]:
    """Return the validated records of the export at `path`, by kind. Raise InputError if any part is invalid."""
    records: dict[str, list[Any]] = defaultdict(list)
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = ((line_number, line) for line_number, line in enumerate(file, 1) if line.strip())
            check_format_version(path, _parse_version(path, next(lines, (1, ""))[1]), VERSION)
            for line_number, line in lines:
                try:
                    kind, record = _parse_record(line)
                except InputError as error:
                    raise InputError(f"{path}, line {line_number}: {error}") from error
                records[kind].append(record)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} {_NOT_AN_EXPORT}") from error
    declared_counts, record_count = records.pop("end", []), sum(map(len, records.values()))
    if declared_counts != [record_count]:
        raise InputError(f"{path} is incomplete: its end line is missing, or does not declare {record_count} records.")
    return records


def _parse_version(path: Path, line: str) -> int:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"format": name, "version": int(version)} if name == FORMAT and 0 < version < 1_000_000:
                return version
    raise InputError(f"{path} {_NOT_AN_EXPORT}")


def _parse_record(line: str) -> tuple[str, Any]:
    try:
        ((kind, body),) = json.loads(line).items()
    except (ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"{quote_input(line.strip())} is not a memory record.") from error
    if kind not in _ADAPTERS:
        raise InputError(f"unknown record kind {quote_input(kind)}.")
    try:
        record = _ADAPTERS[kind].validate_python(body)
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, (kind, *first_error["loc"])))
        raise InputError(f"{quote_input(field, 60)}: {first_error['msg']}") from error
    return kind, _VALIDATORS[kind](record)
