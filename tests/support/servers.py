"""Real servers on loopback. Each runs in its own process group, which is killed after the test."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"

_TIMEOUT_SECONDS = 120


def find_free_port():
    """Return a TCP port that is unused on the loopback interface."""
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def find_program(name):
    """Return the path of the executable `name` in the virtual environment or on PATH, or None."""
    return shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)


def wait_until(predicate, description):
    """Poll `predicate` until it is true. After the timeout, fail with the `description` of what is awaited."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, f"Timed out after {_TIMEOUT_SECONDS} s waiting for {description}."
        time.sleep(0.05)


class Server:
    """Runs `command` in `directory`, without the user's settings or keys. It is ready when `port` is open."""

    def __init__(self, directory, command, port=None):
        self.directory = directory
        self._command = [str(argument) for argument in command]
        self._port = port
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start the process, and wait until it is ready."""
        self.directory.mkdir(parents=True, exist_ok=True)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name in ("PATH", "HOME", "PYTHONPATH") or name.startswith(("HF_", "XDG_"))
        }
        with (self.directory / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=self.directory,
                env=inherited | {"HF_HUB_OFFLINE": "1", "TMPDIR": str(self.directory), "ANONYMIZED_TELEMETRY": "False"},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            wait_until(self._is_listening, self._command[0])
        except BaseException:
            self.kill()
            raise

    def kill(self):
        """Send SIGKILL to the process group, if it is running, and wait for the process."""
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._process = None

    def _is_listening(self):
        assert self._process.poll() is None, (self.directory / "log").read_text()
        with socket.socket() as probe:
            return self._port is None or probe.connect_ex((LOOPBACK, self._port)) == 0


def start_dask_scheduler(directory):
    """Return a context manager that runs a Dask scheduler in `directory`."""
    port = find_free_port()
    options = ["--host", LOOPBACK, "--port", port, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    server = Server(directory, [find_program("dask"), "scheduler", *options], port)
    server.url = f"tcp://{LOOPBACK}:{port}"
    return server


def start_dask_workers(directory, scheduler_url):
    """Return a context manager that runs two single-threaded workers for `scheduler_url` in `directory`."""
    options = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0", "--memory-limit", 0]
    command = [find_program("dask"), "worker", scheduler_url, "--nworkers", 2, "--nthreads", 1, *options]
    return Server(directory, command)


def start_redis_server(directory):
    """Return a context manager that runs Redis in `directory`, without automatic snapshots."""
    port = find_free_port()
    server = Server(directory, [find_program("redis-server"), "--bind", LOOPBACK, "--port", port, "--save", ""], port)
    server.url = f"redis://{LOOPBACK}:{port}"
    return server


def start_chroma_server(directory):
    """Return a context manager that runs a Chroma server, with its data in `directory`/data."""
    port = find_free_port()
    command = [find_program("chroma"), "run", "--host", LOOPBACK, "--port", port, "--path", "data"]
    server = Server(directory, command, port)
    server.url = f"http://{LOOPBACK}:{port}"
    return server
