"""The stock screen."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter
from starlette.responses import Response

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_tickers
from tradingagents.domain.text import format_price
from tradingagents.services.memory_build import select_tickers
from tradingagents.services.screen import list_screen_fields, screen_tickers
from tradingagents.services.watchlist import get_watchlist
from tradingagents.web.pages.form_values import Submitted
from tradingagents.web.state import WebState

router = APIRouter()

_MAX_TICKERS = 1000
_MAX_ROWS = 200
_SIGNED_FRACTION_FIELD = re.compile(r"return_|above_sma|q\d\d_|last_")
_EXAMPLES = {
    "Oversold": {"where": "rsi < 35", "sort": "rsi"},
    "Strongest in 3 months": {"sort": "-return_3m"},
    "Earnings this week": {"where": "days_to_earnings <= 7", "sort": "days_to_earnings"},
    "Worst bad case": {"sort": "q05_30d"},
}


@router.get("/screen")
def show_screen(state: WebState, submission: Submitted) -> Response:
    """Render the form and, once a field is submitted, the stocks that match."""
    application, values, result = state.application, submission.values, None
    if submission.fields:
        with submission.capture_error():
            result = screen_tickers(
                application,
                application.create_context(),
                _select_screened_tickers(application, values["tickers"]),
                values["date"] or None,
                values["where"] or None,
                values["sort"] or None,
                values["show"].replace(",", " ").split(),
            )
    scope = {name: values[name] for name in ("tickers", "date") if values[name]}
    return submission.render_page(
        "screen.html",
        result=result,
        max_rows=_MAX_ROWS,
        descriptions=list_screen_fields(),
        examples={name: f"/screen?{urlencode(scope | query)}" for name, query in _EXAMPLES.items()},
        has_data_directory=application.settings.data_dir is not None,
        format_value=_format_value,
    )


def _select_screened_tickers(application: Application, text: str) -> list[str]:
    if not text and application.settings.data_dir:
        return select_tickers(application, None, use_all=True)
    tickers = parse_tickers(text) if text else get_watchlist(application).tickers
    if not 0 < len(tickers) <= _MAX_TICKERS:
        raise InputError(f"Enter 1 to {_MAX_TICKERS:,} tickers, or add some to the watchlist.")
    return tickers


def _format_value(name: str, value: float | str | None) -> str:
    if not isinstance(value, float):
        return "n/a" if value is None else str(value)
    if name == "close":
        return format_price(value)
    if _SIGNED_FRACTION_FIELD.match(name):
        return f"{value:+z.1%}"
    return f"{value:z.{1 if name in ('rsi', 'vix') else 3}f}"
