"""Saves variables to an owner-only `.env` file."""

import io
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from tradingagents.domain.errors import InputError, StorageError
from tradingagents.infrastructure.storage import write_atomically

_PRINTABLE_ASCII = re.compile("[ -~]+")


def check_value(value: str) -> str:
    """Return `value` if a `.env` file can store it. Otherwise raise InputError, without quoting it: it may be a key."""
    # dotenv interpolates "${...}" even inside single quotes.
    if not _PRINTABLE_ASCII.fullmatch(value) or "${" in value:
        raise InputError("The value cannot be saved: it must be non-empty printable ASCII, without '${'.")
    return value


def save_variables(path: Path, variables: Mapping[str, str | None]) -> None:
    """Set `variables` in the file at `path` in one atomic write, and keep every other line. None removes one.

    Raises:
        InputError: A value cannot be saved.
        StorageError: The file cannot be read or written.
    """
    new_lines = "".join(f"{name}='{_escape_value(value)}'\n" for name, value in variables.items() if value is not None)
    path = path.resolve()  # write to a symbolic link's target
    try:
        original_text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    except (OSError, UnicodeDecodeError) as error:
        raise StorageError(f"Cannot read {path} as UTF-8 text, so it was not changed.") from error
    bindings = parse_stream(io.StringIO(original_text))
    other_lines = "".join(binding.original.string for binding in bindings if binding.key not in variables)
    if other_lines and not other_lines.endswith("\n"):
        other_lines += "\n"
    with write_atomically(path, keep_mode=False) as temporary_path:
        temporary_path.write_text(other_lines + new_lines, encoding="utf-8", newline="")


def _escape_value(value: str) -> str:
    return check_value(value).replace("\\", "\\\\").replace("'", "\\'")
