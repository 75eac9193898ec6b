"""The list of past runs, and one run's report with its changes and follow-up questions."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, HTTPException, Request
from starlette.responses import Response

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_date
from tradingagents.jobs.queue import Job, QueueFullError
from tradingagents.jobs.requests import MAX_QUESTION_LENGTH, AskRequest
from tradingagents.reports.analysis_page import build_analysis_values, render_analysis_page
from tradingagents.services.ask import list_answers
from tradingagents.services.run_browser import RunBrowser
from tradingagents.services.runs import PastRun
from tradingagents.web.rendering import redirect_to, render_page
from tradingagents.web.state import WebState

router = APIRouter(prefix="/runs")


@router.get("")
def show_runs(
    request: Request, state: WebState, ticker: str = "", start: str = "", end: str = "", page: int = 1
) -> Response:
    """Show `page` of the runs of `ticker` dated from `start` to `end`. An empty filter matches every run."""
    run_page, error_message = None, ""
    try:
        first, last = (parse_date(text) if text else None for text in (start, end))
        run_page = RunBrowser(state.application).list_page(page, ticker.strip() or None, first, last)
    except InputError as error:
        error_message = str(error)
    filters = {"ticker": ticker, "start": start, "end": end}
    return render_page(
        request, "runs.html", 200 if run_page else 400, run_page=run_page, filters=filters, error=error_message
    )


@router.get("/{run_id}")
def show_run(request: Request, state: WebState, run_id: str) -> Response:
    """Show the report of `run_id`."""
    return _render_run(request, state, _get_run(state, run_id))


@router.get("/{run_id}/report.html")
def download_report(state: WebState, run_id: str) -> Response:
    """Return the self-contained report of `run_id` as an attachment."""
    record = _get_run(state, run_id).record
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(record.id)}.html"}
    return Response(render_analysis_page(record).encode(errors="replace"), headers=headers, media_type="text/html")


@router.post("/{run_id}/questions")
def submit_question(request: Request, state: WebState, run_id: str, question: Annotated[str, Form()] = "") -> Response:
    """Queue `question` about `run_id`, and return to the run's questions."""
    run = _get_run(state, run_id)
    try:
        if not question.strip():
            raise InputError("The question must not be empty.")
        # A browser counts a line break as one character, and submits it as two.
        state.jobs.submit_job(AskRequest.parse_values({"run_id": run_id, "question": question.replace("\r\n", "\n")}))
    except (InputError, QueueFullError) as error:
        return _render_run(request, state, run, question, str(error))
    return redirect_to(request, f"/runs/{quote(run_id)}#ask")


def _get_run(state: WebState, run_id: str) -> PastRun:
    if run := RunBrowser(state.application).get_run(run_id):
        return run
    raise HTTPException(404, "There is no run with this id. Its directory may have been deleted.")


def _list_question_jobs(state: WebState, run_id: str) -> list[tuple[Job, str]]:
    return [
        (job, job.request.question)
        for job in state.jobs.list_jobs("ask")
        if isinstance(job.request, AskRequest) and job.request.run_id == run_id
    ]


def _render_run(request: Request, state: WebState, run: PastRun, question: str = "", error: str = "") -> Response:
    # The jobs are read before the answers, so that a job that finishes in between is not missing from both.
    question_jobs, status_code = _list_question_jobs(state, run.record.id), 400 if error else 200
    if question_jobs and not error and question_jobs[0][0].status == "failed":
        question, error = question_jobs[0][1], question_jobs[0][0].error or ""
    try:
        answers, answers_error = list_answers(state.application, run.record.id), ""
    except InputError as read_error:
        answers, answers_error = [], str(read_error)
    return render_page(
        request,
        "run.html",
        status_code,
        run=run,
        changes=RunBrowser(state.application).compare_with_previous(run.record),
        answers=answers,
        answers_error=answers_error,
        pending_questions=[(job, text) for job, text in reversed(question_jobs) if not job.is_finished],
        question=question,
        question_error=error,
        max_question_length=MAX_QUESTION_LENGTH,
        **build_analysis_values(run.record),
    )
