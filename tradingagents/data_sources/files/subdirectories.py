"""The subdirectories of a data directory, and the entries that belong to none of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tradingagents.data_sources.files.context_reports import (
    check_earnings_file,
    check_securities_file,
    check_series_file,
)
from tradingagents.data_sources.files.fact_records import JSON_SUFFIXES
from tradingagents.data_sources.files.file_names import UnreadFile, get_stem, has_suffix, list_entries, try_parse_ticker
from tradingagents.data_sources.files.file_reports import FileReport, check_fact_file, check_price_file
from tradingagents.data_sources.files.price_catalog import PRICE_DIRECTORY
from tradingagents.domain.market import FactKind
from tradingagents.infrastructure.tables.table import TABLE_SUFFIXES


@dataclass(frozen=True)
class Subdirectory:
    """How the files of one subdirectory are read.

    Attributes:
        suffixes: The endings of the files that are read, in lower case.
        check_file: Given a path and an optional ticker, returns how the file is read, or raises InputError.
        is_per_ticker: Whether a file is read only if it is named after a ticker that has prices.
        stem: The name, without a suffix, of the only file that is read, if there is only one.
    """

    suffixes: tuple[str, ...]
    check_file: Callable[[Path, str | None], FileReport]
    is_per_ticker: bool = False
    stem: str = ""


SECURITIES_STEM = "securities"
FACT_DIRECTORIES: dict[FactKind, str] = {"news": "news", "post": "social", "filing": "filings"}

SUBDIRECTORIES: dict[str, Subdirectory] = {
    PRICE_DIRECTORY: Subdirectory(TABLE_SUFFIXES, check_price_file),
    **{
        name: Subdirectory((*JSON_SUFFIXES, *TABLE_SUFFIXES), partial(check_fact_file, kind), is_per_ticker=True)
        for kind, name in FACT_DIRECTORIES.items()
    },
    "earnings": Subdirectory(TABLE_SUFFIXES, check_earnings_file, is_per_ticker=True),
    "macro": Subdirectory(TABLE_SUFFIXES, check_series_file),
    "reference": Subdirectory(TABLE_SUFFIXES, check_securities_file, stem=SECURITIES_STEM),
}


def list_data_files(root: Path, name: str) -> list[Path]:
    """Return the files in the subdirectory `name` of `root` that have one of its suffixes, sorted."""
    return [path for path in list_entries(root / name) if _is_data_file(path, SUBDIRECTORIES[name].suffixes)]


def list_top_level_price_files(root: Path) -> list[Path]:
    """Return the files at the top of `root` that have a table's suffix, sorted."""
    return [path for path in list_entries(root) if _is_data_file(path, TABLE_SUFFIXES)]


def list_unrecognized_entries(root: Path, tickers: Collection[str], names: Collection[str] = ()) -> list[UnreadFile]:
    """Return the entries of `root` that no reader opens, judged by their names. Hidden entries are omitted.

    Args:
        root: The data directory.
        tickers: The tickers that have prices.
        names: The subdirectories to look in besides the top level, by default all.
    """
    directories = ", ".join(f"{name}/" for name in SUBDIRECTORIES)
    reasons = {
        path: f"is not one of {directories} or a price file."
        for path in list_entries(root)
        if not (path.name in SUBDIRECTORIES and path.is_dir()) and not _is_data_file(path, TABLE_SUFFIXES)
    }
    for name in names or SUBDIRECTORIES:
        subdirectory = SUBDIRECTORIES[name]
        for path in list_entries(root / name):
            if not _is_data_file(path, subdirectory.suffixes):
                reasons[path] = f"is not a file that ends in {', '.join(subdirectory.suffixes)}."
            elif subdirectory.is_per_ticker and try_parse_ticker(get_stem(path)) not in tickers:
                reasons[path] = "is not named after a ticker that has prices."
            elif subdirectory.stem and get_stem(path).lower() != subdirectory.stem:
                reasons[path] = f"is not named {subdirectory.stem}."
    return [UnreadFile(str(path), f"{path} {reason}") for path, reason in reasons.items()]


def _is_data_file(path: Path, suffixes: tuple[str, ...]) -> bool:
    return has_suffix(path, suffixes) and path.is_file()
