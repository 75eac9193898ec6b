"""Advice: its date, its removal, and what migration, export and backup keep."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.memory.content_digest import digest_memory
from tradingagents.memory.notes import Feedback

V1_DIRECTORY = Path(__file__).parents[1] / "formats/v1"
PAIRS = [("uptrend", "Do not chase")]


def recall_advice(application, instant, role="bull"):
    notes = application.memory.notes.list_recallable(role, "AMD", to_seconds(instant))
    return {note.text for note in notes if note.kind == "advice"}


def add_advice(run, *flags):
    (advice,) = run("memory", "add", "--role", "bull", "--situation", *PAIRS[0], *flags, "--json").json["advice"]
    return advice


def list_ids(run, *flags):
    return [advice["id"] for advice in run("memory", "advice", *flags, "--json").json["advice"]]


def test_advice_is_known_from_when_it_was_added_or_from_its_date(settings, open_application):
    now, second = datetime(2024, 3, 1, 15, tzinfo=UTC), timedelta(seconds=1)
    application = open_application(settings, clock=lambda: now)
    memory = FinancialSituationMemory("bull", application)
    ids = memory.add_situations(PAIRS)
    assert [len(recall_advice(application, instant)) for instant in (now - second, now)] == [0, 1]
    assert memory.add_situations(PAIRS, known_at="2024-02-15") == memory.add_situations(PAIRS, date(2024, 2, 20)) == ids
    closes = [application.market.get_cutoff("AMD", date(2024, 2, day)).as_of for day in (14, 15)]
    assert [len(recall_advice(application, close)) for close in closes] == [0, 1]
    assert [len(memory.get_memories("uptrend", 5, day)) for day in ("2024-02-14", "2024-02-15", None)] == [0, 1, 1]


@pytest.mark.parametrize("known_at", ["yesterday", "", date.min])
def test_invalid_date_stores_nothing(application, known_at):
    with pytest.raises(InputError):
        FinancialSituationMemory("bull", application).add_situations(PAIRS, known_at)
    assert application.memory.is_empty()


def test_removed_advice_is_hidden_even_if_it_was_cited(application):
    memory, now = FinancialSituationMemory("bull", application), datetime(2024, 3, 1, tzinfo=UTC)
    (advice_id,) = memory.add_situations(PAIRS, "2024-01-02")
    application.memory.notes.add_feedback([Feedback("bull", advice_id, "AMD:2024-02-05:desk", to_seconds(now), 1)])
    memory.remove_advice(advice_id)
    assert (recall_advice(application, now), memory.get_memories("uptrend"), memory.count()) == (set(), [], 0)


def test_removal_changes_the_digest_of_a_backtest_only_if_it_could_recall_the_advice(application, tmp_path):
    memory = FinancialSituationMemory("bull", application)

    def compute_digest():
        return digest_memory(application.memory.database, tmp_path, datetime(2024, 3, 1, tzinfo=UTC))

    ids = memory.add_situations(PAIRS, "2024-01-02")
    before = compute_digest()
    memory.remove_advice(*memory.add_situations([("later", "advice")]))
    assert compute_digest() == before
    memory.remove_advice(*ids)
    assert compute_digest() != before


@pytest.mark.usefixtures("data")
def test_removal_is_atomic_and_survives_export_import_and_backup(run, tmp_path):
    old, new, other = tmp_path / "old.jsonl", tmp_path / "new.jsonl", ("--memory-dir", tmp_path / "other")
    first = add_advice(run, "--date", "2024-01-02")
    assert first["known_at"] == "2024-01-02T00:00:00+00:00"
    run("memory", "export", old)
    result = run("memory", "remove", first["id"], "advice:unknown")
    assert (result.status, "advice:unknown" in result.err, list_ids(run)) == (2, True, [first["id"]])
    assert run("memory", "remove", first["id"], "--json").json == {"removed": [first["id"]]}
    assert run("memory", "remove", first["id"]).status == 2
    second = add_advice(run)
    assert second["known_at"] > "2025"
    run("memory", "export", new)
    for path in (old, new, old):
        assert run("memory", "import", path, *other).status == 0
    assert run("backup", tmp_path / "backup.zip").status == 0
    assert run("restore", tmp_path / "backup.zip", "--yes").status == 0
    assert list_ids(run) == list_ids(run, *other) == [second["id"]]
    assert list_ids(run, "--role", "bear") == []
    assert "Do not chase" in run("memory", "advice").out


@pytest.mark.parametrize("source", ["database", "export"])
def test_undated_advice_of_format_1_is_known_from_the_upgrade(settings, open_application, run, source):
    start = datetime.now(UTC) - timedelta(seconds=1)
    if source == "export":
        run("memory", "import", V1_DIRECTORY / "export.jsonl")
    else:
        settings.memory_path.mkdir(parents=True)
        with closing(sqlite3.connect(settings.memory_path / "memory.sqlite")) as connection:
            connection.executescript((V1_DIRECTORY / "memory.sql").read_text(encoding="utf-8"))
    application = open_application(settings)
    assert recall_advice(application, start, "bear") == set()
    assert recall_advice(application, datetime.now(UTC), "bear") == {"Prefer short duration"}
    memory = FinancialSituationMemory("bear", application)
    memory.add_situations([("Rates are rising", "Prefer short duration")], "2024-01-02")
    (note,) = application.memory.notes.list_advice()
    assert note.known_at == datetime(2024, 1, 2, tzinfo=UTC)
