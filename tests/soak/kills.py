"""Builds and backtests that are killed at random times and rerun."""

import shutil
from collections import Counter

from tests.soak.harness import MAX_CONCURRENT_CALLS, TICKERS, make_backtest_command, make_build_command
from tests.soak.model import reply_by_prompt_digest
from tests.soak.process import require
from tests.soak.snapshot import count_cached_replies, require_equal_snapshots


def run_killed_builds(harness):
    """Check that a killed build on `harness` resumes to the same memory, and return the counts."""
    return _kill_and_rerun(harness, make_build_command(*TICKERS[: harness.workload.ticker_count]), template=None)


def run_killed_backtests(harness):
    """Check that a killed backtest on `harness` resumes to the same result, and return the counts."""
    harness.model.script = reply_by_prompt_digest
    return _kill_and_rerun(harness, make_backtest_command(harness.workload.backtest_end), harness.template_home)


def _kill_and_rerun(harness, command, template):
    reference_home = harness.create_home(template)
    reference = harness.run_command(reference_home, command)
    expected, expected_calls = harness.take_snapshot(reference_home), harness.list_calls(reference)
    counts, stage_counts = Counter(), Counter()
    while counts["killed"] < harness.workload.kill_count:
        home = harness.create_home(template)
        process = harness.start_command(home, command)
        if not _kill_at_random(process, reference, harness.random, after_progress=counts["killed"] % 2 == 0):
            process.require_success()
            shutil.rmtree(home)
            continue
        cached_count = count_cached_replies(home)
        rerun = harness.run_command(home, command)
        require_equal_snapshots(harness.take_snapshot(home), expected)
        first_calls, rerun_calls = harness.list_calls(process), harness.list_calls(rerun)
        require({*first_calls, *rerun_calls} == set(expected_calls), "The prompts differ from an uninterrupted run's")
        require(
            len(rerun_calls) == len(expected_calls) - cached_count,
            f"{cached_count} of {len(expected_calls)} replies were cached, and the rerun requested {len(rerun_calls)}",
        )
        repeat_count = len(first_calls) - cached_count
        require(repeat_count <= MAX_CONCURRENT_CALLS, f"Only {cached_count} of {len(first_calls)} replies were cached")
        counts.update(killed=1, finished_calls_reused=cached_count, open_calls_repeated=repeat_count)
        stage_counts[_get_last_stage(process)] += 1
        shutil.rmtree(home)
    return {**counts, "calls_per_run": len(expected_calls), "last_stage_before_kill": dict(stage_counts)}


def _kill_at_random(process, reference, random, after_progress):
    # A uniformly random time rarely falls in a short stage, so half of the kills follow a random progress line.
    if not after_progress:
        return process.kill_after(random.uniform(0, reference.elapsed_seconds))
    line_count = len(reference.stderr_lines)
    process.wait_for_lines(random.randint(1, line_count))
    return process.kill_after(random.uniform(0, reference.elapsed_seconds / line_count) * random.random())


def _get_last_stage(process):
    progress_lines = [line for line in process.stderr_lines if line.rpartition("/")[2].isdigit()]
    if not progress_lines:
        return "none"
    task, _, fraction = progress_lines[-1].rpartition(": ")
    completed_count, total_count = fraction.split("/")
    return f"{task} done" if completed_count == total_count else task
