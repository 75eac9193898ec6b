"""Read and change the stocks that `daily` follows besides the holdings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_tickers
from tradingagents.infrastructure.storage import lock_file
from tradingagents.runs.watchlist_store import load_watchlist, save_watchlist

_LOCK_FILE_NAME = ".watchlist.lock"


@dataclass(frozen=True)
class Watchlist:
    """The watched `tickers`, sorted."""

    tickers: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the output of each `watchlist` command with `--json`."""
        return {"tickers": self.tickers}


def get_watchlist(application: Application) -> Watchlist:
    """Return the watchlist of `application`. Raises InputError if its file is invalid."""
    return Watchlist(load_watchlist(application.settings.home))


def add_to_watchlist(application: Application, tickers: str | Iterable[str]) -> Watchlist:
    """Add `tickers`, without reading prices, and return the list. Raises InputError, adding none, for a bad one."""
    symbols, home = parse_tickers(tickers), application.settings.home
    with lock_file(home / _LOCK_FILE_NAME):
        watched = sorted({*load_watchlist(home), *symbols})
        save_watchlist(home, watched)
    return Watchlist(watched)


def remove_from_watchlist(application: Application, tickers: str | Iterable[str]) -> Watchlist:
    """Remove `tickers`, and return the watchlist. Raises InputError, removing none, if one is not on it."""
    symbols, home = parse_tickers(tickers), application.settings.home
    with lock_file(home / _LOCK_FILE_NAME):
        watched = load_watchlist(home)
        if missing := [ticker for ticker in symbols if ticker not in watched]:
            raise InputError(f"Not on the watchlist: {', '.join(missing)}. Nothing was removed.")
        watched = [ticker for ticker in watched if ticker not in symbols]
        save_watchlist(home, watched)
    return Watchlist(watched)
