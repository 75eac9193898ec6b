"""The wall time and peak RSS of every command, as a whole process, on a small and a large home."""

from collections import defaultdict
from importlib.util import find_spec

from typer.main import get_command

from benchmarks import workloads
from benchmarks.checkout import Measurement
from benchmarks.homes import build_journal_home, build_memory_home, copy_home, copy_memory_home
from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END, SCREEN_CONDITION, write_holdings
from benchmarks.model import serve_model
from benchmarks.report import MeasurementError, check_coverage, print_table, record_failure, try_measurement
from benchmarks.server import start_server
from cli.main import app
from tests.support import alpaca
from tests.support.server import serve_http


class CommandTimer:
    """Measures the commands of `checkout` at `size`, and stores each result in `rows[command, note][size]`."""

    def __init__(self, checkout, size, rows):
        self.checkout, self.size, self.rows = checkout, size, rows
        inputs, is_large = checkout.inputs, size == "large"
        self.tickers = tuple(inputs.tickers if is_large else inputs.tickers[:1])
        self.journal_row_count = inputs.sizes.journal_row_count if is_large else 10
        self.home = None

    def record_result(self, command, note, function):
        """Store and return the result of `function()` in the row of `command` and `note`, or None if it fails."""
        result = try_measurement(f"{command} {note} ({self.size})", function)
        self.rows[command, note][self.size] = result
        return result

    def measure_command(self, command, *arguments, note="", home=None, **config):
        """Return the Measurement of `command` with `arguments` on `home`, by default the current one, or None."""
        all_arguments = (*command.split(), *arguments)
        return self.record_result(
            command, note, lambda: self.checkout.measure_command(home or self.home, *all_arguments, **config)
        )


def measure_memory_commands(timer):
    """Measure the `memory` commands."""
    checkout, size, measure = timer.checkout, timer.size, timer.measure_command
    export_path = timer.home / "memory.jsonl"
    timer.record_result("memory build", "", lambda: build_memory_home(checkout, size)[1])
    timer.record_result("memory build", "again", lambda: workloads.measure_repeated_build(checkout, size))
    measure("memory stats")
    measure("memory search", "sharp sell-off", "--role", "bear", "--as-of", ANALYSIS_DAY)
    measure("memory lessons")
    measure("memory score", *timer.tickers, "--start", checkout.inputs.sizes.backtest_start, "--end", PERIOD_END)
    measure("memory export", export_path)
    measure("memory import", export_path, memory_dir=timer.home / "imported")
    measure("memory reindex")
    addition = measure("memory add", "Halve the size", "--role", "trader", "--situation", "earnings soon", "--json")
    measure("memory advice")
    measure("memory remove", addition.parse_json()["advice"][0]["id"])


def measure_analysis_commands(timer):
    """Measure analyses, and the commands that read or back up their results."""
    measure, ticker = timer.measure_command, timer.tickers[0]
    analysis = measure("analyze", ticker, "--date", ANALYSIS_DAY, "--json", note="rules, 1 ticker")
    measure("analyze", *timer.tickers, "--date", ANALYSIS_DAY, "--json", note="rules")
    measure("reflect")
    measure("scorecard")
    measure("runs list")
    measure("runs show")
    measure("audit", ticker, "--date", ANALYSIS_DAY)
    measure("backup", timer.home / "backup.zip")
    with copy_home(timer.checkout) as empty_home:
        measure("restore", timer.home / "backup.zip", home=empty_home)
    with serve_model() as model:
        measure("ask", analysis.parse_json()["run_id"], "What is the main risk?", **model.config)


def measure_model_analyses(timer):
    """Measure an analysis of one ticker and one of a batch, against the slow model. Only the large home has them."""
    checkout, inputs = timer.checkout, timer.checkout.inputs
    if timer.size != "large":
        return
    with serve_model(inputs.sizes.model_seconds) as model:
        for tickers in (inputs.tickers[:1], inputs.tickers[:20]):
            timer.record_result(
                "analyze",
                f"{model.latency_seconds:g} s a call, a batch of {len(tickers)}",
                lambda tickers=tickers: workloads.measure_model_analysis(checkout, timer.home, model, tickers),
            )


def measure_research_commands(timer):
    """Measure screens, backtests, training and the data check."""
    checkout, inputs, measure = timer.checkout, timer.checkout.inputs, timer.measure_command
    screen_flags = ("--date", ANALYSIS_DAY, "--where", SCREEN_CONDITION)
    measure("screen", *timer.tickers, *screen_flags)
    measure("screen", "--all", *screen_flags, note="`--all`")
    timer.record_result(
        "backtest",
        "`sma`",
        lambda: workloads.measure_sma_backtest(checkout, timer.size, timer.tickers, inputs.sizes.backtest_start),
    )
    if find_spec("torch"):
        flags = ("--start", "2020-01-01", "--end", "2022-12-31", "--epochs", 1)
        measure("train", *timer.tickers, *flags, "--out", timer.home / "policy.weights", note="three years, one epoch")
    else:
        timer.record_result("train", "three years, one epoch", lambda: "needs PyTorch")
    measure("data check", inputs.data_directory / "prices" / f"{timer.tickers[0]}.csv")


