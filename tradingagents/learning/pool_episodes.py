"""Loads the episodes of a pool's rows, with the outcomes that the pool gives them."""

from dataclasses import replace

from tradingagents.domain.arrays import Ints
from tradingagents.domain.episode_pool import EpisodePool
from tradingagents.domain.market import Outcome
from tradingagents.domain.memory import Episode
from tradingagents.forecasting.placebo import rescale_outcome
from tradingagents.memory.bank import MemoryBank


def load_pool_episodes(bank: MemoryBank, pool: EpisodePool, rows: Ints) -> list[Episode]:
    """Return the episodes in `bank` at `rows` of `pool`. A placebo pool replaces their outcomes with its draws."""
    episodes = bank.episodes.get_by_ids(pool.ids[rows].tolist())
    if not pool.source_rows:
        return list(episodes.values())
    row_by_id = dict(zip(pool.ids[rows].tolist(), rows.tolist(), strict=True))
    sources = bank.episodes.get_by_ids(
        sorted({source_id for drawn in pool.source_rows.values() for source_id in pool.ids[drawn[rows]].tolist()})
    )

    def get_placebo_outcome(row: int, outcome: Outcome) -> Outcome:
        source_row, sigmas = pool.source_rows[outcome.horizon][row], pool.outcomes[outcome.horizon].sigmas
        (drawn,) = (item for item in sources[int(pool.ids[source_row])].outcomes if item.horizon == outcome.horizon)
        return replace(rescale_outcome(drawn, float(sigmas[row] / sigmas[source_row])), known_at=outcome.known_at)

    return [
        replace(episode, outcomes=tuple(get_placebo_outcome(row_by_id[key], item) for item in episode.outcomes))
        for key, episode in episodes.items()
    ]
