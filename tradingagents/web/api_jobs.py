"""API routes that submit, read, stream and cancel jobs, and set the schedule."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event

from tradingagents.jobs import requests
from tradingagents.jobs.queue import JobEvent, JobQueue
from tradingagents.jobs.schedule import ScheduleOptions
from tradingagents.web.api import Count, find_run
from tradingagents.web.api_dependencies import ApiApplication, ApiQueue, create_api_router
from tradingagents.web.rendering import JsonResponse, serialize_json
from tradingagents.web.state import WebState

# The store is polled, since another process can run the job.
_POLL_SECONDS = 0.1
_KEEPALIVE_SECONDS = 15

router = create_api_router("jobs")


@router.post("/analyses", status_code=202)
def start_analysis(jobs: ApiQueue, body: requests.AnalysisRequest) -> JsonResponse:
    """Queue an analysis, and return its job."""
    return _submit_job(jobs, body)


@router.post("/daily", status_code=202)
def start_daily(jobs: ApiQueue, body: requests.DailyRequest) -> JsonResponse:
    """Queue a daily run, and return its job."""
    return _submit_job(jobs, body)


@router.post("/backtests", status_code=202)
def start_backtest(jobs: ApiQueue, body: requests.BacktestRequest) -> JsonResponse:
    """Queue a backtest of built-in policies, and return its job."""
    return _submit_job(jobs, body)


@router.post("/memory/builds", status_code=202)
def start_memory_build(jobs: ApiQueue, body: requests.MemoryBuildRequest) -> JsonResponse:
    """Queue a memory build, and return its job."""
    return _submit_job(jobs, body)


@router.post("/memory/scores", status_code=202)
def start_memory_score(jobs: ApiQueue, body: requests.MemoryScoreRequest) -> JsonResponse:
    """Queue the scoring of the memory's forecasts, and return its job."""
    return _submit_job(jobs, body)


@router.post("/ask", status_code=202)
def ask_question(application: ApiApplication, jobs: ApiQueue, body: requests.AskRequest) -> JsonResponse:
    """Queue a question about a saved analysis, and return its job, or 404 if `run_id` matches no single analysis."""
    return _submit_job(jobs, body.model_copy(update={"run_id": find_run(application, body.run_id).record.id}))


@router.get("/jobs")
def list_jobs(jobs: ApiQueue, kind: requests.JobKind | None = None, limit: Count = 50) -> JsonResponse:
    """Return the newest `limit` jobs, of `kind` if it is given."""
    return JsonResponse([job.to_json() for job in jobs.list_jobs(kind, limit)])


@router.get("/jobs/{job_id}")
def get_job(jobs: ApiQueue, job_id: str) -> JsonResponse:
    """Return the job `job_id` with its status, and its result or error."""
    return JsonResponse(jobs.get_job(job_id).to_json())


@router.delete("/jobs/{job_id}")
def cancel_job(jobs: ApiQueue, job_id: str) -> JsonResponse:
    """Cancel the job `job_id` unless it has finished, and return it. A running job is `running` until it stops."""
    return JsonResponse(jobs.cancel_job(job_id).to_json())


@router.get(
    "/jobs/{job_id}/events",
    response_class=Response,
    responses={
        200: {"content": {"text/event-stream": {}}},
        204: {"description": "The job has finished, and has no later event."},
    },
)
def stream_job_events(
    request: Request,
    state: WebState,
    jobs: ApiQueue,
    job_id: str,
    after_id: Annotated[int, Query(ge=0)] = 0,
    last_event_id: Annotated[int, Header(ge=0)] = 0,
) -> Response:
    """Stream the events of `job_id` that follow `Last-Event-ID` and `after_id`, until the job has finished."""
    after_id = max(after_id, last_event_id)
    if _read_events(jobs, job_id, after_id) == ([], True):
        return Response(status_code=204)  # this stops an EventSource from reconnecting
    is_user_queue = jobs is state.user_workspace.jobs

    def read_events(event_id: int) -> tuple[list[JobEvent], bool]:
        # Saving the settings replaces the user's queue.
        return _read_events(state.user_workspace.jobs if is_user_queue else jobs, job_id, event_id)

    return EventSourceResponse(_generate_events(request, read_events, after_id), headers={"X-Accel-Buffering": "no"})


@router.get("/schedule")
def get_schedule(jobs: ApiQueue) -> JsonResponse:
    """Return the schedule of the daily run."""
    return JsonResponse(jobs.get_schedule().to_json())


@router.patch("/schedule")
def update_schedule(jobs: ApiQueue, body: ScheduleOptions) -> JsonResponse:
    """Change the fields that the body has, and return the schedule."""
    return JsonResponse(jobs.set_schedule(**body.model_dump(exclude_unset=True)).to_json())


def _submit_job(jobs: JobQueue, request: requests.JobRequest) -> JsonResponse:
    job = jobs.submit_job(request)
    return JsonResponse(job.to_json(), 202, {"Location": f"/api/jobs/{job.job_id}"})


def _read_events(jobs: JobQueue, job_id: str, after_id: int) -> tuple[list[JobEvent], bool]:
    # The status is read first, so the events of a finished job are complete.
    is_finished = jobs.get_job(job_id).is_finished
    return jobs.list_events(job_id, after_id), is_finished


async def _generate_events(
    request: Request, read_events: Callable[[int], tuple[list[JobEvent], bool]], after_id: int
) -> AsyncIterator[bytes]:
    keepalive_time = time.monotonic() + _KEEPALIVE_SECONDS
    while not request.app.state.is_stopping:
        events, is_finished = await run_in_threadpool(read_events, after_id)
        for event in events:
            yield format_sse_event(data_str=serialize_json(event.to_json()), event=event.kind, id=str(event.event_id))
            after_id = event.event_id
        if is_finished:
            return
        if time.monotonic() >= keepalive_time:
            keepalive_time += _KEEPALIVE_SECONDS
            yield KEEPALIVE_COMMENT
        await asyncio.sleep(_POLL_SECONDS)
