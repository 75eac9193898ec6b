"""A new user's steps: the sample, a model, and holdings."""

from fastapi import APIRouter, Request, UploadFile
from starlette.responses import Response

from tradingagents.jobs.requests import AnalysisRequest
from tradingagents.services.demo import DEMO_DATE, DEMO_TICKER, build_demo_memory
from tradingagents.services.model_choice import list_model_labels
from tradingagents.web.pages.form_values import Submitted
from tradingagents.web.pages.portfolio_import import upload_holdings
from tradingagents.web.pages.settings import build_model_form_values, get_user_settings, save_submitted_model
from tradingagents.web.rendering import redirect_to
from tradingagents.web.security import MAX_UPLOAD_BYTES
from tradingagents.web.state import WebState

router = APIRouter(prefix="/welcome")


@router.get("")
def show_welcome(submission: Submitted) -> Response:
    """Render the first step, which offers the sample."""
    return submission.render_page("welcome.html", ticker=DEMO_TICKER, date=DEMO_DATE)


@router.post("")
def start_sample(state: WebState, submission: Submitted) -> Response:
    """Switch to the sample, build its memory, and redirect to the job of its analysis."""
    with submission.capture_error():
        state.use_sample(True)
        workspace = state.workspace
        build_demo_memory(workspace.application, workspace.application.create_context())
        job = workspace.jobs.submit_job(AnalysisRequest.parse_values({"tickers": [DEMO_TICKER], "date": DEMO_DATE}))
        return redirect_to(submission.request, f"/jobs/{job.job_id}")
    return show_welcome(submission)


@router.get("/model")
def show_model_step(state: WebState, submission: Submitted) -> Response:
    """Render the second step, the model form."""
    return submission.render_page("welcome_model.html", **build_model_form_values(get_user_settings(state), submission))


@router.post("/model")
def save_model_step(state: WebState, submission: Submitted) -> Response:
    """Save the model form, and redirect to the third step."""
    with submission.capture_error():
        save_submitted_model(state, submission)
        return redirect_to(submission.request, "/welcome/holdings", "The model was saved.")
    return show_model_step(state, submission)


@router.get("/holdings")
def show_holdings_step(state: WebState, submission: Submitted) -> Response:
    """Render the third step, the upload form."""
    has_model = bool(list_model_labels(get_user_settings(state)))
    return submission.render_page("welcome_holdings.html", max_upload_bytes=MAX_UPLOAD_BYTES, has_model=has_model)


@router.post("/holdings")
def upload_first_holdings(state: WebState, submission: Submitted, file: UploadFile) -> Response:
    """Leave the sample, so that `file` goes to the user's account, and redirect to its preview."""
    state.use_sample(False)
    return upload_holdings(state, submission, file)


@router.post("/finish")
def leave_sample(state: WebState, request: Request) -> Response:
    """Leave the sample, and redirect to the first page."""
    state.use_sample(False)
    return redirect_to(request, "/")
