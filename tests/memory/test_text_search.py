from itertools import product

import pytest

from tradingagents.memory.text_search import CANDIDATE_COUNT, search_texts

SUBJECTS = ("Revenue", "Demand", "Margins", "Orders", "Prices", "Inventories", "Exports", "Wages")
FILLER = [
    f"{subject} {verb} in {region} in week {week}"
    for subject, verb, region, week in product(SUBJECTS, ("rose", "fell"), ("Asia", "Europe"), range(30))
]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("legal dispute in court", "A lawsuit was settled"), ("physician", "The doctor approved the medicine")],
)
def test_finds_a_text_that_shares_no_word_without_embedding_every_text(application, monkeypatch, query, expected):
    embedder, texts, embedded = application.embedder, [*FILLER, expected], []
    embed_texts = embedder.embed_texts
    monkeypatch.setattr(embedder, "embed_texts", lambda batch: embedded.extend(batch) or embed_texts(batch))

    (text, cosine), *_ = search_texts(application.memory.index, query, texts, 5)

    query_vector, text_vector = embed_texts([query, expected])
    assert (text, cosine) == (expected, pytest.approx(query_vector @ text_vector, abs=1e-4))
    assert len(set(embedded) & set(texts)) <= CANDIDATE_COUNT < len(texts) / 4


def test_small_search_is_exact(application):
    texts = FILLER[::20]
    query_vector, *vectors = application.embedder.embed_texts(["weak sales in China", *texts])
    cosines = {text: vector @ query_vector for text, vector in zip(texts, vectors, strict=True)}
    matches = search_texts(application.memory.index, "weak sales in China", texts, 3)
    assert [text for text, _ in matches] == sorted(texts, key=cosines.get, reverse=True)[:3]


@pytest.mark.parametrize("query", ["2024", "?!", "市场"])
def test_returns_the_requested_count_for_texts_and_queries_without_words(application, query):
    texts = [str(number) for number in range(CANDIDATE_COUNT + 50)]
    assert len(search_texts(application.memory.index, query, texts, CANDIDATE_COUNT + 10)) == CANDIDATE_COUNT + 10
    assert search_texts(application.memory.index, query, [], 5) == []
