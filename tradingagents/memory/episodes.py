"""Sampled dates and their outcomes, in SQLite."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from datetime import date, datetime
from itertools import groupby
from typing import Any

from tradingagents.domain.episode_pool import EpisodePool
from tradingagents.domain.market import Outcome
from tradingagents.domain.memory import Coverage, Episode
from tradingagents.domain.state import decode_situation, encode_state
from tradingagents.infrastructure.storage import Database, from_seconds, to_seconds

_SELECT_EPISODES = """
    SELECT e.id, ticker, date, description, bullish, bearish, state,
           horizon, known_at, total_return, excess_return, drawdown, run_up, volatility
    FROM episodes e LEFT JOIN outcomes ON episode = e.id"""
_PAGE_SIZE = 5000


def read_revision(database: Database) -> int:
    """Return the token that changes with every write to the episodes or outcomes in `database`."""
    return int(database.fetch_value("SELECT token FROM revision"))


class EpisodeStore:
    """The episodes in `database`, with their outcomes and coverage."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pool: tuple[int, EpisodePool] | None = None
        self._pool_lock = threading.Lock()
        self._summary: tuple[int, dict[str, Any]] | None = None

    def add_episodes(self, episodes: Iterable[Episode]) -> int:
        """Store the `episodes` and outcomes that are missing, and return the number of new episodes."""
        episodes = list(episodes)
        with self._database.transaction() as connection:
            added_count = connection.executemany(
                "INSERT OR IGNORE INTO episodes VALUES (NULL, ?, ?, ?, ?, ?, ?)", map(_to_episode_row, episodes)
            ).rowcount
            self._add_outcomes("INSERT OR IGNORE", episodes)
        return added_count

    def replace_episodes(self, episodes: Sequence[Episode]) -> None:
        """Overwrite stored episodes and their outcomes with the corrected `episodes`."""
        # REPLACE is the only statement that does not fire the append-only triggers.
        with self._database.transaction() as connection:
            connection.executemany(
                "REPLACE INTO episodes SELECT id, ?1, ?2, ?3, ?4, ?5, ?6 FROM episodes WHERE ticker = ?1 AND date = ?2",
                map(_to_episode_row, episodes),
            )
            self._add_outcomes("REPLACE", episodes)

    def _add_outcomes(self, insert_verb: str, episodes: Sequence[Episode]) -> None:
        with self._database.transaction() as connection:
            connection.executemany(
                f"{insert_verb} INTO outcomes "
                "SELECT id, ?, ?, ?, ?, ?, ?, ? FROM episodes WHERE ticker = ? AND date = ?",
                (_to_outcome_row(episode, outcome) for episode in episodes for outcome in episode.outcomes),
            )

    def list_by_ticker(self, ticker: str) -> dict[date, Episode]:
        """Return the episodes of `ticker`, by date."""
        return {episode.date: episode for episode in self._read_episodes("ticker = ?", [ticker]).values()}

    def list_without_coverage(self, ticker: str) -> dict[date, Episode]:
        """Return the episodes of `ticker` that have no recorded coverage, by date."""
        episodes = self._read_episodes("ticker = ? AND e.id NOT IN (SELECT episode FROM coverage)", [ticker])
        return {episode.date: episode for episode in episodes.values()}

    def get_coverage(self, ticker: str) -> dict[date, Coverage]:
        """Return the coverage of each episode of `ticker` that has one recorded, by date."""
        rows = self._database.fetch_rows(
            "SELECT date, fields FROM episodes JOIN coverage ON episode = id WHERE ticker = ?", [ticker]
        )
        return {date.fromisoformat(day): Coverage(*json.loads(fields)) for day, fields in rows}

    def set_coverage(self, ticker: str, coverage: Mapping[date, Coverage]) -> None:
        """Record `coverage`, by date, for stored episodes of `ticker`."""
        with self._database.transaction() as connection:
            connection.executemany(
                "REPLACE INTO coverage SELECT id, ? FROM episodes WHERE ticker = ? AND date = ?",
                ((json.dumps(fields), ticker, day.isoformat()) for day, fields in coverage.items()),
            )

    def get_input_digest(self, ticker: str) -> str | None:
        """Return the digest of the inputs of the last build of `ticker`, or None."""
        digest: str | None = self._database.fetch_value("SELECT value FROM meta WHERE key = ?", [f"inputs:{ticker}"])
        return digest

    def set_input_digest(self, ticker: str, digest: str) -> None:
        """Record the `digest` of the inputs of a build of `ticker`."""
        with self._database.transaction() as connection:
            connection.execute("REPLACE INTO meta VALUES (?, ?)", [f"inputs:{ticker}", digest])

    def get_stored_horizons(self, ticker: str) -> dict[date, frozenset[int]]:
        """Return the horizons, in days, that have an outcome, for each episode date of `ticker`."""
        rows = self._database.fetch_rows(
            "SELECT date, (SELECT json_group_array(horizon) FROM outcomes WHERE episode = e.id) "
            "FROM episodes e WHERE ticker = ?",
            [ticker],
        )
        horizons_by_text = {text: frozenset(json.loads(text)) for text in {text for _, text in rows}}
        return {date.fromisoformat(day): horizons_by_text[text] for day, text in rows}

    def has_outcomes(self, until: datetime) -> bool:
        """Return whether any outcome is known at `until`."""
        return bool(
            self._database.fetch_value("SELECT 1 FROM outcomes WHERE known_at <= ? LIMIT 1", [to_seconds(until)])
        )

    def get_by_ids(self, ids: Sequence[int]) -> dict[int, Episode]:
        """Return the episodes with the row `ids`, by id."""
        return self._read_episodes("e.id IN (SELECT value FROM json_each(?))", [json.dumps(list(ids))])

    def find_by_description(self, description: str, until: int, horizon: int, limit: int) -> list[Episode]:
        """Return up to `limit` outcomes of episodes with `description`, each as an episode with one outcome.

        Args:
            description: The situation's exact description.
            until: Outcomes known after this instant, in epoch seconds, are excluded.
            horizon: The preferred horizon in days. The nearest horizon comes first, then the latest outcome.
            limit: The maximum number of results.
        """
        rows = self._database.fetch_rows(
            f"{_SELECT_EPISODES} WHERE description = ? AND known_at <= ? "
            "ORDER BY abs(horizon - ?), known_at DESC, ticker, date LIMIT ?",
            [description, until, horizon, limit],
        )
        return [_parse_episode([row]) for row in rows]

    def __iter__(self) -> Iterator[Episode]:
        for offset in range(0, self._database.fetch_value("SELECT max(id) FROM episodes") or 0, _PAGE_SIZE):
            yield from self._read_episodes("e.id > ? AND e.id <= ?", [offset, offset + _PAGE_SIZE]).values()

    def list_descriptions(self) -> list[str]:
        """Return the distinct descriptions of the episodes."""
        return [text for (text,) in self._database.fetch_rows("SELECT DISTINCT description FROM episodes")]

    def get_summary(self) -> dict[str, Any]:
        """Return the fields of `MemoryStats` that describe the episodes. They are recounted only after a write."""
        revision, cached = read_revision(self._database), self._summary
        if cached is None or cached[0] != revision:
            cached = self._summary = revision, self._compute_summary()
        return deepcopy(cached[1])

    def _compute_summary(self) -> dict[str, Any]:
        sample_count, ticker_count, first_date, last_date = self._database.fetch_rows(
            "SELECT count(*), count(DISTINCT ticker), min(date), max(date) FROM episodes"
        )[0]
        outcome_counts = dict(self._database.fetch_rows("SELECT horizon, count(*) FROM outcomes GROUP BY horizon"))
        return {
            "samples": sample_count,
            "tickers": ticker_count,
            "first_date": first_date,
            "last_date": last_date,
            "lessons": outcome_counts,
        }

    def get_pool(self) -> EpisodePool:
        """Return the pool of all episodes. It is reloaded only after an episode or outcome changes."""
        return self._load_pool()[1]

    def save_pool(self) -> None:
        """Store the pool as serialized arrays, which load much faster than its rows, unless that was done."""
        if self._database.fetch_value("SELECT 1 FROM packed_pool WHERE revision = ?", [read_revision(self._database)]):
            return
        revision, pool = self._load_pool()
        if len(pool.ids):
            with self._database.transaction() as connection:
                connection.execute("DELETE FROM packed_pool")
                connection.execute("INSERT INTO packed_pool VALUES (?, ?)", [revision, pool.to_bytes()])

    def _load_pool(self) -> tuple[int, EpisodePool]:
        with self._pool_lock:
            # Read before the rows: after a concurrent write the pool has an obsolete key, and is loaded again.
            revision = read_revision(self._database)
            if self._pool is None or self._pool[0] != revision:
                pool_bytes = self._database.fetch_value("SELECT arrays FROM packed_pool WHERE revision = ?", [revision])
                self._pool = revision, EpisodePool.from_bytes(pool_bytes) if pool_bytes else self._build_pool()
            return self._pool

    def _build_pool(self) -> EpisodePool:
        # Outcomes first: the second query then returns every episode that they reference.
        outcomes = self._database.fetch_rows("SELECT episode, horizon, known_at, total_return, drawdown FROM outcomes")
        return EpisodePool.from_rows(
            self._database.fetch_rows("SELECT id, ticker, date, state FROM episodes"), outcomes
        )

    def _read_episodes(self, condition: str, parameters: Sequence[object]) -> dict[int, Episode]:
        rows = self._database.fetch_rows(f"{_SELECT_EPISODES} WHERE {condition} ORDER BY e.id, horizon", parameters)
        return {episode_id: _parse_episode(list(group)) for episode_id, group in groupby(rows, key=lambda row: row[0])}


def _to_episode_row(episode: Episode) -> tuple[object, ...]:
    situation = episode.situation
    phrases = ",".join(situation.bullish), ",".join(situation.bearish)
    return episode.ticker, episode.date.isoformat(), situation.description, *phrases, encode_state(situation)


def _to_outcome_row(episode: Episode, outcome: Outcome) -> tuple[object, ...]:
    return (
        outcome.horizon,
        to_seconds(outcome.known_at),
        outcome.total_return,
        outcome.excess_return,
        outcome.drawdown,
        outcome.run_up,
        outcome.volatility,
        episode.ticker,
        episode.date.isoformat(),
    )


def _parse_episode(rows: Sequence[Any]) -> Episode:
    _, ticker, day, description, bullish, bearish, state_bytes = rows[0][:7]
    situation = decode_situation(description, _split_phrases(bullish), _split_phrases(bearish), state_bytes)
    outcomes = tuple(Outcome(row[7], from_seconds(row[8]), *row[9:]) for row in rows if row[7] is not None)
    return Episode(ticker, date.fromisoformat(day), situation, outcomes)


def _split_phrases(joined: str) -> tuple[str, ...]:
    return tuple(joined.split(",")) if joined else ()
