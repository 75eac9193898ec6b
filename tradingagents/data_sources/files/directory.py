"""Price and fact sources that read the user's data directory, and cache each parsed file until it changes."""

import threading
from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path
from weakref import WeakKeyDictionary

from cachetools import LRUCache, cached

from tradingagents.data_sources.files.bar_cache import BarCache
from tradingagents.data_sources.files.fact_file import read_facts
from tradingagents.data_sources.files.file_names import UnreadFile, format_unread_files, get_stem, try_parse_ticker
from tradingagents.data_sources.files.file_versions import FileVersions
from tradingagents.data_sources.files.price_catalog import PRICE_DIRECTORY, PriceCatalog
from tradingagents.data_sources.files.price_file import parse_price_table
from tradingagents.data_sources.files.price_merge import merge_price_files
from tradingagents.data_sources.files.subdirectories import FACT_DIRECTORIES, list_data_files, list_unrecognized_entries
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import normalize_ticker
from tradingagents.domain.market import Fact, FactKind
from tradingagents.market_data.calendar import Exchange
from tradingagents.market_data.prices import PriceHistory

# Each file's path, and its version, which is used only as part of a cache key.
type _VersionedFiles = tuple[tuple[Path, str], ...]

_KNOWN_AT = attrgetter("known_at")
_FACT_KEY = attrgetter("known_at", "title", "text", "form")
_MAX_CACHED_PRICE_FILES = 256


class DirectoryPrices:
    """Reads the price files of the data directory `root`, and keeps parsed bars in `cache_directory`, if given.

    Raises:
        InputError: `root` is not a directory.
    """

    def __init__(self, root: Path, cache_directory: Path | None = None) -> None:
        if not root.is_dir():
            raise InputError(f"The data directory {root} (data_dir) does not exist.")
        self._root = root
        self._catalog = PriceCatalog(root)
        # With the condition, threads that request the same file, such as the benchmark's, share one parse.
        cache = cached(LRUCache(_MAX_CACHED_PRICE_FILES), condition=threading.Condition())
        self._get_history = cache(
            partial(_load_history, self._catalog, BarCache(cache_directory) if cache_directory else None)
        )
        self._versions = FileVersions()
        # A missing benchmark is requested at every step of a backtest.
        self._get_unrecognized_entries = lru_cache(1)(
            lambda *_versions: list_unrecognized_entries(root, (), [PRICE_DIRECTORY])
        )

    def list_tickers(self) -> list[str]:
        """Return the sorted tickers of all price files."""
        return self._catalog.list_tickers()

    def list_unread_files(self) -> list[UnreadFile]:
        """Return the entries of the whole data directory that are wholly or partly not read."""
        return [*self._catalog.list_unread_files(), *list_unrecognized_entries(self._root, set(self.list_tickers()))]

    def count_files(self, ticker: str) -> int:
        """Return the number of files that hold prices of the canonical `ticker`."""
        return len(self._catalog.find_files(ticker))

    def get_prices(self, ticker: str, through: datetime) -> PriceHistory:
        """Return all closed bars of `ticker`, whatever `through` is.

        Raises:
            InputError: No file has `ticker`, one that has it is invalid, or two disagree.
        """
        if files := self._catalog.find_files(normalize_ticker(ticker)):
            return self._get_history(ticker, files)
        versions = map(self._versions.get_version, (self._root, self._root / PRICE_DIRECTORY))
        unread_files = [*self._catalog.list_unread_files(), *self._get_unrecognized_entries(*versions)]
        unread_files.sort(
            key=lambda file: (ticker not in Path(file.path).name.upper(), PRICE_DIRECTORY not in file.path)
        )
        suffix = f" Not read: {format_unread_files(unread_files)}" if unread_files else ""
        raise InputError(
            f"No prices for {ticker}: {self._root} has no prices/{ticker}.csv, and no table in prices/ has it.{suffix}"
        )


class DirectoryFacts:
    """Reads the facts of `kind` from the `TICKER.*` files in its subdirectory of `root`, given by FACT_DIRECTORIES."""

    name = "data folder"  # part of prompts and digests: a change would invalidate cached replies

    def __init__(self, root: Path, kind: FactKind) -> None:
        self.kind: FactKind = kind
        self._directory = root / FACT_DIRECTORIES[kind]
        self._versions = FileVersions()
        self._get_files_by_ticker = lru_cache(1)(lambda _version: _group_files(root, FACT_DIRECTORIES[kind]))
        # Facts live as long as their stock's prices, which are in a bounded cache or are held by a job.
        self._facts: WeakKeyDictionary[PriceHistory, tuple[_VersionedFiles, list[Fact]]] = WeakKeyDictionary()

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the facts about `stock` with `known_at` in (`start`, `end`], oldest first.

        Raises:
            InputError: The file is invalid.
            UnavailableError: The file is missing or has no fact in the range.
        """
        subdirectory = FACT_DIRECTORIES[self.kind]
        files_by_ticker = self._get_files_by_ticker(self._versions.get_version(self._directory))
        paths = files_by_ticker.get(normalize_ticker(stock.ticker))
        if not paths:
            raise UnavailableError(f"there is no {subdirectory}/{stock.ticker}.jsonl")
        files = tuple((path, self._versions.get_version(path)) for path in paths)
        cached_files, facts = self._facts.get(stock, ((), []))
        if cached_files != files:
            facts = _load_sorted_facts(files, self.kind, stock.exchange)
            self._facts[stock] = files, facts
        label = " and ".join(f"{subdirectory}/{path.name}" for path in paths)
        start_index, end_index = (bisect_right(facts, instant, key=_KNOWN_AT) for instant in (start, end))
        if end_index == 0:
            raise UnavailableError(f"{label} does not reach this far back")
        if start_index == end_index:
            latest = facts[end_index - 1].known_at
            raise UnavailableError(f"the latest item in {label} by then is from {latest:%Y-%m-%d}")
        return facts[start_index:end_index]


def _load_history(catalog: PriceCatalog, cache: BarCache | None, ticker: str, files: _VersionedFiles) -> PriceHistory:
    symbol, content_key = normalize_ticker(ticker), repr(files)
    if (history := cache.load_history(ticker, content_key) if cache else None) is None:
        merged = merge_price_files(
            ticker, [parse_price_table(catalog.get_table(path, symbol), ticker) for path, _ in files]
        )
        history = PriceHistory(ticker, merged.bars, merged.exchange, source=merged.table.path.name)
        if cache and catalog.find_files(symbol) == files:  # otherwise a file changed while it was read
            cache.save_history(history, content_key)
    return history.truncate_at(datetime.now(UTC))


def _group_files(root: Path, subdirectory: str) -> dict[str | None, list[Path]]:
    files_by_ticker: dict[str | None, list[Path]] = {}
    for path in list_data_files(root, subdirectory):
        files_by_ticker.setdefault(try_parse_ticker(get_stem(path)), []).append(path)
    return files_by_ticker


def _load_sorted_facts(files: _VersionedFiles, kind: FactKind, exchange: Exchange) -> list[Fact]:
    facts: list[Fact] = []
    for path, _ in files:
        earlier_keys = set(map(_FACT_KEY, facts))
        facts += [fact for fact in read_facts(path, kind, exchange) if _FACT_KEY(fact) not in earlier_keys]
    return sorted(facts, key=_KNOWN_AT)
