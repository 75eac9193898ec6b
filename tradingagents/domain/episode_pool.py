"""Past episodes as arrays, and an exact nearest-neighbour search over their features."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tradingagents.domain.condition_sums import ConditionSums, compute_method_digest, sum_by_condition
from tradingagents.domain.drift import compute_drift
from tradingagents.domain.inputs import SECONDS_PER_DAY
from tradingagents.domain.state import States

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class HorizonOutcomes:
    """One horizon's outcomes, by pool row.

    Attributes:
        known_at: Epoch seconds, or `NEVER` for an episode without this outcome.
        returns: Log returns, in units of the episode's usual move.
        drawdowns: Log drawdowns, in the same units.
        sigmas: That usual move.
        release_shares: The fraction of its variance that is due to earnings releases.
    """

    known_at: Ints
    returns: Floats
    drawdowns: Floats
    sigmas: Floats
    release_shares: Floats


@dataclass(frozen=True, eq=False)
class EpisodePool:
    """All episodes as arrays, ordered by date and ticker, so that no result depends on the insertion order.

    Attributes:
        ids: The database id of each row.
        tickers: The ticker code of each row.
        days: The date of each row, in days since 1970.
        features: Shape (feature count, row count).
        variables: The values that conditions test, with shape (variable count, row count).
        first_known_at: When each row's first outcome became known, in epoch seconds.
        outcomes: The outcomes, by horizon in days.
        ticker_codes: The code of each ticker.
        source_rows: In a placebo pool, the row from which each row's outcome was drawn, by horizon. Otherwise empty.
    """

    ids: Ints
    tickers: Ints
    days: Ints
    features: NDArray[np.float32]
    variables: NDArray[np.float32]
    first_known_at: Ints
    outcomes: dict[int, HorizonOutcomes]
    ticker_codes: dict[str, int]
    source_rows: dict[int, Ints] = field(default_factory=dict)
    _condition_sums: dict[int, ConditionSums | None] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_rows(cls, episodes: Sequence[Any], outcomes: Sequence[Any]) -> EpisodePool:
        """Return the pool of database rows, in any order.

        Args:
            episodes: Rows of (id, ticker, date, state).
            outcomes: Rows of (episode id, horizon, known_at, total_return, drawdown).
        """
        if not outcomes:
            empty = np.zeros(0, np.int64)
            matrix = np.zeros((0, 0), np.float32)
            return cls(empty, empty, empty, matrix, matrix, empty, {}, {})
        episode_ids, ticker_names, dates, states = zip(*episodes, strict=True)
        codes = {ticker: code for code, ticker in enumerate(sorted(set(ticker_names)))}
        tickers = np.array([codes[ticker] for ticker in ticker_names])
        days = np.array(dates, dtype="datetime64[D]").astype(np.int64)
        order = np.lexsort((tickers, days))
        ids = np.array(episode_ids)[order]
        state = States.from_bytes([states[index] for index in order.tolist()])
        row_by_id = np.zeros(ids.max() + 1, np.int64)
        row_by_id[ids] = np.arange(len(ids))

        table = np.array(outcomes, dtype=np.float64)
        results = {}
        for horizon in np.unique(table[:, 1]).astype(int).tolist():
            episode, _, known_at, total_return, drawdown = table[table[:, 1] == horizon].T
            rows = row_by_id[episode.astype(np.int64)]
            sigmas, release_shares = state.compute_scales(horizon)
            horizon_outcomes = results[horizon] = HorizonOutcomes(
                np.full(len(ids), NEVER), np.zeros(len(ids)), np.zeros(len(ids)), sigmas, release_shares
            )
            horizon_outcomes.known_at[rows] = known_at
            horizon_outcomes.returns[rows] = np.log1p(total_return) / sigmas[rows]
            horizon_outcomes.drawdowns[rows] = np.log1p(drawdown) / sigmas[rows]
        first_known_at = np.minimum.reduce([horizon_outcomes.known_at for horizon_outcomes in results.values()])
        return cls(ids, tickers[order], days[order], state.features, state.variables, first_known_at, results, codes)

    @cached_property
    def has_variables(self) -> NDArray[np.bool_]:
        """Per row, whether it has the values that conditions test. An episode of format 1 has none until a rebuild."""
        return np.asarray(np.isfinite(self.variables).any(axis=0))

    def compute_residuals(self, horizon: int) -> Floats:
        """Return each row's standardised return over `horizon` calendar days, less the prior's drift."""
        outcomes = self.outcomes[horizon]
        return outcomes.returns - compute_drift(outcomes.sigmas, horizon) / outcomes.sigmas

    def get_condition_sums(self, horizon: int) -> ConditionSums | None:
        """Return the sums of the outcomes over `horizon` calendar days, or None if none has variables."""
        if horizon not in self._condition_sums:
            self._condition_sums[horizon] = self._sum_outcomes(horizon)
        return self._condition_sums[horizon]

    def _sum_outcomes(self, horizon: int) -> ConditionSums | None:
        outcomes = self.outcomes.get(horizon)
        if outcomes is None or not len(rows := np.flatnonzero((outcomes.known_at != NEVER) & self.has_variables)):
            return None
        days, known_at = self.days[rows], outcomes.known_at[rows]
        residuals, sigmas = self.compute_residuals(horizon)[rows], outcomes.sigmas[rows]
        return sum_by_condition(horizon, self.variables[:, rows], days, known_at, residuals, sigmas)

    def to_bytes(self) -> bytes:
        """Return the pool as an NPZ archive, with the sums of its conditions, which are slow to compute."""
        arrays: list[Any] = [self.ids, self.tickers, self.days, self.features, self.variables, self.first_known_at]
        arrays += [np.array(list(self.ticker_codes)), np.array(list(self.outcomes))]
        arrays += [getattr(outcomes, part.name) for outcomes in self.outcomes.values() for part in fields(outcomes)]
        named_arrays = {
            key: getattr(sums, name)
            for horizon in self.outcomes
            if (sums := self.get_condition_sums(horizon))
            for name, key in _list_sum_keys(horizon).items()
        }
        buffer = io.BytesIO()
        np.savez(buffer, *arrays, **named_arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> EpisodePool:
        """Return the pool that `to_bytes` serialized as `content`."""
        archive = np.load(io.BytesIO(content), allow_pickle=False)
        arrays = [archive[key] for key in archive if key.startswith("arr_")]
        ids, tickers, days, features, variables, first_known_at, ticker_names, horizons, *outcome_arrays = arrays
        count = len(fields(HorizonOutcomes))
        results = {
            horizon: HorizonOutcomes(*outcome_arrays[count * index : count * (index + 1)])
            for index, horizon in enumerate(horizons.tolist())
        }
        codes = {ticker: code for code, ticker in enumerate(ticker_names.tolist())}
        pool = cls(ids, tickers, days, features, variables, first_known_at, results, codes)
        for horizon in results:
            if (keys := _list_sum_keys(horizon))["blocks"] in archive:
                pool._condition_sums[horizon] = ConditionSums(**{name: archive[key] for name, key in keys.items()})
        return pool

    def find_nearest(self, features: Sequence[float], until: int, count: int) -> Ints:
        """Return the rows of the `count` episodes nearest to `features` by Euclidean distance, nearest first.

        Only episodes with an outcome known at `until`, in epoch seconds, are searched. Ties keep the pool's order.
        """
        end = int(np.searchsorted(self.days, until // SECONDS_PER_DAY, side="right"))
        is_unknown = self.first_known_at[:end] > until
        count = min(count, end - int(np.count_nonzero(is_unknown)))
        if count == 0:
            return np.zeros(0, np.int64)
        # Feature by feature: a matrix product may round differently as later episodes are added.
        distance, difference = np.zeros((2, end), np.float32)
        for column, value in zip(self.features, features, strict=True):
            np.subtract(column[:end], np.float32(value), out=difference)
            difference *= difference
            distance += difference
        distance[is_unknown] = np.inf
        candidate_rows = np.flatnonzero(distance <= np.partition(distance, count - 1)[count - 1])
        return candidate_rows[np.argsort(distance[candidate_rows], kind="stable")[:count]]


def _list_sum_keys(horizon: int) -> dict[str, str]:
    return {part.name: f"{compute_method_digest()}_{horizon}_{part.name}" for part in fields(ConditionSums)}


EMPTY_POOL = EpisodePool.from_rows((), ())
