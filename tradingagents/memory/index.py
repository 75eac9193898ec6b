"""Text vectors, stored in Chroma under the digest of their text. A missing vector is recomputed."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from itertools import batched
from typing import Any, Protocol

import numpy as np
from cachetools import cachedmethod

from tradingagents.domain.errors import StorageError
from tradingagents.domain.text import compute_digest
from tradingagents.memory.embedder import Embedder, Vectors

EPISODES = "episodes"

_BATCH_SIZE = 1000
_PREFETCH_BATCH_SIZE = 64
_MAX_PRELOADED_VECTORS = 20_000
_MIN_QUERY_SIZE, _QUERY_GROWTH_FACTOR = 16, 8


class ChromaBackend(Protocol):
    """A Chroma directory or server."""

    def with_collection[T](self, collection: str, operation: Callable[[Any], T]) -> T:
        """Return the result of `operation` on `collection`. It may run twice. Raises StorageError if it fails."""

    def clear(self) -> None:
        """Delete all collections of the memory. Raises StorageError if that fails."""


class TextIndex:
    """Embeds, stores and searches texts. It is thread-safe, and holds no lock while `embedder` runs.

    Args:
        backend: Stores the vectors.
        embedder: Computes them.
        is_persistent: If false, as in a backtest, `get_vectors` and `add_texts` do not use `backend`.
        episode_index: Holds the vectors of the episodes, if they belong to another memory.
    """

    def __init__(
        self,
        backend: ChromaBackend,
        embedder: Embedder,
        is_persistent: bool = True,
        episode_index: TextIndex | None = None,
    ) -> None:
        self._backend = backend
        self._embedder = embedder
        self._is_persistent = is_persistent
        self._episode_index = episode_index
        self._episode_cache: dict[Any, dict[str, Vectors]] = {}
        self._searched_ids: dict[str, frozenset[str]] = {}
        self._cache_lock = threading.Condition()

    def get_vectors(self, texts: Sequence[str], collection: str | None = None) -> Vectors:
        """Return one row for each of `texts`, read from `collection` or else embedded. Chroma is not written."""
        vectors = self._embedder.vector_cache.get_vectors(texts)
        if uncached_texts := [text for text in dict.fromkeys(texts) if text not in vectors]:
            new_vectors = self._read_vectors(uncached_texts, collection)
            if missing_texts := [text for text in uncached_texts if text not in new_vectors]:
                new_vectors.update(zip(missing_texts, self._embedder.embed_texts(missing_texts), strict=True))
            self._embedder.vector_cache.add_vectors(new_vectors)
            vectors |= new_vectors
        return np.array([vectors[text] for text in texts])

    @contextmanager
    def prefetch_vectors(self, collection: str) -> Generator[Callable[[Iterable[str]], None]]:
        """Yield a function that starts `get_vectors` for some texts of `collection` in a background thread.

        The local model releases the GIL, so it uses another core. A failure is left to a later call, and the texts
        that are still queued on exit are dropped.
        """
        executor, queued_texts = ThreadPoolExecutor(1), set[str]()

        def queue_texts(texts: Iterable[str]) -> None:
            new_texts = sorted(set(texts) - queued_texts, key=len)
            queued_texts.update(new_texts)
            for batch in batched(new_texts, _PREFETCH_BATCH_SIZE, strict=False):
                executor.submit(copy_context().run, self.get_vectors, batch, collection)

        try:
            yield queue_texts
        finally:
            executor.shutdown(cancel_futures=True)

    def add_texts(
        self, collection: str, texts: Iterable[str], on_progress: Callable[[int, int], None] | None = None
    ) -> None:
        """Add the `texts` that `collection` lacks. `on_progress` receives the completed and total counts.

        Each batch is a separate write, so other processes can use Chroma between batches.
        """
        texts_by_id = {compute_digest(text): text for text in texts}
        if not texts_by_id or not self._is_persistent:
            return
        missing_ids = self._backend.with_collection(collection, partial(_find_missing_ids, list(texts_by_id)))
        for start in range(0, len(missing_ids), _BATCH_SIZE):
            ids = missing_ids[start : start + _BATCH_SIZE]
            vectors = self.get_vectors([texts_by_id[text_id] for text_id in ids])
            self._backend.with_collection(collection, partial(_add_vectors, ids, vectors))
            if on_progress:
                on_progress(start + len(ids), len(missing_ids))

    def find_nearest(
        self, collection: str, query: str, texts: Sequence[str], expected_count: int
    ) -> Iterator[tuple[str, float]]:
        """Yield (text, cosine similarity to `query`) for `texts`, nearest first, after adding them to `collection`.

        Chroma's filters are slow, so callers filter the results. `expected_count` sizes the first Chroma query.
        """
        remaining_texts = {compute_digest(text): text for text in texts}
        # Opening Chroma is half of a search's time. If these ids were deleted since, the query restores them.
        if not remaining_texts.keys() <= self._searched_ids.get(collection, frozenset()):
            self.add_texts(collection, texts)
            self._searched_ids[collection] = frozenset(remaining_texts)
        count = max(expected_count, _MIN_QUERY_SIZE)
        while remaining_texts:
            matches = self._query_collection(collection, remaining_texts, self.get_vectors([query]), count)
            for text_id, cosine in matches:
                if text_id in remaining_texts:
                    yield remaining_texts.pop(text_id), cosine
            if len(matches) < count:
                return
            count *= _QUERY_GROWTH_FACTOR

    def clear(self) -> None:
        """Delete all stored vectors. Raises StorageError if Chroma fails."""
        self._backend.clear()
        with self._cache_lock:
            self._episode_cache.clear()
            self._searched_ids.clear()

    def _read_vectors(self, texts: Sequence[str], collection: str | None) -> dict[str, Vectors]:
        if collection == EPISODES and self._episode_index:
            with suppress(StorageError):  # the other memory may be read-only
                return self._episode_index._read_vectors(texts, collection)
        if collection is None or not self._is_persistent:
            return {}
        texts_by_id = {compute_digest(text): text for text in texts}
        if collection == EPISODES:
            stored = self._load_episode_vectors()
        else:
            stored = self._backend.with_collection(collection, partial(_fetch_vectors, list(texts_by_id)))
        return {text: stored[text_id] for text_id, text in texts_by_id.items() if text_id in stored}

    # There are few distinct descriptions, and opening Chroma for each would dominate the time of a recall.
    @cachedmethod(lambda self: self._episode_cache, condition=lambda self: self._cache_lock)
    def _load_episode_vectors(self) -> dict[str, Vectors]:
        return self._backend.with_collection(EPISODES, _fetch_all_vectors)

    def _query_collection(
        self, collection: str, texts_by_id: Mapping[str, str], query_vector: Vectors, count: int
    ) -> list[tuple[str, float]]:
        """The index may have been deleted since `add_texts`, as when another process is killed during a write."""
        vectors: dict[str, Vectors] = {}
        operation = partial(_restore_and_query, list(texts_by_id), vectors, query_vector, count)
        while True:  # terminates, because each iteration adds at least one id to `vectors`
            missing_ids, matches = self._backend.with_collection(collection, operation)
            if not missing_ids:
                return matches
            missing_vectors = self.get_vectors([texts_by_id[text_id] for text_id in missing_ids])
            vectors.update(zip(missing_ids, missing_vectors, strict=True))


def _restore_and_query(
    ids: list[str], vectors: Mapping[str, Vectors], query_vector: Vectors, count: int, collection: Any
) -> tuple[list[str], list[tuple[str, float]]]:
    """Return the `ids` that neither `collection` nor `vectors` has or, if there are none, the nearest matches."""
    missing_ids = _find_missing_ids(ids, collection)
    if unavailable_ids := [text_id for text_id in missing_ids if text_id not in vectors]:
        return unavailable_ids, []
    for batch in batched(missing_ids, _BATCH_SIZE, strict=False):
        collection.add(list(batch), np.array([vectors[text_id] for text_id in batch]))
    result = collection.query(query_vector, n_results=min(count, collection.count()), include=["distances"])
    cosines = [1 - distance for distance in result["distances"][0]]
    return [], list(zip(result["ids"][0], cosines, strict=True))


def _fetch_vectors(ids: list[str], collection: Any) -> dict[str, Vectors]:
    vectors: dict[str, Vectors] = {}
    for batch in batched(ids, _BATCH_SIZE, strict=False):
        vectors |= _parse_vectors(collection.get(list(batch), include=["embeddings"]))
    return vectors


def _fetch_all_vectors(collection: Any) -> dict[str, Vectors]:
    return _parse_vectors(collection.get(include=["embeddings"], limit=_MAX_PRELOADED_VECTORS))


def _parse_vectors(result: Mapping[str, Any]) -> dict[str, Vectors]:
    return dict(zip(result["ids"], np.asarray(result["embeddings"], dtype=np.float32), strict=True))


def _find_missing_ids(ids: list[str], collection: Any) -> list[str]:
    stored_ids = set()
    for batch in batched(ids, _BATCH_SIZE, strict=False):
        stored_ids.update(collection.get(list(batch), include=[])["ids"])
    return [text_id for text_id in ids if text_id not in stored_ids]


def _add_vectors(ids: list[str], vectors: Vectors, collection: Any) -> None:
    collection.add(ids, vectors)
