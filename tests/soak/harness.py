"""The synthetic data, model server, home directories and command lines that the scenarios share."""

import itertools
import random
import shutil
from functools import cached_property

from tests.soak.process import Process
from tests.soak.snapshot import take_snapshot
from tests.support.alpaca import KEY_ID, SECRET_KEY
from tests.support.data import write_data_directory, write_prices
from tradingagents.services.holdings import HoldingsService
from tradingagents.services.watchlist import add_to_watchlist

TICKERS = ("NVDA", "TSLA", "AMD", "KO", "JPM", "XOM", "PG", "HD")
MAX_CONCURRENT_CALLS = 4


def make_build_command(*tickers, start="2023-06-01", end="2024-01-31"):
    """Return the arguments of `memory build` for `tickers`, from `start` to `end`."""
    return ["memory", "build", *tickers, "--start", start, "--end", end, "--interval", "14"]


def make_analyze_command(day, *tickers, execute=True):
    """Return the arguments of `analyze` for `tickers` on `day`. `execute` places the orders."""
    return ["analyze", *tickers, "--date", str(day), *(["--execute"] if execute else [])]


def make_reflect_command(day):
    """Return the arguments of `reflect` as of `day`."""
    return ["reflect", "--as-of", str(day)]


def make_daily_command(day):
    """Return the arguments of `daily --execute` on `day`."""
    return ["daily", "--date", str(day), "--depth", "quick", "--execute"]


def make_backtest_command(end):
    """Return the arguments of a backtest of two tickers and three policies until `end`."""
    period = ["--start", "2024-02-08", "--end", end, "--every", "3", "--training-days", "2"]
    return ["backtest", "NVDA", "AMD", *period, "--policy", "desk,finmem,buy-and-hold", "--depth", "quick", "--yes"]


class Harness:
    """Creates home directories, and runs commands on them.

    Args:
        directory: Receives the homes and the logs.
        application: Names the data directory, and provides the embedding model for all snapshots.
        model: The SoakModel that is served at `url`.
        url: The base URL of the model server.
        workload: The size of each scenario.
    """

    def __init__(self, directory, application, model, url, workload):
        self.directory = directory
        self.model = model
        self.workload = workload
        self.random = random.Random()
        self._application = application
        self._ids = itertools.count()
        (directory / "logs").mkdir()
        data_directory = write_data_directory(application.settings.data_dir)
        for ticker in TICKERS:
            write_prices(data_directory, ticker)
        self._settings = {
            "data_dir": data_directory,
            "llm_provider": "openai_compatible",
            "llm_backend_url": f"{url}/v1",
            "deep_think_llm": "big",
            "quick_think_llm": "small",
            "max_concurrent_calls": MAX_CONCURRENT_CALLS,
        }

    def start_command(self, home, command, max_file_bytes=None, crash_point=None, **overrides):
        """Start `command` on `home` with the setting `overrides`, and return its Process, which takes the rest."""
        log_path = self.directory / "logs" / f"process-{next(self._ids):06}"
        settings = self._settings | overrides | {"home": home}
        environment = {f"TRADINGAGENTS_{name.upper()}": str(value) for name, value in settings.items()}
        environment["OPENAI_COMPATIBLE_API_KEY"] = log_path.name
        if "broker_url" in overrides:
            environment |= {"APCA_API_KEY_ID": KEY_ID, "APCA_API_SECRET_KEY": SECRET_KEY}
        arguments = command if command[0] == "serve" else [*command, "--json"]
        return Process(arguments, environment, log_path, max_file_bytes, crash_point)

    def run_command(self, home, command):
        """Run `command` on `home` and return its Process. Raises SoakError if it fails."""
        return self.start_command(home, command).require_success()

    def create_home(self, template=None, parent=None):
        """Return a new home path under `parent`, which is a copy of the home `template` if one is given."""
        home = (parent or self.directory) / f"home-{next(self._ids)}"
        if template:
            shutil.copytree(template, home)
        return home

    def list_calls(self, *processes):
        """Return the (role name, prompt digest) of each model request that `processes` sent."""
        return [call for process in processes for call in self.model.calls[process.name]]

    def take_snapshot(self, home):
        """Validate `home` and return its content in a comparable form. Raises SoakError if it is invalid."""
        with self.open_application(home) as application:
            return take_snapshot(application)

    def open_application(self, home):
        """Return an Application on `home` and the synthetic data, in this process. The caller closes it."""
        return self._application.create_child(self._application.settings.with_changes(home=home))

    @cached_property
    def template_home(self):
        """A home with a built memory, for `create_home` to copy."""
        home = self.create_home()
        self.run_command(home, make_build_command("NVDA", "AMD"))
        return home

    def create_investor_home(self, watchlist):
        """Return a copy of `template_home` with imported holdings of NVDA and AMD, and the tickers in `watchlist`."""
        home, statement_path = self.create_home(self.template_home), self.directory / "positions.csv"
        statement_path.write_text("Symbol,Quantity,Value\nNVDA,100,\nAMD,150,\nCash,80000,80000\n", encoding="utf-8")
        with self.open_application(home) as application:
            service = HoldingsService(application)
            service.commit_import(service.preview_import(statement_path, "2024-02-02"))
            if watchlist:
                add_to_watchlist(application, watchlist)
        return home
