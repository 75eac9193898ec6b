"""The Analyse page: the form that starts an analysis, with its expected cost."""

from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from pydantic import BaseModel
from starlette.responses import Response

from tradingagents.domain.errors import InputError
from tradingagents.jobs.queue import QueueFullError
from tradingagents.jobs.requests import AnalysisRequest
from tradingagents.services.analysis_estimate import estimate_analysis
from tradingagents.services.analysis_plan import plan_analysis
from tradingagents.services.demo import DEMO_DATE, DEMO_TICKER
from tradingagents.services.preflight import TODAY, Preflight
from tradingagents.web.rendering import redirect_to, render_page
from tradingagents.web.state import WebState

router = APIRouter(prefix="/analyse")


class AnalysisForm(BaseModel):
    """The fields of the form, as typed."""

    tickers: str = ""
    date: str = ""
    depth: str = ""
    max_cost_usd: str = ""


@router.get("")
def show_analysis_form(request: Request, state: WebState, form: Annotated[AnalysisForm, Query()]) -> Response:
    """Show the form, filled in from the query string."""
    if state.is_sample:
        form.tickers, form.date = form.tickers or DEMO_TICKER, form.date or DEMO_DATE
    return _render_form(request, state, form, {})


@router.post("")
def start_analysis_from_form(request: Request, state: WebState, form: Annotated[AnalysisForm, Form()]) -> Response:
    """Queue the analysis that `form` describes, and redirect to its job."""
    field_name = "tickers"
    try:
        preflight = Preflight(state.application)
        tickers = preflight.validate_tickers(form.tickers)
        field_name = "date"
        day = _resolve_date(preflight, tickers, form.date)
        field_name = "max_cost_usd"
        values = {"tickers": tickers, "date": day, "depth": form.depth or None, "max_cost_usd": _parse_cap(form)}
        field_name = "form"
        plan_analysis(state.application.settings, tickers, day)
        job = state.jobs.submit_job(AnalysisRequest.parse_values(values))
    except (InputError, QueueFullError) as error:
        return _render_form(request, state, form, {field_name: str(error)})
    return redirect_to(request, f"/jobs/{job.job_id}")


def _resolve_date(preflight: Preflight, tickers: list[str], text: str) -> date | None:
    if not text:
        with suppress(InputError):  # the prices in a data directory may end long before today
            return preflight.validate_date(tickers, TODAY)
    return preflight.validate_date(tickers, text or preflight.get_latest_date(tickers))


def _parse_cap(form: AnalysisForm) -> float | None:
    try:
        return float(form.max_cost_usd) if form.max_cost_usd else None
    except ValueError:
        raise InputError("The spending cap must be a number of US dollars, such as 0.50.") from None


def _render_form(request: Request, state: WebState, form: AnalysisForm, errors: dict[str, str]) -> Response:
    application, estimate, setup_error, known_tickers = state.application, None, "", []
    try:
        known_tickers = Preflight(application).known_tickers
        estimate = estimate_analysis(application)
    except InputError as error:
        setup_error = str(error)
    return render_page(
        request,
        "analyse.html",
        400 if errors else 200,
        form=form,
        errors=errors,
        estimate=estimate,
        setup_error=setup_error,
        known_tickers=known_tickers,
        settings=application.settings,
        jobs=state.jobs.list_jobs("analysis", limit=6),
    )
