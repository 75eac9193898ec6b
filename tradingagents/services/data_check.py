"""Report how a data file, or a whole data directory, is read."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tradingagents.data_sources.files.directory import DirectoryPrices
from tradingagents.data_sources.files.fact_records import JSON_SUFFIXES
from tradingagents.data_sources.files.file_names import UnreadFile, has_suffix
from tradingagents.data_sources.files.file_reports import FileReport
from tradingagents.data_sources.files.price_catalog import PRICE_DIRECTORY
from tradingagents.data_sources.files.subdirectories import SUBDIRECTORIES, list_data_files, list_top_level_price_files
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_choice, parse_ticker
from tradingagents.infrastructure.tables.table import MissingHeaderError


@dataclass(frozen=True)
class DirectoryReport(FileReport):
    """The report of each readable file by its relative path, the `errors` of the others, and the `unread` entries."""

    tickers: list[str]
    files: dict[str, FileReport]
    errors: list[str]
    unread: list[UnreadFile]

    def format_summary(self) -> str:
        """Return the counts of tickers and files."""
        return f"{len(self.tickers):,} tickers; {len(self.files):,} files read"

    def format_details(self) -> list[str]:
        """Return a line for each file, read or not."""
        lines = [f"{name}: {report.format_summary()}" for name, report in self.files.items()]
        return [*lines, *(f"Not read: {file.reason}" for file in self.unread)]

    def list_errors(self) -> list[str]:
        """Return the errors of invalid files, and of tickers on which two files disagree."""
        return self.errors

    def to_json(self) -> dict[str, Any]:
        """Return the output of `data check DIRECTORY --json`."""
        files = {name: report.to_json() for name, report in self.files.items()}
        unread = [asdict(file) for file in self.unread]
        return {"tickers": self.tickers, "files": files, "errors": self.errors, "unread": unread}


def check_data(path: Path | None, ticker: str | None = None, kind: str | None = None) -> FileReport:
    """Return how the file or data directory at `path` is read.

    Args:
        path: A file, a data directory or one of its subdirectories.
        ticker: Selects one ticker of a table, or gives the calendar of a file that is not named after its ticker.
        kind: The subdirectory whose reader is used, by default the one that holds the file. Elsewhere, JSON and a
            table without prices are read as news.

    Raises:
        InputError: An argument is invalid, or `path` is a file that cannot be read.
    """
    if path is None:
        raise InputError("Name a file or a directory, or set TRADINGAGENTS_DATA_DIR.")
    if path.is_dir():
        if ticker or kind:
            raise InputError(f"--ticker and --kind apply to a file, and {path} is a directory.")
        is_subdirectory = path.absolute().name in SUBDIRECTORIES and not (path / PRICE_DIRECTORY).is_dir()
        return (
            _check_directory(path.absolute().parent, path.absolute().name)
            if is_subdirectory
            else _check_directory(path)
        )
    ticker = parse_ticker(ticker) if ticker else None
    name = parse_choice(kind, SUBDIRECTORIES, "kind") if kind else path.absolute().parent.name
    if name in SUBDIRECTORIES:
        return SUBDIRECTORIES[name].check_file(path, ticker)
    if has_suffix(path, JSON_SUFFIXES):
        return SUBDIRECTORIES["news"].check_file(path, ticker)
    try:
        return SUBDIRECTORIES[PRICE_DIRECTORY].check_file(path, ticker)
    except MissingHeaderError as price_error:
        try:
            return SUBDIRECTORIES["news"].check_file(path, ticker)
        except InputError:
            raise InputError(f"{price_error} If it does not hold prices, pass --kind.") from None


def _check_directory(root: Path, only_subdirectory: str = "") -> DirectoryReport:
    prices, scope = DirectoryPrices(root), root / only_subdirectory
    tickers = prices.list_tickers()
    unread = [file for file in prices.list_unread_files() if Path(file.path).is_relative_to(scope)]
    unread_paths = {Path(file.path) for file in unread}
    names_by_path = {path: PRICE_DIRECTORY for path in list_top_level_price_files(root) if path not in unread_paths}
    names_by_path |= {path: name for name in SUBDIRECTORIES for path in list_data_files(root, name)}
    reports, errors = {}, []
    for path, name in names_by_path.items():
        if not path.is_relative_to(scope) or (path in unread_paths and name != PRICE_DIRECTORY):
            continue
        try:
            report = reports[path.relative_to(root).as_posix()] = SUBDIRECTORIES[name].check_file(path, None)
            errors += report.list_errors()
        except InputError as error:
            errors.append(str(error))
    if only_subdirectory in ("", PRICE_DIRECTORY):
        errors += _list_conflicts(prices, tickers) if tickers else [f"{scope} has no prices of any ticker."]
    return DirectoryReport(tickers, reports, list(dict.fromkeys(errors)), unread)


def _list_conflicts(prices: DirectoryPrices, tickers: list[str]) -> list[str]:
    conflicts = []
    for ticker in tickers:
        try:
            if prices.count_files(ticker) > 1:
                prices.get_prices(ticker, datetime.now(UTC))
        except InputError as error:
            conflicts.append(str(error))
    return conflicts
