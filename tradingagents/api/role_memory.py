"""One role's memory from Python."""

from collections.abc import Iterable

import pandas as pd

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.domain.inputs import DateLike
from tradingagents.domain.memory import parse_role
from tradingagents.learning.search import Match
from tradingagents.services.episode_frame import build_episode_frame
from tradingagents.services.memory import add_advice, get_memory_stats, remove_advice, search_memory


class FinancialSituationMemory(ApplicationClient):
    """The memory of the role `name`, under `config`: settings, overrides of them, or an application to share.

    Raises:
        InputError: The role is unknown, or the memory was indexed with another embedding model.
    """

    def __init__(self, name: str, config: ConfigOrApplication = None) -> None:
        self.role = parse_role(name)
        super().__init__(config)
        self.application.memory.check_index()

    def count(self) -> int:
        """Return the number of the role's memories."""
        return get_memory_stats(self.application).memories[self.role]

    def add_situations(
        self, situations_and_advice: Iterable[tuple[str, str]], known_at: DateLike | None = None
    ) -> list[str]:
        """Store (situation, advice) pairs, each once, and return their ids.

        No analysis or backtest that stands before `known_at` sees them. It is a day, which starts in UTC, or an
        instant with a time zone; the default is now.

        Raises:
            InputError: A text is empty or too long, or `known_at` is invalid.
        """
        return [note.id for note in add_advice(self.application, self.role, situations_and_advice, known_at).notes]

    def remove_advice(self, *ids: str) -> None:
        """Remove the advice with `ids`. Raises InputError, and removes nothing, if an id is unknown."""
        remove_advice(self.application, ids)

    def get_memories(self, current_situation: str, n_matches: int = 1, as_of: DateLike | None = None) -> list[Match]:
        """Return the `n_matches` memories that are nearest in meaning to `current_situation`, best first.

        With `as_of`, only those known by the end of that day in UTC, or by that instant if it has a time zone.
        """
        return search_memory(self.application, self.role, current_situation, n_matches, as_of)

    def to_frame(self, table: str = "episodes") -> pd.DataFrame:
        """Return a row for each episode and horizon, which all roles share. Raises InputError for another `table`."""
        return build_episode_frame(self.application, table)
