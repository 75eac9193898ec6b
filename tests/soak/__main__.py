"""Runs the scenarios, and prints one JSON line for each. After a failure, the working directory is not deleted."""

import argparse
import json
import os
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.soak.broker import run_disrupted_submissions
from tests.soak.concurrent_commands import run_concurrent_commands
from tests.soak.daily import run_killed_mornings
from tests.soak.flaky import run_flaky_model, run_flaky_model_with_one_retry
from tests.soak.full_disk import run_full_disk
from tests.soak.harness import Harness
from tests.soak.kills import run_killed_backtests, run_killed_builds
from tests.soak.model import SoakModel, reply_with_buy
from tests.soak.server import run_killed_servers
from tests.support.server import serve_http
from tradingagents.application import Application

SCENARIOS = {
    "builds": run_killed_builds,
    "backtests": run_killed_backtests,
    "crowd": run_concurrent_commands,
    "full_disk": run_full_disk,
    "flaky": run_flaky_model,
    "flaky_with_one_retry": run_flaky_model_with_one_retry,
    "daily": run_killed_mornings,
    "server": run_killed_servers,
    "broker": run_disrupted_submissions,
}
_USER_VARIABLES = ("TRADINGAGENTS_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_", "APCA_")


@dataclass(frozen=True)
class Workload:
    """The size of each scenario. `free_space_fraction` scales the maximum free space of a nearly full disk."""

    kill_count: int = 50
    ticker_count: int = 8
    backtest_end: str = "2024-02-29"
    round_count: int = 10
    full_disk_count: int = 10
    free_space_fraction: float = 1
    flaky_day_count: int = 25
    may_mount: bool = True
    mornings: tuple[str, ...] = ("2024-02-05", "2024-02-06", "2024-02-14", "2024-02-22", "2024-03-08")
    morning_kill_count: int = 40
    server_kill_count: int = 24
    server_tickers: tuple[str, ...] = ("KO", "JPM", "PG")
    server_backtest_start: str = "2024-01-17"
    submission_count: int = 160


SHORT_WORKLOAD = Workload(
    kill_count=1,
    ticker_count=3,
    backtest_end="2024-02-13",
    round_count=1,
    full_disk_count=1,
    free_space_fraction=0.005,
    flaky_day_count=1,
    may_mount=False,
    mornings=("2024-02-05",),
    morning_kill_count=1,
    server_kill_count=1,
    server_tickers=("KO",),
    server_backtest_start="2024-02-01",
    submission_count=1,
)


def main():
    """Run the scenarios that the command line selects."""
    parser = argparse.ArgumentParser(prog="python -m tests.soak")
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="use the workload of the test suite")
    options = parser.parse_args()
    if unknown_names := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown_names))}")

    for name in [name for name in os.environ if name.startswith(_USER_VARIABLES) or name.endswith("_API_KEY")]:
        del os.environ[name]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
    directory, model = Path(tempfile.mkdtemp(prefix="soak-")), SoakModel()
    os.chdir(directory)  # so that no .env file is loaded
    config = {"home": directory / "harness", "data_dir": directory / "market"}
    with serve_http(model) as url, Application(config) as application:
        harness = Harness(directory, application, model, url, SHORT_WORKLOAD if options.short else Workload())
        for name in options.scenarios or SCENARIOS:
            harness.random.seed(f"{options.seed} {name}")
            model.script, start_time = reply_with_buy, time.monotonic()
            try:
                metrics = SCENARIOS[name](harness)
            except Exception as error:
                error.add_note(f"In {name}, with seed {options.seed}. The homes and logs are in {directory}.")
                raise
            seconds = round(time.monotonic() - start_time)
            print(json.dumps({"scenario": name, **metrics, "seconds": seconds}), flush=True)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
