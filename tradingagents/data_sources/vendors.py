"""The registry of vendors, which are used when `data_dir` is not set."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime

from tradingagents.data_sources.alpaca import AlpacaNews
from tradingagents.data_sources.alpha_vantage import AlphaVantageNews
from tradingagents.data_sources.archive import Archive, ArchivedSource
from tradingagents.data_sources.edgar.client import EdgarClient
from tradingagents.data_sources.edgar.context import EdgarContext
from tradingagents.data_sources.edgar.sources import create_edgar_sources
from tradingagents.data_sources.errors import NotConfiguredError
from tradingagents.data_sources.fred import FredMacro
from tradingagents.data_sources.keyed_vendor import KeyedVendor
from tradingagents.data_sources.live_source import LiveSource
from tradingagents.data_sources.reddit import RedditPosts
from tradingagents.data_sources.vendor_context import VendorContext
from tradingagents.data_sources.yahoo.connection import YahooConnection
from tradingagents.data_sources.yahoo.context import YahooContext
from tradingagents.data_sources.yahoo.expectations import YahooEstimates, YahooImpliedMove
from tradingagents.data_sources.yahoo.news import YahooNews
from tradingagents.data_sources.yahoo.prices import YahooPrices
from tradingagents.domain.errors import UnavailableError
from tradingagents.domain.market import Fact, FactKind
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.market_data.prices import PriceHistory
from tradingagents.market_data.sources import FactSource, PriceSource
from tradingagents.settings import Settings, get_env_name
from tradingagents.settings.credentials import Destination, KeyAddressError

# By the vendor's name in the `vendor_urls` setting.
KEYED_VENDORS: dict[str, type[KeyedVendor]] = {
    "alpaca": AlpacaNews,
    "alpha_vantage": AlphaVantageNews,
    "reddit": RedditPosts,
    "fred": FredMacro,
}
# Checked before any request, because HTTP libraries quote an invalid header value in their errors.
_KEY_PATTERN = re.compile("[!-~]+")


@dataclass(frozen=True)
class _UnavailableSource:
    name: str
    kind: FactKind
    error_type: type[UnavailableError]
    reason: str

    def get_facts(self, stock: PriceHistory, start: datetime, end: datetime) -> Sequence[Fact]:
        raise self.error_type(self.reason)


def create_vendor_sources(
    settings: Settings, exit_stack: ExitStack, redis: RedisConnection | None
) -> tuple[PriceSource, list[FactSource], VendorContext]:
    """Return the sources of prices, facts and context. A fact source without a usable key raises UnavailableError.

    Args:
        settings: The vendors' keys and addresses, and the cache directory.
        exit_stack: Receives the archive and every client.
        redis: Shares the rate limits among processes, if given.
    """
    rate_limiters = RateLimiterRegistry(redis)
    archive = exit_stack.enter_context(closing(Archive(settings.cache_path)))
    yahoo = YahooConnection(settings.cache_path / "yahoo", url=settings.vendor_urls.get("yahoo"))
    exit_stack.callback(yahoo.close)
    sources: list[FactSource] = [
        ArchivedSource(YahooNews(yahoo, rate_limiters), archive, is_provisional=True),
        LiveSource(YahooEstimates(yahoo, rate_limiters), archive),
        LiveSource(YahooImpliedMove(yahoo, rate_limiters), archive),
    ]
    release_fallback = None
    for name, vendor_type in KEYED_VENDORS.items():
        destination = Destination(name, settings.vendor_urls.get(name), get_env_name("vendor_urls"))
        try:
            keys = _read_keys(settings, vendor_type.variables, destination)
        except UnavailableError as error:
            sources.append(_UnavailableSource(vendor_type.name, vendor_type.kind, type(error), str(error)))
        else:
            vendor = vendor_type(*keys, rate_limiters=rate_limiters, url=destination.url)
            exit_stack.callback(vendor.close)
            sources.append(ArchivedSource(vendor, archive, is_provisional=True))
            if isinstance(vendor, AlphaVantageNews):
                release_fallback = vendor
    edgar = exit_stack.enter_context(closing(EdgarClient(settings, rate_limiters)))
    prices = YahooPrices(yahoo, rate_limiters)
    context = VendorContext(archive, prices, YahooContext(yahoo, rate_limiters), EdgarContext(edgar), release_fallback)
    return prices, [*sources, *create_edgar_sources(edgar, archive)], context


def _read_keys(settings: Settings, variables: Sequence[str], destination: Destination) -> list[str]:
    try:
        secrets = {variable: settings.credentials.get_key(variable, destination) for variable in variables}
    except KeyAddressError as error:
        raise UnavailableError(str(error).rstrip(".")) from None
    keys = {variable: secret.get_secret_value() if secret else "" for variable, secret in secrets.items()}
    if missing := [variable for variable, key in keys.items() if not key]:
        raise NotConfiguredError(f"{' and '.join(missing)} {'is' if len(missing) == 1 else 'are'} not set")
    if malformed := [variable for variable, key in keys.items() if not _KEY_PATTERN.fullmatch(key)]:
        raise UnavailableError(f"{malformed[0]} has a character that no key has")
    return list(keys.values())
