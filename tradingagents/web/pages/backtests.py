"""Backtests: the estimate and start of one, the saved ones, and the comparison of two."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from markupsafe import Markup
from starlette.responses import FileResponse, HTMLResponse, Response

from tradingagents.domain.backtest import BacktestRecord, Comparison, PolicyResult
from tradingagents.domain.errors import InputError
from tradingagents.jobs.requests import BacktestRequest
from tradingagents.policies.registry import POLICY_FACTORIES
from tradingagents.reports.backtest_page import render_backtest_page
from tradingagents.reports.backtest_tables import METRICS, build_policy_tables, format_title
from tradingagents.reports.charts.equity import render_drawdown_chart, render_equity_chart
from tradingagents.reports.charts.intervals import IntervalRow, build_interval_rows
from tradingagents.reports.charts.lines import render_line_chart
from tradingagents.reports.pages import format_public_settings
from tradingagents.services import backtest, backtest_history
from tradingagents.web.pages.form_values import Submission, Submitted
from tradingagents.web.rendering import redirect_to
from tradingagents.web.state import ServerState, WebState

router = APIRouter(prefix="/backtests")

_PAGE_SIZE = 10
_DOWNLOAD_NAMES = ("equity.csv", "trades.csv", "closed_trades.csv", "report.md", "backtest.json")
_SAMPLE_FIELDS = [("tickers", "JPM, KO"), ("start", "2022-06-01"), ("end", "2022-11-30")]
_DEFAULT_FIELDS = [("every", "5"), ("policy", "desk"), ("policy", "buy-and-hold")]


@router.get("")
def show_backtests(state: WebState, submission: Submitted, page: Annotated[int, Query(ge=1)] = 1) -> Response:
    """Render the latest jobs that have no result, and the `page` of the saved backtests."""
    listing = backtest_history.list_backtests(state.application, _PAGE_SIZE, (page - 1) * _PAGE_SIZE)
    return submission.render_page(
        "backtests.html",
        listing=listing,
        jobs=[job for job in state.jobs.list_jobs(kind="backtest", limit=5) if job.status != "succeeded"],
        page=page,
        page_count=math.ceil(listing.total_count / _PAGE_SIZE),
        selected_ids=submission.list_values("id"),
    )


@router.get("/new")
def show_backtest_form(state: WebState, submission: Submitted) -> Response:
    """Render the form and, once it is submitted, the estimate with the button that starts the backtest."""
    application, job, usage = state.application, None, None
    if not submission.fields:
        submission.fields = _DEFAULT_FIELDS + (_SAMPLE_FIELDS if state.is_sample else [])
    elif not submission.error:
        with submission.capture_error():
            request = _parse_request(submission)
            job = backtest.BacktestJob(
                application,
                application.create_context(request.to_options()),
                backtest.BacktestRequest(request.tickers, request.start, request.end, request.policies, request.every),
            )
            usage = job.estimate_usage()
    return submission.render_page(
        "backtest_form.html",
        job=job,
        usage=usage,
        fields=submission.fields,
        policies=list(POLICY_FACTORIES),
        selected_policies=submission.list_values("policy"),
        settings=application.settings,
    )


@router.post("/new")
def start_backtest(state: WebState, submission: Submitted) -> Response:
    """Queue the backtest of the submitted fields, and redirect to its job."""
    with submission.capture_error():
        return redirect_to(submission.request, f"/jobs/{state.jobs.submit_job(_parse_request(submission)).job_id}")
    return show_backtest_form(state, submission)


@router.get("/compare")
def show_comparison(state: WebState, submission: Submitted) -> Response:
    """Render the two backtests of the fields `id` side by side."""
    with submission.capture_error():
        if len(backtest_ids := submission.list_values("id")) != 2:
            raise InputError(f"Select two backtests to compare, not {len(backtest_ids)}.")
        comparison = backtest_history.compare_backtests(state.application, *backtest_ids)
        first, second = comparison.records
        charted = [(first.days, comparison.policies)]
        if first.days != second.days:
            charted = [(record.days, record.policies) for record in comparison.records]
        # The two cutoffs may differ, so the tables that split the period at one are left out.
        policies = tuple(replace(policy, before_cutoff=None, after_cutoff=None) for policy in comparison.policies)
        return submission.render_page(
            "backtest_comparison.html",
            comparison=comparison,
            charts=[(_render_return_chart(days, items), [item.name for item in items]) for days, items in charted],
            tables=build_policy_tables(replace(first, policies=policies))[:-1],
            intervals=_build_interval_groups(comparison.differences),
            changed_settings=_list_changed_settings(first, second),
            format_title=format_title,
        )
    return show_backtests(state, submission)


@router.get("/{backtest_id}")
def show_backtest(state: WebState, submission: Submitted, backtest_id: str) -> Response:
    """Render the results of `backtest_id`."""
    _get_directory(state, backtest_id)
    record = backtest_history.load_backtest(state.application, backtest_id)
    return submission.render_page(
        "backtest_result.html",
        record=record,
        title=format_title(record),
        equity_chart=render_equity_chart(record),
        drawdown_chart=render_drawdown_chart(record),
        tables=build_policy_tables(record),
        intervals=_build_interval_groups(record.comparisons),
    )


@router.get("/{backtest_id}/{file_name}")
def get_backtest_file(state: WebState, backtest_id: str, file_name: str) -> Response:
    """Return the self-contained report of `backtest_id`, or its file `file_name` as a download."""
    path = _get_directory(state, backtest_id) / file_name
    if file_name == "report.html":  # rendered again, since the CSP allows only the current style sheet
        return HTMLResponse(render_backtest_page(backtest_history.load_backtest(state.application, backtest_id)))
    if file_name not in _DOWNLOAD_NAMES or not path.is_file():
        raise HTTPException(404, "The backtest has no such file.")
    return FileResponse(path, filename=file_name)


def _get_directory(state: ServerState, backtest_id: str) -> Path:
    if directory := backtest_history.find_backtest_directory(state.application, backtest_id):
        return directory
    raise HTTPException(404, "There is no such backtest.")


def _parse_request(submission: Submission) -> BacktestRequest:
    values, every = submission.values, submission.parse_number("every", int)
    if not (policies := submission.list_values("policy")):
        raise InputError("Select at least one policy.")
    return BacktestRequest.parse_values(
        {
            "tickers": values["tickers"].replace(",", " ").split(),
            "start": values["start"],
            "end": values["end"],
            "policies": policies,
            "every": 1 if every is None else every,
            "depth": values["depth"] or None,
            "max_cost_usd": submission.parse_number("max_cost_usd", float),
        }
    )


def _render_return_chart(days: Sequence[date], policies: Sequence[PolicyResult]) -> Markup:
    series = {policy.name: [equity / policy.equity[0] - 1 for equity in policy.equity] for policy in policies}
    return render_line_chart(days, series, "The return of each policy", is_percent=True)


def _build_interval_groups(comparisons: Sequence[Comparison]) -> dict[str, list[IntervalRow]]:
    return {
        name: build_interval_rows(rows, format_spec)
        for metric, (name, format_spec) in METRICS.items()
        if (rows := [(item.against, item.difference, item.verdict) for item in comparisons if item.metric == metric])
    }


def _list_changed_settings(first: BacktestRecord, second: BacktestRecord) -> list[tuple[str, str, str]]:
    before, after = format_public_settings(first.settings), format_public_settings(second.settings)
    rows = [(name, before.get(name, "not set"), after.get(name, "not set")) for name in before | after]
    return [row for row in rows if row[1] != row[2]]
