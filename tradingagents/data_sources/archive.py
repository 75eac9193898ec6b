"""The archive of vendor facts, the time ranges that they cover, and snapshots, which prevents repeated downloads."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter

from tradingagents.data_sources.keyed_locks import KeyedLocks
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import Database, from_seconds, to_seconds
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.sources import IncompleteError

_FACT_ADAPTER = TypeAdapter(Fact)
MIGRATIONS = [
    """
    CREATE TABLE facts (
        source TEXT NOT NULL, subject TEXT NOT NULL, known_at INTEGER NOT NULL, id TEXT NOT NULL,
        body TEXT NOT NULL, PRIMARY KEY (source, subject, known_at, id));
    CREATE TABLE coverage (source TEXT NOT NULL, subject TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL);
    CREATE INDEX coverage_by_subject ON coverage (source, subject, start)
    """,
    "CREATE TABLE floors (source TEXT NOT NULL, subject TEXT NOT NULL, at INTEGER NOT NULL)",
    """
    CREATE TABLE snapshots (
        source TEXT NOT NULL, subject TEXT NOT NULL, fetched_at INTEGER NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (source, subject))
    """,
    # A row with `expires_at` is provisional. The SEC's index states its own completeness, so its rows are final.
    """
    ALTER TABLE coverage ADD COLUMN expires_at INTEGER;
    ALTER TABLE floors ADD COLUMN expires_at INTEGER;
    UPDATE coverage SET expires_at = 0 WHERE source NOT LIKE 'SEC EDGAR:%';
    UPDATE floors SET expires_at = 0 WHERE source NOT LIKE 'SEC EDGAR:%'
    """,
]
# Alpaca's free plan withholds the latest 15 minutes, and the other vendors index items late.
_PUBLICATION_DELAY = timedelta(hours=1)
_CONFIRMATION_DELAY = timedelta(days=1)
_IS_UNEXPIRED = "(expires_at IS NULL OR expires_at > ?)"

TimeRange = tuple[datetime, datetime]


@dataclass(frozen=True)
class FetchResult:
    """All `facts` that a vendor has in (start, end], a range that can differ from the requested one.

    `is_oldest` means that the vendor serves nothing before `start`, so earlier ranges are not requested.
    """

    facts: Sequence[Fact]
    start: datetime
    end: datetime
    is_oldest: bool = False


@dataclass(frozen=True)
class Snapshot:
    """The JSON `body` of a list that a vendor revises as a whole, such as an earnings calendar, at `fetched_at`."""

    fetched_at: datetime
    body: str


class Vendor(Protocol):
    """A remote provider of facts, which `ArchivedSource` turns into a fact source."""

    @property
    def name(self) -> str:
        """The display name, which is also part of the archive key."""

    @property
    def kind(self) -> FactKind:
        """The kind of its facts."""

    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return the key of the facts of `stock`: its symbol, or a constant if all tickers share the facts."""

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> FetchResult | Iterator[FetchResult]:
        """Return the facts of `stock` in (start, end], or yield pages, which are archived even if a later one fails.

        Raises:
            UnavailableError: A request failed.
        """


