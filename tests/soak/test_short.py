import json
import subprocess
import sys
from pathlib import Path


def test_short_soak_passes_every_scenario():
    command = [sys.executable, "-m", "tests.soak", "--short"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    scenarios = [json.loads(line)["scenario"] for line in result.stdout.splitlines()]
    assert scenarios == [
        *("builds", "backtests", "crowd", "full_disk", "flaky", "flaky_with_one_retry"),
        *("daily", "server", "broker"),
    ]
