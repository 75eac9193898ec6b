"""API routes that respond at once. Each returns the JSON of the corresponding command."""

from typing import Annotated

from fastapi import HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from tradingagents.domain.errors import InputError
from tradingagents.jobs.requests import Date
from tradingagents.services import ask, forecast, lessons, memory, risk, scorecard, screen, watchlist
from tradingagents.services.memory_build import select_tickers
from tradingagents.services.portfolio import PortfolioService
from tradingagents.services.runs import PastRun, RunHistory
from tradingagents.web.api_dependencies import ApiApplication, create_api_router
from tradingagents.web.rendering import JsonResponse

MAX_LIST_LENGTH = 1000

Count = Annotated[int, Query(ge=1, le=MAX_LIST_LENGTH)]
Names = Annotated[list[str], Query(default_factory=list, max_length=MAX_LIST_LENGTH)]

router = create_api_router("research")


class WatchlistAddition(BaseModel):
    """The `tickers` to add to the watchlist."""

    model_config = ConfigDict(extra="forbid")

    tickers: list[str] = Field(min_length=1, max_length=MAX_LIST_LENGTH, examples=[["NVDA"]])


@router.get("/runs")
def list_runs(application: ApiApplication, ticker: str | None = None, limit: Count = 20) -> JsonResponse:
    """Return the newest `limit` analyses, of `ticker` if it is given. Unreadable records are omitted."""
    return JsonResponse([run.to_json() for run in RunHistory(application).list_latest(limit, ticker).runs])


@router.get("/runs/{run_id}")
def get_run(application: ApiApplication, run_id: str) -> JsonResponse:
    """Return the analysis whose id starts with `run_id`, or 404 if there is no single such analysis."""
    return JsonResponse(find_run(application, run_id).to_json())


@router.get("/runs/{run_id}/answers")
def list_answers(application: ApiApplication, run_id: str) -> JsonResponse:
    """Return the answered questions about the analysis `run_id`, oldest first."""
    answers = ask.list_answers(application, find_run(application, run_id).record.id)
    return JsonResponse([answer.to_json() for answer in answers])


@router.get("/forecast")
def get_forecast(
    application: ApiApplication, ticker: Annotated[str, Query(examples=["NVDA"])], date: Date | None = None
) -> JsonResponse:
    """Return the range of returns, the lessons and the earnings of `ticker` on `date`, by default today."""
    return JsonResponse(forecast.get_forecast(application, ticker, date).to_json())


@router.get("/lessons")
def list_lessons(application: ApiApplication, as_of: Date | None = None, ticker: str | None = None) -> JsonResponse:
    """Return the significant lessons known by `as_of`; with `ticker`, those whose condition holds for it."""
    return JsonResponse(lessons.find_lessons(application, as_of, ticker).to_json())


@router.get("/memory")
def get_memory_stats(application: ApiApplication) -> JsonResponse:
    """Return the counts of the memory's records."""
    return JsonResponse(memory.get_memory_stats(application).to_json())


@router.get("/memory/search")
def search_memory(
    application: ApiApplication,
    role: Annotated[str, Query(examples=["bear"])],
    text: Annotated[str, Query(examples=["oversold after a sharp sell-off"])],
    count: Count = 5,
    as_of: Date | None = None,
) -> JsonResponse:
    """Return the `count` memories of `role` that are nearest in meaning to `text` and known by `as_of`."""
    return JsonResponse(memory.search_memory(application, role, text, count, as_of))


@router.get("/screen")
def screen_tickers(
    application: ApiApplication,
    tickers: Names,
    show: Names,
    date: Date | None = None,
    where: Annotated[str | None, Query(examples=["rsi < 30"])] = None,
    sort: str | None = None,
    limit: Count | None = None,
) -> JsonResponse:
    """Return those `tickers`, by default all of the data directory, that match `where` on `date`.

    `sort` is a field, with a leading `-` for descending order, and `show` names further fields.
    """
    symbols = select_tickers(application, tickers, use_all=not tickers)
    context = application.create_context()
    return JsonResponse(screen.screen_tickers(application, context, symbols, date, where, sort, show, limit).to_json())


@router.get("/screen/fields")
def list_screen_fields() -> JsonResponse:
    """Return the description of each field that a screen can filter, sort or show."""
    return JsonResponse(screen.list_screen_fields())


@router.get("/portfolio")
def get_portfolio(application: ApiApplication, as_of: Date | None = None) -> JsonResponse:
    """Return the cash, positions and limits of the paper account at the close of `as_of`."""
    return JsonResponse(PortfolioService(application).get_snapshot(as_of).to_json())


@router.get("/portfolio/risk")
def get_portfolio_risk(application: ApiApplication, what_if: Names, as_of: Date | None = None) -> JsonResponse:
    """Return the account's risk at the close of `as_of`. Each `what_if`, such as `NVDA=0.1`, replaces a weight."""
    return JsonResponse(risk.get_portfolio_risk(application, as_of, risk.parse_what_if(what_if)).to_json())


@router.get("/watchlist")
def get_watchlist(application: ApiApplication) -> JsonResponse:
    """Return the watchlist."""
    return JsonResponse(watchlist.get_watchlist(application).to_json())


@router.post("/watchlist")
def add_to_watchlist(application: ApiApplication, addition: WatchlistAddition) -> JsonResponse:
    """Add the body's `tickers`, and return the watchlist."""
    return JsonResponse(watchlist.add_to_watchlist(application, addition.tickers).to_json())


@router.delete("/watchlist/{ticker}")
def remove_from_watchlist(application: ApiApplication, ticker: str) -> JsonResponse:
    """Remove `ticker`, and return the watchlist."""
    return JsonResponse(watchlist.remove_from_watchlist(application, ticker).to_json())


@router.get("/scorecard")
def get_scorecard(application: ApiApplication, policy: str | None = None, since: Date | None = None) -> JsonResponse:
    """Return the scores of the settled decisions of `policy` that are dated `since` or later."""
    return JsonResponse(scorecard.build_scorecard(application, policy, since).to_json())


def find_run(application: ApiApplication, run_id: str) -> PastRun:
    """Return the run of `application` whose id starts with `run_id`. Raises HTTPException 404 unless one does."""
    try:
        return RunHistory(application).find_run(run_id)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
