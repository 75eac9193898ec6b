"""Recent articles from Yahoo's feed of a ticker. It has no date filter, so older ones come only from the archive."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import AwareDatetime, TypeAdapter

from tradingagents.data_sources.archive import FetchResult
from tradingagents.data_sources.articles import require_list, to_plain_text
from tradingagents.data_sources.yahoo.connection import YahooConnection, translate_yahoo_errors
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.http import translate_response_errors
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.prices import PriceHistory

_MAX_ARTICLE_AGE = timedelta(days=14)
_MAX_ARTICLES = 100
_MAX_LISTINGS = 20
_TIMESTAMP_ADAPTER: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)
_LEGAL_SUFFIX = re.compile(
    r",? (?:inc|corp|corporation|co|company|group|holdings?|ltd|limited|plc|ag|se|sa|s\.a|nv|n\.v)\b.*", re.IGNORECASE
)


class YahooNews:
    """Articles with summaries through `connection`, limited by `rate_limiters`. `clock` returns the current time."""

    name = "Yahoo"
    kind: FactKind = "news"

    def __init__(
        self,
        connection: YahooConnection,
        rate_limiters: RateLimiterRegistry,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._connection = connection
        self._clock = clock
        self._retry_policy = connection.create_retry_policy(rate_limiters)

    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return Yahoo's symbol for `stock`."""
        return list_ticker_spellings(stock.ticker)[0]

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Iterator[FetchResult]:
        """Yield the latest articles about the company of `stock`, or nothing if `end` is at least 14 days ago.

        An article counts if it is tagged with a listing of the company, or has no tags and names it in its title.

        Raises:
            UnavailableError: A request failed, or no article is about the company.
        """
        now, symbol = self._clock(), self.get_archive_key(stock)
        if end <= now - _MAX_ARTICLE_AGE:
            return
        items = self._retry_policy.call_with_retries(lambda: self._fetch_feed(symbol))
        with translate_response_errors(self.name):
            articles = [(_parse_article(item["content"]), _parse_tags(item["content"])) for item in items]
        symbols = {symbol}
        if stock.name and any(tags and symbol not in tags for _, tags in articles):
            symbols |= self._fetch_company_symbols(stock.name)
        facts = [fact for fact, tags in articles if (tags & symbols if tags else _has_name(fact.title, stock.name))]
        if not facts:
            raise UnavailableError(f"Yahoo lists no stories about {symbol}")
        # Only the latest articles are listed, so coverage starts at the oldest one.
        oldest_time = min(fact.known_at for fact, _ in articles)
        yield FetchResult(facts, min(max(oldest_time, now - _MAX_ARTICLE_AGE), now), now, is_oldest=True)

    def _fetch_feed(self, symbol: str) -> list[Any]:
        import yfinance

        with translate_yahoo_errors():
            ticker = yfinance.Ticker(symbol, session=self._connection.get_session())
            return list(ticker.get_news(count=_MAX_ARTICLES, tab="all"))

    def _fetch_company_symbols(self, name: str) -> set[str]:
        """Return the share classes and foreign listings of the company `name`, or none if the search fails."""
        query = {"q": name, "quotesCount": _MAX_LISTINGS, "newsCount": 0}
        try:
            body = self._retry_policy.call_with_retries(lambda: self._connection.get_json("/v1/finance/search", query))
            with translate_response_errors(self.name):
                return {quote["symbol"] for quote in require_list(body["quotes"]) if quote.get("longname") == name}
        except UnavailableError:
            return set()


def _has_name(title: str, company_name: str) -> bool:
    name = _LEGAL_SUFFIX.sub("", company_name).removeprefix("The ")
    return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", title))


def _parse_tags(content: dict[str, Any]) -> set[str]:
    return {tag["symbol"] for tag in content["finance"]["stockTickers"]}


def _parse_article(content: dict[str, Any]) -> Fact:
    # Only the latest wording is served, and displayTime is later than pubDate after an update.
    timestamps = [content[field] for field in ("pubDate", "displayTime") if content.get(field)]
    return Fact(
        "news",
        max(map(_TIMESTAMP_ADAPTER.validate_python, timestamps)).astimezone(UTC),
        to_plain_text(content["title"]),
        to_plain_text(content.get("summary")),
        to_plain_text((content.get("provider") or {}).get("displayName")) or YahooNews.name,
        url=collapse_whitespace((content.get("canonicalUrl") or {}).get("url") or ""),
    )
