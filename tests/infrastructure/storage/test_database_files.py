"""A database file is complete after every commit, and is created atomically."""

import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tradingagents.domain.errors import StorageError
from tradingagents.infrastructure.storage import CorruptDatabaseError, Database

MIGRATIONS = ["CREATE TABLE t (x)"]
PRELUDE = f"""
import os, pathlib, signal, sqlite3, sys
from tradingagents.infrastructure.storage import Database
path, migrations = pathlib.Path(sys.argv[1]), {MIGRATIONS}
"""
INSERT = """
database = Database(path, migrations)
with database.transaction() as connection:
    connection.execute("INSERT INTO t VALUES (1)")
"""
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
WRITE_LEGACY_DATABASE = f"""
connection = sqlite3.connect(path, isolation_level=None)
connection.executescript("PRAGMA journal_mode = WAL; {MIGRATIONS[0]}; PRAGMA user_version = 1")
connection.execute("INSERT INTO t VALUES (1)")
os._exit(0)
"""


def run_script(source, path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, "-W", "error", "-c", PRELUDE + source, path]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def read_values(path):
    with Database(path, MIGRATIONS) as database:
        return [value for (value,) in database.fetch_rows("SELECT x FROM t")]


def read_copy(path):
    return read_values(Path(shutil.copy(path, "copy.sqlite")))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.sqlite"


@pytest.mark.parametrize("exit_statement", ["", "raise RuntimeError", "raise KeyboardInterrupt", "os._exit(0)", KILL])
def test_commit_is_in_main_file_while_another_process_has_it_open(path, exit_statement):
    with Database(path, MIGRATIONS):
        result = run_script(INSERT + exit_statement, path)
        assert read_copy(path) == [1]
    assert "ResourceWarning" not in result.stderr


def test_file_restored_by_copy_is_not_reverted(path):
    assert read_values(path) == []
    original = path.read_bytes()
    run_script(INSERT + KILL, path)
    path.write_bytes(original)
    assert read_values(path) == []


def test_legacy_wal_is_merged_into_database(path):
    run_script(WRITE_LEGACY_DATABASE, path)
    assert Path(f"{path}-wal").stat().st_size > 0
    with Database(path, MIGRATIONS):
        assert (read_copy(path), Path(f"{path}-wal").exists()) == ([1], False)


def test_legacy_database_open_in_another_process_is_checkpointed_at_exit(path):
    run_script(WRITE_LEGACY_DATABASE, path)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("SELECT * FROM t").fetchall()
        assert run_script(INSERT, path).stderr == ""
        assert (Path(f"{path}-wal").stat().st_size, read_copy(path)) == (0, [1, 1])


@pytest.mark.parametrize("is_restored", [True, False])
def test_legacy_wal_is_not_applied_to_another_file(path, tmp_path, is_restored):
    run_script(WRITE_LEGACY_DATABASE, path)
    path.unlink()
    if is_restored:
        Database(tmp_path / "good.sqlite", MIGRATIONS).close()
        shutil.copy(tmp_path / "good.sqlite", path)
    assert read_values(path) == []
    assert Path(f"{path}.orphaned-wal").stat().st_size > 0


def test_backtest_database_uses_wal_and_is_checkpointed_at_exit(tmp_path):
    path = tmp_path / "backtests" / "0123456789abcdef0123" / "steps.sqlite"
    with Database(path, MIGRATIONS) as database:
        run_script(INSERT, path)
        assert (database.fetch_value("PRAGMA journal_mode"), read_copy(path)) == ("wal", [1])


def test_kill_during_creation_leaves_no_database(path):
    source = f"connect = sqlite3.connect\nsqlite3.connect = lambda *a, **k: (connect(*a, **k), {KILL})\n{INSERT}"
    assert run_script(source, path).returncode == -signal.SIGKILL
    assert not path.exists()
    assert read_values(path) == []


@pytest.mark.parametrize("version", [0, 1])
def test_rejects_foreign_database_without_changing_it(path, version):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"CREATE TABLE t (other); PRAGMA user_version = {version}")
    original = path.read_bytes()
    with pytest.raises(CorruptDatabaseError, match=r"store\.sqlite"):
        Database(path, MIGRATIONS)
    assert path.read_bytes() == original


def test_rejects_every_truncation(path):
    Database(path, MIGRATIONS).close()
    original = path.read_bytes()
    for length in [1, 16, 100, 4096, len(original) - 1, *range(0, len(original), 397)]:
        path.write_bytes(original[:length])
        with pytest.raises(CorruptDatabaseError):
            Database(path, MIGRATIONS)
        assert path.read_bytes() == original[:length]


@pytest.mark.filterwarnings("error")
def test_close_is_idempotent_and_garbage_collection_does_not_warn(path):
    with Database(path, MIGRATIONS) as database:
        database.close()
    with pytest.raises(StorageError, match="closed database"):
        database.fetch_rows("SELECT 1")
    Database(path, MIGRATIONS)
    gc.collect()
