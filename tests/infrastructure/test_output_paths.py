"""An output never replaces a store or an input, and a command that reads a memory never creates one."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from cli.output import create_replacement_prompt
from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.output_paths import check_output_path

SCORE = ("memory", "score", "NVDA", "--start", "2023-01-01", "--end", "2023-06-01")
EXPORT = ("memory", "export")
for_each_output_command = pytest.mark.parametrize("command", [EXPORT, (*SCORE, "--out")], ids=["export", "score"])


@pytest.fixture
def memory(run, data):
    assert run("memory", "build", "NVDA", "--start", "2022-06-01", "--end", "2022-12-01").status == 0


@pytest.mark.parametrize(
    "command",
    [
        (*EXPORT, "saved.jsonl"),
        ("memory", "stats"),
        ("memory", "search", "a rally", "--role", "bull"),
        ("memory", "reindex"),
        ("reflect", "--provider", "rules"),
        SCORE,
    ],
)
def test_rejects_missing_memory_directory_and_creates_nothing(run, data, tmp_path, command):
    paths_before = set(tmp_path.rglob("*"))
    result = run(*command, "--memory-dir", "TYPO")
    assert result.status == 2 and "TYPO" in result.err
    assert set(tmp_path.rglob("*")) == paths_before


def test_reading_new_home_creates_nothing(run, settings):
    counts = run("memory", "stats", "--json").json
    assert (counts["samples"], counts["folder"]) == (0, str(settings.memory_path))
    assert run("memory", "search", "a rally", "--role", "bull", "--json").json == []
    assert run(*EXPORT, "saved.jsonl").status == 2
    assert not settings.home.exists()


def test_empty_memory_does_not_replace_non_empty_export(run, settings, application, open_application, tmp_path):
    FinancialSituationMemory("bull", application).add_situations([("A rally", "Wait")])
    assert run(*EXPORT, "saved.jsonl").status == 0
    original = Path("saved.jsonl").read_bytes()
    open_application(settings.with_changes(memory_dir=tmp_path / "empty")).memory.check_index()
    assert run(*EXPORT, "saved.jsonl", "--memory-dir", "empty").status == 2
    assert Path("saved.jsonl").read_bytes() == original
    assert [run(*EXPORT, "empty.jsonl", "--memory-dir", "empty").status for _ in range(2)] == [0, 0]


@for_each_output_command
def test_replacing_file_of_another_kind_requires_force(run, memory, command):
    path = Path("notes.txt")
    path.write_text("my notes")
    result = run(*command, path)
    assert (result.status, path.read_text()) == (2, "my notes") and "--force" in result.err
    assert run(*command, path, "--force").status == 0
    assert "NVDA" in path.read_text()
    assert run(*command, path).status == 0


@for_each_output_command
def test_never_replaces_store_or_input(run, settings, memory, command):
    assert run("portfolio", "deposit", 100).status == 0
    prices, link, record = settings.data_dir / "prices" / "NVDA.csv", Path("link"), settings.results_path / "a/run.json"
    link.symlink_to(prices)
    record.parent.mkdir(parents=True)
    record.write_text("{}")
    other_store = Path("other.sqlite")
    other_store.write_bytes(settings.account_path.read_bytes())
    for path in (settings.account_path, settings.memory_path / "memory.sqlite", other_store, record, prices, link):
        original, result = path.read_bytes(), run(*command, path, "--force")
        assert (result.status, path.read_bytes()) == (2, original) and "never replaces" in result.err
    assert run(*command, settings.cache_path / "replies.sqlite", "--force").status == 2


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("answer", "is_accepted"), [("y\n", True), ("\n", False), ("", False)])
def test_prompts_for_confirmation_in_terminal(settings, monkeypatch, answer, is_accepted):
    path = Path("notes.txt")
    path.write_text("my notes")
    monkeypatch.setattr(sys, "stdin", FakeTerminal(answer))
    monkeypatch.setattr(sys, "stderr", FakeTerminal())
    with nullcontext() if is_accepted else pytest.raises(InputError):
        check_output_path(
            path, settings, kind="a table", is_same_kind=lambda path: False, confirm=create_replacement_prompt(False)
        )
    assert sys.stderr.getvalue() == "notes.txt exists and is not a table. Replace it? [y/N] "
