"""The Today page: the daily brief, the watchlist and the schedule."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request
from markupsafe import Markup
from pydantic import BaseModel
from starlette.responses import Response

from tradingagents.domain.errors import InputError
from tradingagents.jobs.queue import QueueFullError
from tradingagents.jobs.requests import DailyRequest
from tradingagents.reports.daily_page import render_daily_body
from tradingagents.services.demo import DEMO_DATE
from tradingagents.services.overview import has_model, is_new_user, load_briefs
from tradingagents.services.watchlist import add_to_watchlist, get_watchlist, remove_from_watchlist
from tradingagents.web.rendering import redirect_to, render_page
from tradingagents.web.state import WebState

router = APIRouter()


class DailyForm(BaseModel):
    """The fields of the form that runs the brief, as typed."""

    date: str = ""
    execute: bool = False


class ScheduleForm(BaseModel):
    """The fields of the schedule's form, as typed."""

    is_enabled: bool = False
    time: str = ""
    time_zone: str = ""
    execute: bool = False


@router.get("/")
def show_today(request: Request, state: WebState, date: date | None = None) -> Response:
    """Show the brief of `date`, by default the latest. A new user is redirected to the welcome page."""
    if is_new_user(state.application):
        return redirect_to(request, "/welcome")
    return _render_today(request, state, date)


@router.post("/daily")
def start_daily(request: Request, state: WebState, form: Annotated[DailyForm, Form()]) -> Response:
    """Queue the daily run that `form` describes."""
    try:
        state.jobs.submit_job(DailyRequest.parse_values({"date": form.date or None, "execute": form.execute}))
    except (InputError, QueueFullError) as error:
        return _render_today(request, state, errors={"daily": str(error)}, daily_form=form)
    return redirect_to(request, f"/?date={form.date}" if form.date else "/")


@router.post("/watchlist")
def add_watched_tickers(request: Request, state: WebState, tickers: Annotated[str, Form()] = "") -> Response:
    """Add `tickers` to the watchlist."""
    try:
        add_to_watchlist(state.application, tickers)
    except InputError as error:
        return _render_today(request, state, errors={"watchlist": str(error)}, typed_tickers=tickers)
    return redirect_to(request, "/#watchlist")


@router.post("/watchlist/remove")
def remove_watched_ticker(request: Request, state: WebState, ticker: Annotated[str, Form()]) -> Response:
    """Remove `ticker` from the watchlist."""
    remove_from_watchlist(state.application, ticker)
    return redirect_to(request, "/#watchlist")


@router.post("/schedule")
def save_schedule(request: Request, state: WebState, form: Annotated[ScheduleForm, Form()]) -> Response:
    """Save the schedule in `form`."""
    try:
        state.jobs.set_schedule(**form.model_dump() | {"time_zone": form.time_zone.strip() or None})
    except InputError as error:
        return _render_today(request, state, errors={"schedule": str(error)}, schedule_form=form)
    return redirect_to(request, "/", "The schedule is saved.")


def _render_today(
    request: Request, state: WebState, day: date | None = None, errors: dict[str, str] | None = None, **typed: object
) -> Response:
    application, schedule = state.application, state.jobs.get_schedule()
    briefs, last_job = load_briefs(application, day), next(iter(state.jobs.list_jobs("daily", limit=1)), None)
    is_requested_day = last_job and isinstance(last_job.request, DailyRequest) and last_job.request.date == day
    if day and day not in briefs.dates:
        if not (last_job and is_requested_day):
            raise HTTPException(404, f"There is no brief of {day}.")
        # A run for a day without trading can save its brief under another date.
        if last_job.result and (saved_day := last_job.result["date"]) != str(day):
            return redirect_to(request, f"/?date={saved_day}")
    form_values = {
        "daily_form": DailyForm(date=DEMO_DATE if state.is_sample else ""),
        "schedule_form": schedule,
        "typed_tickers": "",
    }
    return render_page(
        request,
        "today.html",
        400 if errors else 200,
        briefs=briefs,
        brief_html=briefs.record and Markup(render_daily_body(briefs.record, "/runs/{}")),
        last_job=last_job,
        watchlist=get_watchlist(application).tickers,
        schedule=schedule,
        has_model=has_model(application.settings),
        errors=errors or {},
        **form_values | typed,
    )
