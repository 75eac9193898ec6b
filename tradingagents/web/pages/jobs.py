"""The list of jobs, and one job's live progress."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import Response

from tradingagents.domain.decision import Turn
from tradingagents.jobs.queue import Job, JobEvent, JobNotFoundError
from tradingagents.web.rendering import redirect_to, render_page
from tradingagents.web.state import WebState

router = APIRouter(prefix="/jobs")


@dataclass
class _Debate:
    turns: list[Turn] = field(default_factory=list)
    active_titles: list[str] = field(default_factory=list)
    has_failed: bool = False


@router.get("")
def show_jobs(request: Request, state: WebState) -> Response:
    """Show the latest jobs."""
    return render_page(request, "jobs.html", jobs=state.jobs.list_jobs())


@router.get("/{job_id}")
def show_job(request: Request, state: WebState, job_id: str) -> Response:
    """Show the progress of `job_id`, and the links to its results."""
    try:
        job = state.jobs.get_job(job_id)
    except JobNotFoundError as error:
        raise HTTPException(404, str(error)) from None
    events = state.jobs.list_events(job_id)
    return render_page(
        request,
        "job.html",
        job=job,
        last_event_id=events[-1].event_id if events else 0,
        tasks={event.data["task"]: event.data for event in events if event.kind == "progress"},
        debates=_group_role_events(events),
        result_link=_get_result_link(job),
    )


@router.post("/{job_id}/cancel")
def cancel_job_from_page(request: Request, state: WebState, job_id: str) -> Response:
    """Cancel `job_id`, and return to its page."""
    return redirect_to(request, f"/jobs/{state.jobs.cancel_job(job_id).job_id}")


def _group_role_events(events: Sequence[JobEvent]) -> dict[str, _Debate]:
    debates: dict[str, _Debate] = {}
    for event in events:
        if "ticker" not in (data := event.data):
            continue
        debate = debates.setdefault(data["ticker"], _Debate())
        if event.kind == "role_started":
            debate.active_titles.append(data["title"])
        elif event.kind == "role_finished":
            debate.turns.append(Turn(data["role"], data["title"], data["round"], data["reply"], notes=data["notes"]))
            if data["title"] in debate.active_titles:
                debate.active_titles.remove(data["title"])
        else:
            debate.has_failed = True
    return debates


def _get_result_link(job: Job) -> tuple[str, str] | None:
    """Return the label and the URL of the result of `job`. An analysis has one for each ticker instead."""
    result: Any = job.result
    match job.kind if job.status == "succeeded" else None:
        case "daily":
            return "Open the brief", f"/?date={result['date']}"
        case "ask":
            return "Read the answer", f"/runs/{quote(result['run_id'])}#questions"
        case "backtest":
            return "Open the report", f"/backtests/{quote(PurePath(result['report']).parent.name)}"
        case "memory_build" | "memory_score":
            return "Open the memory", "/memory"
        case _:
            return None
