"""The context source that reads the user's data directory, and caches each parsed file until it changes."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import cast

from tradingagents.data_sources.files.context_files import read_profiles, read_releases, read_series
from tradingagents.data_sources.files.file_names import get_stem
from tradingagents.data_sources.files.file_versions import FileVersions
from tradingagents.data_sources.files.subdirectories import SECURITIES_STEM, list_data_files
from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import normalize_ticker
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.series import MacroSeries

_MAX_CACHED_FILES = 1024


class DirectoryContext:
    """Reads `earnings/`, `macro/` and `reference/` in `root`.

    Every method returns None if there is no file, and raises InputError if it is invalid or exists in two formats.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._versions = FileVersions()
        # A version is used only as part of the cache key.
        self._get_files_by_stem = lru_cache(8)(lambda name, _version: _group_files(root, name))
        self._read_cached = lru_cache(_MAX_CACHED_FILES)(lambda _version, read, *arguments: read(*arguments))

    def get_releases(self, stock: PriceHistory, through: datetime) -> tuple[EarningsRelease, ...] | None:
        """Return the releases in `earnings/TICKER.*` for `stock`, whatever `through` is."""
        return self._read_file("earnings", stock.ticker, read_releases, stock.exchange) or None

    def get_profile(self, ticker: str) -> SecurityProfile | None:
        """Return the row of `ticker` in `reference/securities.*`."""
        return (self._read_file("reference", SECURITIES_STEM, read_profiles) or {}).get(normalize_ticker(ticker))

    def get_series(self, name: str, through: datetime) -> MacroSeries | None:
        """Return the series in `macro/NAME.*` for `name`, whatever `through` is."""
        return self._read_file("macro", name, read_series)

    def _read_file[T](self, subdirectory: str, stem: str, read: Callable[..., T], *arguments: object) -> T | None:
        files_by_stem = self._get_files_by_stem(subdirectory, self._versions.get_version(self._root / subdirectory))
        if not (paths := files_by_stem.get(normalize_ticker(stem.upper()))):
            return None
        if len(paths) > 1:
            raise InputError(f"{paths[0]} and {paths[1]} both hold {stem}. Keep only one.")
        return cast(T, self._read_cached(self._versions.get_version(paths[0]), read, paths[0], *arguments))


def _group_files(root: Path, subdirectory: str) -> dict[str, list[Path]]:
    files_by_stem: dict[str, list[Path]] = {}
    for path in list_data_files(root, subdirectory):
        files_by_stem.setdefault(normalize_ticker(get_stem(path).upper()), []).append(path)
    return files_by_stem
