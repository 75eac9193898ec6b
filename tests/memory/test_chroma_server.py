import shutil

import chromadb
import pytest
from chromadb.config import Settings

from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.domain.errors import StorageError
from tradingagents.memory.chroma_server import ChromaServer
from tradingagents.services.memory import search_memory


def build_bank(application, ticker):
    HistoricalMemoryBuilder(application).build(ticker, "2023-01-01", "2024-01-01", interval=14)
    return application.memory


def search_lessons(application):
    matches = search_memory(application, "bear", "oversold after a sharp sell-off", 5)
    return [(match["recommendation"], round(match["similarity_score"], 4)) for match in matches]


def get_collection_sizes(server):
    client = chromadb.HttpClient(server.url, settings=Settings(anonymized_telemetry=False))
    return sorted(collection.count() for collection in client.list_collections())


def test_server_matches_directory_and_is_repopulated_after_data_loss(settings, application, open_application, chroma):
    text_count = len(build_bank(application, "NVDA").episodes.list_descriptions())
    expected = search_lessons(application)
    server_settings = settings.with_changes(home=settings.home / "server", chroma_url=chroma.url)
    bank = build_bank(open_application(server_settings), "NVDA")
    assert (search_lessons(open_application(server_settings)), len(expected)) == (expected, 5)
    assert not (server_settings.memory_path / "chroma").exists()

    chroma.kill()
    for operation in (bank.complete_index, lambda: search_lessons(open_application(server_settings))):
        with pytest.raises(StorageError, match=r"^Cannot use the Chroma server .*TRADINGAGENTS_CHROMA_URL\)\.$"):
            operation()
    shutil.rmtree(chroma.directory / "data")
    chroma.start()
    assert get_collection_sizes(chroma) == []
    assert search_lessons(open_application(server_settings)) == expected
    assert sum(get_collection_sizes(chroma)) == text_count == bank.complete_index()


def test_isolates_memories_and_models_on_one_server(settings, open_application, chroma):
    banks = [
        build_bank(
            open_application(settings.with_changes(chroma_url=chroma.url, memory_dir=settings.home / ticker)), ticker
        )
        for ticker in ("NVDA", "AMD")
    ]
    text_counts = [len(bank.episodes.list_descriptions()) for bank in banks]
    assert get_collection_sizes(chroma) == sorted(text_counts)
    banks[0].index.clear()
    assert get_collection_sizes(chroma) == text_counts[1:]

    server = ChromaServer(chroma.url, "memory", "first model")
    server.with_collection("bull", lambda collection: collection.add(["text"], [[1.0, 0.0]]))
    server = ChromaServer(chroma.url, "memory", "second model")
    assert server.with_collection("bull", lambda collection: collection.count()) == 0
