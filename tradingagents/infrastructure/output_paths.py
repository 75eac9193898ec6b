"""The check that every user-named output file passes before it is written."""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile

from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.storage import translate_storage_errors
from tradingagents.infrastructure.tables.table import TABLE_SUFFIXES
from tradingagents.settings import Settings

# Given a path and the kind of output, returns whether that file of another kind may be replaced.
type ConfirmReplacement = Callable[[Path, str], bool]

_SQLITE_MAGIC = b"SQLite format 3\0"
_DATABASE_SUFFIXES = ("", "-wal", "-shm", "-journal", ".lock")
# Relative to the memory, results, cache and data directories, which may also hold the user's own files.
_INDEX_PATTERNS = ("chroma/**", "chroma.lock", "chroma.seal", "tradingagents-chroma/**", "tradingagents-chroma.seal")
_RESULT_PATTERNS = ("*/run.json", "*/backtest.json", "*/score.json")
_CACHE_PATTERNS = ("yahoo/**", "backtests/**", "reply-locks/**", "recordings/**")
_DATA_PATTERNS = tuple(
    f"{name}/**" for name in ("prices", "news", "social", "filings", "earnings", "macro", "reference")
)
_DATA_FILE_PATTERNS = (*(f"*{suffix}" for suffix in TABLE_SUFFIXES), "*/*.csv", "*/*.jsonl", *_DATA_PATTERNS)


def check_output_path(
    path: Path,
    settings: Settings,
    *,
    kind: str,
    is_same_kind: Callable[[Path], bool],
    inputs: Iterable[Path] = (),
    confirm: ConfirmReplacement | None = None,
) -> None:
    """Check that an output may be written to `path`. Nothing is created or changed.

    A store, an input or a directory is never replaced. An empty file or one of the same kind is. Any other
    file is replaced only if `confirm` returns true.

    Args:
        path: The output file. Symbolic links are followed.
        settings: Locates the stores and the data directory.
        kind: The kind of output, with its article, such as "a memory export".
        is_same_kind: Whether an existing, non-empty file is an earlier output of this kind.
        inputs: Further files that the command reads.
        confirm: Decides whether a file of another kind is replaced. Without it, none is.

    Raises:
        InputError: The output must not be written to `path`.
        StorageError: The file cannot be read, or its directory cannot be written.
    """
    with translate_storage_errors(path, "write"):
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"{path} is not a regular file. Choose another output path.")
        if _is_store(target, settings):
            raise InputError(f"{path} is a store, which an output never replaces. Choose another output path.")
        has_other_content = target.exists() and target.stat().st_size > 0 and not is_same_kind(target)
        if _is_input(target, settings, inputs, has_other_content):
            raise InputError(f"{path} is an input, which an output never replaces. Choose another output path.")
        TemporaryFile(dir=next(parent for parent in target.parents if parent.exists())).close()
    if has_other_content and not (confirm and confirm(path, kind)):
        raise InputError(f"{path} exists and is not {kind}, so it was not replaced. To replace it, pass --force.")


def has_prefix(path: Path, prefix: bytes) -> bool:
    """Return whether the file at `path` starts with `prefix`, or raise OSError."""
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


def _is_store(target: Path, settings: Settings) -> bool:
    databases = (
        settings.account_path,
        settings.memory_path / "memory.sqlite",
        settings.cache_path / "replies.sqlite",
        settings.cache_path / "archive.sqlite",
    )
    files = [Path(f"{database.resolve()}{suffix}") for database in databases for suffix in _DATABASE_SUFFIXES]
    files += [settings.home / ".env", settings.home / "last_answers.json"]
    if (
        any(target == file.resolve() for file in files)
        or _matches_any(target, settings.memory_path, _INDEX_PATTERNS)
        or _matches_any(target, settings.results_path, _RESULT_PATTERNS)
        or _matches_any(target, settings.cache_path, _CACHE_PATTERNS)
    ):
        return True
    return target.exists() and has_prefix(target, _SQLITE_MAGIC)  # a store of another home


def _is_input(target: Path, settings: Settings, inputs: Iterable[Path], has_other_content: bool) -> bool:
    if any(target == file.resolve() for file in (*inputs, Path(".env"))):
        return True
    if settings.data_dir is None:
        return False
    if _matches_any(target, settings.data_dir, _DATA_PATTERNS):
        return True
    # Price files may also be at the top level of the data directory, and any data file may be a symbolic link.
    data_files = (file for pattern in _DATA_FILE_PATTERNS for file in settings.data_dir.glob(pattern))
    return has_other_content and any(target == file.resolve() for file in data_files)


def _matches_any(target: Path, directory: Path, patterns: Iterable[str]) -> bool:
    directory = directory.resolve()
    return target.is_relative_to(directory) and any(map(target.relative_to(directory).full_match, patterns))
