"""Copies of the market data and the stores, with everything after a cutoff removed or scrambled.

This module checks the engine's point-in-time logic, so it must share none of it.
"""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np

from tradingagents.domain.market import Fact, FactKind
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.prices import PRICE_COLUMNS, PriceHistory
from tradingagents.market_data.sources import FactSource, PriceSource

Alteration = Literal["removed", "scrambled"]

_SENTINEL_TEXT = "earnings from the future: record growth, a surge and a lawsuit"


@dataclass
class AlteredPrices:
    """The prices of `source`, with `alteration` applied after `cutoff` to the bars of each ticker that `is_altered`."""

    source: PriceSource
    cutoff: datetime
    alteration: Alteration
    is_altered: Callable[[str], bool]
    _altered_histories: dict[PriceHistory, PriceHistory] = field(default_factory=dict)

    def get_prices(self, ticker: str, through: datetime) -> PriceHistory:
        """Return the altered history of `ticker`, loaded up to `through`. Errors of the source propagate."""
        history = self.source.get_prices(ticker, through)
        if not self.is_altered(ticker):
            return history
        if history not in self._altered_histories:
            self._altered_histories[history] = self._alter_history(history)
        return self._altered_histories[history]

    def _alter_history(self, history: PriceHistory) -> PriceHistory:
        bars = history.bars.copy()
        is_future = np.array([history.exchange.get_close_time(day) > self.cutoff for day in history.dates])
        if self.alteration == "removed":
            # Undo the adjustment for splits after the cutoff.
            split_factor = float(np.prod(bars["split"].to_numpy()[is_future][::-1]))
            bars[[*PRICE_COLUMNS, "dividend"]] *= split_factor
            bars["volume"] /= split_factor
            return replace(history, bars=bars[~is_future])
        columns = [*PRICE_COLUMNS, "adj_close", "volume"]
        noise = np.random.default_rng(0).uniform(0.5, 2, (int(is_future.sum()), 1))
        bars.loc[is_future, columns] = bars.loc[is_future, columns] * noise
        # A later dividend rescales every earlier adjusted close. A factor of 0.5 adds no rounding error.
        bars["adj_close"] *= 0.5
        return replace(history, bars=bars)


@dataclass(frozen=True)
class AlteredFacts:
    """The facts of `source`, with `alteration` applied to those known after `cutoff`."""

    source: FactSource
    cutoff: datetime
    alteration: Alteration

    @property
    def name(self) -> str:
        """The name of the wrapped source."""
        return self.source.name

    @property
    def kind(self) -> FactKind:
        """The fact kind of the wrapped source."""
        return self.source.kind

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the altered facts about `stock` from `start` to `end`. Errors of the source propagate."""
        facts = self.source.get_facts(stock, start, end)
        past_facts = [fact for fact in facts if fact.known_at <= self.cutoff]
        if self.alteration == "removed":
            return past_facts
        text = f"{stock.ticker} {_SENTINEL_TEXT}"
        future_facts = [
            replace(fact, title=text, text=fact.text[::-1]) for fact in facts if fact.known_at > self.cutoff
        ]
        # The sentinel fact exposes a leak even if the source has no fact after the cutoff.
        return [
            *past_facts,
            *future_facts,
            Fact(self.kind, self.cutoff + timedelta(seconds=1), text, text, "audit", "10-Q"),
        ]


_MEMORY_STATEMENTS: dict[Alteration, tuple[str, ...]] = {
    "removed": (
        "DELETE FROM packed_pool",
        "DELETE FROM outcomes WHERE known_at > :now",
        "DELETE FROM episodes WHERE id NOT IN (SELECT episode FROM outcomes)",
        "DELETE FROM notes WHERE max(known_at, visible_at) > :now",
        "DELETE FROM feedback WHERE known_at > :now",
        "DELETE FROM settlements WHERE known_at > :now",
        "DELETE FROM unsettled WHERE decision IN "
        "(SELECT id FROM decisions WHERE 0 + strftime('%s', json_extract(body, '$.date')) > :now)",
    ),
    "scrambled": (
        "DELETE FROM packed_pool",
        "UPDATE outcomes SET total_return = 0.9, drawdown = -0.9, excess_return = 0.9 WHERE known_at > :now",
        f"UPDATE episodes SET description = '{_SENTINEL_TEXT}' "
        "WHERE id NOT IN (SELECT episode FROM outcomes WHERE known_at <= :now)",
        f"UPDATE notes SET text = '{_SENTINEL_TEXT}' WHERE max(known_at, visible_at) > :now",
        "UPDATE feedback SET win = -win WHERE known_at > :now",
        "UPDATE settlements SET body = json_set(body, '$.excess_return', 0.9, '$.drawdown', -0.9, "
        "'$.total_return', iif(json_extract(body, '$.total_return') > 0, -0.9, 0.9)) WHERE known_at > :now",
    ),
}


def copy_memory(database: Path, directory: Path, cutoff: datetime, alteration: Alteration | None) -> None:
    """Copy the memory `database`, if it exists, into `directory`, with any `alteration` applied after `cutoff`."""
    _copy_database(database, directory / database.name, cutoff, _MEMORY_STATEMENTS[alteration] if alteration else ())


# Checkpoints are derived from the entries, so both alterations delete them.
_ACCOUNT_STATEMENTS: dict[Alteration, tuple[str, ...]] = {
    "removed": (
        "DELETE FROM entries WHERE at > :now",
        "DELETE FROM situations WHERE first_at > :now",
        "DELETE FROM checkpoints",
    ),
    "scrambled": (
        "UPDATE entries SET body = json_set(body, '$.cash', 12345.0) WHERE at > :now",
        "UPDATE entries SET body = json_set(body, '$.trade.total_return', 0.9) WHERE at > :now AND kind = 'trade'",
        "DELETE FROM checkpoints",
    ),
}


def copy_account(database: Path, target: Path, cutoff: datetime, alteration: Alteration | None) -> None:
    """Copy the ledger `database`, if it exists, to `target`, with any `alteration` applied after `cutoff`."""
    _copy_database(database, target, cutoff, _ACCOUNT_STATEMENTS[alteration] if alteration else ())


def _copy_database(database: Path, target: Path, cutoff: datetime, statements: Sequence[str]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not database.exists():
        return
    with closing(sqlite3.connect(database)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)
        triggers = copy.execute("SELECT name FROM sqlite_master WHERE type = 'trigger' AND sql LIKE '%append-only%'")
        for (name,) in triggers.fetchall():
            copy.execute(f"DROP TRIGGER {name}")
        for statement in statements:
            copy.execute(statement, {"now": to_seconds(cutoff)})
        copy.commit()
