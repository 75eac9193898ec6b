"""`screen`: filter and rank stocks without a language model."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from cli import options
from cli.data import print_unread_files
from cli.output import print_json, print_stderr, print_stdout, print_table
from cli.progress import ProgressDisplay

if TYPE_CHECKING:
    from tradingagents.services.screen import ScreenResult


def screen_stocks(
    tickers: options.OptionalTickers = None,
    use_all: options.All = False,
    date: Annotated[str | None, Option(metavar="YYYY-MM-DD", help="At this day's close. [default: latest]")] = None,
    where: Annotated[str | None, Option(metavar="EXPR", help='Such as "days_to_earnings <= 2 and rsi < 30".')] = None,
    sort: Annotated[str | None, Option(metavar="FIELD", help="Ascending, or descending as -FIELD.")] = None,
    show: Annotated[list[str] | None, Option(metavar="FIELDS", help="Further columns, separated by commas.")] = None,
    limit: Annotated[int | None, Option("-n", "--limit", metavar="N", help="At most this many.")] = None,
    list_fields: Annotated[bool, Option("--fields", help="List the fields, and exit.")] = False,
    data_dir: options.DataDir = None,
    memory_dir: options.MemoryDir = None,
    as_json: options.Json = False,
) -> None:
    """Filter and rank stocks, with no model call.

    \b
    Examples:
      tradingagents screen --all --where "days_to_earnings <= 2 and rsi < 30"
      tradingagents screen KO PEP PG --sort -return_3m --show q05_30d
    """
    from tradingagents.services.memory_build import select_tickers
    from tradingagents.services.screen import list_screen_fields, screen_tickers

    if list_fields:
        if as_json:
            print_json(list_screen_fields())
        else:
            print_table(("Field", "Meaning"), list_screen_fields().items(), text_column_count=2)
        return
    shown = [name for text in show or () for name in text.split(",")]
    with (
        options.open_application(data_dir=data_dir, memory_dir=memory_dir) as application,
        ProgressDisplay() as progress,
    ):
        symbols = select_tickers(application, tickers, use_all)
        if use_all:
            print_unread_files(application)
        context = application.create_context(listener=progress)
        result = screen_tickers(application, context, symbols, date, where, sort, shown, limit)
    for ticker, reason in result.skipped.items():
        print_stderr(f"Left out {ticker}: {reason}")
    if as_json:
        print_json(result.to_json())
    else:
        _print_result(result)


def _print_result(result: ScreenResult) -> None:
    if result.rows:
        headings = ("ticker", "date", *result.fields)
        print_table(headings, ([_format_value(name, row[name]) for name in headings] for row in result.rows), 2)
    print_stdout(f"{len(result.rows)} of {result.screened_count} stocks.")


def _format_value(name: str, value: float | str | None) -> str:
    from tradingagents.domain.text import format_price

    if isinstance(value, float):
        return format_price(value) if name == "close" else f"{value:z.{1 if name in ('rsi', 'vix') else 4}f}"
    return "n/a" if value is None else str(value)
