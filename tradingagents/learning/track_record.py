"""A policy's own record, as one line of a prompt."""

from datetime import datetime

import numpy as np

from tradingagents.domain.text import format_change
from tradingagents.memory.bank import MemoryBank

# Below this count, the 95% interval of a hit rate is wider than 20 points even for independent decisions.
_MIN_INFORMATIVE_COUNT = 100


def format_track_record(bank: MemoryBank, policy: str, as_of: datetime) -> str:
    """Return one line on the decisions of `policy` in `bank` that had settled by `as_of`, or "" if there are none."""
    results = bank.settled_results.get_results(policy, as_of)
    if not (count := len(results.hits)):
        return ""
    parts = [
        f"{results.hits.sum():,.0f} of {count:,} settled decisions were right ({results.hits.mean():.0%})",
        f"mean confidence {results.confidences.mean():.0%}",
    ]
    if not np.isnan(results.base_rates).all():
        parts.append(f"the base rate of the same actions was {np.nanmean(results.base_rates):.0%}")
    if not np.isnan(results.excess_returns).all():
        parts.append(f"BUYs and SELLs averaged {format_change(np.nanmean(results.excess_returns))} over the benchmark")
    caveat = " These are too few to tell skill from luck." if count < _MIN_INFORMATIVE_COUNT else ""
    return f"{'; '.join(parts)}.{caveat}"