def measure_portfolio_commands(timer):
    """Measure the `portfolio` commands, and an analysis that places an order."""
    checkout, measure, row_count = timer.checkout, timer.measure_command, timer.journal_row_count
    with copy_home(checkout, build_journal_home(checkout, row_count)) as account_home:
        account = {"account_file": account_home / "account" / "ledger.sqlite"}
        for name, *arguments in (["show"], ["summary"], ["journal"], ["deposit", 9], ["withdraw", 5], ["goal", "grow"]):
            measure(f"portfolio {name}", *arguments, **account)
        for index, note in enumerate(("`--like`", "`--like`, again")):
            timer.record_result(
                "portfolio journal",
                note,
                lambda index=index: workloads.measure_trade_searches(checkout, row_count)[index],
            )
        measure("analyze", timer.tickers[0], "--date", ANALYSIS_DAY, "--execute", note="rules, `--execute`", **account)
        measure("portfolio import", write_holdings(account_home, timer.tickers), "--yes", **account)
        measure("portfolio risk", **account)


def measure_daily_commands(timer):
    """Measure the watchlist, `daily`, and the `broker` commands against a simulated Alpaca account."""
    checkout, measure, tickers = timer.checkout, timer.measure_command, timer.tickers
    for index, note in enumerate(("rules, the first morning", "rules, the next morning")):
        timer.record_result(
            "daily", note, lambda index=index: workloads.measure_mornings(checkout, timer.size, len(tickers))[index]
        )
    measure("watchlist add", *tickers)
    measure("watchlist show")
    measure("watchlist remove", *tickers)
    # The loopback model always buys, so that there are orders to submit.
    checkout.measure_command(timer.home, "watchlist", "add", *tickers[:3])
    with serve_model() as model:
        checkout.measure_command(timer.home, "daily", "--date", workloads.DAILY_DAYS[0], **model.config)
    broker = alpaca.FakeAlpaca(100_000, dict.fromkeys(tickers, 10))
    with serve_http(broker) as broker_url:
        keys = {"APCA_API_KEY_ID": alpaca.KEY_ID, "APCA_API_SECRET_KEY": alpaca.SECRET_KEY}
        measure("broker submit", "--allow-stale", "--yes", broker_url=broker_url, variables=keys)
        measure("broker sync", "--yes", broker_url=broker_url, variables=keys)
    if not broker.orders:
        raise MeasurementError("`broker submit` sent no order")


def measure_setup_commands(timer):
    """Measure the help, the demo, `doctor`, and the start-up of both servers."""

    def measure_server_startup():
        with start_server(timer.checkout, timer.home) as server:
            return Measurement(server.startup_seconds, server.read_peak_megabytes())

    timer.measure_command("--help")
    timer.measure_command("doctor")
    timer.record_result("serve", "until it listens", measure_server_startup)
    timer.measure_command("mcp", note="start and exit")
    if timer.size == timer.checkout.inputs.sizes.homes[0]:  # the demo has its own home
        timer.measure_command("demo")


_GROUPS = (
    *(measure_memory_commands, measure_analysis_commands, measure_model_analyses, measure_research_commands),
    *(measure_portfolio_commands, measure_daily_commands, measure_setup_commands),
)


def list_leaf_commands(command, path=()):
    """Return the full name of each command without subcommands below `command`, whose own names are `path`."""
    if not hasattr(command, "commands"):
        return [" ".join(path)]
    return [leaf for name, child in command.commands.items() for leaf in list_leaf_commands(child, (*path, name))]


def describe_home(timer):
    """Return a sentence with the sizes of the workloads of `timer`."""
    home, build = build_memory_home(timer.checkout, timer.size)
    sample_count = build.parse_json()["samples"]
    byte_count = sum(path.stat().st_size for path in (home / "memory").rglob("*"))
    return (
        f"{timer.size.capitalize()}: {sample_count:,} samples of {byte_count / sample_count / 1000:.2f} kB, "
        f"{len(timer.tickers)} ticker(s), {timer.journal_row_count:,} journal rows."
    )


def run_suite(checkout, options):
    """Print the Measurement of every command of `checkout`. Raises MeasurementError if one is not covered."""
    sizes, rows = checkout.inputs.sizes.homes, defaultdict(dict)
    for size in sizes:
        timer = CommandTimer(checkout, size, rows)
        for measure_group in _GROUPS:
            with record_failure(f"{measure_group.__name__} ({size})"), copy_memory_home(checkout, size) as timer.home:
                measure_group(timer)
        with record_failure(f"The {size} memory"):
            print(describe_home(timer), end="\n\n")
    print_table(
        ("Command", *map(str.capitalize, sizes)),
        [
            (f"`{command}`{note and ', '}{note}", *(results.get(size, "") for size in sizes))
            for (command, note), results in rows.items()
        ],
    )
    check_coverage("commands", list_leaf_commands(get_command(app)), (command for command, _ in rows))
