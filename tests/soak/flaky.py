"""Analyses against a model server that injects a fault into 20% of its responses."""

from datetime import date, timedelta

from tests.soak.harness import TICKERS, make_analyze_command, make_reflect_command
from tests.soak.process import require
from tests.soak.snapshot import fetch_rows, require_settled_once
from tests.support.faults import HIDDEN_REASONING, RECOVERABLE_FAULTS, FlakyModel

_FIRST_DAY = date(2023, 9, 6)
_MAX_RUNS_PER_DAY = 20


def run_flaky_model_with_one_retry(harness):
    """Call `run_flaky_model` on `harness` with one retry, since with the default almost no analysis fails."""
    return run_flaky_model(harness, llm_max_retries=1)


def run_flaky_model(harness, **settings):
    """Check that each analysis on `harness` under `settings` has the model's decision or fails. Return the counts."""
    harness.model.script = flaky_model = FlakyModel(0.2, harness.random.random())
    home, processes, decision_count, failure_count = harness.create_home(harness.template_home), [], 0, 0
    max_runs = _MAX_RUNS_PER_DAY * harness.workload.flaky_day_count

    def run_command(command):
        require(len(processes) < max_runs, f"The scenario did not finish in {max_runs} runs")
        processes.append(harness.start_command(home, command, **settings).wait())
        return processes[-1]

    for week in range(harness.workload.flaky_day_count):
        day, pending = _FIRST_DAY + timedelta(weeks=week), TICKERS[: harness.workload.ticker_count]
        while pending:
            process = run_command(make_analyze_command(day, *pending, execute=False))
            records = [record for record in process.stdout_records if "error" not in record]
            for record in records:
                decision = record["action"], record["target_weight"], record["confidence"]
                require(decision == ("BUY", 0.1, 0.6), f"The decision is {decision}, not the model's (BUY, 0.1, 0.6)")
            pending = [ticker for ticker in pending if ticker not in {record["ticker"] for record in records}]
            errors = [line for line in process.stderr_lines if line.startswith("Error") and "got no answer" in line]
            require((process.exit_status, len(errors)) == (1 if pending else 0, len(pending)), process)
            decision_count, failure_count = decision_count + len(records), failure_count + len(pending)
            row_count = len(fetch_rows(home / "memory/memory.sqlite", "SELECT 1 FROM decisions"))
            run_count = len(list(home.glob("results/*/run.json")))
            require(
                row_count == run_count == decision_count,
                f"{decision_count} decisions have {row_count} rows and {run_count} run records. {process}",
            )
    while (process := run_command(make_reflect_command("2024-06-28"))).exit_status:
        require("put off" in process.stderr_lines[-1], process)

    require(HIDDEN_REASONING not in repr(harness.take_snapshot(home)), "Hidden reasoning was stored")
    require_settled_once(home, decision_count)
    return {
        "analyses": decision_count,
        "failed_and_rerun": failure_count,
        "requests": len(harness.list_calls(*processes)),
        "faults": flaky_model.fault_counts.total(),
        "kinds": f"{len(flaky_model.fault_counts)} of {len(RECOVERABLE_FAULTS)}",
    }
