"""Saves a small home as text, for every later version to open. Run it once for each new format:

python -m tests.formats.freeze v3
"""

import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tests.support.data import write_data_directory
from tests.support.model import FakeModel
from tests.support.server import serve_http
from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.application import Application
from tradingagents.data_sources.archive import Archive, FetchResult
from tradingagents.domain.market import Fact
from tradingagents.evaluation.backtest import Backtest
from tradingagents.graph.paper_account import PaperAccount
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.jobs.requests import AnalysisRequest
from tradingagents.jobs.store import JobStore
from tradingagents.memory.exchange import export_memory
from tradingagents.services.ask import ask_about_run
from tradingagents.services.daily import run_daily
from tradingagents.services.watchlist import add_to_watchlist
from tradingagents.settings import Settings

ARCHIVED_FACT = Fact("news", datetime(2024, 2, 1, tzinfo=UTC), "A headline", "Its summary", "wire")
TIME_RANGE = datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC)


def dump_database(path, target):
    with closing(sqlite3.connect(path)) as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        lines = [*connection.iterdump(), f"PRAGMA user_version = {version};\n"]
    (target / f"{path.stem}.sql").write_text("\n".join(lines), encoding="utf-8")


def freeze_home(target, scratch):
    home, model = scratch / "home", FakeModel()
    with serve_http(model) as model.url:
        settings = Settings(home=home, data_dir=write_data_directory(scratch / "market"), depth="quick", **model.config)
        memories = HistoricalMemoryBuilder(settings).populate_agent_memories("AMD", "2023-10-02", "2023-12-01")
        memories["bear"].add_situations([("Rates are rising", "Prefer short duration")])
        account, graph = PaperAccount(settings), TradingAgentsGraph(config=settings)
        account.deposit(20_000)
        account.set_goal("Grow steadily")
        for day in (5, 6, 7, 8, 9, 20):
            (record,) = graph.analyze("NVDA", f"2024-02-{day}", execute=True).records
    Archive(settings.cache_path).add_facts("wire", "NVDA", FetchResult([ARCHIVED_FACT], *TIME_RANGE))

    target.mkdir()
    for database in home.rglob("*.sqlite"):
        dump_database(database, target)
    export_memory(graph.application.memory, target / "export.jsonl")
    shutil.copy(graph.application.run_store.get_record_path(record.id), target / "run.json")
    expected = {
        "stats": graph.application.memory.get_stats().to_json() | {"folder": None},
        "advice": memories["bear"].get_memories("Rates are rising")[0]["recommendation"],
        "account": account.show(),
        "journal": len(account.journal(1000)),
        "replies": len(model.requests),
        "run": {"id": record.id, "stop": record.decision.stop_loss, "prompts": len(record.transcript)},
    }
    (target / "expected.json").write_text(json.dumps(expected, indent=1), encoding="utf-8")


def freeze_records(target, scratch):
    """Save in `target` the JSON files and the job queue of a second home, which has a morning and a backtest."""
    home, model = scratch / "second-home", FakeModel()
    with serve_http(model) as model.url:
        settings = Settings(home=home, data_dir=scratch / "market", depth="quick", **model.config)
        with Application(settings) as application:
            add_to_watchlist(application, "AMD")
            morning = run_daily(application, application.create_context(), "2024-02-15").record
            (run_path,) = settings.results_path.glob("*/run.json")
            answer = ask_about_run(application, application.create_context(), run_path.parent.name, "Why?")
            backtest = Backtest("AMD", "2024-02-12", "2024-02-16", "rules", config=application).run()
            store = JobStore(home, application.clock)
            with closing(store.database):
                job = store.add_job(AnalysisRequest(tickers=["AMD"]))
    for path in [home / "watchlist.json", *settings.results_path.rglob("*.json")]:
        copy_path = target / "home" / path.relative_to(home)
        copy_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy_path)
    dump_database(store.database.path, target)
    expected = {
        "orders": [[order.ticker, order.shares] for order in morning.orders],
        "answer": {"run_id": run_path.parent.name, "json": answer.to_json()},
        "backtest": {"id": backtest.id, "equity": backtest.policies[0].equity},
        "job_id": job.job_id,
    }
    (target / "expected.json").write_text(json.dumps(expected, indent=1), encoding="utf-8")


def main(name):
    target = Path(__file__).parent / name
    with tempfile.TemporaryDirectory() as directory:
        freeze_home(target, Path(directory))
        freeze_records(target / "records", Path(directory))
    for path in filter(Path.is_file, target.rglob("*")):
        path.write_text(path.read_text(encoding="utf-8").replace(directory, "~"), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
