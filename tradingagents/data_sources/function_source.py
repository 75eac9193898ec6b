"""A user's function as a source of facts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import collapse_whitespace, strip_control_chars, truncate_text
from tradingagents.market_data.prices import PriceHistory

# Takes a ticker and the range (start, end], and returns items with `known_at`, `title`, `text` and `url`.
type FetchItems = Callable[[str, datetime, datetime], Iterable[Mapping[str, Any]]]

_MAX_REASON_CHARS = 200


@dataclass(frozen=True)
class FunctionSource:
    """The source called `name`, whose facts of `kind` are the items that `fetch` returns."""

    name: str
    kind: FactKind
    fetch: FetchItems

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        """Return the facts about `stock` with `known_at` in (`start`, `end`].

        Raises:
            UnavailableError: `fetch` raised an exception, or returned an invalid item.
        """
        try:
            facts = [self._create_fact(item, stock) for item in self.fetch(stock.ticker, start, end)]
        except Exception as error:
            reason = _clean_text(redact_text(f"{type(error).__name__}: {error}"))
            raise UnavailableError(f"it raised {truncate_text(reason, _MAX_REASON_CHARS)}") from error
        # The market cuts the facts too, but the source's status reports this count.
        return [fact for fact in facts if start < fact.known_at <= end]

    def _create_fact(self, item: Mapping[str, Any], stock: PriceHistory) -> Fact:
        known_at = item["known_at"]
        if type(known_at) is date:
            known_at = stock.exchange.get_next_midnight(known_at)
        if not isinstance(known_at, datetime) or known_at.utcoffset() is None:
            raise ValueError("known_at must be a date, or a datetime with a time zone")
        title, text, url = (_clean_text(item.get(key) or "") for key in ("title", "text", "url"))
        if not title and not text:
            raise ValueError("an item needs a title or a text")
        # Selection keeps the latest fact of each form first, so every source is represented.
        form = self.name if self.kind == "custom" else _clean_text(item.get("form") or "")
        instant = datetime.fromtimestamp(known_at.timestamp(), UTC)
        return Fact(self.kind, instant, title, text, self.name, form, url)


def _clean_text(text: str) -> str:
    return strip_control_chars(collapse_whitespace(text))
