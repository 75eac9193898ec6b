"""The protocols of the sources of prices, facts and context."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol, runtime_checkable

from tradingagents.domain.context import SecurityProfile
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact, FactKind
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.series import MacroSeries


class IncompleteError(UnavailableError):
    """The vendor failed. `facts` holds the part of the requested range that is archived."""

    def __init__(self, message: str, facts: Sequence[Fact] = ()) -> None:
        super().__init__(message)
        self.facts = facts


class PriceSource(Protocol):
    """A provider of daily price histories. It must be thread-safe."""

    def get_prices(self, ticker: str, through: datetime) -> PriceHistory:
        """Return the full history of `ticker`, current at least to `through`; the same object until it changes.

        Raises:
            InputError: The source does not have `ticker`.
            UnavailableError: The source failed.
        """


@runtime_checkable
class LocalPriceSource(Protocol):
    """A price source that reads local files, and can therefore enumerate its tickers."""

    def list_tickers(self) -> list[str]:
        """Return every ticker that has prices, sorted."""


class FactSource(Protocol):
    """A provider of one kind of fact."""

    @property
    def name(self) -> str:
        """The label in source statuses."""

    @property
    def kind(self) -> FactKind:
        """The kind of every fact that this source returns."""

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the facts about `stock` with `known_at` in (`start`, `end`], in any order.

        Raises:
            UnavailableError: The source failed or does not cover the range. The message is the reason.
        """


class ContextSource(Protocol):
    """A thread-safe provider of earnings releases, sectors and macroeconomic series.

    Every method returns None if the data is unavailable, and raises InputError if a user's file is invalid.
    """

    def get_releases(self, stock: PriceHistory, through: datetime) -> tuple[EarningsRelease, ...] | None:
        """Return every release of `stock`, oldest first, current at least to `through`."""

    def get_profile(self, ticker: str) -> SecurityProfile | None:
        """Return the sector of `ticker` as of today."""

    def get_series(self, name: str, through: datetime) -> MacroSeries | None:
        """Return the series that FRED calls `name`, current at least to `through`; the same object until it changes."""
