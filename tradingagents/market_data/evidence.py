"""A ticker's facts over a time range, fetched once and filtered at any instant in that range."""

from bisect import bisect_right
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import datetime, timedelta
from operator import attrgetter

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact, FactKind, SourceStatus
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.sources import FactSource, IncompleteError

# How long a fact stays visible after its `known_at`.
LOOKBACK_WINDOWS: dict[FactKind, timedelta] = {
    "news": timedelta(days=7),
    "post": timedelta(days=7),
    "filing": timedelta(days=400),
    "statement": timedelta(days=1200),
    "insider": timedelta(days=90),
    "macro": timedelta(days=450),
    "estimate": timedelta(days=1),
    "custom": timedelta(days=90),
}
# Vendors serve these only as of now, so only an analysis of today has them.
LIVE_KINDS: frozenset[FactKind] = frozenset({"estimate"})

_KNOWN_AT = attrgetter("known_at")
_CONTENT_ORDER = attrgetter("known_at", "title", "text", "source")


class Evidence:
    """The facts and source statuses of one ticker, by kind. An unavailable source is recorded in `statuses`.

    Args:
        sources: The sources to query. Only their kinds are present.
        stock: Identifies the ticker and its exchange.
        start: The earliest instant that will be queried.
        end: The latest instant that will be queried.
        parallel: Whether to query the sources concurrently.
    """

    def __init__(
        self, sources: Sequence[FactSource], stock: PriceHistory, start: datetime, end: datetime, parallel: bool
    ) -> None:
        def query_source(source: FactSource) -> tuple[Sequence[Fact], SourceStatus]:
            try:
                facts = source.get_facts(stock, start - LOOKBACK_WINDOWS[source.kind], end)
            except IncompleteError as error:
                return error.facts, SourceStatus(
                    source.name, False, f"{len(error.facts)} archived; the rest unavailable, as {error}"
                )
            except UnavailableError as error:
                return (), SourceStatus(source.name, False, f"unavailable, as {error}")
            return facts, SourceStatus(source.name, True, f"{len(facts)} found")

        with ThreadPoolExecutor(max(len(sources), 1)) as executor:
            futures = [executor.submit(copy_context().run, query_source, source) for source in sources if parallel]
            results = [future.result() for future in futures] if parallel else list(map(query_source, sources))
        self._facts: dict[FactKind, list[Fact]] = {}
        self.statuses: dict[FactKind, list[SourceStatus]] = {}
        for source, (facts, status) in zip(sources, results, strict=True):
            self._facts.setdefault(source.kind, []).extend(facts)
            self.statuses.setdefault(source.kind, []).append(status)
        for kind_facts in self._facts.values():
            kind_facts.sort(key=_CONTENT_ORDER)

    @property
    def has_facts(self) -> bool:
        """Whether any source returned a fact."""
        return any(self._facts.values())

    def get_facts_at(self, instant: datetime, until: datetime | None = None) -> dict[FactKind, Sequence[Fact]]:
        """Return, by kind and oldest first, the facts known in the lookback window that ends at `instant`.

        A later `until` extends the end of each window, and does not move its start.

        This is the only point-in-time filter between sources and agents: it removes any later fact that a source
        returned.
        """

        return {
            kind: _slice_facts(facts, instant - LOOKBACK_WINDOWS[kind], until or instant) if facts else []
            for kind, facts in self._facts.items()
        }


def _slice_facts(facts: list[Fact], start: datetime, end: datetime) -> list[Fact]:
    return facts[bisect_right(facts, start, key=_KNOWN_AT) : bisect_right(facts, end, key=_KNOWN_AT)]
