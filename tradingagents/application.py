"""The owner of every long-lived resource.

Each resource is imported where it is opened, so that a command loads only the libraries that it uses.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self, cast

from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.events import EventListener, ignore_event
from tradingagents.settings import Config, RunOptions, Settings, load_settings

if TYPE_CHECKING:
    from tradingagents.forecasting.base_rates import BaseRateModel
    from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
    from tradingagents.infrastructure.redis_connection import RedisConnection
    from tradingagents.infrastructure.storage import Database
    from tradingagents.llm.models import Models
    from tradingagents.llm.pool import ModelPool
    from tradingagents.market_data.market import Market
    from tradingagents.memory.bank import MemoryBank
    from tradingagents.memory.embedder import Embedder
    from tradingagents.portfolio.account import Account
    from tradingagents.portfolio.ledger import Ledger
    from tradingagents.run_context import RunContext
    from tradingagents.runs.analysis_store import RunStore

# A child application gets these from its parent, and opens its own stores.
_INHERITED_RESOURCES = ("market", "embedder", "model_pool", "rate_limiters", "redis")


class Application:
    """Opens stores, clients and caches on first use, shares them among jobs and threads, and closes them all.

    Args:
        config: Settings, or overrides of those in the environment.
        clock: Returns the current time, with a time zone.

    Raises:
        InputError: A setting is invalid.
    """

    def __init__(self, config: Config = None, *, clock: Callable[[], datetime] = lambda: datetime.now(UTC)) -> None:
        self.settings = load_settings(config)
        self.clock = clock
        self._parent: Application | None = None
        self._resources: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._exit_stack = ExitStack()
        self._base_rate_model: BaseRateModel | None = None
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close every resource that was opened. Further calls do nothing, and any other use raises an error."""
        self._is_closed = True
        self._resources.clear()
        self._base_rate_model = None
        self._exit_stack.close()

    def create_context(self, options: RunOptions | None = None, listener: EventListener = ignore_event) -> RunContext:
        """Return the context of a new job with `options`, whose events go to `listener`.

        Raises:
            InputError: An option is invalid.
        """
        from tradingagents.run_context import RunContext

        return RunContext(self.settings, options or RunOptions(), listener, self._read_clock)

    def create_child(self, settings: Settings, market: Market | None = None) -> Application:
        """Return an application with the stores of `settings`, which shares this one's clients. The caller closes it.

        Args:
            settings: Locates the child's memory, ledger and results.
            market: Replaces this application's market data in the child.
        """
        child = Application(settings, clock=self._read_clock)
        child._parent = self
        if market:
            child._resources["market"] = market
        return child

    def create_models(self, context: RunContext, settings: Settings | None = None) -> Models:
        """Return the models that `settings`, by default those of `context`, select, bound to the job's budget.

        Raises:
            InputError: A key or a model name is missing.
        """
        from tradingagents.llm.models import Models

        return Models(settings or context.settings, lambda: self.model_pool, context)

    def create_account(self, is_limited: bool = True) -> Account:
        """Return a view of the paper account for one job. `is_limited` applies the exposure and drawdown limits."""
        from tradingagents.market_data.quotes import MarketQuotes
        from tradingagents.portfolio.account import Account

        quotes = MarketQuotes(self.market.without_context())
        return Account(self.settings, self.ledger, quotes, is_limited, self._read_clock, self.redis)

    @property
    def market(self) -> Market:
        """Prices, facts, earnings and sectors, from the data directory or the vendors."""

        def open_market() -> Market:
            from tradingagents.data_sources.registry import open_sources
            from tradingagents.forecasting.volatility import compute_risk_table
            from tradingagents.market_data.market import Market

            prices, facts, context = open_sources(self.settings, self._exit_stack, lambda: self.redis)
            return Market(prices, facts, compute_risk_table, self.settings.benchmark_ticker, self._read_clock, context)

        return self._get_resource("market", open_market)

    @property
    def embedder(self) -> Embedder:
        """The embedding model."""
        from tradingagents.memory.embedder_factory import create_embedder

        return self._get_resource("embedder", lambda: create_embedder(self.settings, self.rate_limiters))

    @property
    def model_pool(self) -> ModelPool:
        """The language models' clients and their reply cache."""
        from tradingagents.llm.pool import ModelPool

        return self._get_resource(
            "model_pool", lambda: self._own(ModelPool(self.settings, self.redis, self.rate_limiters))
        )

    @property
    def rate_limiters(self) -> RateLimiterRegistry:
        """The rate limiters of the language and embedding models. Those of the vendors belong to `market`."""
        from tradingagents.infrastructure.rate_limits import RateLimiterRegistry

        return self._get_resource("rate_limiters", RateLimiterRegistry)

    @property
    def redis(self) -> RedisConnection | None:
        """The connection to `redis_url`, or None. The first use raises TradingAgentsError if Redis is down."""
        if not (url := self.settings.redis_url):
            return None
        from tradingagents.infrastructure.redis_connection import RedisConnection

        return self._get_resource("redis", lambda: self._own(RedisConnection(url)))

    @property
    def memory_database(self) -> Database:
        """The memory's SQLite file, which is created if it is missing."""

        def open_database() -> Database:
            from tradingagents.infrastructure.storage import Database
            from tradingagents.infrastructure.storage.legacy_permissions import restrict_legacy_files
            from tradingagents.memory.schema import MIGRATIONS

            restrict_legacy_files(self.settings)
            return self._own(Database(self.settings.memory_path / "memory.sqlite", MIGRATIONS))

        return self._get_resource("memory_database", open_database)

    @property
    def memory(self) -> MemoryBank:
        """The memory's records and index. Call its `check_index` before a job uses the vectors."""
        from tradingagents.memory.bank import MemoryBank

        return self._get_resource(
            "memory", lambda: self._own(MemoryBank(self.memory_database, self.embedder, self.settings))
        )

    @property
    def ledger(self) -> Ledger:
        """The paper account's ledger, which is created if it is missing."""

        def open_ledger() -> Ledger:
            from tradingagents.portfolio.ledger import Ledger

            ledger = Ledger(self.settings.account_path, self._read_clock)
            self._own(ledger.database)
            return ledger

        return self._get_resource("ledger", open_ledger)

    @property
    def run_store(self) -> RunStore:
        """The saved analyses."""
        from tradingagents.runs.analysis_store import RunStore

        return RunStore(self.settings.results_path)

    def get_base_rate_model(self) -> BaseRateModel:
        """Return the base-rate model of the memory's current episodes. It is rebuilt after they change."""
        from tradingagents.forecasting.base_rates import BaseRateModel

        pool, model = self.memory.episodes.get_pool(), self._base_rate_model
        if model is None or model.source_pool is not pool:
            model = self._base_rate_model = BaseRateModel(pool, self.settings.use_lessons, self.settings.placebo_seed)
        return model

    def has_memory(self) -> bool:
        """Return whether the memory database exists."""
        return (self.settings.memory_path / "memory.sqlite").exists()

    def check_memory_directory(self, *, is_required: bool = False) -> None:
        """Raise InputError if there is no memory, and either `memory_dir` is set or `is_required` is true."""
        if (is_required or self.settings.memory_dir) and not self.has_memory():
            raise InputError(
                f"There is no memory in {self.settings.memory_path}. Check the path, or run: tradingagents memory build"
            )

    @contextmanager
    def use_existing_memory(self) -> Generator[Application]:
        """Yield this application or, if its home has no memory, a child with an empty temporary one.

        Raises:
            InputError: `memory_dir` is set and holds no memory.
        """
        self.check_memory_directory()
        if self.has_memory():
            yield self
            return
        with (
            TemporaryDirectory(ignore_cleanup_errors=True) as directory,
            self.create_child(self.settings.with_changes(memory_dir=Path(directory), chroma_url=None)) as child,
        ):
            yield child

    def _read_clock(self) -> datetime:
        return self.clock()

    def _own[T](self, resource: T) -> T:
        self._exit_stack.enter_context(closing(cast(Any, resource)))
        return resource

    def _get_resource[T](self, name: str, open_resource: Callable[[], T]) -> T:
        if self._is_closed:
            raise TradingAgentsError("The application is closed.")
        if name not in self._resources and self._parent and name in _INHERITED_RESOURCES:
            return cast(T, getattr(self._parent, name))
        with self._locks[name]:
            if name not in self._resources:
                self._resources[name] = open_resource()
            return cast(T, self._resources[name])
