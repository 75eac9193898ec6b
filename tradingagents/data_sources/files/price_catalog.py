"""Finds the files in a data directory that hold the prices of a ticker, reading as few of them as possible."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from tradingagents.data_sources.files.file_names import UnreadFile, get_stem, has_suffix, list_entries, try_parse_ticker
from tradingagents.data_sources.files.file_versions import FileVersions
from tradingagents.data_sources.files.price_layouts import is_named_after_ticker, parse_price_tables, read_price_tables
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.tables.table import BINARY_SUFFIXES, TABLE_SUFFIXES, Table, quote_cell
from tradingagents.infrastructure.tables.text import decode_text, read_prefix

PRICE_DIRECTORY = "prices"

_PREFIX_BYTES = 1024
_MAX_CACHED_LISTINGS = 4
_MAX_VERIFIED_FILES = 4


@dataclass(frozen=True)
class _Listing:
    """Files by what their name and first lines show.

    `named` files belong to the ticker in their name, and those that are also `unverified` may hold others. `shared`
    files may hold any ticker. `doubtful` files are at the top level, and may not hold prices at all.
    """

    named: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    unverified: list[Path] = field(default_factory=list)
    shared: list[Path] = field(default_factory=list)
    doubtful: list[Path] = field(default_factory=list)

    def list_unknown_files(self) -> list[Path]:
        return sorted([*self.shared, *self.unverified, *self.doubtful])


@dataclass(frozen=True)
class _Contents:
    """What `version` of a file holds. `tables` is kept only if there are several, so that it is parsed once."""

    version: str
    tickers: frozenset[str]
    problems: Sequence[str] = ()
    tables: Mapping[str, Table] = field(default_factory=dict)


class PriceCatalog:
    """The price files in `root`/prices, and those at the top of `root` that are named after a ticker. Thread-safe."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._directories = (root / PRICE_DIRECTORY, root)
        self._versions = FileVersions()
        self._get_listing = lru_cache(_MAX_CACHED_LISTINGS)(lambda _version: _create_listing(root))
        self._contents: dict[Path, _Contents] = {}
        self._lock = threading.Lock()

    def find_files(self, ticker: str) -> tuple[tuple[Path, str], ...]:
        """Return the path and the version of each file that holds the canonical `ticker`."""
        listing = self._get_listing(tuple(map(self._versions.get_version, self._directories)))
        if ticker not in listing.named:
            listing = self._refresh_listing()  # a file may have been overwritten with a table that has the ticker
        paths, unverified = listing.named.get(ticker, []), listing.unverified
        if paths and len(unverified) > _MAX_VERIFIED_FILES:
            # So many are one file for each ticker. Only one that is already known to hold the ticker is compared.
            unverified = [
                path for path in unverified if path in self._contents and ticker in self._contents[path].tickers
            ]
        candidates = (path for path in (*listing.shared, *unverified) if path not in paths)
        paths = [*paths, *(path for path in candidates if ticker in self._get_contents(path).tickers)]
        return tuple((path, self._versions.get_version(path)) for path in paths)

    def get_table(self, path: Path, ticker: str) -> Table:
        """Return the rows of `ticker` in `path`. Raises InputError if the file is invalid or has none."""
        cached = self._contents.get(path)
        is_current = cached and cached.tables and cached.version == self._versions.get_version(path)
        tables = cached.tables if cached and is_current else self._read_tables(path)
        if ticker not in tables:
            raise InputError(f"No prices for {ticker}: {path} holds other tickers.")
        return tables[ticker]

    def list_tickers(self) -> list[str]:
        """Return the sorted tickers of all files."""
        listing = self._refresh_listing()
        unknown = set(listing.list_unknown_files())
        tickers = {ticker for ticker, paths in listing.named.items() if not unknown.issuperset(paths)}
        return sorted(tickers.union(*(self._get_contents(path).tickers for path in unknown)))

    def list_unread_files(self) -> list[UnreadFile]:
        """Return the files with a table's suffix of which all or part belongs to no ticker."""
        paths = self._refresh_listing().list_unknown_files()
        return [UnreadFile(str(path), problem) for path in paths for problem in self._get_contents(path).problems]

    def _refresh_listing(self) -> _Listing:
        return self._get_listing(tuple(map(self._versions.list_entry_statuses, self._directories)))

    def _read_tables(self, path: Path) -> Mapping[str, Table]:
        tables = read_price_tables(path).tables
        if path.parent != self._root:
            return tables
        # The top level also holds the user's own files, and a list of trades has dates, tickers and prices too.
        if len(tables) > 1:
            raise InputError(f"{path} has several tickers. If it is a price table, move it to {PRICE_DIRECTORY}/.")
        return {try_parse_ticker(get_stem(path)) or "": table for table in tables.values()}

    def _get_contents(self, path: Path) -> _Contents:
        try:
            version = self._versions.get_version(path)
        except InputError as error:
            return _Contents("", frozenset(), [str(error)])
        with self._lock:
            if path not in self._contents or self._contents[path].version != version:
                self._contents[path] = self._read_contents(path, version)
            return self._contents[path]

    def _read_contents(self, path: Path, version: str) -> _Contents:
        try:
            tables = self._read_tables(path)
        except InputError as error:
            # The error is raised again, for this ticker, when its prices are requested.
            ticker = try_parse_ticker(get_stem(path)) if is_named_after_ticker(path) else None
            return _Contents(version, frozenset([ticker])) if ticker else _Contents(version, frozenset(), [str(error)])
        tickers = frozenset(filter(try_parse_ticker, tables))
        problems = [format_label_problem(path, label) for label in tables if label not in tickers]
        return _Contents(version, tickers, problems, tables if len(tables) > 1 else {})


