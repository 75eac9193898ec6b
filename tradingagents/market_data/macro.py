"""Selection of the macroeconomic readings for a prompt."""

from collections.abc import Sequence
from dataclasses import replace

from tradingagents.domain.market import Fact
from tradingagents.domain.text import truncate_text

_MAX_CHARS = 699
_MAX_SERIES = 8


def select_latest_readings(facts: Sequence[Fact]) -> tuple[Fact, ...]:
    """Return the newest reading of each series in `facts`, truncated to a shared budget. Both are oldest first.

    A reading includes its change, computed within its own vintage, so later revisions cannot leak in.
    """
    newest = {fact.form or fact.title: fact for fact in facts}
    readings = sorted(newest.values(), key=lambda fact: (fact.known_at, fact.title))[-_MAX_SERIES:]
    return tuple(_truncate_fact(fact, _MAX_CHARS // len(readings)) for fact in readings)


def _truncate_fact(fact: Fact, max_chars: int) -> Fact:
    title = truncate_text(fact.title, max_chars // 2)
    return replace(fact, title=title, text=truncate_text(fact.text, max_chars - len(title)))
