"""`watchlist`: the stocks that `daily` follows besides the holdings."""

from typing import TYPE_CHECKING

import typer

from cli import options
from cli.output import print_json, print_stdout

if TYPE_CHECKING:
    from tradingagents.services.watchlist import Watchlist

app = typer.Typer(help="Choose the stocks that `daily` follows besides your holdings.", no_args_is_help=True)


@app.command("add")
def add_tickers(tickers: options.Tickers, as_json: options.Json = False) -> None:
    """Watch stocks.

    \b
    Example:
      tradingagents watchlist add META NVDA
    """
    from tradingagents.services.watchlist import add_to_watchlist

    with options.open_application() as application:
        _print_watchlist(add_to_watchlist(application, tickers), as_json)


@app.command("remove")
def remove_tickers(tickers: options.Tickers, as_json: options.Json = False) -> None:
    """Stop watching stocks. A holding is followed regardless.

    \b
    Example:
      tradingagents watchlist remove NVDA
    """
    from tradingagents.services.watchlist import remove_from_watchlist

    with options.open_application() as application:
        _print_watchlist(remove_from_watchlist(application, tickers), as_json)


@app.command("show")
def show_watchlist(as_json: options.Json = False) -> None:
    """List the watched stocks.

    \b
    Example:
      tradingagents watchlist show --json
    """
    from tradingagents.services.watchlist import get_watchlist

    with options.open_application() as application:
        _print_watchlist(get_watchlist(application), as_json)


def _print_watchlist(watchlist: Watchlist, as_json: bool) -> None:
    if as_json:
        print_json(watchlist.to_json())
    elif watchlist.tickers:
        print_stdout(f"Watching {len(watchlist.tickers)}: {' '.join(watchlist.tickers)}")
    else:
        print_stdout("The watchlist is empty. To add a stock: tradingagents watchlist add NVDA")
