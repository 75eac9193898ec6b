"""A cached result is reused exactly when the content that it depends on is unchanged."""

import math
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

import pytest

from tests.support.data import generate_bars, write_prices
from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.domain.market import Fact
from tradingagents.evaluation.backtest import Backtest
from tradingagents.market_data.market import Market

PERIOD = ("2024-02-12", "2024-02-23")


def get_fingerprint(config, policy="rules"):
    with Backtest("NVDA", *PERIOD, policy, config=config) as backtest:
        return backtest.job.simulations[0].fingerprint


def build_memory(config, tickers):
    with HistoricalMemoryBuilder(config) as builder:
        builder.build(tickers, "2023-01-03", "2023-12-01")


def test_fingerprint_depends_on_memory_content(settings, tmp_path):
    fingerprints = []
    for index, tickers in enumerate(["AMD TSLA", "TSLA AMD", "AMD SPY"]):
        build_memory(settings.with_changes(memory_dir=tmp_path / str(index)), tickers)
        settings.memory_path.parent.mkdir(exist_ok=True)
        settings.memory_path.unlink(missing_ok=True)
        settings.memory_path.symlink_to(tmp_path / str(index))
        fingerprints.append(get_fingerprint(settings))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_fingerprint_depends_on_fact_content_and_not_on_modification_time(settings, data):
    path, original = data / "news" / "NVDA.jsonl", get_fingerprint(settings)
    os.utime(path, (1, 1))
    assert get_fingerprint(settings) == original
    path.write_text(path.read_text().replace("wins", "lost"))
    os.utime(path, (1, 1))
    assert get_fingerprint(settings) != original


@dataclass
class NewsVendor:
    title: str
    name: str = "vendor"
    kind: str = "news"

    def get_facts(self, stock, start, end):
        return [Fact("news", datetime(2024, 2, 14, tzinfo=UTC), self.title, "", "wire")]


def test_fingerprint_depends_on_vendor_evidence(application):
    fingerprints = []
    for title in ("NVDA wins", "NVDA wins", "NVDA lost"):
        market = Market(application.market.prices, [NewsVendor(title)], application.market.risk_model)
        with application.create_child(application.settings, market) as child:
            fingerprints.append(get_fingerprint(child))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_fingerprint_depends_on_prompts(settings, model, tmp_path):
    settings, fingerprints = settings.with_changes(prompts_dir=tmp_path / "prompts", **model.config), set()
    (tmp_path / "prompts").mkdir()
    for text in ("Argue the case.", "Argue it twice."):
        (tmp_path / "prompts" / "bull.md").write_text(text)
        fingerprints.add(get_fingerprint(settings, "desk"))
    assert len(fingerprints) == 2


def test_price_digest_depends_on_dates(settings, data, open_application):
    bars, digests = generate_bars("KO"), set()
    for variant in (bars[1:], bars[1:].set_axis(bars.index[:-1])):
        write_prices(data, "KO", variant)
        stock = open_application(settings).market.get_stock("KO", datetime.now(UTC))
        digests.add(stock.history.compute_digest(date(2025, 1, 1)))
    assert len(digests) == 2


def test_any_write_invalidates_packed_pool(settings, application, open_application):
    build_memory(application, "AMD")
    bank = application.memory
    episode = next(iter(bank.episodes))
    bank.episodes.get_pool()
    bank.episodes.replace_episodes(
        [replace(episode, situation=replace(episode.situation, features=(0.5,) * 6), outcomes=())]
    )
    for reader in (bank, open_application(settings).memory):
        assert reader.episodes.get_pool().features[:, 0].tolist() == [0.5] * 6
    bank.episodes.save_pool()
    with closing(sqlite3.connect(bank.database.path)) as connection, connection:
        connection.execute("DROP TRIGGER outcomes_no_update")
        connection.execute("UPDATE outcomes SET total_return = 0.25")
    scaled_return = open_application(settings).memory.episodes.get_pool().outcomes[7].returns[0]
    assert scaled_return * episode.situation.get_usual_move(7) == pytest.approx(math.log(1.25))
