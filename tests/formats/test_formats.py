"""What an earlier version stored opens whole in this one. The frozen directories never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.formats.freeze import ARCHIVED_FACT, TIME_RANGE
from tradingagents import load_backtest
from tradingagents.data_sources.archive import Archive
from tradingagents.graph.paper_account import PaperAccount
from tradingagents.jobs.store import JobStore
from tradingagents.llm.cache import ReplyCache
from tradingagents.runs.analysis_store import RunStore
from tradingagents.runs.answer_store import load_answers
from tradingagents.runs.daily_store import load_daily_record
from tradingagents.runs.watchlist_store import load_watchlist

STORE_DIRECTORIES = {"memory": "memory", "ledger": "account", "replies": "cache", "archive": "cache"}


def load_database(dump_path, directory):
    directory.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(directory / f"{dump_path.stem}.sqlite")) as connection:
        connection.executescript(dump_path.read_text(encoding="utf-8"))


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def frozen(request, settings):
    for name, directory in STORE_DIRECTORIES.items():
        load_database(request.param / f"{name}.sql", settings.home / directory)
    expected = json.loads((request.param / "expected.json").read_text(encoding="utf-8"))
    record = RunStore(settings.results_path).get_record_path(expected["run"]["id"])
    record.parent.mkdir(parents=True)
    shutil.copy(request.param / "run.json", record)
    return expected | {"export": request.param / "export.jsonl"}


def contains_values(actual, expected):
    """A later version may add keys, but must keep each expected value."""
    return {key: actual[key] for key in expected if key != "folder"} == {
        k: v for k, v in expected.items() if k != "folder"
    }


def test_opens_memory_and_imports_export(frozen, run, tmp_path):
    assert contains_values(run("memory", "stats", "--json").json, frozen["stats"])
    assert contains_values(
        run("memory", "import", frozen["export"], "--memory-dir", tmp_path / "new", "--json").json, frozen["stats"]
    )
    (best,) = run("memory", "search", "Rates are rising", "--role", "bear", "-n", 1, "--json").json
    assert best["recommendation"] == frozen["advice"]


def test_opens_account_run_and_caches(frozen, settings):
    account = PaperAccount(settings)
    assert contains_values(account.show(), frozen["account"])
    assert len(account.journal(1000)) == frozen["journal"]
    record = RunStore(settings.results_path).load_record(frozen["run"]["id"])
    assert (record.decision.stop_loss, len(record.transcript)) == (frozen["run"]["stop"], frozen["run"]["prompts"])
    assert Archive(settings.cache_path).get_facts("wire", "NVDA", *TIME_RANGE) == [ARCHIVED_FACT]
    cache = ReplyCache(settings)
    with closing(sqlite3.connect(settings.cache_path / "replies.sqlite")) as connection:
        keys = connection.execute("SELECT key FROM replies").fetchall()
    assert sum("reply" in json.loads(cache.get_entry(key)) for (key,) in keys) == frozen["replies"]


def test_analysis_continues_from_stored_state(frozen, run):
    result = run("analyze", "NVDA", "--date", "2024-02-28", "--provider", "rules", "--execute", "--json").json
    assert {"lesson", "reflection", "review"} <= {memory["kind"] for memory in result["memories"]}
    assert run("memory", "stats", "--json").json["decisions"]["settled"] == frozen["stats"]["decisions"]["settled"] + 1


@pytest.mark.parametrize(("name", "command"), [("memory", ["memory", "stats"]), ("ledger", ["portfolio"])])
def test_rejects_newer_format_without_modifying_it(frozen, settings, run, name, command):
    path = settings.home / STORE_DIRECTORIES[name] / f"{name}.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before, result = path.read_bytes(), run(*command)
    assert (result.status, "format version 999" in result.err, path.read_bytes()) == (2, True, before)


@pytest.mark.parametrize(
    "directory", sorted(Path(__file__).parent.glob("v*/records")), ids=lambda path: path.parent.name
)
def test_opens_morning_answer_backtest_and_job(directory, settings, application):
    shutil.copytree(directory / "home", settings.home, dirs_exist_ok=True)
    load_database(directory / "jobs.sql", settings.home / "jobs")
    expected = json.loads((directory / "expected.json").read_text(encoding="utf-8"))

    assert load_watchlist(settings.home) == ["AMD"]
    morning = load_daily_record(settings.results_path, None)
    assert [[order.ticker, order.shares] for order in morning.orders] == expected["orders"]
    (answer,) = load_answers(settings.results_path, expected["answer"]["run_id"])
    assert contains_values(answer.to_json(), expected["answer"]["json"])
    assert list(load_backtest(expected["backtest"]["id"]).policies[0].equity) == expected["backtest"]["equity"]
    store = JobStore(settings.home, application.clock)
    with closing(store.database):
        job = store.get_job(expected["job_id"])
    assert (job.status, list(job.request.tickers)) == ("queued", ["AMD"])
