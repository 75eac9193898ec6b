"""Listing of a directory, and the ticker that a file's name denotes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_ticker

_MAX_LISTED_FILES = 5


@dataclass(frozen=True)
class UnreadFile:
    """A file or directory at `path` that is wholly or partly not read. `reason` is a sentence that names it."""

    path: str
    reason: str


def format_unread_files(files: Sequence[UnreadFile]) -> str:
    """Return the reasons of the first few `files`, and the count of the others, as one line."""
    omitted_count = len(files) - _MAX_LISTED_FILES
    suffix = f" `tradingagents data check` lists {omitted_count:,} more." if omitted_count > 0 else ""
    return " ".join(file.reason for file in files[:_MAX_LISTED_FILES]) + suffix


def list_entries(directory: Path) -> list[Path]:
    """Return the sorted entries of `directory`, if it exists, except hidden ones. Raises InputError if unreadable."""
    try:
        entries = directory.iterdir() if directory.is_dir() else ()
        return sorted((path for path in entries if not path.name.startswith(".")), key=lambda path: path.name)
    except OSError as error:
        raise InputError(f"Cannot read {directory}: {error.strerror}.") from error


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Return whether the name of `path` ends in one of the lower-case `suffixes`, in any case."""
    return path.name.lower().endswith(suffixes)


def get_stem(path: Path) -> str:
    """Return the name of `path` without its format's suffix and without .gz."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def try_parse_ticker(text: str) -> str | None:
    """Return the canonical ticker for `text`, or None if it is not one."""
    try:
        return parse_ticker(text)
    except InputError:
        return None
