"""A command in a child process, which can be awaited or killed."""

import json
import multiprocessing
import signal
import time
from collections import Counter

_TIMEOUT_SECONDS = 300

# Forking is safe only in a single-threaded process, and this one runs the model server's threads.
_FORKSERVER = multiprocessing.get_context("forkserver")
_FORKSERVER.set_forkserver_preload(["tests.soak.child"])


class SoakError(AssertionError):
    """Data was lost, duplicated or corrupted, or an error was not reported correctly."""


def require(condition, message):
    """Raise SoakError with `message` unless `condition` is true."""
    if not condition:
        raise SoakError(message)


def _run_in_child(*arguments):
    from tests.soak.child import run_command

    run_command(*arguments)


class Process:
    """Starts the CLI in a child process. `tests.soak.child.run_command` describes the arguments."""

    def __init__(self, arguments, environment, log_path, max_file_bytes=None, crash_point=None):
        self.name = log_path.name
        self.elapsed_seconds = None
        self._arguments = arguments
        self._log_path = log_path
        child_arguments = (arguments, environment, log_path, max_file_bytes, crash_point)
        self._process = _FORKSERVER.Process(target=_run_in_child, args=child_arguments, daemon=True)
        self._process.start()
        self._start_time = time.monotonic()

    def wait(self):
        """Wait for the exit and return this process. Raises SoakError on a timeout."""
        has_timed_out = self.kill_after(_TIMEOUT_SECONDS)
        require(not has_timed_out, f"Timed out. {self}")
        return self

    def require_success(self):
        """Wait for the exit and return this process. Raises SoakError unless the exit status is 0."""
        require(self.wait().exit_status == 0, self)
        return self

    def wait_for_lines(self, line_count):
        """Wait until stderr has `line_count` lines or the process exits. Raises SoakError on a timeout."""
        while self._process.is_alive() and len(self.stderr_lines) < line_count:
            self.require_no_timeout()
            time.sleep(0.002)

    def require_no_timeout(self):
        """Raise SoakError if the process was started more than the timeout ago."""
        require(time.monotonic() - self._start_time < _TIMEOUT_SECONDS, f"Timed out. {self}")

    def stop(self):
        """Send SIGTERM, and wait for the exit. Raises SoakError on a timeout."""
        self._process.terminate()
        self.wait()

    def kill_after(self, seconds):
        """Send SIGKILL after `seconds`. Return False if the process exited first."""
        self._process.join(seconds)
        is_running = self._process.is_alive()
        if is_running:
            self._process.kill()
            self._process.join()
        self.elapsed_seconds = time.monotonic() - self._start_time
        return is_running and self.was_killed

    @property
    def was_killed(self):
        """Whether SIGKILL ended the process."""
        return self.exit_status == -signal.SIGKILL

    @property
    def exit_status(self):
        """The exit status, the negated signal number, or None while the process runs."""
        return self._process.exitcode

    @property
    def stdout_records(self):
        """The parsed JSON lines of stdout."""
        return [json.loads(line) for line in self.stdout_lines]

    @property
    def stdout_lines(self):
        """The lines written to stdout so far."""
        return self._read_lines(".out")

    @property
    def write_counts(self):
        """The number of commits and file replacements so far, by path pattern."""
        return Counter(self._read_lines(".writes"))

    @property
    def stderr_lines(self):
        """The lines written to stderr so far."""
        return self._read_lines(".err")

    def _read_lines(self, suffix):
        path = self._log_path.with_suffix(suffix)
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def __str__(self):
        last_lines = " | ".join(self.stderr_lines[-4:])
        return f"`{' '.join(self._arguments)}` exited with status {self.exit_status}: {last_lines}"
