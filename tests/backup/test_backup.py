import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradingagents.backup import create_backup, restore_backup
from tradingagents.backup.archive import write_archive
from tradingagents.domain.errors import InputError, StorageError
from tradingagents.graph.paper_account import PaperAccount
from tradingagents.settings import load_settings

RUN = "results/KO-2024-02-15-abc/run.json"
LEDGER = "account/ledger.sqlite"
MEMORY = "memory/memory.sqlite"


def open_connection(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def insert_value(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_connection(path) as connection:
        connection.executescript("CREATE TABLE IF NOT EXISTS items (value)")
        connection.execute("INSERT INTO items VALUES (?)", [value])


def read_values(path):
    with open_connection(path) as connection:
        return [value for (value,) in connection.execute("SELECT value FROM items")]


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"}


def set_journal_mode(path, journal_mode):
    with open_connection(path) as connection:
        connection.execute(f"PRAGMA journal_mode = {journal_mode}")


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "home"
    insert_value(home / LEDGER, "backed up")
    insert_value(home / MEMORY, "backed up")
    write_file(home / RUN, '{"format_version": 1}')
    return home


@pytest.fixture
def archive(home):
    return create_backup("backup.zip").path


def rewrite_archive(path, members, should_update_manifest=True, **manifest_fields):
    with ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()} | members
    manifest = json.loads(contents["manifest.json"]) | manifest_fields
    for name, content in members.items() if should_update_manifest else ():
        checksum = hashlib.sha256(content).hexdigest()
        manifest["members"][name] = {"size": len(content), "sha256": checksum, "mtime_ns": 0}
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in (contents | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


def test_restore_to_empty_home_reproduces_account_memory_and_runs(run, data, tmp_path):
    assert run("portfolio", "deposit", 7300).status == 0
    assert run("memory", "build", "AMD", "--start", "2023-06-01", "--end", "2023-09-01").status == 0
    for ticker in ("NVDA", "AMD"):
        assert run("analyze", ticker, "--date", "2024-02-15", "--provider", "rules").status == 0

    def read_state():
        outputs = [run(*command, "--json").json for command in (("portfolio", "show"), ("memory", "stats"))]
        text = json.dumps([*outputs, run("runs", "list", "--json").json])
        return text.replace(os.environ["TRADINGAGENTS_HOME"], "")

    expected = read_state()
    assert run("backup", "backup.zip", "--json").json["path"] == str(tmp_path / "backup.zip")
    os.environ["TRADINGAGENTS_HOME"] = str(tmp_path / "new")
    assert run("restore", "backup.zip", "--json").json["path"] == str(tmp_path / "backup.zip")
    paths = [tmp_path / "backup.zip", tmp_path / "new", *(tmp_path / "new").rglob("*")]
    assert [path for path in paths if path.stat().st_mode & 0o077 and path.suffix != ".lock"] == []
    assert read_state() == expected


def test_uses_configured_paths_and_excludes_keys(home, tmp_path):
    def build_settings(root):
        paths = {"memory_dir": "m", "results_dir": ".", "data_cache_dir": "c", "account_file": "a.db", "weights": "w"}
        return load_settings({"home": root / "h"} | {key: root / path for key, path in paths.items()})

    old, new = tmp_path / "old", tmp_path / "new"
    databases = ["a.db", "m/memory.sqlite", "c/replies.sqlite", "c/archive.sqlite"]
    files = ["w", "h/models/a.safetensors", "c/yahoo/^GSPC.json", "run-1/run.json", "run-1/report.md"]
    files += ["repeat-12/backtest-1/backtest.json", "repeat-12/backtest-1/equity.csv"]
    for name in databases:
        insert_value(old / name, name)
    for name in files:
        write_file(old / name, name)
    for name in ("h/.env", "h/last_answers.json", "run-1/.env", "project/keys.json", "m/chroma/index"):
        write_file(old / name, "# secret")
    (old / "run-1/link.json").symlink_to(old / "h/.env")

    backup = create_backup("backup.zip", build_settings(old))
    with ZipFile(backup.path) as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())
    restore_backup(backup.path, build_settings(new))
    assert [read_values(new / name) for name in databases] == [[name] for name in databases]
    assert [(new / name).read_text() for name in files] == files
    assert all((new / name).stat().st_mtime_ns == (old / name).stat().st_mtime_ns for name in files)


@pytest.mark.parametrize("journal_modes", [("DELETE", "DELETE"), ("WAL", "WAL"), ("WAL", "DELETE")])
def test_snapshot_is_consistent_during_concurrent_writes(home, tmp_path, journal_modes):
    for name, journal_mode in zip((LEDGER, MEMORY), journal_modes, strict=True):
        set_journal_mode(home / name, journal_mode)
    stop = threading.Event()

    def write_pairs():
        with open_connection(home / LEDGER) as ledger, open_connection(home / MEMORY) as memory:
            while not stop.wait(0.003):
                ledger.execute("INSERT INTO items VALUES (1)")
                memory.execute("INSERT INTO items VALUES (1)")

    writer = threading.Thread(target=write_pairs)
    writer.start()
    try:
        for index in range(10):
            target = tmp_path / str(index)
            restore_backup(create_backup("backup.zip").path, {"home": target})
            assert len(read_values(target / LEDGER)) - len(read_values(target / MEMORY)) in (0, 1)
    finally:
        stop.set()
        writer.join()


def test_restores_shown_fills_next_to_ledger(home, tmp_path):
    insert_value(home / "account/ledger.shown.sqlite", "shown")
    create_backup(tmp_path / "backup.zip", {"home": home})
    restore_backup(tmp_path / "backup.zip", {"home": tmp_path / "new", "account_file": tmp_path / "custom.sqlite"})
    assert read_values(tmp_path / "custom.shown.sqlite") == ["shown"]


def test_open_account_reads_restored_ledger_with_same_entry_count(data, tmp_path, open_application):
    PaperAccount(open_application({"home": tmp_path / "other"})).deposit(700)
    create_backup(tmp_path / "backup.zip", {"home": tmp_path / "other"})
    account = PaperAccount(open_application())
    account.deposit(300)
    restore_backup(tmp_path / "backup.zip", confirm_overwrite=lambda paths: True)
    assert account.show()["cash"] == 700


def test_includes_wal_commits_and_excludes_open_transaction(home, tmp_path):
    set_journal_mode(home / LEDGER, "WAL")
    with open_connection(home / LEDGER) as connection:
        connection.executescript("INSERT INTO items VALUES ('committed'); BEGIN; INSERT INTO items VALUES ('open')")
        restore_backup(create_backup("backup.zip").path, {"home": tmp_path / "new"})
    assert read_values(tmp_path / "new" / LEDGER) == ["backed up", "committed"]


def test_backup_replaces_only_another_backup(run, home, archive):
    Path("notes.txt").write_text("mine")
    expected = read_tree(home)
    assert [run("backup", path).status for path in ("notes.txt", home / LEDGER, home / RUN, home)] == [2] * 4
    assert (read_tree(home), Path("notes.txt").read_text()) == (expected, "mine")
    assert (run("backup", archive).status, run("backup", "notes.txt", "--force").status) == (0, 0)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_corrupt_or_missing_home_preserves_previous_backup(home, archive, tmp_path, content):
    expected = archive.read_bytes()
    (home / LEDGER).write_bytes(content)
    with pytest.raises(StorageError, match=r"ledger\.sqlite is damaged"):
        create_backup(archive)
    with pytest.raises(InputError, match="nothing to back up"):
        create_backup(archive, {"home": tmp_path / "typo"})
    assert archive.read_bytes() == expected


def test_overwrite_requires_confirmation_and_can_be_undone(run, home, archive):
    insert_value(home / LEDGER, "later")
    write_file(home / RUN, "edited")
    write_file(home / "results/later/run.json", "later")
    expected = read_tree(home)
    result = run("restore", archive)
    assert (result.status, "--yes" in result.err, read_tree(home)) == (2, True, expected)

    undo_path = run("restore", archive, "--yes", "--json").json["undo_path"]
    assert (read_values(home / LEDGER), (home / "results/later/run.json").read_text()) == (["backed up"], "later")
    assert run("restore", undo_path, "--yes").status == 0
    assert (read_values(home / LEDGER), (home / RUN).read_text()) == (["backed up", "later"], "edited")


@pytest.mark.parametrize("journal_mode", ["DELETE", "WAL"])
def test_open_connection_reads_and_extends_restored_data(home, archive, journal_mode):
    set_journal_mode(home / LEDGER, journal_mode)
    with open_connection(home / LEDGER) as connection:
        connection.execute("INSERT INTO items VALUES ('later')")
        subprocess.run([sys.executable, "-m", "cli.main", "restore", archive, "--yes"], check=True, capture_output=True)
        connection.execute("INSERT INTO items VALUES ('after')")
    assert read_values(home / LEDGER) == ["backed up", "after"]


@pytest.mark.parametrize("journal_mode", ["DELETE", "WAL"])
def test_commit_during_restore_is_not_lost(home, archive, monkeypatch, journal_mode):
    def write_archive_then_commit(*arguments):
        write_archive(*arguments)
        insert_value(home / LEDGER, "concurrent")

    set_journal_mode(home / LEDGER, journal_mode)
    with monkeypatch.context() as patch:
        patch.setattr("tradingagents.backup.restore.write_archive", write_archive_then_commit)
        with pytest.raises(StorageError, match="Run the restore again"):
            restore_backup(archive, confirm_overwrite=bool)
    assert read_values(home / LEDGER) == ["backed up", "concurrent"]
    undo_path = restore_backup(archive, confirm_overwrite=bool).undo_path
    assert (read_values(home / LEDGER), list(home.glob("*/*-journal"))) == (["backed up"], [])
    restore_backup(undo_path, confirm_overwrite=bool)
    assert read_values(home / LEDGER) == ["backed up", "concurrent"]


@pytest.mark.parametrize("state", ["intact", "missing", "empty", "garbage"])
def test_stale_wal_does_not_revert_restore(home, archive, state):
    set_journal_mode(home / LEDGER, "WAL")
    with open_connection(home / LEDGER) as connection:
        connection.execute("INSERT INTO items VALUES ('later')")
        shutil.copyfile(home / f"{LEDGER}-wal", "log")
    shutil.copyfile("log", home / f"{LEDGER}-wal")
    if state == "missing":
        (home / LEDGER).unlink()
    elif state != "intact":
        (home / LEDGER).write_bytes(b"garbage!" * 1024 if state == "garbage" else b"")
    result = restore_backup(archive, confirm_overwrite=bool)
    assert read_values(home / LEDGER) == ["backed up"]
    assert len(result.damaged) == (0 if state == "intact" else 1)


def test_backup_ignores_wal_of_overwritten_database(home, tmp_path):
    content = (home / LEDGER).read_bytes()
    with open_connection(home / LEDGER) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; DELETE FROM items")
        log = (home / f"{LEDGER}-wal").read_bytes()
    (home / LEDGER).write_bytes(content)
    (home / f"{LEDGER}-wal").write_bytes(log)
    restore_backup(create_backup("backup.zip").path, {"home": tmp_path / "new"})
    assert read_values(tmp_path / "new" / LEDGER) == ["backed up"]


@pytest.mark.parametrize("rename_count", [0, 1])
def test_killed_restore_loses_no_data(home, archive, rename_count):
    insert_value(home / LEDGER, "later")
    write_file(home / RUN, "edited")
    code = f"""
import itertools, os, sys
from tradingagents.backup import restore_backup
counter = itertools.count()
sys.addaudithook(lambda event, _: event == "os.rename" and next(counter) == {rename_count} and os._exit(9))
restore_backup("backup.zip", confirm_overwrite=bool)
"""
    assert subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(home.parent)}).returncode == 9
    assert read_values(home / LEDGER) == (["backed up"] if rename_count else ["backed up", "later"])
    restore_backup(archive, confirm_overwrite=bool)
    assert (home / RUN).read_text() == '{"format_version": 1}'
    restore_backup(min(home.glob("backups/*.zip")), confirm_overwrite=bool)
    assert (read_values(home / LEDGER), (home / RUN).read_text()) == (["backed up", "later"], "edited")


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        *(
            ({name: b"x"}, {}, "not a path")
            for name in ("../x", "/x", "results/../x.json", "results/a\\..\\b/x.json", "home/.env", f"{LEDGER}-wal")
        ),
        ({RUN: b'{"format_version": 2}'}, {"should_update_manifest": False}, "checksum"),
        ({"results/a/extra.json": b""}, {"should_update_manifest": False}, "do not match its manifest"),
        ({}, {"format_version": 2}, "format version 2"),
        ({}, {"format": "other"}, "not a TradingAgents backup"),
        ({RUN: b'{"format_version": 99}'}, {}, "format version 99"),
        ({LEDGER: b"x" * 4096}, {}, "not an intact database"),
        ({LEDGER: b""}, {}, "not an intact database"),
        ({"home/a.safetensors": b"", "home/a.safetensors/b.safetensors": b""}, {}, "another kind"),
    ],
)
def test_invalid_archive_changes_nothing(home, archive, tmp_path, members, options, message):
    rewrite_archive(archive, members, **options)
    expected = read_tree(tmp_path)
    with pytest.raises(InputError, match=message):
        restore_backup(archive, confirm_overwrite=bool)
    assert read_tree(tmp_path) == expected


def test_rejects_excessive_compression_ratio(archive):
    rewrite_archive(archive, {RUN: bytes(65 * 2**20)})
    with pytest.raises(InputError, match="over 100 times its size"):
        restore_backup(archive, confirm_overwrite=bool)


def test_rejects_newer_database_format(home, tmp_path):
    with open_connection(home / MEMORY) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format version 99"):
        restore_backup(create_backup("backup.zip").path, {"home": tmp_path / "new"})
    assert not (tmp_path / "new").exists()


@given(st.data())
def test_truncated_or_altered_archive_is_rejected_or_restored_exactly(archive, tmp_path, data):
    content, target = bytearray(archive.read_bytes()), tmp_path / "new"
    offset = data.draw(st.integers(0, len(content) - 1))
    content[offset] ^= data.draw(st.integers(1, 255))
    Path("altered.zip").write_bytes(content[: data.draw(st.sampled_from([offset, None]))])
    shutil.rmtree(target, ignore_errors=True)
    try:
        restore_backup("altered.zip", {"home": target})
    except InputError:
        assert not target.exists()
    else:
        assert (read_values(target / LEDGER), (target / RUN).read_text()) == (["backed up"], '{"format_version": 1}')
