"""These run with or without torch."""

import subprocess
import sys

import pytest

PERIOD = ("NVDA", "--start", "2023-01-01", "--end", "2023-12-31")


@pytest.mark.parametrize(
    "arguments", [("train", *PERIOD, "--out", "agent"), ("backtest", *PERIOD, "--policy", "neural")]
)
def test_error_names_missing_extra(data, run, monkeypatch, arguments):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = run(*arguments)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "`neural` extra" in result.err


def test_other_policies_do_not_import_torch():
    code = "import sys, cli.main, tradingagents.evaluation.backtest; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
