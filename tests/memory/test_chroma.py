"""The Chroma directory after corruption, SIGKILL or a full disk, and beside the user's files."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import chromadb
import pytest

from tradingagents.api.memory_builder import HistoricalMemoryBuilder
from tradingagents.api.role_memory import FinancialSituationMemory
from tradingagents.domain.errors import StorageError
from tradingagents.memory.chroma import ChromaDirectory
from tradingagents.services.memory import add_advice

ADVICE = [("Rates are rising", "Prefer short duration"), ("A strong earnings beat", "Do not chase")]
KILLED_WRITER = """
import os, pathlib, signal, sys
from tradingagents.memory.chroma import ChromaDirectory

def delete_and_kill(collection):
    collection.delete(collection.get()["ids"][:1])
    os.kill(os.getpid(), signal.SIGKILL)

ChromaDirectory(pathlib.Path(sys.argv[1]), "any")._run_operation("bull", delete_and_kill)
"""


def search_advice(settings, situation):
    with FinancialSituationMemory("bull", settings) as memory:
        return [match["recommendation"] for match in memory.get_memories(situation, 9)]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def truncate_files(directory):
    for path, content in read_files(directory).items():
        path.write_bytes(content[:100])


@pytest.mark.parametrize("corrupt_index", [shutil.rmtree, truncate_files])
def test_rebuilds_corrupt_index_from_records(settings, application, open_application, corrupt_index):
    memory = HistoricalMemoryBuilder(application).populate_agent_memories("AMD", "2023-01-03", "2023-12-01")["bull"]
    memory.add_situations(ADVICE)
    expected = memory.get_memories("earnings in an uptrend", 10)
    corrupt_index(settings.memory_path / "chroma")
    reopened_memory = FinancialSituationMemory("bull", open_application(settings))
    assert reopened_memory.get_memories("earnings in an uptrend", 10) == expected


def test_recovers_from_writer_killed_during_search(settings, application, monkeypatch):
    add_advice(application, "bull", ADVICE)
    index = application.memory.index
    add_texts, exit_codes = index.add_texts, []

    def add_texts_and_run_writer(*arguments):
        add_texts(*arguments)
        command = [sys.executable, "-c", KILLED_WRITER, settings.memory_path / "chroma"]
        exit_codes.append(subprocess.call(command, env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}))

    monkeypatch.setattr(index, "add_texts", add_texts_and_run_writer)
    situations = [situation for situation, _ in ADVICE]
    assert [text for text, _ in index.find_nearest("bull", "inflation and interest rates", situations, 2)] == situations
    assert exit_codes == [-signal.SIGKILL]
    assert search_advice(settings, "profit topped forecasts") == ["Do not chase", "Prefer short duration"]


def test_recovers_in_same_process_after_client_fails_on_full_disk(tmp_path):
    backend, limits = ChromaDirectory(tmp_path / "chroma", "any"), resource.getrlimit(resource.RLIMIT_FSIZE)
    backend.with_collection("bull", lambda collection: None)  # so that no import happens under the limit
    backend.clear()
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"Cannot use the index.*disk I/O error.*If the disk is full"):
            backend.with_collection("bull", lambda collection: None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert backend.with_collection("bull", lambda collection: collection.count()) == 0


def test_deleting_index_preserves_user_files(settings, application):
    directory = settings.memory_path / "chroma"
    paths = [directory / "notes.txt", directory / "0a1b2c3d-0000-4000-8000-0123456789ab" / "thesis.bin"]
    paths[1].parent.mkdir(parents=True)
    for path in paths:
        path.write_text("user data")
    add_advice(application, "bull", ADVICE)
    assert application.memory.rebuild_index() == 2
    (directory / "chroma.sqlite3").write_bytes(b"corrupt")
    assert search_advice(settings, "profit topped forecasts") == ["Do not chase", "Prefer short duration"]
    application.memory.index.clear()
    assert read_files(directory) == dict.fromkeys(paths, b"user data")


@pytest.mark.parametrize(("collection", "has_index"), [("episodes", False), ("recipes", False), ("recipes", True)])
def test_does_not_modify_user_chroma_database(settings, open_application, collection, has_index):
    directory = settings.memory_path / "chroma"
    if has_index:
        add_advice(open_application(settings), "bull", ADVICE)
    with closing(chromadb.PersistentClient(directory, chromadb.Settings(anonymized_telemetry=False))) as client:
        client.create_collection(collection, embedding_function=None).add(["soup"], [[1.0, 0.0]])
    expected = read_files(directory)
    add_advice(open_application(settings), "bull", ADVICE)
    assert open_application(settings).memory.rebuild_index() == 2
    assert search_advice(settings, "profit topped forecasts") == ["Do not chase", "Prefer short duration"]
    assert read_files(directory) == expected
