"""The fact source of readings that a vendor serves only as of now. Each is known from the time of its download."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Protocol

from tradingagents.data_sources.archive import Archive, FetchResult, Snapshot
from tradingagents.data_sources.keyed_locks import KeyedLocks
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import truncate_text
from tradingagents.market_data.calendar import can_report_earnings
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.sources import IncompleteError

_MAX_READING_AGE = timedelta(hours=1)
_MAX_TEXT_CHARS = 600


class LiveVendor(Protocol):
    """A remote provider of one reading for each company."""

    @property
    def name(self) -> str:
        """The display name, which is also part of the archive key."""

    @property
    def title(self) -> str:
        """The title of its facts."""

    def fetch_text(self, symbol: str, now: datetime) -> str:
        """Return the reading of `symbol` at `now`. Raises UnavailableError if the request fails or there is none."""


class LiveSource:
    """Archives each change of the reading of `vendor` in `archive`, dated by `clock`. It asks at most once an hour."""

    kind: FactKind = "estimate"

    def __init__(
        self, vendor: LiveVendor, archive: Archive, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    ) -> None:
        self.name = vendor.name
        self._vendor, self._archive, self._clock = vendor, archive, clock
        self._locks = KeyedLocks()

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the readings of `stock` since `start`, oldest first. Only an `end` in the last hour causes a request.

        A reading that this call downloads is known after `end`, and is included.

        Raises:
            IncompleteError: The vendor failed, and the archive has earlier readings.
            UnavailableError: The vendor failed, or `stock` is not a company.
        """
        if not can_report_earnings(stock.ticker):
            raise UnavailableError("it covers only companies")
        source, symbol = f"{self.name}:{self.kind}", list_ticker_spellings(stock.ticker)[0]
        with self._locks.get_lock(symbol):
            now = self._clock()
            if now - end > _MAX_READING_AGE:
                return self._archive.get_facts(source, symbol, start, end)
            facts = self._archive.get_facts(source, symbol, start, now)
            snapshot = self._archive.get_snapshot(source, symbol)
            if facts and snapshot and now - snapshot.fetched_at < _MAX_READING_AGE:
                return facts
            try:
                text = truncate_text(self._vendor.fetch_text(symbol, now), _MAX_TEXT_CHARS)
            except UnavailableError as error:
                if facts:
                    raise IncompleteError(str(error), facts) from None
                raise
            fetched_at = self._clock().replace(microsecond=0)
            if not facts or facts[-1].text != text:  # An unchanged reading keeps its date, and so its prompt.
                facts.append(Fact(self.kind, fetched_at, self._vendor.title, text, self.name))
                self._archive.add_facts(source, symbol, FetchResult(facts[-1:], fetched_at, fetched_at))
            self._archive.save_snapshot(source, symbol, Snapshot(fetched_at, "{}"))
            return facts
