"""The files that a backup contains, and the mapping between their member names and their paths under the settings."""

import re
from pathlib import Path

from tradingagents.data_sources.archive import MIGRATIONS as ARCHIVE_MIGRATIONS
from tradingagents.llm.cache import MIGRATIONS as REPLY_MIGRATIONS
from tradingagents.memory.schema import MIGRATIONS as MEMORY_MIGRATIONS
from tradingagents.portfolio.ledger import MIGRATIONS as LEDGER_MIGRATIONS
from tradingagents.portfolio.shown_fills import MIGRATIONS as SHOWN_FILLS_MIGRATIONS
from tradingagents.portfolio.shown_fills import get_shown_fills_path
from tradingagents.runs.job_schema import JOB_DATABASE_PATH
from tradingagents.runs.job_schema import MIGRATIONS as JOB_MIGRATIONS
from tradingagents.runs.watchlist_store import WATCHLIST_FILE_NAME
from tradingagents.settings import Settings

_LEDGER = "account/ledger.sqlite"
_SHOWN_FILLS = "account/ledger.shown.sqlite"
# The member name of each database, and the newest format version that this release reads.
DATABASE_VERSIONS = {
    _LEDGER: len(LEDGER_MIGRATIONS),
    _SHOWN_FILLS: len(SHOWN_FILLS_MIGRATIONS),
    "memory/memory.sqlite": len(MEMORY_MIGRATIONS),
    "cache/replies.sqlite": len(REPLY_MIGRATIONS),
    "cache/archive.sqlite": len(ARCHIVE_MIGRATIONS),
    f"home/{JOB_DATABASE_PATH}": len(JOB_MIGRATIONS),
}

# One path component. No leading dot, which excludes `..`, `.env` and temporary files.
_COMPONENT = r"(?!\.)[^/\\:\x00-\x1f\x7f\ud800-\udfff]{1,240}"
# An experiment keeps the results of each repeat after the first in such a subdirectory.
_REPEAT_DIRECTORY = re.compile(r"repeat-[0-9]{1,9}")
_FILE_NAME = re.compile(
    rf"results/({_REPEAT_DIRECTORY.pattern}/)?{_COMPONENT}/{_COMPONENT}\.(json|md|html|csv)"
    rf"|cache/yahoo/{_COMPONENT}\.json"
    rf"|home/({_COMPONENT}/){{0,15}}{_COMPONENT}\.safetensors"
    rf"|home/{re.escape(WATCHLIST_FILE_NAME)}"
    r"|weights/policy\.safetensors"
)
_CONFIGURED_WEIGHTS = "weights/policy.safetensors"
_RESULT_MARKERS = ("run.json", "backtest.json", "score.json", "daily.json", "report.html")


def is_member_name(name: str) -> bool:
    """Return whether a backup may hold `name`. No such name leaves the directory that it maps to."""
    return name in DATABASE_VERSIONS or _FILE_NAME.fullmatch(name) is not None


def resolve_member_path(name: str, settings: Settings) -> Path:
    """Return the path at which `settings` store the member `name`, which must satisfy `is_member_name`."""
    if name == _LEDGER:
        return settings.account_path
    if name == _SHOWN_FILLS:
        return get_shown_fills_path(settings.account_path)
    if name == _CONFIGURED_WEIGHTS:
        return settings.weights or settings.home / name
    prefix, _, relative_path = name.partition("/")
    roots = {
        "memory": settings.memory_path,
        "cache": settings.cache_path,
        "results": settings.results_path,
        "home": settings.home,
    }
    return roots[prefix] / relative_path


def find_databases(settings: Settings) -> dict[str, Path]:
    """Return the path of each database that exists under `settings`, by member name."""
    paths = {name: resolve_member_path(name, settings) for name in DATABASE_VERSIONS}
    return {name: path for name, path in paths.items() if path.exists()}


def find_files(settings: Settings) -> dict[str, Path]:
    """Return the path of the watchlist and each result, price file and weights file under `settings`, by member name.

    The directories may also hold the user's own files, so only the product's kinds of file are selected.
    """
    paths = {f"cache/yahoo/{path.name}": path for path in _list_directory(settings.cache_path / "yahoo")}
    paths |= {
        f"results/{path.relative_to(settings.results_path).as_posix()}": path
        for path in _find_results(settings.results_path)
    }
    paths |= {f"home/{path.relative_to(settings.home).as_posix()}": path for path in _find_weights(settings.home)}
    paths[f"home/{WATCHLIST_FILE_NAME}"] = settings.home / WATCHLIST_FILE_NAME
    files = {
        name: path
        for name, path in sorted(paths.items())
        if is_member_name(name) and path.is_file() and not path.is_symlink()
    }
    if settings.weights and settings.weights.is_file() and settings.weights not in files.values():
        files[_CONFIGURED_WEIGHTS] = settings.weights
    return files


def _list_directory(directory: Path) -> list[Path]:
    # Path.glob would report an unreadable directory as empty.
    return list(directory.iterdir()) if directory.is_dir() else []


def _find_results(results_directory: Path) -> list[Path]:
    directories = _list_directory(results_directory)
    for parent in [path for path in directories if _REPEAT_DIRECTORY.fullmatch(path.name)]:
        directories += _list_directory(parent)
    return [
        path
        for directory in directories
        if any((directory / marker).exists() for marker in _RESULT_MARKERS)
        for path in directory.iterdir()
    ]


def _find_weights(home: Path) -> list[Path]:
    paths = []
    for directory, subdirectories, file_names in home.walk():
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        paths += [directory / name for name in file_names if name.endswith(".safetensors")]
    return paths
