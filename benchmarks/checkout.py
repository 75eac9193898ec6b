"""Runs the code of one checkout in child processes, and measures their time and memory."""

import compileall
import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.report import MeasurementError
from tradingagents.settings import PREFIX, get_env_name

CLI_ARGUMENTS = ("-m", "cli.main")

_PACKAGE_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Measurement:
    """A process's elapsed `seconds`, peak RSS in `megabytes`, and `stdout`."""

    seconds: float
    megabytes: float
    stdout: str = ""

    def parse_json(self):
        """Return `stdout` parsed as JSON."""
        return json.loads(self.stdout)

    def __str__(self):
        return f"{self.seconds:.{2 if self.seconds >= 0.1 else 3}f} s, {self.megabytes:.0f} MB"


class Checkout:
    """The source tree at `root`, which reads `inputs` and writes only below `output_directory`."""

    def __init__(self, root, output_directory, inputs):
        self.root, self.output_directory, self.inputs = root, output_directory, inputs

    def compile_source(self):
        """Write the bytecode that an installed package has, so that no measurement includes compilation."""
        for package in ("cli", "tradingagents"):
            compileall.compile_dir(self.root / package, quiet=1)

    def create_directory(self):
        """Return a new empty directory."""
        return Path(tempfile.mkdtemp(dir=self.output_directory))

    def build_environment(self, home, variables=None, **config):
        """Return the environment of a process on `home`, with the settings `config` and further `variables`.

        The defaults are a data directory and the `rules` provider, so that no process contacts a vendor or a model.
        """
        settings = {"home": home, "data_dir": self.inputs.data_directory, "llm_provider": "rules"} | config
        environment = {name: value for name, value in os.environ.items() if not name.startswith(PREFIX)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment |= {get_env_name(key): str(value) for key, value in settings.items()}
        return environment | {"PYTHONPATH": str(self.root)} | (variables or {})

    def measure_command(self, home, *arguments, **config):
        """Return the Measurement of the CLI with `arguments`, on `home` and under `config`."""
        return self._measure_process(CLI_ARGUMENTS, arguments, self.build_environment(home, **config))

    def measure_probe(self, home, probe_name, *arguments, **config):
        """Return the Measurement of the script `probe_name` of `benchmarks.probes` with `arguments`."""
        script_path = _PACKAGE_DIRECTORY / "probes" / f"{probe_name}.py"
        return self._measure_process(("-P", script_path), arguments, self.build_environment(home, **config))

    def _measure_process(self, program, arguments, environment):
        output_path, arguments = self.output_directory / "measurement", list(map(str, arguments))
        launcher = [sys.executable, "-I", "-S", _PACKAGE_DIRECTORY / "launcher.py", output_path]
        result = subprocess.run(
            [*launcher, sys.executable, *program, *arguments],
            cwd=self.root,
            env=environment,
            input="",
            capture_output=True,
            text=True,
            check=False,
        )
        description = f"{self.root.name}: {Path(program[1]).name} {shlex.join(arguments)[:60]}"
        if result.returncode:
            output = (result.stderr.strip() or result.stdout)[-600:]
            raise MeasurementError(f"{description} exited with status {result.returncode}:\n{output}")
        seconds, kilobytes = map(float, output_path.read_text().split())
        print(f"{description}: {seconds:.2f} s", file=sys.stderr)
        return Measurement(seconds, kilobytes / 1024, result.stdout)
