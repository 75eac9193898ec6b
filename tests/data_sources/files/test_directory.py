import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.support.data import generate_bars, write_facts, write_prices
from tradingagents.data_sources.files.directory import DirectoryFacts, DirectoryPrices

NOW = datetime(2024, 7, 1, tzinfo=UTC)


def test_threads_share_one_history_until_the_file_changes(data):
    source = DirectoryPrices(data)
    with ThreadPoolExecutor(4) as executor:
        histories = list(executor.map(source.get_prices, ["SPY"] * 4, [NOW] * 4))
    assert all(history is histories[0] for history in histories)
    write_prices(data, "SPY", generate_bars("SPY").iloc[:40])
    assert len(source.get_prices("SPY", NOW)) == 40


def test_cache_is_released_with_its_source(data):
    source = DirectoryPrices(data)
    history = weakref.ref(source.get_prices("SPY", NOW))
    assert history() is not None
    del source
    gc.collect()
    assert history() is None


def test_fact_range_excludes_start_and_includes_end(data):
    rows = [{"published_at": f"2024-02-15T{hour}:00:00Z", "title": str(hour)} for hour in (13, 10, 12, 11)]
    write_facts(data, "news", "AMD", rows)
    start, end = (datetime(2024, 2, 15, hour, tzinfo=UTC) for hour in (10, 12))
    facts = DirectoryFacts(data, "news").get_facts(DirectoryPrices(data).get_prices("AMD", NOW), start, end)
    assert [fact.title for fact in facts] == ["11", "12"]


def test_fact_files_of_one_ticker_are_merged_without_repeats(data):
    write_facts(data, "news", "AMD", [{"published_at": "2024-02-15", "title": "both"}])
    (data / "news" / "amd.csv").write_text("date,headline\n2024-02-15,both\n2024-02-14,first\n")
    stock = DirectoryPrices(data).get_prices("AMD", NOW)
    facts = DirectoryFacts(data, "news").get_facts(stock, NOW.replace(month=1), NOW)
    assert [fact.title for fact in facts] == ["first", "both"]
