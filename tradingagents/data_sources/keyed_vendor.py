"""The base class of vendors that authenticate with API keys."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime

from tradingagents.data_sources.archive import FetchResult
from tradingagents.domain.market import FactKind
from tradingagents.infrastructure.http import VendorClient
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.market_data.prices import PriceHistory


class KeyedVendor(ABC):
    """A vendor of facts. To add one, subclass this and add the subclass to `vendors.KEYED_VENDORS`.

    Args:
        keys: The values of `variables`, in the same order.
        rate_limiters: Supplies the limiter of the host and keys.
        url: Replaces `default_url`.

    Attributes:
        name: The vendor's display name, which is also part of its archive key.
        kind: The kind of its facts.
        variables: The environment variables that contain its keys.
        default_url: Its base address.
        requests_per_second: Its rate limit.
    """

    name: str
    kind: FactKind
    variables: tuple[str, ...]
    default_url: str
    requests_per_second: float

    def __init__(self, *keys: str, rate_limiters: RateLimiterRegistry, url: str | None = None) -> None:
        self._keys = keys
        self._url = url or self.default_url
        self._rate_limiter = rate_limiters.get_limiter(self._url, ":".join(keys), self.requests_per_second)
        self._client = VendorClient(self.name, self._rate_limiter, self._build_headers())

    @abstractmethod
    def get_archive_key(self, stock: PriceHistory) -> str:
        """Return the key under which the facts of `stock` are archived."""

    @abstractmethod
    def fetch_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Iterator[FetchResult]:
        """Yield the facts of `stock` in (start, end], page by page. Raises UnavailableError if a request fails."""

    def close(self) -> None:
        """Close the vendor's connections."""
        self._client.close()

    def _build_headers(self) -> dict[str, str]:
        return {}
