import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tradingagents.settings import get_env_name

BUILD = ("memory", "build", "--all", "--start", "2023-01-03", "--end", "2023-12-01")


def test_build_search_analyze_and_reflect_share_one_memory(data, run):
    build = run(*BUILD, "--json").json
    assert (build["samples"], build["new_samples"], build["skipped"], build["memories"]["trader"]) == (48, 48, 0, 144)
    assert run("memory", "stats", "--json").json["samples"] == 48
    matches = run("memory", "search", "sell-off", "--role", "bear", "--as-of", "2023-03-01", "-n", 3, "--json").json
    assert [match["known_at"] < "2023-03-02" for match in matches] == [True] * 3

    result = run("analyze", "nvda", "AMD", "--date", "2024-02-17", "--provider", "rules", "--json")
    first, second = map(json.loads, result.out.splitlines())
    assert (first["ticker"], second["ticker"], first["date"], first["provider"]) == (
        "NVDA",
        "AMD",
        "2024-02-16",
        "rules",
    )
    assert {memory["role"] for memory in first["memories"]} == set(build["memories"])
    assert first["action"] in Path(first["report"]).read_text(encoding="utf-8")
    assert any("tradingagents memory build" in note for note in first["notes"])

    counts = [run("reflect", "--as-of", day, "--json").json for day in ("2024-02-22", "2024-02-23")]
    assert [(count["settled"], count["pending"]) for count in counts] == [(0, 2), (2, 0)]


@pytest.mark.parametrize(
    "arguments",
    [
        ["ZZZZ"],
        ["../x"],
        [".."],
        [""],
        ["NVDA", "--date", "02/03/2024"],
        ["NVDA", "--date", "2024-02-30"],
        ["NVDA", "--date", "2199-01-01"],
        ["NVDA", "--depth", "bottomless"],
        ["NVDA", "--analysts", "astrology"],
    ],
)
def test_invalid_input_exits_with_status_2_before_any_model_call(data, run, model, arguments):
    os.environ |= {get_env_name(key): value for key, value in model.config.items()}
    result = run("analyze", *arguments)
    assert (result.status, result.out, len(result.err.splitlines()), model.requests) == (2, "", 1, [])


def test_missing_key_error_lists_the_providers(data, run):
    result = run("analyze", "NVDA")
    assert result.status == 2
    assert all(text in result.err for text in ("OPENAI_API_KEY", "--provider rules", "ollama", "openai_compatible"))


@pytest.mark.parametrize("flags", [["market,news"], ["market", "news"], ["market", "--analysts", "news"]])
def test_analysts_accept_commas_spaces_and_repeated_flags(data, run, flags):
    record = run("analyze", "NVDA", "--date", "2024-02-15", "--provider", "rules", "--json", "--analysts", *flags).json
    assert json.loads(Path(record["record"]).read_bytes())["settings"]["analysts"] == ["market", "news"]


def test_demo_ignores_the_configured_memory_directory(run, tmp_path):
    os.environ["TRADINGAGENTS_MEMORY_DIR"] = str(tmp_path / "mine")
    result = run("demo")
    assert result.status == 0
    assert "2022" in result.err
    assert all(text in result.out for text in ("JPM on 2022-11-30", "not by a language model", "cited: case"))
    assert not (tmp_path / "mine").exists()


def test_build_script_accepts_the_flags_of_memory_build(data):
    script = Path(__file__).parents[2] / "scripts" / "build_historical_memories.py"
    flags = ["AMD", "--start", "2023-01-03", "--end", "2023-03-01", "--preset", "swing", "--json"]
    build = json.loads(subprocess.check_output([sys.executable, script, *flags]))
    assert (build["samples"], build["memories"]["bull"]) == (5, 5)


def test_help_imports_no_heavy_library():
    code = "import sys, cli.main; print({'pandas', 'pydantic', 'chromadb', 'langgraph'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_runs_list_imports_neither_pandas_nor_numpy(data, run):
    assert run("analyze", "NVDA", "--date", "2024-02-15", "--provider", "rules").status == 0
    code = (
        "import atexit, sys, cli.main;"
        "atexit.register(lambda: print({'pandas', 'numpy'} & set(sys.modules)));"
        "cli.main.main(['runs', 'list'])"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert ("NVDA-2024-02-15" in output, output.splitlines()[-1]) == (True, "set()")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (BUILD, "Stopped. Finished tickers are saved: a rerun resumes from here.\n"),
        (
            ("backtest", "NVDA", "--start", "2024-02-13", "--end", "2024-02-15", "--policy", "sma"),
            "Stopped. Finished model calls are saved: a rerun without --fresh resumes from here.\n",
        ),
    ],
)
def test_interrupt_prints_the_resume_hint_of_the_command(data, run, monkeypatch, arguments, expected):
    def raise_interrupt(display, event):
        raise KeyboardInterrupt

    monkeypatch.setattr("cli.progress.ProgressDisplay.__call__", raise_interrupt)
    result = run(*arguments)
    assert (result.status, result.err) == (130, expected)
