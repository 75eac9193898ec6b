"""Everything that the product creates is private to its owner."""

import os
import stat

import pytest

from tradingagents.infrastructure.storage import write_atomically, write_text

BUILD = ("memory", "build", "NVDA", "--start", "2023-06-01", "--end", "2023-09-01")
ANALYZE = ("analyze", "NVDA", "--date", "2024-02-15", "--depth", "quick", "--provider", "rules", "--execute")
BACKTEST = ("backtest", "NVDA", "--start", "2024-02-13", "--end", "2024-02-15", "--provider", "rules", "--yes")


@pytest.fixture(autouse=True)
def permissive_umask():
    previous = os.umask(0)
    yield
    assert os.umask(previous) == 0


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_new_home_is_owner_only(run, settings):
    assert [run(*command).status for command in (BUILD, ANALYZE, BACKTEST)] == [0, 0, 0]
    paths = [settings.home, *settings.home.rglob("*")]
    assert {"ledger.sqlite", "chroma.sqlite3", "report.html", "steps.sqlite"} <= {path.name for path in paths}
    assert [path for path in paths if get_mode(path) != (0o700 if path.is_dir() else 0o600)] == []


def test_user_created_directory_keeps_its_mode(run, data, tmp_path):
    directories = [tmp_path / "project", tmp_path / "project" / "chroma"]
    for directory in directories:
        directory.mkdir(0o755)
    assert run(*BUILD, "--memory-dir", "project").status == 0
    assert [path for path in [directories[0], *directories[0].rglob("*")] if get_mode(path) & 0o077] == directories


def test_world_readable_home_is_restricted_once(run, settings):
    assert [run(*command).status for command in (BUILD, ANALYZE)] == [0, 0]
    notes = settings.results_path / "notes.txt"
    notes.write_text("the user's file")
    for path in [settings.home, *settings.home.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    assert run("memory", "stats").status == 0
    assert [path for path in settings.home.rglob("*") if path.is_file() and get_mode(path) & 0o077] == [notes]
    assert get_mode(settings.home) == 0o755
    settings.account_path.chmod(0o640)
    assert run(*ANALYZE).status == 0
    assert get_mode(settings.account_path) == 0o640


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_atomic_write_preserves_mode_and_symbolic_link(tmp_path, mode):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode)
    link.symlink_to(target)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), get_mode(target)) == (True, "new", mode)


def test_atomic_write_without_keep_mode_is_owner_only(tmp_path):
    path = tmp_path / "secret"
    path.touch(0o644)
    with write_atomically(path, keep_mode=False) as temporary_path:
        assert get_mode(temporary_path) == 0o600
    assert get_mode(path) == 0o600
