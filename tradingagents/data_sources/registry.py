"""Selects the sources of market data: the data directory or else the vendors, and those that a user registers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from tradingagents.data_sources.files.directory import DirectoryFacts, DirectoryPrices
from tradingagents.data_sources.files.directory_context import DirectoryContext
from tradingagents.data_sources.files.subdirectories import FACT_DIRECTORIES
from tradingagents.domain.registry import Registry
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.market_data.sources import ContextSource, FactSource, PriceSource
from tradingagents.settings import Settings


@dataclass(frozen=True)
class FactSources:
    """One application's fact sources. Iteration follows the registry, so a registration applies at once.

    Attributes:
        opened: The built-in sources, which hold the application's files and clients.
    """

    opened: Sequence[FactSource]

    def __iter__(self) -> Iterator[FactSource]:
        return (source for select in FACT_SOURCE_REGISTRY.get_entries().values() for source in select(self))


# Each entry returns its sources for one application.
FACT_SOURCE_REGISTRY: Registry[Callable[[FactSources], Sequence[FactSource]]] = Registry(
    "data source", {"built-in": lambda sources: sources.opened}
)


def open_sources(
    settings: Settings, exit_stack: ExitStack, get_redis: Callable[[], RedisConnection | None]
) -> tuple[PriceSource, FactSources, ContextSource]:
    """Return the sources of prices, facts and context that `settings` select, with the registered fact sources.

    Args:
        settings: The data directory, or the vendors' keys and addresses.
        exit_stack: Receives every resource that must be closed.
        get_redis: Returns the connection through which processes share rate limits, if there is one.

    Raises:
        InputError: `data_dir` does not exist.
    """
    if root := settings.data_dir:
        directory_prices = DirectoryPrices(root, settings.cache_path / "prices")
        directory_facts = [DirectoryFacts(root, kind) for kind in FACT_DIRECTORIES]
        return directory_prices, FactSources(directory_facts), DirectoryContext(root)
    from tradingagents.data_sources.vendors import create_vendor_sources

    prices, facts, context = create_vendor_sources(settings, exit_stack, get_redis())
    return prices, FactSources(facts), context
