"""Digests of the evidence that a computation reads, for use as cache keys."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256

from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.market_data.context import StockContext
from tradingagents.market_data.evidence import Evidence


def compute_evidence_digest(evidence: Evidence, instants: Iterable[datetime]) -> str:
    """Return a digest of each source's availability and of the facts in `evidence` visible at any of `instants`."""
    groups = (group for instant in instants for group in evidence.get_facts_at(instant).values())
    facts = {id(fact): fact for group in groups for fact in group} if evidence.has_facts else {}
    sources = [(kind, status.name, status.available) for kind, group in evidence.statuses.items() for status in group]
    return compute_digest(sources, *facts.values())


def compute_context_digest(context: StockContext, until: datetime) -> str:
    """Return a digest of the sector in `context`, and of the releases, sector prices and VIX known by `until`."""
    releases = [
        release if release.known_at <= until else (release.date, release.timing, release.announced_at)
        for release in context.releases or ()
        if release.announced_at <= until
    ]
    sector_digest = None
    if (history := context.sector_prices) and (row := history.find_row(until)) >= 0:
        sector_digest = history.compute_digest(history.dates[row])
    vix_digest = None
    if context.vix is not None and len(vix := context.vix[context.vix.index <= to_seconds(until)]):
        vix_digest = sha256(vix.index.to_numpy().tobytes() + vix.to_numpy().tobytes()).hexdigest()
    return compute_digest(releases, context.profile, sector_digest, vix_digest)
