"""Restricts the stores that an earlier release created with the umask's mode."""

from contextlib import suppress
from pathlib import Path

from tradingagents.infrastructure.storage.errors import translate_storage_errors
from tradingagents.infrastructure.storage.permissions import GROUP_AND_OTHER_BITS, restrict_to_owner
from tradingagents.settings import Settings


def restrict_legacy_files(settings: Settings) -> None:
    """Make the stores of `settings` owner-only if an earlier release used them, or raise StorageError.

    A lock or seal file with group or other permissions identifies such a release. Those files are restricted
    last, so this runs once, and a mode that the user sets later is kept. The home and the memory, results,
    cache and account directories keep their modes, because the user may have created them.
    """
    memory, cache = settings.memory_path, settings.cache_path
    databases = [memory / "memory.sqlite", settings.account_path, cache / "replies.sqlite", cache / "archive.sqlite"]
    markers = [memory / "chroma.seal", memory / "chroma.lock", *(Path(f"{path}.lock") for path in databases)]
    if not any(map(_is_accessible_to_others, markers)):
        return
    with translate_storage_errors(settings.home):
        results = [
            record.parent
            for name in ("run.json", "backtest.json", "score.json")
            for record in settings.results_path.glob(f"*/{name}")
        ]
        index_patterns = ("chroma.sqlite3", "*/*.bin", "*/*.pickle") if (memory / "chroma.seal").exists() else ()
        for path in (
            *(file for pattern in index_patterns for file in (memory / "chroma").glob(pattern)),
            *(Path(f"{path}{suffix}") for path in databases for suffix in ("", "-wal", "-shm", ".damaged")),
            *results,
            *(file for directory in results for file in directory.iterdir()),
            *(cache / name for name in ("backtests", "doctor", "yahoo", "yfinance")),
            memory / "settle.lock",
            settings.home / "demo",
            settings.home / "last_answers.json",
            *markers,
        ):
            restrict_to_owner(path)


def _is_accessible_to_others(path: Path) -> bool:
    with suppress(OSError):
        return bool(path.stat().st_mode & GROUP_AND_OTHER_BITS)
    return False
