"""BRK-B and BRK.B are one security, also in data that format 1 stored under both spellings."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.data import generate_bars, write_facts, write_prices
from tests.support.memory_v1 import create_v1_memory
from tradingagents.application import Application
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.memory.exchange import import_memory, read_export

V1 = Path(__file__).parents[1] / "formats" / "v1"


def read_v1_text(name, ticker):
    """Return the format 1 file `name` with its tickers replaced by `ticker`. Note ids depend on the spelling."""
    text = (
        (V1 / name).read_text(encoding="utf-8").replace("NVDA:", f"{ticker}:").replace("lesson:AMD", f"lesson:{ticker}")
    )
    for old_ticker in ("NVDA", "AMD"):
        text = text.replace(f'"{old_ticker}"', f'"{ticker}"').replace(f"'{old_ticker}'", f"'{ticker}'")
    for kind in ("news", "post", "filing") if "-" in ticker else ():
        text = text.replace(f"{kind}:", f"{kind}:0")
    return text


def load_v1_memory(application, tickers):
    with create_v1_memory(application.settings) as connection:
        for index, ticker in enumerate(tickers):
            with closing(sqlite3.connect(":memory:")) as source:
                source.executescript(read_v1_text("memory.sql", ticker))
                for table in ("episodes", "outcomes", "notes", "feedback", "decisions", "settlements", "reviewed"):
                    for first_value, *other_values in source.execute(f"SELECT * FROM {table}"):
                        row = [
                            first_value + 1000 * index if isinstance(first_value, int) else first_value,
                            *other_values,
                        ]
                        connection.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
    return application.memory


def import_v1_exports(application, tickers):
    bank = application.memory
    for ticker in tickers:
        Path("export.jsonl").write_text(read_v1_text("export.jsonl", ticker), encoding="utf-8")
        import_memory(bank, read_export(Path("export.jsonl")), datetime(2025, 1, 1, tzinfo=UTC))
    return bank


@pytest.mark.parametrize("load_memory", [load_v1_memory, import_v1_exports])
@pytest.mark.parametrize("tickers", [["BRK-B"], ["BRK-B", "BRK.B"], ["BRK.B", "BRK-B"]])
def test_merges_both_spellings(settings, application, open_application, tmp_path, load_memory, tickers):
    expected = load_memory(open_application(settings.with_changes(memory_dir=tmp_path / "dotted")), ["BRK.B"])
    bank = load_memory(application, tickers)
    assert replace(bank.get_stats(), folder="") == replace(expected.get_stats(), folder="")
    assert list(bank.episodes) == list(expected.episodes) != []
    assert {note.ticker for note in bank.notes} == {None, "BRK.B"}
    assert sorted(bank.notes.list_feedback()) == sorted(expected.notes.list_feedback()) != []
    for method in ("list_latest", "list_unsettled"):
        assert [recorded.key for recorded in getattr(bank.decisions, method)()] == [
            recorded.key for recorded in getattr(expected.decisions, method)()
        ]
    assert bank.decisions.get_settlement("BRK.B:2024-02-05:desk").recorded.ticker == "BRK.B"
    assert bank.decisions.list_unreviewed() == expected.decisions.list_unreviewed()


def test_other_dashed_tickers_are_unchanged(application):
    tickers = ["BTC-USD", "BAC-PL", "X1-B"]
    assert {episode.ticker for episode in load_v1_memory(application, tickers).episodes} == set(tickers)


def test_note_stored_under_other_spelling_is_not_duplicated(settings, application, open_application, data, tmp_path):
    write_prices(data, "BRK-B", generate_bars("NVDA"))
    write_facts(data, "news", "BRK-B", [{"published_at": "2024-02-14", "title": "BRK.B wins a $2 billion order"}])
    source = open_application(settings.with_changes(memory_dir=tmp_path / "source"))
    TradingAgentsGraph(config=source).analyze("BRK.B", "2024-02-15")
    (source_note,) = source.memory.notes
    graph = TradingAgentsGraph(config=application)
    application.memory.notes.add_notes([replace(source_note, id="news:dashed")])
    (record,) = graph.analyze("BRK-B", "2024-02-16").records
    assert [note.id for note in application.memory.notes] == ["news:dashed"]
    assert [memory.id for memory in record.briefing.memories["bull"]] == ["news:dashed"]


def test_run_with_dashed_ticker_is_listed_shown_and_scored_under_both_spellings(settings, run):
    with Application(settings) as application:
        load_v1_memory(application, ["BRK-B"])
    run_id = "BRK-B-2024-02-05-0123abcd"
    record = json.loads(read_v1_text("run.json", "BRK-B")) | {"id": run_id}
    record["briefing"]["market"]["date"] = "2024-02-05"
    (settings.results_path / run_id).mkdir(parents=True)
    (settings.results_path / run_id / "run.json").write_text(json.dumps(record), encoding="utf-8")
    for spelling in ("BRK.B", "brk-b"):
        (list_entry,) = run("runs", "list", spelling, "--json").json
        details = run("runs", "show", f"{spelling}-2024", "--json").json
        assert (list_entry["run_id"], details["run_id"], details["ticker"]) == (run_id, run_id, "BRK.B")
        assert details["outcome"]["status"] in ("right", "wrong")
