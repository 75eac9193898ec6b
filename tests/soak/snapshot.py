"""Validates a home, and reads its content in a form that is comparable between runs."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.soak.process import require
from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.memory.exchange import export_memory
from tradingagents.portfolio.ledger import Ledger

_RUN_ID_SUFFIX = re.compile(r"(?<=\d{4}-\d\d-\d\d)-[0-9a-f]{8}\b")
_USAGE_SENTENCE = re.compile(r"\d+ model calls[^<]*")
# A row's write time and a step's usage depend on where the run was interrupted.
_IGNORED_COLUMNS = ("written_at",)
_COLUMN_EXPRESSIONS = {
    ("steps", "body"): "json_remove(body, '$.usage')",
    ("shown", "book_digest"): "NULL",  # it digests run ids
    # The revision token is random, so only its agreement with the packed pool is compared.
    ("revision", "token"): "token IS NOT NULL",
    ("packed_pool", "revision"): "revision = (SELECT token FROM revision)",
}


def fetch_rows(path, sql):
    """Return the rows of the query `sql` on the database at `path`."""
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def count_cached_replies(home):
    """Return the number of replies cached in `home`. A copy is read, so that the rerun has to recover the original."""
    with TemporaryDirectory() as directory:
        for path in home.glob("cache/replies.sqlite*"):
            shutil.copy(path, directory)
        copy = Path(directory, "replies.sqlite")
        has_tables = fetch_rows(copy, "SELECT 1 FROM sqlite_schema")
        return len(fetch_rows(copy, "SELECT key FROM replies")) if has_tables else 0


def take_snapshot(application):
    """Return the tables, results, export and search scores of `application`'s home. Raises SoakError if invalid."""
    home, snapshot = application.settings.home, {}
    for path in sorted(home.rglob("*.sqlite")):
        tables = _read_tables(path)
        snapshot |= {f"{path.relative_to(home)}: {table}": rows for table, rows in tables.items()}
        if "entries" in tables:
            check_ledger(path)
    for path in home.glob("results/backtest-*/*"):
        if path.suffix == ".csv":
            snapshot[str(path.relative_to(home))] = path.read_text(encoding="utf-8")
        elif path.name == "backtest.json":
            policies = json.loads(path.read_bytes())["policies"]
            snapshot[str(path.relative_to(home))] = [policy | {"usage": None} for policy in policies]
    run_ids = [path.parent.name for path in home.glob("results/*/run.json")]
    snapshot["runs"] = {repr(application.run_store.load_record(run_id).decision) for run_id in run_ids}
    return snapshot | _read_memory(application)


def read_results(home):
    """Return the files of each analysis in `home`, and the record and page of each morning, without the run ids.

    The model usage is omitted, since it depends on where a run was interrupted.
    """
    results = {"run files": sorted(remove_run_ids(f"{path.parent.name}/{path.name}") for path in _list_run_files(home))}
    for path in home.glob("results/daily-*/daily.json"):
        record = json.loads(path.read_bytes())
        missing_ids = [view["run_id"] for view in record["views"] if not (home / "results" / view["run_id"]).exists()]
        require(not missing_ids, f"{path} names runs that do not exist: {missing_ids}")
        page = _USAGE_SENTENCE.sub("", path.with_name("report.html").read_text(encoding="utf-8"))
        fields = record | {"usage": None, "page": page}
        results |= {f"{path.parent.name}: {name}": remove_run_ids(repr(value)) for name, value in fields.items()}
    return results


def remove_run_ids(text):
    """Return `text` without the random suffix of each run id."""
    return _RUN_ID_SUFFIX.sub("", text)


def require_equal_snapshots(actual, expected):
    """Raise SoakError, naming the keys that differ, unless the snapshots `actual` and `expected` are equal."""
    differing_keys = sorted(key for key in actual.keys() | expected.keys() if actual.get(key) != expected.get(key))
    require(not differing_keys, f"These differ from an uninterrupted run: {differing_keys}")


def require_settled_once(home, decision_count):
    """Raise SoakError unless `home` has `decision_count` decisions, each with one settlement and its reflections."""
    expected_counts = {
        "SELECT DISTINCT key FROM decisions": decision_count,
        "SELECT 1 FROM settlements": decision_count,
        "SELECT 1 FROM unsettled": 0,
        "SELECT 1 FROM notes WHERE kind = 'reflection'": 5 * decision_count,
        "SELECT 1 FROM notes WHERE kind = 'review'": 5 * (decision_count // 5),
    }
    for sql, expected_count in expected_counts.items():
        row_count = len(fetch_rows(home / "memory/memory.sqlite", sql))
        require(row_count == expected_count, f"{sql} returned {row_count} rows, not {expected_count}")


def _list_run_files(home):
    # A kill during a write can leave a hidden temporary file.
    return [path for path in home.glob("results/*/[!.]*") if _RUN_ID_SUFFIX.search(path.parent.name)]


def _read_tables(path):
    require(fetch_rows(path, "PRAGMA integrity_check") == [("ok",)], f"{path} is corrupt")
    require(not fetch_rows(path, "PRAGMA foreign_key_check"), f"{path} has orphaned rows")
    tables = {}
    for (table,) in fetch_rows(path, "SELECT name FROM sqlite_schema WHERE type = 'table'"):
        columns = [name for _, name, *_ in fetch_rows(path, f"PRAGMA table_info({table})")]
        expressions = [_COLUMN_EXPRESSIONS.get((table, name), name) for name in columns if name not in _IGNORED_COLUMNS]
        rows = fetch_rows(path, f"SELECT {', '.join(expressions)} FROM {table}")
        tables[table] = sorted(remove_run_ids(repr(row)) for row in rows if not _is_interrupted_step(row))
    return tables


def _is_interrupted_step(row):
    # A backtest records an interrupted step's usage in a row that an uninterrupted run does not have.
    return str(row[0]).startswith("cut short")


def check_ledger(path):
    """Raise SoakError unless the ledger at `path` is chronological, adds up and has no duplicate."""
    ledger = Ledger(path)
    with closing(ledger.database):
        entries, state = ledger.list_entries(), ledger.get_state()
    timestamps = [entry.at for entry in entries]
    require(timestamps == sorted(timestamps), f"The entries in {path} are not in chronological order")
    total_cash = sum(entry.cash for entry in entries)
    require(abs(total_cash - state.cash) < 0.01, f"The entries in {path} sum to {total_cash}, not {state.cash}")
    for kind in ("decision", "order", "fill"):
        keys = [
            (entry.ticker, entry.day, entry.text, entry.shares, entry.price) for entry in entries if entry.kind == kind
        ]
        require(len(keys) == len(set(keys)), f"{path} has a duplicate {kind}")


def _read_memory(application):
    memory = FinancialSituationMemory("bull", application)
    with TemporaryDirectory() as directory:
        export_path = Path(directory, "memory.jsonl")
        export_memory(application.memory, export_path)
        matches = memory.get_memories("oversold after a sharp fall", 100_000)
        require(len(matches) == memory.count() > 0, f"A search returned {len(matches)} of {memory.count()} memories")
        return {
            "export": export_path.read_text(encoding="utf-8"),
            "search": {match["id"]: match["similarity_score"] for match in matches},
        }
