"""The registry of analysts."""

from dataclasses import dataclass

from tradingagents.domain.market import FactKind
from tradingagents.domain.registry import Registry


@dataclass(frozen=True)
class AnalystSpec:
    """The definition of an analyst.

    Attributes:
        title: The display name.
        feeds: The kinds of fact that it reads. With none, it reads prices and indicators.
        prompt: Its instructions, or None for the packaged file of its name.
    """

    title: str
    feeds: tuple[FactKind, ...] = ()
    prompt: str | None = None


BUILT_IN_ANALYSTS = {
    "market": AnalystSpec("Market analyst"),
    "news": AnalystSpec("News analyst", ("news", "macro")),
    "social": AnalystSpec("Social analyst", ("post",)),
    "fundamentals": AnalystSpec("Fundamentals analyst", ("statement", "filing", "insider", "estimate")),
}
ANALYST_REGISTRY = Registry("analyst", BUILT_IN_ANALYSTS)
