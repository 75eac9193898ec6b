"""Terminal output: results on stdout, and progress and errors on stderr. Text is never parsed as markup."""

import json
import os
import re
import sys
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tradingagents.domain.text import strip_control_chars

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

    from tradingagents.infrastructure.output_paths import ConfirmReplacement

_NUMERIC_CELL = re.compile(r"\d|^(n/a|none|unknown)$")


def create_console(stderr: bool = False) -> Console:
    """Return a console for stdout, or for stderr if `stderr` is true, that prints strings as plain text."""
    from cli.plain_console import PlainConsole

    return PlainConsole(stderr=stderr, markup=False, highlight=False, emoji=False)


def is_terminal(stderr: bool = False) -> bool:
    """Return whether stdout, or stderr if `stderr` is true, is a terminal that supports redrawing."""
    return (sys.stderr if stderr else sys.stdout).isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def count_rows(text: str) -> int:
    """Return the number of terminal rows that `print_stdout` uses for `text`."""
    from rich.cells import cell_len

    width = create_console().width
    return sum(max(cell_len(line) - 1, 0) // width + 1 for line in text.split("\n"))


def print_stdout(message: str) -> None:
    """Print `message` without control characters or wrapping, so that a path or a command can be copied."""
    print(strip_control_chars(message))


def print_json(value: object) -> None:
    """Print `value` as one line of JSON. Raises ValueError if it contains NaN or infinity."""
    print(json.dumps(value, allow_nan=False), flush=True)


def print_stderr(message: str) -> None:
    """Print `message` to stderr, without control characters."""
    sys.stderr.write(strip_control_chars(message) + "\n")


def print_error(message: str) -> None:
    """Print the redacted error `message` to stderr."""
    from tradingagents.domain.redaction import redact_text

    print_stderr(f"Error: {redact_text(message)}")


def print_traceback(error: BaseException) -> None:
    """Print the redacted traceback of `error`, with its chained causes, to stderr."""
    from tradingagents.domain.redaction import format_traceback

    print_stderr(format_traceback(error))


@contextmanager
def on_interrupt(resume_hint: str) -> Generator[None]:
    """Attach `resume_hint` to a KeyboardInterrupt in this block, for `main` to print."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(resume_hint)
        raise


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_column_count: int = 1) -> None:
    """Print the table that `build_table` returns for `headings`, `rows` and `text_column_count`."""
    create_console().print(build_table(headings, rows, text_column_count))


def build_table(headings: Sequence[str], rows: Iterable[Sequence[object]], text_column_count: int = 1) -> Table:
    """Return a table of `rows` under `headings`, in which text columns wrap and numeric columns do not.

    The first `text_column_count` columns are text, as is any other column without a numeric cell.
    """
    from rich.cells import cell_len
    from rich.table import Table

    cells = [[strip_control_chars(str(cell)) for cell in row] for row in rows]
    columns = list(zip(headings, *cells, strict=True))
    padded_width = sum(max(map(cell_len, column)) + 2 for column in columns) - 2
    table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=padded_width > create_console().width)
    for index, (heading, *column) in enumerate(columns):
        if index < text_column_count or not any(_NUMERIC_CELL.search(cell) for cell in column):
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in cells:
        table.add_row(*row)
    return table


@contextmanager
def show_spinner(description: str) -> Generator[None]:
    """Show `description` with a spinner and the elapsed time during the block, if stderr is a terminal."""
    if not is_terminal(stderr=True):
        yield
        return

    from rich import progress

    columns = [
        progress.SpinnerColumn(),
        progress.TextColumn(strip_control_chars(description), markup=False),
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(*columns, console=create_console(stderr=True), transient=True) as display:
        display.add_task(description, total=None)
        yield


def create_replacement_prompt(force: bool) -> ConfirmReplacement:
    """Return a callback that agrees to replace a file if `force` is set or the user confirms it in a terminal."""

    def confirm_replacement(path: Path, kind: str) -> bool:
        if force or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            return force
        prompt = strip_control_chars(f"{path} exists and is not {kind}. Replace it? [y/N] ")
        print(prompt, end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    return confirm_replacement
