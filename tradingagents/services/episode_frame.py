"""The memory's episodes as a DataFrame."""

from dataclasses import astuple, fields

import pandas as pd

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import Outcome


def build_episode_frame(application: Application, table: str = "episodes") -> pd.DataFrame:
    """Return a row for each episode and horizon in the memory of `application`. Returns are fractions.

    An episode without an outcome has one row, whose outcome columns are missing values.

    Raises:
        InputError: `table` is not "episodes", or `memory_dir` is set and holds no memory.
    """
    if table != "episodes":
        raise InputError(f"The memory's only table is 'episodes', not {table!r}.")
    outcome_columns = [field.name for field in fields(Outcome)]
    with application.use_existing_memory() as reader:
        rows = [
            (episode.ticker, episode.date, episode.situation.description, *values)
            for episode in reader.memory.episodes
            for values in [*map(astuple, episode.outcomes)] or [(None,) * len(outcome_columns)]
        ]
    frame = pd.DataFrame(rows, columns=["ticker", "date", "situation", *outcome_columns])
    frame = frame.astype({"date": "datetime64[s]", "excess_return": float})
    return frame.sort_values(["ticker", "date", "horizon"], ignore_index=True)
