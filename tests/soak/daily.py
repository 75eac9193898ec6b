"""Consecutive mornings over holdings and a watchlist, each of which is killed and rerun."""

import shutil
import threading
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial

from tests.soak.crash_points import choose_crash_point
from tests.soak.harness import TICKERS, make_daily_command
from tests.soak.model import find_ticker, reply_by_prompt_digest
from tests.soak.process import Process, require
from tests.soak.replies import count_lost_calls, read_cached_digests, require_same_calls
from tests.soak.snapshot import read_results, require_equal_snapshots
from tests.support.data import generate_bars
from tests.support.server import Response, serve_http
from tests.support.servers import wait_until


@dataclass(frozen=True)
class _Reference:
    """The uninterrupted `process` of the morning of `day`, with the `snapshot` and `notification` that it left."""

    day: str
    process: Process
    snapshot: dict
    notification: dict


class _Receiver:
    """A request handler that collects `notifications`, and responds once `may_respond` is set."""

    def __init__(self):
        self.notifications, self.may_respond = [], threading.Event()
        self.may_respond.set()

    def __call__(self, request):
        if request.is_complete:
            self.notifications.append(request.json)
        self.may_respond.wait()
        return Response({})


def run_killed_mornings(harness):
    """Check that each killed morning on `harness` resumes to the same records and brief, and return the counts."""
    receiver = _Receiver()
    with serve_http(receiver) as url:
        return _Scenario(harness, receiver, url.replace("http://", "json://")).run_trials()


@cache
def _get_close(ticker, day):
    return float(generate_bars(ticker).loc[day, "Close"])


def _reply_with_exits(day, request):
    # The levels are near the close, so that some fire before a later morning.
    close = _get_close(find_ticker(request), day)
    return reply_by_prompt_digest(request, confidence=0.7, stop_loss=0.96 * close, take_profit=1.06 * close)


class _Scenario:
    def __init__(self, harness, receiver, notify_url):
        self._harness, self._receiver, self._notify_url = harness, receiver, notify_url
        self._notifications = receiver.notifications
        self._counts = Counter()

    def run_trials(self):
        harness = self._harness
        template = harness.create_investor_home(TICKERS[: harness.workload.ticker_count])
        reference_home = harness.create_home(template)
        references = [self._run_reference(reference_home, day) for day in harness.workload.mornings]
        while self._counts["killed"] < harness.workload.morning_kill_count:
            home = harness.create_home(template)
            for reference in references:
                self._kill_and_rerun(home, reference)
            shutil.rmtree(home)
        briefs = [reference.process.stdout_records[0] for reference in references]
        totals = {name: sum(len(brief[name]) for brief in briefs) for name in ("analysed", "orders", "exits")}
        require(totals["analysed"] and totals["orders"], f"The mornings have too little work: {totals}")
        return {
            **self._counts,
            "mornings": len(references),
            **totals,
            "settled": briefs[-1]["track_record"]["decision_count"],
            "calls_per_run": len(harness.list_calls(*(reference.process for reference in references))),
        }

    def _start_morning(self, home, day, crash_point=None):
        self._harness.model.script = partial(_reply_with_exits, day)
        settings = {"notify_urls": self._notify_url, "max_turnover": 0.3}
        return self._harness.start_command(home, make_daily_command(day), crash_point=crash_point, **settings)

    def _take_snapshot(self, home):
        return self._harness.take_snapshot(home) | read_results(home)

    def _run_reference(self, home, day):
        process = self._start_morning(home, day).require_success()
        require(len(self._notifications) == 1, f"{day} sent {len(self._notifications)} notifications")
        return _Reference(day, process, self._take_snapshot(home), self._notifications.pop())

    def _run_until_killed(self, home, reference):
        random, kill_index = self._harness.random, self._counts["killed"] % 10
        if kill_index < 6:
            crash_point = choose_crash_point(random, reference.process.write_counts)
            return self._start_morning(home, reference.day, crash_point).wait()
        process = self._start_morning(home, reference.day)
        if kill_index < 9:
            process.kill_after(random.uniform(0, reference.process.elapsed_seconds))
            return process
        self._receiver.may_respond.clear()
        try:
            wait_until(lambda: self._notifications or process.exit_status is not None, "a notification")
            process.kill_after(0)
        finally:
            self._receiver.may_respond.set()
        return process

    def _kill_and_rerun(self, home, reference):
        harness, counts = self._harness, self._counts
        processes = [self._run_until_killed(home, reference)]
        lost_count = 0
        if not processes[0].was_killed:
            processes[0].require_success()
        else:
            cached_digests = read_cached_digests(home)
            processes.append(self._start_morning(home, reference.day).require_success())
            first_calls = harness.list_calls(processes[0])
            lost_count = count_lost_calls(first_calls, cached_digests)
            counts.update(killed=1, finished_calls_reused=len(first_calls) - lost_count, open_calls_repeated=lost_count)
        require_equal_snapshots(self._take_snapshot(home), reference.snapshot)
        require_same_calls(harness.list_calls(*processes), harness.list_calls(reference.process), lost_count)
        # Every run that reaches its end notifies, so a kill after the notification repeats it.
        notifications = self._notifications
        require(1 <= len(notifications) <= len(processes), f"{reference.day} sent {len(notifications)} notifications")
        require(all(item == reference.notification for item in notifications), f"{reference.day} sent {notifications}")
        counts.update(notifications_repeated=len(notifications) - 1)
        notifications.clear()
