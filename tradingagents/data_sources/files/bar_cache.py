"""Parsed and checked bars on disk, which load over ten times faster than the files that they came from."""

import json
from contextlib import suppress
from dataclasses import asdict
from datetime import time
from pathlib import Path
from zipfile import BadZipFile
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tradingagents import __version__
from tradingagents.domain.errors import StorageError
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import write_atomically
from tradingagents.market_data.calendar import Exchange
from tradingagents.market_data.prices import PriceHistory

# Increment this when a reader or a check changes its result within one version.
_FORMAT = 1
# A shorter history is parsed about as quickly as its entry is written.
_MIN_BARS = 1000


class BarCache:
    """Holds in `directory` one entry for each ticker, valid for one `content_key` and one version of the program.

    A damaged entry is a miss, and an entry that cannot be written is skipped.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def load_history(self, ticker: str, content_key: str) -> PriceHistory | None:
        """Return the history of `ticker` that was saved under `content_key`, or None."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, NotImplementedError, BadZipFile),
            self._get_path(ticker).open("rb") as file,
            np.load(file) as arrays,
        ):
            header = json.loads(arrays["header"].tobytes())
            if header["key"] == compute_digest(__version__, _FORMAT, content_key):
                fields = header["exchange"]
                fields |= {
                    "zone": ZoneInfo(fields["zone"]),
                    "regular_close": time.fromisoformat(fields["regular_close"]),
                }
                index = pd.DatetimeIndex(arrays["days"], name="date")
                bars = pd.DataFrame(arrays["values"], index, header["columns"])
                return PriceHistory(ticker, bars, Exchange(**fields), header["source"])
        return None

    def save_history(self, history: PriceHistory, content_key: str) -> None:
        """Replace the entry of the ticker of `history`, unless it is short."""
        if len(history) < _MIN_BARS:
            return
        bars = history.bars
        header = {
            "key": compute_digest(__version__, _FORMAT, content_key),
            "exchange": asdict(history.exchange),
            "columns": list(bars.columns),
            "source": history.source,
        }
        encoded_header = np.frombuffer(json.dumps(header, default=str).encode(), np.uint8)
        with suppress(StorageError), write_atomically(self._get_path(history.ticker)) as path, path.open("wb") as file:
            np.savez(file, header=encoded_header, days=bars.index.to_numpy(), values=bars.to_numpy())

    def _get_path(self, ticker: str) -> Path:
        return self._directory / f"{compute_digest(ticker)}.npz"
