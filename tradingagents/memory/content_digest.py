"""Digests of a memory's content, for use as cache keys. Row ids and insertion order do not affect them."""

import hashlib
import marshal
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tradingagents.domain.text import compute_digest
from tradingagents.infrastructure.storage import Database, to_seconds, write_text
from tradingagents.memory.episodes import read_revision

_MAX_INSTANT = datetime.max.replace(tzinfo=UTC)
# Later marshal formats encode object identity, so equal rows could give different bytes.
_MARSHAL_VERSION = 2

_EPISODE_QUERIES = (
    "SELECT ticker, date, description, bullish, bearish, state, count(*) FROM episodes e CROSS JOIN outcomes "
    "ON episode = e.id WHERE known_at <= ?1 GROUP BY ticker, date ORDER BY ticker, date",
    "SELECT horizon, known_at, total_return, excess_return, drawdown, run_up, volatility FROM episodes e "
    "CROSS JOIN outcomes ON episode = e.id WHERE known_at <= ?1 ORDER BY ticker, date, horizon",
)
_NOTE_QUERIES = (
    "SELECT * FROM active_notes WHERE ifnull(visible_at, ?1) <= ?1 ORDER BY id, visible_at",
    "SELECT * FROM feedback WHERE known_at <= ?1 ORDER BY role, memory, decision",
)


def digest_memory(database: Database, cache_directory: Path, until: datetime = _MAX_INSTANT) -> str:
    """Return a digest of the episodes, notes and feedback that can be recalled. See `digest_episodes`."""
    return compute_digest(
        digest_episodes(database, cache_directory, until), _digest_rows(database, _NOTE_QUERIES, until)
    )


def digest_episodes(database: Database, cache_directory: Path, until: datetime = _MAX_INSTANT) -> str:
    """Return a digest of the outcomes in `database` that are known at `until`, and of their episodes.

    Reading every row of a large memory is slow, so the result is saved in `cache_directory` under the memory's
    revision token. Raises StorageError if it cannot be saved.
    """
    path = cache_directory / "digests" / compute_digest(read_revision(database), to_seconds(until))
    with suppress(OSError):
        if re.fullmatch(rb"[0-9a-f]{64}", cached_digest := path.read_bytes()):
            return cached_digest.decode()
    digest = _digest_rows(database, _EPISODE_QUERIES, until)
    write_text(path, digest)
    return digest


def _digest_rows(database: Database, queries: Sequence[str], until: datetime) -> str:
    hasher = hashlib.sha256()
    for query in queries:
        hasher.update(marshal.dumps(database.fetch_rows(query, [to_seconds(until)]), _MARSHAL_VERSION))
    return hasher.hexdigest()
