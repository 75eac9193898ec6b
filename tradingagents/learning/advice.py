"""The user's own advice: add, list and remove it."""

from collections.abc import Iterable
from datetime import UTC, datetime, time
from itertools import count

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import DateLike, parse_date
from tradingagents.domain.memory import MAX_TEXT_LENGTH, Note
from tradingagents.domain.text import compute_digest, quote_input, strip_control_chars
from tradingagents.memory.bank import MemoryBank
from tradingagents.memory.validation import validate_note


def add_advice(bank: MemoryBank, role: str, pairs: Iterable[tuple[str, str]], known_at: DateLike) -> list[Note]:
    """Store each (situation, advice) in `pairs` once for `role`, and return the stored notes.

    `known_at` is an instant with a time zone, or a day, which starts in UTC. Advice that `bank` already holds keeps
    the earlier of its two dates.

    Raises:
        InputError: `known_at` is invalid, or an item is not a pair of non-empty texts within the length limit.
            Nothing is stored.
    """
    if not (isinstance(known_at, datetime) and known_at.tzinfo):
        known_at = datetime.combine(parse_date(known_at), time(), UTC)
    texts = [_validate_pair(pair) for pair in pairs]
    with bank.database.transaction():
        removed_ids = set(bank.notes.list_removals())
        notes = [
            validate_note(
                Note(_choose_id(role, pair, removed_ids), role, "advice", "deep", *pair, None, None, known_at, known_at)
            )
            for pair in dict.fromkeys(texts)
        ]
        bank.notes.add_notes(notes)
        stored_notes = bank.notes.list_advice([note.id for note in notes])
    bank.index_notes(notes)
    return stored_notes


def remove_advice(bank: MemoryBank, ids: Iterable[str]) -> list[str]:
    """Hide the advice with `ids` in `bank` at every date, and return the distinct ids.

    Raises:
        InputError: An id is not that of stored advice. Nothing is removed.
    """
    distinct_ids = list(dict.fromkeys(ids))
    with bank.database.transaction():
        stored_ids = {note.id for note in bank.notes.list_advice(distinct_ids)}
        if unknown_ids := [quote_input(note_id) for note_id in distinct_ids if note_id not in stored_ids]:
            raise InputError(
                f"No advice has the id {', '.join(unknown_ids)}, so nothing was removed. "
                "To list the ids: tradingagents memory advice"
            )
        bank.notes.add_removals(distinct_ids)
    return distinct_ids


def validate_text(value: object, name: str) -> str:
    """Return `value` without control characters. Raises InputError, naming `name`, if it is empty or too long."""
    if not isinstance(value, str) or not strip_control_chars(value).strip():
        raise InputError(f"The {name} must be text, and not empty; it is {quote_input(value)}.")
    if len(value) > MAX_TEXT_LENGTH:
        raise InputError(f"The {name} has {len(value):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")
    return strip_control_chars(value)


def _validate_pair(pair: object) -> tuple[str, str]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(f"add_situations takes a list of (situation, advice) pairs, not {quote_input(pair)}.")
    return validate_text(pair[0], "situation"), validate_text(pair[1], "advice")


def _choose_id(role: str, pair: tuple[str, str], removed_ids: set[str]) -> str:
    ids = (f"advice:{compute_digest(role, *pair, *([version] if version else []))}" for version in count())
    return next(note_id for note_id in ids if note_id not in removed_ids)
