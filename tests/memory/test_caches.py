"""The caches that keep a long-lived memory's summary and search fast never serve stale results."""

import shutil

from tradingagents.services.memory import get_memory_stats, search_memory
from tradingagents.services.memory_build import build_memory


def test_summary_and_search_follow_another_writer_and_a_deleted_index(application, settings, open_application):
    writer = open_application(settings)
    for ticker_count, ticker in enumerate(("AMD", "NVDA"), 1):
        build_memory(writer, writer.create_context(), [ticker], "2023-06-01", "2023-09-01", interval=14)
        assert get_memory_stats(application).tickers == ticker_count
        matches = search_memory(application, "bear", "oversold", 100)
        assert len({match["ticker"] for match in matches}) == ticker_count
    shutil.rmtree(settings.memory_path / "chroma")
    restored_matches = search_memory(application, "bear", "oversold", 100)
    assert sorted(match["id"] for match in restored_matches) == sorted(match["id"] for match in matches)
