"""Timestamped Benzinga news from Alpaca."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import AwareDatetime, TypeAdapter

from tradingagents.data_sources.archive import FetchResult
from tradingagents.data_sources.articles import get_coin_symbol, require_list, to_plain_text
from tradingagents.data_sources.keyed_vendor import KeyedVendor
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.inputs import list_ticker_spellings
from tradingagents.domain.market import Fact, FactKind
from tradingagents.domain.text import collapse_whitespace
from tradingagents.infrastructure.http import translate_auth_errors, translate_response_errors
from tradingagents.market_data.prices import PriceHistory

_EARLIEST_NEWS_TIME = datetime(2015, 1, 1, tzinfo=UTC)
_PAGE_SIZE = 50
_TIMESTAMP_ADAPTER: TypeAdapter[datetime] = TypeAdapter(AwareDatetime)


class AlpacaNews(KeyedVendor):
    """News about US listings and crypto, from 2015."""

    name = "Alpaca"
    kind: FactKind = "news"
    variables = ("APCA_API_KEY_ID", "APCA_API_SECRET_KEY")
    default_url = "https://data.alpaca.markets"
    requests_per_second = 3  # The free plan allows 200 per minute.

    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return Alpaca's symbol for `stock`. Raises UnavailableError if Alpaca does not cover it."""
        coin = get_coin_symbol(stock)
        return f"{coin}USD" if coin else list_ticker_spellings(stock.ticker)[-1]

    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Iterator[FetchResult]:
        """Yield the articles about `stock` in (start, end], oldest page first.

        Raises:
            UnavailableError: A request failed, or the vendor does not cover `stock`.
        """
        start = max(start, _EARLIEST_NEWS_TIME)
        if start >= end:
            return
        query = {
            "symbols": self.get_archive_key(stock),
            "start": f"{start.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "end": f"{end.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "sort": "asc",
            "limit": _PAGE_SIZE,
        }
        seen_tokens: set[str] = set()
        while True:
            with translate_auth_errors(*self.variables):
                body = self._client.get_json(f"{self._url}/v1beta1/news", query)
            with translate_response_errors(self.name):
                facts = [_parse_article(item) for item in require_list(body["news"])]
                token = str(body.get("next_page_token") or "")
            if not token:
                yield FetchResult(facts, start, end)
                return
            if token in seen_tokens:
                raise UnavailableError(f"{self.name} sent the same page twice")
            if facts:  # The next page can have more articles from the last second of this page.
                yield FetchResult(facts, start, min(facts[-1].known_at - timedelta(seconds=1), end))
            seen_tokens.add(token)
            query["page_token"] = token

    def _build_headers(self) -> dict[str, str]:
        return dict(zip(("APCA-API-KEY-ID", "APCA-API-SECRET-KEY"), self._keys, strict=True))


def _parse_article(item: dict[str, Any]) -> Fact:
    # Alpaca serves only the latest revision, so known_at is the time of the last edit.
    known_at = max(_TIMESTAMP_ADAPTER.validate_python(item[field]) for field in ("created_at", "updated_at"))
    return Fact(
        "news",
        known_at.astimezone(UTC),
        to_plain_text(item["headline"]),
        to_plain_text(item.get("summary")),
        to_plain_text(item.get("source")) or AlpacaNews.name,
        url=collapse_whitespace(item.get("url") or ""),
    )