def format_label_problem(path: Path, label: str) -> str:
    """Return why the prices in `path` under `label`, which is empty or not a ticker, are not read."""
    if label:
        return f"{path} has prices of {quote_cell(label, 40)}, which is not a ticker. Spell it as Yahoo does."
    return f"{path} names no ticker. Rename it after its ticker, as in NVDA.csv."


def _create_listing(root: Path) -> _Listing:
    listing = _Listing()
    single_ticker_headers: set[bytes] = set()
    for directory in (root / PRICE_DIRECTORY, root):
        for path in list_entries(directory):
            if not has_suffix(path, TABLE_SUFFIXES) or not path.is_file():
                continue
            ticker = try_parse_ticker(get_stem(path))
            is_named = _probe_file(path, ticker, single_ticker_headers) if ticker else False
            if ticker and (is_named is not False or directory == root):
                listing.named[ticker].append(path)
            if is_named:
                continue
            if directory == root:
                listing.doubtful.append(path)
            else:
                (listing.unverified if is_named is None else listing.shared).append(path)
    return listing


def _probe_file(path: Path, ticker: str, single_ticker_headers: set[bytes]) -> bool | None:
    """Return whether `path` holds `ticker` only, or None if that is probable but requires reading the whole file."""
    if has_suffix(path, BINARY_SUFFIXES):
        return None if is_named_after_ticker(path) else False
    with suppress(InputError):
        prefix = read_prefix(path, _PREFIX_BYTES)
        first_line = prefix.partition(b"\n")[0]
        if first_line in single_ticker_headers:
            return True
        prices = parse_price_tables(path, decode_text(path, prefix).rpartition("\n")[0])
        table = prices.tables.get(ticker)
        if table is None or len(prices.tables) > 1 or not len(table):
            return False
        if prices.layout != "single":
            return None
        # A second header row of tickers requires a repeated, unnamed or pandas-labelled column in the first.
        if table.header_line == 1 and all(table.header) and len({"Price", *table.header}) > len(table.header):
            single_ticker_headers.add(first_line)
        return True
    return False
