"""Similarity search over texts that have no stored vectors."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count as count_from

import numpy as np

from tradingagents.domain.arrays import Floats
from tradingagents.memory.index import TextIndex

# Embedding one text takes milliseconds, so only this many are compared in full.
CANDIDATE_COUNT = 200

_WORD = re.compile(r"[^\W\d_]+")
_MAX_WORD_CHARS = 24
_MAX_QUERY_WORDS = 32
_MAX_EMBEDDED_WORDS = 2000
# The cosine of two unrelated words is below this.
_MIN_WORD_COSINE = 0.35


def search_texts(index: TextIndex, query: str, texts: Sequence[str], count: int) -> list[tuple[str, float]]:
    """Return (text, cosine similarity to `query`) for the nearest `count` of `texts`, nearest first.

    Up to CANDIDATE_COUNT texts, the search is exact. Above that, the candidates are the texts whose words are nearest
    in meaning to the words of `query`. Ties keep the order of `texts`. `index` provides the vectors.
    """
    if not texts:
        return []
    if len(texts) > (candidate_count := max(CANDIDATE_COUNT, count)):
        best_rows = np.argsort(-_score_words(index, query, texts), kind="stable")[:candidate_count]
        texts = [texts[row] for row in np.sort(best_rows)]
    vectors = index.get_vectors([query, *texts]).astype(float)
    cosines = np.round(vectors[1:] @ vectors[0], 5)
    return [(texts[row], cosines.item(row)) for row in np.argsort(-cosines, kind="stable")[:count]]


def _score_words(index: TextIndex, query: str, texts: Sequence[str]) -> Floats:
    """Return for each text the sum, over the words of `query`, of the best match among its own words."""
    word_ids: dict[str, int] = defaultdict(count_from().__next__)
    # The empty word gives every text at least one entry.
    rows = [[word_ids[word] for word in ("", *_list_words(text))] for text in texts]
    flat_ids, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows[:-1])])
    words, text_counts = list(word_ids), np.bincount(flat_ids)
    # A rarer word is not embedded, and matches only itself.
    common_ids = np.argsort(-text_counts, kind="stable")[1 : _MAX_EMBEDDED_WORDS + 1]
    scores = np.zeros(len(texts))
    for query_word in _list_words(query)[:_MAX_QUERY_WORDS]:
        vectors = index.get_vectors([query_word, *(words[word_id] for word_id in common_ids)])
        similarities = np.zeros(len(words))
        similarities[common_ids] = np.maximum(vectors[1:] @ vectors[0] - _MIN_WORD_COSINE, 0) / (1 - _MIN_WORD_COSINE)
        if query_word in word_ids:
            similarities[word_ids[query_word]] = 1
        matches = np.maximum.reduceat(similarities[flat_ids], starts)
        # As in inverse document frequency, a word that most texts match has little weight.
        scores += matches * np.log1p(len(texts) / (1 + (matches**2).sum()))
    return scores


def _list_words(text: str) -> list[str]:
    return list(dict.fromkeys(word[:_MAX_WORD_CHARS] for word in _WORD.findall(text.lower())))
