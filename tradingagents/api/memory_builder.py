"""Memory builds from Python."""

import warnings
from collections.abc import Iterable

import pandas as pd

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.domain.events import EventListener, ignore_event
from tradingagents.domain.inputs import DateLike
from tradingagents.domain.memory import MEMORY_ROLES
from tradingagents.learning.builder import DEFAULT_TICKERS, BuildResult
from tradingagents.services.episode_frame import build_episode_frame
from tradingagents.services.memory_build import Horizons, build_memory


class HistoricalMemoryBuilder(ApplicationClient):
    """Seeds the memory of `config` from history, and sends progress events to `listener`."""

    def __init__(self, config: ConfigOrApplication = None, listener: EventListener = ignore_event) -> None:
        super().__init__(config)
        self.context = self.application.create_context(listener=listener)

    def build(
        self,
        tickers: str | Iterable[str] = DEFAULT_TICKERS,
        start: DateLike | None = None,
        end: DateLike | None = None,
        horizons: Horizons = None,
        interval: int | None = None,
        preset: str | None = None,
    ) -> BuildResult:
        """Sample past dates, and return the counts. `services.memory_build.build_memory` describes the arguments.

        Raises:
            InputError: An argument is invalid, or no sample could be built.
        """
        return build_memory(self.application, self.context, tickers, start, end, horizons, interval, preset).build

    def populate_agent_memories(
        self,
        tickers: str | Iterable[str] = DEFAULT_TICKERS,
        start_date: DateLike | None = None,
        end_date: DateLike | None = None,
        lookforward_days: Horizons = None,
        interval_days: int | None = None,
    ) -> dict[str, FinancialSituationMemory]:
        """Call `build` with the same arguments, and return each role's memory. A ticker that fails gives a warning."""
        result = self.build(tickers, start_date, end_date, lookforward_days, interval_days)
        for ticker, error in result.failures.items():
            warnings.warn(f"{ticker} was left out of the memory: {error}", stacklevel=2)
        return {role: FinancialSituationMemory(role, self.application) for role in MEMORY_ROLES}

    def to_frame(self, table: str = "episodes") -> pd.DataFrame:
        """Return a row for each episode and horizon, which all roles share. Raises InputError for another `table`."""
        return build_episode_frame(self.application, table)
