"""The input and the output of a policy factory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date

from tradingagents.application import Application
from tradingagents.domain.decision import Policy
from tradingagents.domain.market import FactKind
from tradingagents.engine.step import Engine
from tradingagents.learning.reflection import Reflector
from tradingagents.llm.models import Models
from tradingagents.run_context import RunContext
from tradingagents.settings import Settings


@dataclass(frozen=True)
class PolicyRequest:
    """The arguments of a policy factory.

    Attributes:
        name: The policy's name in the registry.
        application: Creates the models.
        context: The job that the policy belongs to.
        settings: The job's settings, which a factory may override.
        ticker_count: The number of tickers that share the account.
        training_days: The trading days before a backtest's start that a policy may train on.
    """

    name: str
    application: Application
    context: RunContext
    settings: Settings
    ticker_count: int = 1
    training_days: int = 0

    def create_models(self, settings: Settings) -> Models:
        """Return the models that `settings` select, on the job's budget. Raises InputError for a bad setup."""
        return self.application.create_models(self.context, settings)


@dataclass(frozen=True)
class PolicySpec:
    """A policy with everything that the engine needs to run it.

    Attributes:
        settings: The settings that it runs under.
        policy: Makes the decisions.
        reflector: Writes its reflections.
        models: The models that both use.
        feeds: The kinds of fact that its briefings contain.
        training_days: The trading days that it trains on before a backtest's start.
        identity: A digest of anything but the settings that determines its results.
        check_start: Raises InputError if a backtest must not start on a date.
        lookback_bars: If set, its briefings have only indicators and the latest bars, and it reads no earlier bar.
    """

    settings: Settings
    policy: Policy
    reflector: Reflector
    models: Models
    feeds: Collection[FactKind] = ()
    training_days: int = 0
    identity: str | None = None
    check_start: Callable[[date], None] | None = None
    lookback_bars: int | None = None

    def create_engine(self, application: Application, context: RunContext) -> Engine:
        """Return an engine that runs this policy for the job `context`, on the stores of `application`."""
        stores = application.settings
        settings = self.settings.with_changes(memory_dir=stores.memory_dir, account_file=stores.account_file)
        return Engine(application, context, settings, self.policy, self.reflector, self.feeds, self.lookback_bars)
