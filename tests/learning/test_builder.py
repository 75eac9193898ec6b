import math
import subprocess
import sys

import pytest

from tests.support.data import generate_bars, write_facts, write_prices
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.domain.errors import InputError
from tradingagents.domain.memory import MEMORY_ROLES


def test_second_build_adds_nothing(application):
    builder = HistoricalMemoryBuilder(application)
    first, second = (builder.build(ticker, "2023-01-03", "2023-12-01") for ticker in ("nvda", "NVDA"))
    assert (first.samples, first.new_samples, second.samples, second.new_samples) == (12, 12, 12, 0)
    assert application.memory.get_stats().memories == dict.fromkeys(MEMORY_ROLES, 36)


def test_later_build_completes_unfinished_horizons(settings, application, open_application, data):
    write_prices(data, "KO", generate_bars("KO")[:"2023-06-15"])
    assert HistoricalMemoryBuilder(application).build("KO", "2023-06-01", "2023-06-01").unfinished == 2
    write_prices(data, "KO")
    HistoricalMemoryBuilder(open_application(settings)).build("KO", "2023-07-03", "2023-07-03")
    horizons = [[outcome.horizon for outcome in episode.outcomes] for episode in application.memory.episodes]
    assert horizons == [[7, 30, 90]] * 2


def test_episode_situation_equals_market_view_of_its_date(application):
    builder = HistoricalMemoryBuilder(application)
    builder.build("NVDA", "2024-02-08", "2024-02-22", interval=7)
    episodes = list(application.memory.episodes)
    views = [application.market.build_view(application.market.get_cutoff("NVDA", episode.date)) for episode in episodes]
    assert [episode.situation for episode in episodes] == [view.situation for view in views]
    assert "positive news" in episodes[1].situation.description
    assert "earnings just reported" in episodes[2].situation.description


def test_lesson_text_depends_on_role(application):
    memories = HistoricalMemoryBuilder(application).populate_agent_memories("AMD", "2023-03-01", "2023-03-01", 30)
    lessons = {role: memory.get_memories("anything")[0]["recommendation"] for role, memory in memories.items()}
    keywords = {
        "bull": "bullish",
        "bear": "bearish",
        "trader": "Timing",
        "invest_judge": "Signals stood",
        "risk_manager": "stop",
    }
    assert all(keyword in lessons[role] and "x the usual move" in lessons[role] for role, keyword in keywords.items())


def test_raises_if_no_sample_can_be_built(application):
    with pytest.raises(InputError, match="they begin on 2022-01-03"):
        HistoricalMemoryBuilder(application).build("NVDA", "2010-01-01", "2011-01-01")


def test_failed_ticker_does_not_stop_other_tickers(application):
    with pytest.warns(UserWarning, match="ZZZZ"):
        memories = HistoricalMemoryBuilder(application).populate_agent_memories(
            ["ZZZZ", "AMD"], "2023-03-01", "2023-03-01"
        )
    assert memories["bear"].count() == 3


def test_concurrent_processes_build_one_memory(application):
    command = [
        sys.executable,
        "-m",
        "cli.main",
        "memory",
        "build",
        "--all",
        "--start",
        "2023-01-03",
        "--end",
        "2023-12-01",
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    memories = HistoricalMemoryBuilder(application).populate_agent_memories("AMD", "2023-01-03", "2023-01-03")
    assert len(memories["bull"].get_memories("uptrend", 1000)) == 4 * 12 * 3


def test_corrected_prices_and_late_evidence_replace_episode(settings, open_application, data):
    def rebuild_episode():
        application = open_application(settings)
        builder = HistoricalMemoryBuilder(application)
        result = builder.build("KO", "2023-06-01", "2023-06-01", horizons=7)
        (episode,) = application.memory.episodes
        assert application.memory.episodes.get_pool().outcomes[7].returns * episode.situation.get_usual_move(
            7
        ) == pytest.approx([math.log1p(episode.outcomes[0].total_return)])
        return result.corrected, episode.outcomes[0].total_return, "news" in episode.situation.description

    bars = generate_bars("KO")
    expected_return = pytest.approx(bars["Close"]["2023-06-08"] / bars["Close"]["2023-06-01"] - 1)
    bars.loc["2023-06-08", ["High", "Close", "Adj Close"]] *= 1.2
    write_prices(data, "KO", bars)
    assert rebuild_episode()[1] != expected_return
    write_prices(data, "KO")
    assert rebuild_episode() == (1, expected_return, False)
    write_facts(data, "news", "KO", [{"published_at": "2023-05-30", "title": "KO beats"}])
    assert [rebuild_episode(), rebuild_episode()] == [(1, expected_return, True), (0, expected_return, True)]
    (data / "news" / "KO.jsonl").unlink()
    assert rebuild_episode() == (0, expected_return, True)