class Archive:
    """The database `archive.sqlite` in `cache_directory`. The caller closes it.

    In every method, `source` identifies a vendor and a kind of fact, and `subject` is the vendor's archive key.
    """

    def __init__(self, cache_directory: Path) -> None:
        self._database = Database(cache_directory / "archive.sqlite", MIGRATIONS)

    def close(self) -> None:
        """Close the database."""
        self._database.close()

    def add_facts(
        self, source: str, subject: str, result: FetchResult, expires_at: datetime | None = None
    ) -> list[Fact]:
        """Store the facts and range of `result`, and return the new facts. None is overwritten, so no edit can leak.

        With `expires_at`, the range is provisional: from then on it is a gap, until `confirm_range` makes it final.
        """
        expiry, new_facts = expires_at and to_seconds(expires_at), []
        with self._database.transaction() as connection:
            for fact in result.facts:
                row = to_seconds(fact.known_at), _compute_fact_id(fact), _FACT_ADAPTER.dump_json(fact).decode()
                cursor = connection.execute(
                    "INSERT OR IGNORE INTO facts VALUES (?, ?, ?, ?, ?)", (source, subject, *row)
                )
                if cursor.rowcount:
                    new_facts.append(fact)
            start, end = to_seconds(result.start), to_seconds(result.end)
            if start < end:
                connection.execute("INSERT INTO coverage VALUES (?, ?, ?, ?, ?)", (source, subject, start, end, expiry))
            if result.is_oldest:
                connection.execute("INSERT INTO floors VALUES (?, ?, ?, ?)", (source, subject, start, expiry))
        return new_facts

    def confirm_range(
        self, source: str, subject: str, time_range: TimeRange, new_facts: Collection[Fact], now: datetime
    ) -> None:
        """Make final each range that expired by `now`, within the refetched `time_range`, unless it has `new_facts`."""
        start, end = map(to_seconds, time_range)
        new_times = [to_seconds(fact.known_at) for fact in new_facts]
        with self._database.transaction() as connection:
            overlaps = connection.execute(
                "SELECT DISTINCT max(start, ?3), min(end, ?4) FROM coverage "
                "WHERE source = ?1 AND subject = ?2 AND end > ?3 AND start < ?4 AND expires_at <= ?5",
                (source, subject, start, end, to_seconds(now)),
            ).fetchall()
            connection.executemany(
                "INSERT INTO coverage VALUES (?, ?, ?, ?, NULL)",
                [
                    (source, subject, lower, upper)
                    for lower, upper in overlaps
                    if lower < upper and not any(lower < seconds <= upper for seconds in new_times)
                ],
            )

    def save_snapshot(self, source: str, subject: str, snapshot: Snapshot) -> None:
        """Store `snapshot`, replacing any earlier one."""
        row = source, subject, to_seconds(snapshot.fetched_at), snapshot.body
        with self._database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?)", row)

    def get_snapshot(self, source: str, subject: str) -> Snapshot | None:
        """Return the stored snapshot, or None."""
        rows = self._database.fetch_rows(
            "SELECT fetched_at, body FROM snapshots WHERE source = ? AND subject = ?", [source, subject]
        )
        return next((Snapshot(from_seconds(fetched_at), body) for fetched_at, body in rows), None)

    def clamp_start(self, source: str, subject: str, start: datetime, now: datetime) -> datetime:
        """Return `start`, or the vendor's earliest available time if that is later and has not expired by `now`."""
        floor = self._database.fetch_value(
            f"SELECT max(at) FROM floors WHERE source = ? AND subject = ? AND {_IS_UNEXPIRED}",
            [source, subject, to_seconds(now)],
        )
        return start if floor is None else max(start, from_seconds(floor))

    def get_facts(self, source: str, subject: str, start: datetime, end: datetime) -> list[Fact]:
        """Return the archived facts that became known in (start, end], oldest first."""
        rows = self._database.fetch_rows(
            "SELECT body FROM facts WHERE source = ? AND subject = ? AND known_at > ? AND known_at <= ? "
            "ORDER BY known_at, id",
            [source, subject, to_seconds(start), to_seconds(end)],
        )
        return [_FACT_ADAPTER.validate_json(body) for (body,) in rows]

    def find_gaps(
        self, source: str, subject: str, start: datetime, end: datetime, now: datetime | None = None
    ) -> list[TimeRange]:
        """Return the ranges within (start, end] that no fetch has covered, or that expired by `now`, oldest first."""
        position, end_seconds, gaps = to_seconds(start), to_seconds(end), []
        covered_ranges = self._database.fetch_rows(
            "SELECT start, end FROM coverage WHERE source = ? AND subject = ? AND start < ? AND end > ? "
            f"AND {_IS_UNEXPIRED} ORDER BY start",
            [source, subject, end_seconds, position, to_seconds(now) if now else -1],
        )
        for range_start, range_end in [*covered_ranges, (end_seconds, end_seconds)]:
            if position < range_start:
                gaps.append((from_seconds(position), from_seconds(range_start)))
            position = max(position, range_end)
        return gaps


def _compute_fact_id(fact: Fact) -> str:
    return compute_digest(fact.url or fact.text, fact.title, fact.form)


class ArchivedSource:
    """A fact source that requests from `vendor` only what `archive` lacks, up to the current time of `clock`.

    `is_provisional` is for a vendor whose reply does not show whether it is complete. Its latest hour is always
    requested again, and an older range is final once a request at least a day later has added nothing to it.
    """

    def __init__(
        self,
        vendor: Vendor,
        archive: Archive,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        is_provisional: bool = False,
    ) -> None:
        self.name, self.kind = vendor.name, vendor.kind
        self._vendor = vendor
        self._archive = archive
        self._clock = clock
        self._is_provisional = is_provisional
        self._locks = KeyedLocks()

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the facts of `stock` that became known in (start, end], oldest first.

        Raises:
            IncompleteError: The vendor failed, and the archive has some facts in the range.
            UnavailableError: The archive has none, and the vendor failed or does not serve the range.
        """
        source, subject = f"{self.name}:{self.kind}", self._vendor.get_archive_key(stock)
        now = self._clock()
        fetch_end = min(end, now)
        try:
            with self._locks.get_lock(subject):
                self._fetch_gaps(source, subject, stock, start, fetch_end, now)
        except UnavailableError as error:
            if archived_facts := self._archive.get_facts(source, subject, start, end):
                raise IncompleteError(str(error), archived_facts) from None
            raise
        facts = self._archive.get_facts(source, subject, start, end)
        covered_end = min(end, now - _PUBLICATION_DELAY) if self._is_provisional else fetch_end
        if not facts and self._archive.find_gaps(source, subject, start, covered_end):
            raise UnavailableError("it does not reach that far back")
        return facts

    def _fetch_gaps(
        self, source: str, subject: str, stock: PriceHistory, start: datetime, end: datetime, now: datetime
    ) -> None:
        archive = self._archive
        # Newest first. One response can cover several gaps, so they are recomputed after every fetch.
        while gaps := archive.find_gaps(source, subject, archive.clamp_start(source, subject, start, now), end, now):
            result = self._vendor.fetch_facts(stock, *gaps[-1])
            pages = [result] if isinstance(result, FetchResult) else result
            if self._is_provisional:
                self._add_provisional_pages(source, subject, pages, now)
            else:
                for page in pages:
                    archive.add_facts(source, subject, page)
            end = gaps[-1][0]

    def _add_provisional_pages(self, source: str, subject: str, pages: Iterable[FetchResult], now: datetime) -> None:
        new_facts: list[Fact] = []
        ranges = []
        for page in pages:
            published_page = replace(page, end=min(page.end, now - _PUBLICATION_DELAY))
            new_facts += self._archive.add_facts(source, subject, published_page, now + _CONFIRMATION_DELAY)
            ranges.append((published_page.start, published_page.end))
        for time_range in ranges:  # After the last page, because the ranges of pages can overlap.
            self._archive.confirm_range(source, subject, time_range, new_facts, now)
