"""A corrupt store is reported and not modified. A backtest's corrupt working files are rebuilt."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tradingagents.data_sources.archive import Archive
from tradingagents.domain.errors import StorageError

ANALYZE = ("analyze", "NVDA", "--date", "2024-02-15", "--depth", "quick", "--json")


def checkpoint_and_read(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return path.read_bytes()


def overwrite_all_bytes(path):
    path.write_bytes(b"x" * len(checkpoint_and_read(path)))


def overwrite_table_pages(path):
    """Overwrite every page but the first, so that the file opens and only a table read fails."""
    content = checkpoint_and_read(path)
    path.write_bytes(content[:4096].ljust(len(content), b"\xff"))


def truncate_second_page(path):
    path.write_bytes(checkpoint_and_read(path)[:5000])


def truncate_to_zero(path):
    checkpoint_and_read(path)
    path.write_bytes(b"")


def truncate_last_page(path):
    path.write_bytes(checkpoint_and_read(path)[:-100])


def replace_with_foreign_database(path):
    checkpoint_and_read(path)
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("CREATE TABLE recipes (name)")


DETECTED_ON_OPEN = [
    overwrite_all_bytes,
    truncate_second_page,
    truncate_to_zero,
    truncate_last_page,
    replace_with_foreign_database,
]
for_each_corruption = pytest.mark.parametrize("corrupt_file", [overwrite_table_pages, *DETECTED_ON_OPEN])


@pytest.fixture
def model_flags(data, model):
    return "--provider", "openai_compatible", "--backend-url", f"{model.url}/v1", "--model", "small"


@for_each_corruption
@pytest.mark.parametrize("store", ["memory", "account"])
def test_reports_corrupt_store_and_leaves_it_unchanged(run, settings, corrupt_file, store):
    command = (*ANALYZE, "--provider", "rules", "--execute")
    assert run(*command).status == 0
    path = settings.account_path if store == "account" else settings.memory_path / "memory.sqlite"
    corrupt_file(path)
    content, result = path.read_bytes(), run(*command)
    assert (result.status, result.out, path.read_bytes()) == (1, "", content)
    assert f"{path} is damaged" in result.err and "backup" in result.err


@for_each_corruption
def test_reports_corrupt_reply_cache_before_any_request(run, settings, model_flags, model, corrupt_file):
    assert run(*ANALYZE, *model_flags).status == 0
    path, request_count = settings.cache_path / "replies.sqlite", len(model.requests)
    corrupt_file(path)
    content, result = path.read_bytes(), run(*ANALYZE, *model_flags)
    assert (result.status, path.read_bytes(), len(model.requests)) == (1, content, request_count)
    assert f"{path} is damaged" in result.err


@pytest.mark.parametrize("corrupt_file", DETECTED_ON_OPEN)
def test_reports_corrupt_archive(tmp_path, corrupt_file):
    Archive(tmp_path).close()
    corrupt_file(tmp_path / "archive.sqlite")
    with pytest.raises(StorageError, match=r"archive\.sqlite is damaged"):
        Archive(tmp_path)


def test_reports_empty_run_record(run, settings):
    path = Path(run(*ANALYZE, "--provider", "rules").json["record"])
    path.write_bytes(b"")
    result = run("runs", "show")
    assert result.status == 2 and str(path) in result.err


@pytest.mark.parametrize("name", ["steps.sqlite", "ledger.sqlite", "memory/memory.sqlite"])
def test_backtest_rebuilds_corrupt_working_files_without_model_requests(run, settings, model_flags, model, name):
    period = ("--start", "2024-02-13", "--end", "2024-02-15")
    command = ("backtest", "NVDA", *period, "--policy", "desk", "--depth", "quick", "--yes", "--json", *model_flags)
    expected, request_count = run(*command).json["policies"]["desk"], len(model.requests)
    (path,) = settings.cache_path.glob(f"backtests/*/{name}")
    overwrite_table_pages(path)
    actual = run(*command).json["policies"]["desk"]
    assert (actual | {"usage": None}, len(model.requests)) == (expected | {"usage": None}, request_count)
