"""The results of settled decisions as arrays, for the track record."""

import threading
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.memory.decisions import DecisionStore


class SettledResults(NamedTuple):
    """One array element for each settlement. A missing value is NaN.

    Attributes:
        hits: 1 if the decision was right, otherwise 0.
        confidences: The decision's confidence.
        base_rates: The forecast's probability that it is right.
        excess_returns: The fractional excess return in the direction of the action.
    """

    hits: Floats
    confidences: Floats
    base_rates: Floats
    excess_returns: Floats


class SettledResultCache:
    """Reads each settlement of `decisions` once. Thread-safe."""

    def __init__(self, decisions: DecisionStore) -> None:
        self._decisions = decisions
        self._lock = threading.Lock()
        # By policy, a row for each settlement: `known_at`, then the fields of SettledResults.
        self._results: dict[str, Floats] = defaultdict(lambda: np.empty((0, 1 + len(SettledResults._fields))))
        self._last_row_id = 0

    def get_results(self, policy: str, as_of: datetime) -> SettledResults:
        """Return the results of `policy` that are known at `as_of`, except those that include an entry gap."""
        with self._lock:
            new_rows = defaultdict(list)
            for row_id, settlement in self._decisions.list_settlements_after(self._last_row_id):
                self._last_row_id = row_id
                if settlement and not settlement.includes_entry_gap:
                    recorded = settlement.recorded
                    new_rows[recorded.policy].append(
                        (
                            to_seconds(settlement.known_at),
                            settlement.was_right,
                            recorded.decision.confidence,
                            recorded.base_rate,
                            settlement.action_excess_return,
                        )
                    )
            for name, rows in new_rows.items():
                self._results[name] = np.concatenate([self._results[name], np.array(rows, dtype=float)])
            table = self._results[policy]
        return SettledResults(*table[table[:, 0] <= to_seconds(as_of), 1:].T)
