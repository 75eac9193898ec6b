"""`memory add`, `memory advice` and `memory remove`: the user's own advice."""

from typing import Annotated

from typer import Argument, Option

from cli import options
from cli.completion import complete_choices
from cli.output import create_console, print_json, print_stdout

ROLE_OPTION = Option(
    "--role",
    metavar="ROLE",
    help="bull, bear, trader, invest_judge or risk_manager.",
    autocompletion=complete_choices("role"),
)

_MAX_EXCERPT_CHARS = 600


def format_excerpt(text: str) -> str:
    """Return the start of a memory's `text`, on one line."""
    from tradingagents.domain.text import collapse_whitespace, truncate_text

    return truncate_text(collapse_whitespace(text), _MAX_EXCERPT_CHARS)


def add_advice(
    advice: Annotated[str, Argument(metavar="ADVICE", help="What the role should remember.")],
    role: Annotated[str, ROLE_OPTION],
    situation: Annotated[str, Option(metavar="TEXT", help="When it applies, in words.")],
    date: Annotated[
        str | None, Option("--date", metavar="DATE", help="The day from which it was known. [default: now]")
    ] = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Give a role advice. No analysis or backtest of an earlier close sees it.

    \b
    Example:
      tradingagents memory add --role trader --situation "earnings within a week" "Halve the size"
    """
    from tradingagents.services import memory

    with options.open_application(memory_dir=memory_dir) as application:
        result = memory.add_advice(application, role, [(situation, advice)], date)
    if as_json:
        print_json(result.to_json())
        return
    for note in result.notes:
        print_stdout(f"Stored {note.id}. Analyses that stand at {note.known_at:%Y-%m-%d %H:%M} UTC or later see it.")


def list_advice(
    role: Annotated[str | None, ROLE_OPTION] = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """List your advice, with its ids and dates.

    \b
    Example:
      tradingagents memory advice --role trader
    """
    from tradingagents.services import memory

    with options.open_application(memory_dir=memory_dir) as application:
        result = memory.list_advice(application, role)
    if as_json:
        print_json(result.to_json())
        return
    console = create_console()
    for note in result.notes:
        console.print(f"{note.id}  {note.role}, from {note.known_at:%Y-%m-%d %H:%M} UTC", style="bold")
        console.print(format_excerpt(note.situation), format_excerpt(note.text), "", sep="\n")
    if not result.notes:
        print("There is no advice. To add some: tradingagents memory add --help")


def remove_advice(
    ids: Annotated[list[str], Argument(metavar="ID...", help="From `memory advice`.")],
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Remove advice, so that no date recalls it.

    \b
    Example:
      tradingagents memory remove advice:b1f439c41c37856c3bff
    """
    from tradingagents.services import memory

    with options.open_application(memory_dir=memory_dir) as application:
        result = memory.remove_advice(application, ids)
    if as_json:
        print_json(result.to_json())
    else:
        print_stdout(f"Removed {', '.join(result.ids)}")
