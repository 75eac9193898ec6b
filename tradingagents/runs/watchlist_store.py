"""The watchlist file."""

import json
from pathlib import Path

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_ticker
from tradingagents.infrastructure.storage import check_format_version, write_text

WATCHLIST_FILE_NAME = "watchlist.json"
_WATCHLIST_FORMAT = 1


def load_watchlist(home: Path) -> list[str]:
    """Return the sorted tickers of the watchlist in `home`. Raises InputError if its file is invalid or newer."""
    path = home / WATCHLIST_FILE_NAME
    if not path.exists():
        return []
    try:
        document = json.loads(path.read_bytes())
        check_format_version(path, document["format_version"], _WATCHLIST_FORMAT)
        if not isinstance(document["tickers"], list):
            raise TypeError("tickers must be a list")
        return sorted({parse_ticker(ticker) for ticker in document["tickers"]})
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a watchlist. Restore it from a backup, or delete it.") from error


def save_watchlist(home: Path, tickers: list[str]) -> None:
    """Replace the watchlist in `home` with `tickers`. Raises StorageError on failure."""
    document = {"format_version": _WATCHLIST_FORMAT, "tickers": tickers}
    write_text(home / WATCHLIST_FILE_NAME, json.dumps(document, indent=1))
