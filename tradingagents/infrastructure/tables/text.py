"""Size-limited reading of a user's file, which is decompressed if its name ends in .gz."""

import gzip
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.limits import MEGABYTE as MEGABYTE
from tradingagents.infrastructure.tables.limits import check_byte_count, check_shape

_BUFFER_BYTES = 4096  # the default buffer would read 128 KB of each file whose header is probed
# Numeric tables have too few letters to distinguish legacy code pages, so only Windows-1252 is a candidate.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def read_prefix(path: Path, byte_count: int) -> bytes:
    """Return the first `byte_count` decompressed bytes of `path`. Raises InputError if it is unreadable."""
    try:
        with gzip.open(path) if _is_compressed(path) else path.open("rb", buffering=_BUFFER_BYTES) as file:
            return file.read(byte_count)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a complete gzip file. Compress or download it again.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the decompressed bytes of `path`. Raises InputError if it is unreadable or exceeds `max_bytes`."""
    if path.is_file():  # a pipe has no size
        check_byte_count(path, path.stat().st_size, max_bytes)
    data = read_prefix(path, max_bytes + 1)
    check_byte_count(path, len(data), max_bytes, _is_compressed(path))
    return data


def decode_text(path: Path, data: bytes) -> str:
    """Return `data` as text, without a byte-order mark and with every line ending as a line feed.

    Raises:
        InputError: `data` is not text. The message names `path`.
    """
    decoded = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8, or a workbook as .xlsx.")
    text = str(decoded).lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path, max_bytes: int, max_lines: int) -> str:
    """Return the text of `path`, as `decode_text` does.

    Split the result on line feeds only: `splitlines` also splits at U+2028.

    Raises:
        InputError: The file is unreadable, is not text, or exceeds `max_bytes` or `max_lines` when decompressed.
    """
    text = decode_text(path, read_bytes(path, max_bytes))
    check_shape(path, text.count("\n"), 1, max_lines)
    return text


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
