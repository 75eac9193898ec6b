"""A `serve` process that is killed and restarted during four jobs, with a command on the same home beside it.

Nothing that one of the five writes is visible to another, so the results do not depend on how they interleave: the
backtest ends before `_DAY`, the build starts after it, and the three that stand at `_DAY` have different tickers.
"""

import json
import math
import re
import shutil
import time
from collections import Counter

import httpx

from tests.soak.crash_points import choose_crash_point
from tests.soak.harness import make_analyze_command
from tests.soak.model import reply_by_prompt_digest
from tests.soak.process import require
from tests.soak.replies import count_lost_calls, read_cached_digests, require_same_calls
from tests.soak.snapshot import fetch_rows, read_results, remove_run_ids, require_equal_snapshots
from tests.support.model import INPUT_TOKENS_PER_CALL
from tradingagents.jobs.dispatcher import MAX_CRASH_COUNT

_DAY = "2024-02-05"
_TOKEN = "soak-server-token"
_POLL_SECONDS = 0.1
_ROUTES = {"analysis": "analyses", "daily": "daily", "backtest": "backtests", "memory_build": "memory/builds"}
# These fields of a result count the work of the last attempt, or of all attempts.
_ATTEMPT_FIELDS = {"usage", "usage_by_role", "reflection_usage", "new_samples"}
# A backtest copies the notes that the other jobs have stored so far, none of which is visible in its period.
_COPIED_NOTES_KEY = re.compile(r"cache/backtests/.*: notes")


def run_killed_servers(harness):
    """Check that the jobs of a killed server on `harness` resume to the same results, and return the counts."""
    harness.model.script = reply_by_prompt_digest
    template = harness.create_investor_home(watchlist=())
    reference = _Trial(harness, harness.create_home(template))
    reference.run_server()
    expected, expected_calls, counts = reference.take_snapshot(), reference.list_calls(), Counter()
    kill_count, resumed_kinds = harness.workload.server_kill_count, Counter()
    while counts["killed"] < kill_count:
        trial = _Trial(harness, harness.create_home(template))
        for _ in range(min(harness.random.randint(1, MAX_CRASH_COUNT - 1), kill_count - counts["killed"])):
            if (counts["killed"] + len(trial.servers)) % 3 == 2:
                trial.run_server(kill_seconds=harness.random.uniform(0, reference.servers[0].elapsed_seconds))
            else:
                trial.run_server(choose_crash_point(harness.random, reference.servers[0].write_counts))
            if not trial.servers[-1].was_killed:
                break
        if trial.servers[-1].was_killed:
            trial.run_server()
        require_equal_snapshots(trial.take_snapshot(), expected)
        lost_count = trial.count_lost_calls()
        require_same_calls(trial.list_calls(), expected_calls, lost_count)
        trial.check_usage(lost_count)
        trial.check_events(reference.list_role_events())
        counts.update(trials=1, killed=len(trial.servers) - 1, open_calls_repeated=lost_count)
        resumed_kinds.update({job["kind"]: job["crash_count"] for job in trial.jobs})
        shutil.rmtree(trial.home)
    return {**counts, "calls_per_run": len(expected_calls), "resumed_jobs": dict(resumed_kinds)}


def _build_requests(workload):
    period = {"start": workload.server_backtest_start, "end": "2024-02-02", "every": 3}
    return {
        "analysis": {"tickers": workload.server_tickers, "date": _DAY, "depth": "quick"},
        "daily": {"date": _DAY, "depth": "quick", "execute": True},
        "backtest": {"tickers": ["NVDA", "AMD"], **period, "policies": ["desk"], "depth": "quick"},
        "memory_build": {"tickers": workload.server_tickers, "start": "2024-02-12", "end": "2024-04-30", "interval": 7},
    }


