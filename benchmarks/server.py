"""Starts `tradingagents serve` in a child process."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.checkout import CLI_ARGUMENTS
from benchmarks.report import MeasurementError

TOKEN = "benchmark-token"

_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Server:
    """An authenticated `client` of the process `process_id`, which listened after `startup_seconds`."""

    client: httpx.Client
    process_id: int
    startup_seconds: float

    def read_peak_megabytes(self):
        """Return the peak RSS of the process so far."""
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process_id}/status").read_text())[1]) / 1024


@contextmanager
def start_server(checkout, home, **config):
    """Yield a Server of `checkout` on `home`, under `config`."""
    command = [sys.executable, *CLI_ARGUMENTS, "serve", "--port", "0", "--no-browser"]
    environment = checkout.build_environment(home, server_token=TOKEN, **config)
    start_time = time.perf_counter()
    with subprocess.Popen(command, cwd=checkout.root, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (url := re.search(r"http://\S+", process.stdout.readline())):
                raise MeasurementError("`serve` did not print its address")
            startup_seconds = time.perf_counter() - start_time
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url[0], headers=headers, timeout=_TIMEOUT_SECONDS, trust_env=False) as client:
                yield Server(client, process.pid, startup_seconds)
        finally:
            process.kill()
