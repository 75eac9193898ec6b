"""Commands that run out of disk space at a random point, and are rerun after space is freed."""

import re
import shutil
from collections import Counter

from tests.soak.disks import create_disk
from tests.soak.harness import MAX_CONCURRENT_CALLS, make_analyze_command, make_backtest_command, make_build_command
from tests.soak.model import reply_by_prompt_digest
from tests.soak.process import require
from tests.soak.snapshot import require_equal_snapshots

_MAX_FREE_BYTES = 12_000_000
_DISK_FULL_ERROR = re.compile(r"Error: (?:\w+: )?Cannot (?:use|write) (?:the index in )?(/\S+): .*disk.*")


def run_full_disk(harness):
    """Check that commands on `harness` report a full disk and then resume. Return the failure counts by file name."""
    harness.model.script = reply_by_prompt_digest
    template = harness.create_home(harness.template_home)
    harness.run_command(template, make_analyze_command("2024-02-07", "NVDA", "TSLA", "AMD"))
    commands = {
        "build": make_build_command("NVDA", "TSLA", "KO"),
        "analyze": make_analyze_command("2024-02-15", "NVDA", "AMD"),
        "backtest": make_backtest_command(harness.workload.backtest_end),
    }
    with create_disk(harness.directory / "disk", harness.workload.may_mount) as disk:
        failures = {name: _exhaust_and_rerun(harness, disk, command, template) for name, command in commands.items()}
    return {"method": disk.name} | failures


def _exhaust_and_rerun(harness, disk, command, template):
    reference_home = harness.create_home(template)
    call_count = len(harness.list_calls(harness.run_command(reference_home, command)))
    expected, failure_counts = harness.take_snapshot(reference_home), Counter()
    max_free_bytes = _MAX_FREE_BYTES * harness.workload.free_space_fraction
    while failure_counts.total() < harness.workload.full_disk_count:
        home = harness.create_home(template, disk.directory)
        free_bytes = int(max_free_bytes * harness.random.random() ** 2)
        with disk.limit_free_space(free_bytes) as limits:
            processes = [harness.start_command(home, command, **limits).wait()]
        if processes[0].exit_status == 0:
            max_free_bytes = free_bytes
        else:
            failure_counts[_get_failed_file_name(processes[0])] += 1
            processes.append(harness.run_command(home, command))
        require_equal_snapshots(harness.take_snapshot(home), expected)
        require(not list(home.rglob("*.tmp")), f"Temporary files were left in {home}")
        repeat_count = len(harness.list_calls(*processes)) - call_count
        require(repeat_count <= MAX_CONCURRENT_CALLS, f"{repeat_count} calls were repeated after {processes[0]}")
        shutil.rmtree(home)
    return dict(failure_counts)


def _get_failed_file_name(process):
    error_lines = [line for line in process.stderr_lines if re.search("Error|Traceback|panic", line)]
    matches = [_DISK_FULL_ERROR.fullmatch(line) for line in error_lines]
    require(process.exit_status == 1 and matches and all(matches), f"A full disk was not reported. {process}")
    return matches[0][1].rpartition("/")[2]
