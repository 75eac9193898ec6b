"""`data`: report how a user's files are parsed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cli import options
from cli.output import print_json, print_stderr, print_stdout

if TYPE_CHECKING:
    from tradingagents.application import Application

_HELP = """See how your own files are read.

\b
Example:
  tradingagents data check prices/NVDA.csv
"""

app = typer.Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)


@app.command("check")
def check_files(
    path: Annotated[
        Path | None, Argument(metavar="[PATH]", help="A data file or directory. [default: the data directory]")
    ] = None,
    ticker: Annotated[
        str | None,
        Option(
            "--ticker",
            metavar="TICKER",
            help="Gives the time zone, or selects from a table. [default: the file's name]",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Option("--kind", metavar="KIND", help="The subdirectory that the file is for, such as prices or news."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show how a file or a data directory is read, and what is not.

    The exit status is 2 if a file or a ticker is invalid.

    \b
    Examples:
      tradingagents data check prices/NVDA.csv
      tradingagents data check my-data --json
    """
    from tradingagents.services.data_check import check_data

    if path is None:
        with options.open_application() as application:
            path = application.settings.data_dir
    report = check_data(path, ticker, kind)
    if as_json:
        print_json(report.to_json())
    else:
        print_stdout("\n".join([report.format_summary(), *report.format_details()]))
    if errors := report.list_errors():
        print_stderr("\n".join(errors))
        raise typer.Exit(2)


def print_unread_files(application: Application) -> None:
    """Print to stderr each entry of the data directory of `application` that is not read, for `--all`."""
    from tradingagents.services.memory_build import list_unread_files

    for file in list_unread_files(application):
        print_stderr(f"Not read: {file.reason}")