class _Trial:
    """The `servers` that have run on `home`, one at a time, and the `jobs` as the last one listed them."""

    def __init__(self, harness, home):
        self.home, self.servers, self.jobs = home, [], []
        self._harness = harness
        self._command = None
        self._cached_digests = {}  # by the name of a killed server

    def run_server(self, crash_point=None, kill_seconds=math.inf):
        """Run a server until its jobs have finished, or until `crash_point` or `kill_seconds` kills it."""
        harness, deadline = self._harness, time.monotonic() + kill_seconds
        arguments = ["serve", "--port", "0", "--no-browser"]
        server = harness.start_command(self.home, arguments, crash_point=crash_point, server_token=_TOKEN)
        self.servers.append(server)
        server.wait_for_lines(1)
        command = [*make_analyze_command(_DAY, "XOM", execute=False), "--depth", "quick"]
        self._command = self._command or harness.start_command(self.home, command)
        try:
            has_finished = server.was_killed or self._drive_jobs(server, deadline)
        except httpx.TransportError:
            require(server.wait().was_killed, server)
        else:
            server.stop() if has_finished else server.kill_after(0)
        if server.was_killed:
            self._cached_digests[server.name] = read_cached_digests(self.home)

    def _drive_jobs(self, server, deadline):
        require(server.stdout_lines, server)
        url, headers = re.search(r"http://\S+", server.stdout_lines[0])[0], {"authorization": f"Bearer {_TOKEN}"}
        with httpx.Client(base_url=f"{url}api", headers=headers, timeout=60, trust_env=False, verify=False) as client:
            # A kill can lose the response to a submission that was stored, so the list decides what to submit.
            stored_kinds = {job["kind"] for job in client.get("jobs").raise_for_status().json()}
            for kind, request in _build_requests(self._harness.workload).items():
                if kind not in stored_kinds:
                    client.post(_ROUTES[kind], json=request).raise_for_status()
            while time.monotonic() < deadline:
                self.jobs = client.get("jobs").raise_for_status().json()
                if all(job["finished_at"] for job in self.jobs):
                    return True
                server.require_no_timeout()
                time.sleep(max(min(_POLL_SECONDS, deadline - time.monotonic()), 0))
        return False

    def take_snapshot(self):
        """Return the content of the home and the results of the jobs and the command, without their order."""
        outcomes = sorted((job["kind"], job["status"], job["error"]) for job in self.jobs)
        require(outcomes == [(kind, "succeeded", None) for kind in sorted(_ROUTES)], f"The jobs ended as {outcomes}")
        results = {job["kind"]: job["result"] for job in self.jobs}
        results["command"] = self._command.require_success().stdout_records
        for server in self.servers:
            require(not any("Traceback" in line for line in server.stderr_lines), server)
        snapshot = self._harness.take_snapshot(self.home) | read_results(self.home)
        snapshot |= {f"result of {name}": self._normalize_result(result) for name, result in results.items()}
        snapshot["export"] = sorted(snapshot["export"].splitlines())
        queries = {
            "decisions": "SELECT key, body FROM decisions",
            "unsettled": "SELECT u.key, d.key FROM unsettled u JOIN decisions d ON d.id = decision",
        }
        for table, sql in queries.items():  # without the row ids
            snapshot[f"memory/memory.sqlite: {table}"] = sorted(fetch_rows(self.home / "memory/memory.sqlite", sql))
        for table in ("jobs", "events", "sqlite_sequence"):  # the results above and `check_events` cover these
            del snapshot[f"jobs/jobs.sqlite: {table}"]
        return {key: value for key, value in snapshot.items() if not _COPIED_NOTES_KEY.fullmatch(key)}

    def _normalize_result(self, result):
        text = remove_run_ids(json.dumps(result)).replace(str(self.home), "")
        return json.loads(
            text, object_hook=lambda fields: {key: fields[key] for key in fields.keys() - _ATTEMPT_FIELDS}
        )

    def list_calls(self):
        """Return the model calls of the servers and the command."""
        return self._harness.list_calls(*self.servers, self._command)

    def count_lost_calls(self):
        """Return the number of calls whose replies were not cached when their server was killed."""
        return sum(
            count_lost_calls(self._harness.list_calls(server), self._cached_digests[server.name])
            for server in self.servers[:-1]
        )

    def check_usage(self, lost_count):
        """Raise SoakError unless each call is charged once, apart from `lost_count` calls that may not be."""
        call_count = len(self._harness.list_calls(*self.servers))
        tokens = {job["kind"]: job["usage"]["input_tokens"] for job in self.jobs}
        charged_count = sum(tokens.values()) / INPUT_TOKENS_PER_CALL
        require(0 <= call_count - charged_count <= lost_count, f"{charged_count} of {call_count} calls were charged")
        record = json.loads((self.home / f"results/daily-{_DAY}/daily.json").read_bytes())
        record_tokens = record["usage"]["input_tokens"]
        require(record_tokens == tokens["daily"], f"daily.json has {record_tokens} tokens, its job {tokens['daily']}")

    def list_role_events(self):
        """Return a Counter of the (job kind, event kind, ticker, title, text) of the stored role events."""
        sql = (
            "SELECT j.kind, e.kind, json_extract(data, '$.ticker', '$.title', '$.text') "
            "FROM events e JOIN jobs j ON j.id = job_id WHERE e.kind LIKE 'role%'"
        )
        return Counter(fetch_rows(self.home / "jobs/jobs.sqlite", sql))

    def check_events(self, expected_role_events):
        """Raise SoakError if a role event exceeds `expected_role_events`, or a job's last event is not its status."""
        extra_events = self.list_role_events() - expected_role_events
        require(not extra_events, f"These events are new or duplicated: {extra_events}")
        sql = "SELECT json_extract(data, '$.status'), max(id) FROM events GROUP BY job_id"
        statuses = [status for status, _ in fetch_rows(self.home / "jobs/jobs.sqlite", sql)]
        require(set(statuses) == {"succeeded"}, f"The last events have the statuses {statuses}")
