"""The size limits that all table formats share."""

from pathlib import Path

from tradingagents.domain.errors import InputError

MEGABYTE = 1_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 10_000_000


def check_byte_count(path: Path, byte_count: int, max_bytes: int, is_decompressed: bool = False) -> None:
    """Raise InputError if `byte_count`, the size of `path` on disk or decompressed, exceeds `max_bytes`."""
    if byte_count > max_bytes:
        raise _create_error(path, f"{max_bytes / MEGABYTE:g} MB{' when decompressed' if is_decompressed else ''}")


def check_shape(path: Path, row_count: int, column_count: int, max_lines: int) -> None:
    """Raise InputError if `row_count` and `column_count` of `path` exceed `max_lines`, MAX_COLUMNS or MAX_CELLS."""
    if row_count > max_lines:
        raise _create_error(path, f"{max_lines:,} lines")
    if column_count > MAX_COLUMNS:
        raise _create_error(path, f"{MAX_COLUMNS:,} columns")
    if row_count * column_count > MAX_CELLS:
        raise _create_error(path, f"{MAX_CELLS:,} cells")


def _create_error(path: Path, limit: str) -> InputError:
    return InputError(f"{path} is over the limit of {limit}. Keep only the part you need.")
