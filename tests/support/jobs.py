"""Helpers for tests of the job queue. As a module, it runs a queue on the JSON settings in its first argument."""

import json
import sys
import threading
import time

from tradingagents.application import Application
from tradingagents.jobs.queue import JobQueue

TIMEOUT_SECONDS = 180


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def wait_for_job(queue, job):
    wait_until(lambda: queue.get_job(job.job_id).is_finished)
    return queue.get_job(job.job_id)


def list_statuses(queue, job):
    return [event.data["status"] for event in queue.list_events(job.job_id) if event.kind == "status"]


if __name__ == "__main__":
    with Application(json.loads(sys.argv[1])) as application, JobQueue(application):
        threading.Event().wait(TIMEOUT_SECONDS)
