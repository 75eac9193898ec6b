"""The `tradingagents` command. Heavy imports happen inside each command, so that `--help` starts quickly."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from cli import (
    analyze,
    ask,
    audit,
    backtest,
    backup,
    broker,
    daily,
    data,
    demo,
    doctor,
    mcp,
    memory,
    portfolio,
    reflect,
    runs,
    scorecard,
    screen,
    serve,
    train,
    watchlist,
)
from cli.output import is_terminal, print_error, print_stderr, print_traceback
from tradingagents import __version__
from tradingagents.domain.errors import TradingAgentsError

_INTERRUPTED_STATUS = 130

app = typer.Typer(
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(demo.run_demo)
app.command("serve")(serve.serve_app)
app.command("analyze")(analyze.analyze_stocks)
app.command("daily")(daily.run_morning)
app.add_typer(watchlist.app, name="watchlist")
app.add_typer(runs.app, name="runs")
app.command("ask")(ask.ask_question)
app.add_typer(memory.app, name="memory")
app.command("reflect")(reflect.settle_decisions)
app.command("scorecard")(scorecard.show_scorecard)
app.add_typer(portfolio.app, name="portfolio")
app.add_typer(broker.app, name="broker")
app.command("screen")(screen.screen_stocks)
app.command("backtest")(backtest.run_backtest)
app.command("train")(train.train_policy)
app.command("audit")(audit.audit_prompts)
app.add_typer(data.app, name="data")
app.command("backup")(backup.create_backup)
app.command("restore")(backup.restore_backup)
app.command("mcp")(mcp.serve_tools)
app.command("doctor")(doctor.check_setup)


@app.callback(invoke_without_command=True)
def run_root_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback on failure.")] = False,
) -> None:
    """A research desk of LLM agents with point-in-time memory. It promises no returns.

    \b
    Examples:
      tradingagents               asks what to analyse
      tradingagents demo          needs no key
      tradingagents analyze NVDA --date 2024-02-15
    """
    if version:
        print(__version__)
        raise typer.Exit
    if context.invoked_subcommand is not None:
        return
    if sys.stdin and sys.stdin.isatty() and is_terminal():
        from cli.interactive import run_interactive

        run_interactive()
    else:
        print(context.get_help())
        print_stderr("\nThere is no terminal to ask questions in, so name a command.")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line with `arguments`, by default those of the process. It always raises SystemExit."""
    if arguments is None:
        # The imports create many long-lived objects, and garbage collection over them slows startup and exit.
        gc.set_threshold(100_000, 50, 50)
        atexit.register(_skip_final_collection)
    raw_arguments = list(sys.argv[1:] if arguments is None else arguments)
    command_arguments = [argument for argument in raw_arguments if argument != "--debug"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # model output may not be encodable in the terminal's encoding
    try:
        try:
            app(command_arguments, prog_name="tradingagents")
        finally:
            sys.stdout.flush()  # raises BrokenPipeError while it can still be handled
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the interpreter flushes again at exit
        sys.exit(1)
    except (KeyboardInterrupt, SystemExit) as exit_request:
        if isinstance(exit_request, SystemExit) and exit_request.code != _INTERRUPTED_STATUS:
            raise
        if arguments is None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C exits without joining threads
        print_stderr(f"Stopped. {_find_resume_hint(exit_request)}".strip())
        sys.exit(_INTERRUPTED_STATUS)
    except Exception as error:  # noqa: BLE001 - every failure is printed, redacted
        if "--debug" in raw_arguments:
            print_traceback(error)
            sys.exit(1)
        if isinstance(error, TradingAgentsError):
            print_error(str(error))
            sys.exit(error.exit_status)
        print_error(f"Unexpected {type(error).__name__}: {error}. Run it again with --debug for the traceback.")
        sys.exit(1)


def _skip_final_collection() -> None:
    # Triton, which PyTorch's CUDA build imports, reports every object that is not collected as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def _find_resume_hint(error: BaseException | None) -> str:
    """Return the note that `on_interrupt` added to the KeyboardInterrupt, which Typer chains to a SystemExit."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt) and hasattr(error, "__notes__"):
            return error.__notes__[0]
        error = error.__context__
    return ""


if __name__ == "__main__":
    main()
