import json
import math
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from tests.support.memory_v1 import create_v1_memory
from tradingagents.agents.utils.historical_memory_builder import HistoricalMemoryBuilder
from tradingagents.domain.errors import InputError
from tradingagents.graph.trading_graph import TradingAgentsGraph
from tradingagents.memory.exchange import export_memory
from tradingagents.services.memory import import_memory


@pytest.fixture
def export_path(application, tmp_path):
    memories = HistoricalMemoryBuilder(application).populate_agent_memories("AMD", "2023-01-03", "2023-12-01")
    memories["bear"].add_situations([("高通胀\u2028rates", "Be careful")])
    graph = TradingAgentsGraph(config=application)
    for day in (1, 2, 5, 6, 7, 8, 15):
        graph.propagate("NVDA", f"2024-02-{day}")
    export_memory(application.memory, tmp_path / "memory.jsonl")
    return tmp_path / "memory.jsonl"


@pytest.fixture
def target_application(settings, open_application, tmp_path):
    return open_application(settings.with_changes(memory_dir=tmp_path / "target"))


def import_file(application, path):
    return import_memory(application, application.create_context(), path).record_count


def test_export_round_trips_and_import_is_idempotent(application, target_application, export_path, tmp_path):
    for _ in range(2):
        import_file(target_application, export_path)
    export_memory(target_application.memory, tmp_path / "second.jsonl")
    assert (tmp_path / "second.jsonl").read_bytes() == export_path.read_bytes()
    expected, actual = (
        TradingAgentsGraph(config=config).propagate("NVDA", "2024-02-26")[0]["run"]
        for config in (application, target_application)
    )
    assert actual.briefing == expected.briefing


def test_invalid_file_imports_nothing(target_application, export_path):
    original = export_path.read_bytes()
    contents_by_error = {
        "is incomplete": original[: original.rindex(b'{"end"')],
        "line 2": original.replace(b'"horizon":7', b'"horizon":"x"', 1),
        "format version 9": original.replace(b'"version": 2', b'"version": 9'),
        "not a UTF-8 file made by": b"Date,Close\n",
    }
    for message, content in contents_by_error.items():
        export_path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            import_file(target_application, export_path)
    assert target_application.memory.get_stats().samples == 0


def read_v1_records():
    """Return the first record of each kind in the format 1 export."""
    lines = (Path(__file__).parents[1] / "formats/v1/export.jsonl").read_text(encoding="utf-8").splitlines()
    records = {kind: body for line in reversed(lines[1:-1]) for kind, body in json.loads(line).items()}
    return records | {"note": next(json.loads(line)["note"] for line in lines if '"kind":"reflection"' in line)}


def write_export(path, records):
    lines = [{"format": "tradingagents-memory", "version": 1}, *records, {"end": len(records)}]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    return path


INVALID_VALUES = {
    "episode.ticker": ["../../x", "\x1b[31m", "A" * 100_000, ""],
    "episode.date": ["0001-01-01"],
    "episode.situation.description": ["\x1b[2J", "x" * 100_000],
    "episode.situation.sigmas.0": [0, 1e-300, math.nan],
    "episode.outcomes.0.horizon": [0, 366, 10**30],
    "episode.outcomes.0.known_at": ["2024-01-01T00:00:00", "9999-12-31T00:00:00Z"],
    "episode.outcomes.0.total_return": [-1, math.inf],
    "episode.outcomes.0.excess_return": [math.nan],
    "episode.outcomes.0.volatility": [-1],
    "note.ticker": ["../../x"],
    "note.role": ["\x1b" * 100_000],
    "note.text": ["x" * 200_001, "\x00"],
    "note.known_at": [None, "2024-01-01T00:00:00"],
    "feedback.0": ["nobody"],
    "feedback.2": ["../../x:2024-02-05:desk"],
    "feedback.3": [10**30],
    "feedback.4": [1000],
    "decision.ticker": ["../../x", "nvda"],
    "decision.date": ["9999-12-31"],
    "decision.policy": ["a:b", ""],
    "decision.horizon": [0, 10**9],
    "decision.usual_move": [0, -1, math.nan, math.inf],
    "decision.decision.confidence": [2],
    "decision.decision.target_weight": [math.nan],
    "decision.decision.cited": [{"\x1b" * 1000: 1}, {"nobody": []}],
    "settlement.recorded.usual_move": [0],
    "settlement.known_at": ["2024-03-01T00:00:00", "2000-01-01T00:00:00Z"],
    "settlement.total_return": [-1],
    "reviewed": ["\x1b[2J"],
}


@pytest.mark.parametrize("field", INVALID_VALUES)
def test_rejects_invalid_record_with_short_escaped_error(application, tmp_path, field):
    bank, keys = application.memory, [int(key) if key.isdigit() else key for key in field.split(".")]
    for value in INVALID_VALUES[field]:
        record = {keys[0]: read_v1_records()[keys[0]]}
        reduce(getitem, keys[:-1], record)[keys[-1]] = value
        path = write_export(tmp_path / "bad.jsonl", [{"episode": read_v1_records()["episode"]}, record])
        with pytest.raises(InputError, match="line 3") as raised:
            import_file(application, path)
        message = str(raised.value).removeprefix(str(path))
        assert (len(message) < 300, message.isprintable(), bank.get_stats().samples) == (True, True, 0)


@pytest.mark.parametrize("change", [{"usual_move": 0}, {"usual_move": None}, {"ticker": "../../x"}, {"horizon": 10**9}])
def test_stored_invalid_decision_is_reported_once_and_skipped(
    settings, application, target_application, run, tmp_path, change
):
    records = read_v1_records()
    invalid = records["decision"] | {"date": "2024-01-05"} | change
    with create_v1_memory(settings) as connection:
        for body in (invalid, records["decision"]):
            key = f"{body['ticker']}:{body['date']}:desk"
            connection.execute("INSERT INTO decisions VALUES (NULL, ?, ?)", [key, json.dumps(body)])
        for day in range(1, 6):
            body = json.dumps(records["settlement"] | {"recorded": invalid})
            connection.execute(
                "INSERT INTO settlements VALUES (NULL, ?, 'desk', 0, ?)", [f"X:2023-01-0{day}:desk", body]
            )
    first, second = (run("reflect", "--provider", "rules") for _ in range(2))
    assert ("invalid values" in first.err, second.status, second.err) == (True, 0, "")
    assert application.memory.decisions.get_settlement("NVDA:2024-02-05:desk").recorded.horizon == 7
    assert run("analyze", "NVDA", "--date", "2024-03-01", "--provider", "rules").status == 0
    record_count = export_memory(application.memory, tmp_path / "saved.jsonl")
    assert import_file(target_application, tmp_path / "saved.jsonl") == record_count
