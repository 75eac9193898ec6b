"""`memory lessons`: list the conditions under which past outcomes differed."""

from typing import Annotated

from typer import Option

from cli import options
from cli.output import create_console, print_json, print_table


def list_lessons(
    as_of: options.AsOf = None,
    ticker: Annotated[
        str | None, Option("--ticker", metavar="TICKER", help="Only those whose condition holds for it on that date.")
    ] = None,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """List the statistically significant lessons in the memory.

    \b
    Example:
      tradingagents memory lessons --as-of 2023-05-24 --ticker NVDA
    """
    from tradingagents.services.lessons import find_lessons

    with options.open_application(data_dir=data_dir, memory_dir=memory_dir) as application:
        result = find_lessons(application, as_of, ticker)
    if as_json:
        print_json(result.to_json())
        return
    rows = [
        (
            lesson.condition,
            lesson.measure,
            f"{lesson.horizon} days",
            f"{lesson.effect:+z.1%}",
            "{:+z.1%} to {:+z.1%}".format(*lesson.interval),
            f"{lesson.case_count:,}",
        )
        for lesson in result.lessons
    ]
    if rows:
        print_table(("Condition", "Measure", "Horizon", "Effect", "95% interval", "Cases"), rows, text_column_count=2)
    create_console().print(result.summary)
