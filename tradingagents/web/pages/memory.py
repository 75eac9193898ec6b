"""The memory: its build, lessons, search, advice and scorecard."""

import math
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response

from tradingagents.domain.memory import MEMORY_ROLES
from tradingagents.jobs.requests import MemoryBuildRequest
from tradingagents.policies.registry import POLICY_FACTORIES
from tradingagents.reports import scorecard_tables
from tradingagents.reports.charts import track_record
from tradingagents.services import memory
from tradingagents.services.demo import DEMO_DATE
from tradingagents.services.lessons import find_lessons
from tradingagents.services.scorecard import build_scorecard
from tradingagents.web.pages.form_values import Submitted
from tradingagents.web.rendering import redirect_to
from tradingagents.web.state import WebState

router = APIRouter(prefix="/memory")

_MATCH_COUNT = 10
_ADVICE_PAGE_SIZE = 25
_ROLE_TITLES = dict(zip(MEMORY_ROLES, ("Bull", "Bear", "Trader", "Research manager", "Risk manager"), strict=True))


@router.get("")
def show_memory(state: WebState, submission: Submitted) -> Response:
    """Render the memory's counts, its latest builds and the build form."""
    if state.is_sample and not submission.fields:  # the default period is after the sample's last price
        submission.fields = [("end", DEMO_DATE)]
    return submission.render_page(
        "memory.html",
        stats=memory.get_memory_stats(state.application),
        jobs=state.jobs.list_jobs(kind="memory_build", limit=5),
        has_data_directory=state.application.settings.data_dir is not None,
    )


@router.post("")
def start_memory_build(state: WebState, submission: Submitted) -> Response:
    """Queue a build, and redirect to its job. With no tickers, it takes all of a data directory, or the defaults."""
    with submission.capture_error():
        values = submission.values
        tickers = values["tickers"].replace(",", " ").split()
        job_request = MemoryBuildRequest.parse_values(
            {
                "tickers": tickers,
                "use_all": not tickers and state.application.settings.data_dir is not None,
                "start": values["start"] or None,
                "end": values["end"] or None,
                "interval": submission.parse_number("interval", int),
            }
        )
        return redirect_to(submission.request, f"/jobs/{state.jobs.submit_job(job_request).job_id}")
    return show_memory(state, submission)


@router.get("/lessons")
def show_lessons(state: WebState, submission: Submitted) -> Response:
    """Render the significant lessons, for the optional fields `as_of` and `ticker`."""
    result, values = None, submission.values
    with submission.capture_error():
        result = find_lessons(state.application, values["as_of"] or None, values["ticker"] or None)
    return submission.render_page("memory_lessons.html", result=result)


@router.get("/search")
def show_search(state: WebState, submission: Submitted) -> Response:
    """Render the memories of the field `role` that are nearest to the field `text`."""
    matches, values = None, submission.values
    if values["text"]:
        with submission.capture_error():
            role, as_of = values["role"] or MEMORY_ROLES[0], values["as_of"] or None
            matches = memory.search_memory(state.application, role, values["text"], _MATCH_COUNT, as_of)
    return submission.render_page("memory_search.html", matches=matches, roles=_ROLE_TITLES)


@router.get("/advice")
def show_advice(state: WebState, submission: Submitted, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    """Render the `page` of the advice, newest first, and the form that adds some."""
    notes = memory.list_advice(state.application).notes[::-1]
    return submission.render_page(
        "memory_advice.html",
        notes=notes[(page - 1) * _ADVICE_PAGE_SIZE : page * _ADVICE_PAGE_SIZE],
        page=page,
        page_count=math.ceil(len(notes) / _ADVICE_PAGE_SIZE),
        roles=_ROLE_TITLES,
    )


@router.post("/advice")
def add_advice(state: WebState, submission: Submitted) -> Response:
    """Store the fields `situation` and `advice` in the memory of the field `role`."""
    with submission.capture_error():
        values = submission.values
        memory.add_advice(state.application, values["role"], [(values["situation"], values["advice"])])
        return redirect_to(submission.request, "/memory/advice", "The advice was added.")
    return show_advice(state, submission)


@router.post("/advice/remove")
def remove_advice(state: WebState, submission: Submitted) -> Response:
    """Remove the advice of the field `id`."""
    memory.remove_advice(state.application, [submission.values["id"]])
    return redirect_to(submission.request, "/memory/advice", "The advice was removed.")


@router.get("/scorecard")
def show_scorecard(state: WebState, submission: Submitted) -> Response:
    """Render the scores of the settled decisions, for the optional fields `policy` and `since`."""
    scorecard, values = None, submission.values
    with submission.capture_error():
        scorecard = build_scorecard(state.application, values["policy"] or None, values["since"] or None).scorecard
    return submission.render_page(
        "memory_scorecard.html",
        scorecard=scorecard,
        tables=scorecard_tables,
        charts=track_record,
        policies=list(POLICY_FACTORIES),
    )
