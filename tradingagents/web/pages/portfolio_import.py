"""The import of a broker's file: upload, preview and save."""

from fastapi import APIRouter, HTTPException, Request, UploadFile
from starlette.responses import Response

from tradingagents.domain.errors import InputError
from tradingagents.services.holdings import ImportPreview
from tradingagents.services.holdings_upload import HoldingsUploads, compute_preview_digest
from tradingagents.web.pages.form_values import Submission, Submitted
from tradingagents.web.rendering import redirect_to
from tradingagents.web.security import MAX_UPLOAD_BYTES
from tradingagents.web.state import WebState

router = APIRouter(prefix="/portfolio/import")


@router.get("")
def show_upload_form(submission: Submitted) -> Response:
    """Render the upload form."""
    return submission.render_page("portfolio_upload.html", max_upload_bytes=MAX_UPLOAD_BYTES)


@router.post("")
def upload_holdings(state: WebState, submission: Submitted, file: UploadFile) -> Response:
    """Store `file`, and redirect to its preview."""
    with submission.capture_error():
        upload_id = HoldingsUploads(state.application).save_upload(file.filename or "", file.file.read())
        return redirect_to(submission.request, f"/portfolio/import/{upload_id}")
    return show_upload_form(submission)


@router.get("/{upload_id}")
def show_preview(state: WebState, submission: Submitted, upload_id: str) -> Response:
    """Render what was read from `upload_id`, and what saving it would change. Nothing is written."""
    uploads, preview = HoldingsUploads(state.application), None
    try:
        file_name = uploads.get_path(upload_id).name
    except InputError as error:
        raise HTTPException(404, str(error)) from error
    with submission.capture_error():
        preview = _build_preview(uploads, upload_id, submission)
    return submission.render_page(
        "portfolio_preview.html",
        upload_id=upload_id,
        file_name=file_name,
        preview=preview,
        digest=preview and compute_preview_digest(preview),
        replaced_accounts=submission.list_values("replace"),
    )


@router.post("/{upload_id}")
def save_import(state: WebState, submission: Submitted, upload_id: str) -> Response:
    """Import `upload_id`, if its changes are still those of the field `digest`."""
    uploads = HoldingsUploads(state.application)
    with submission.capture_error():
        preview = _build_preview(uploads, upload_id, submission)
        uploads.commit_import(upload_id, preview, submission.values["digest"])
        return redirect_to(submission.request, "/portfolio", f"Holdings imported: {preview.holding_count:,}.")
    return show_preview(state, submission, upload_id)


@router.post("/{upload_id}/discard")
def discard_upload(state: WebState, request: Request, upload_id: str) -> Response:
    """Delete `upload_id` without importing it."""
    HoldingsUploads(state.application).delete_upload(upload_id)
    return redirect_to(request, "/portfolio/import", "The file was discarded, and the account is unchanged.")


def _build_preview(uploads: HoldingsUploads, upload_id: str, submission: Submission) -> ImportPreview:
    values, replaced_accounts = submission.values, tuple(submission.list_values("replace"))
    return uploads.preview_import(upload_id, values["date"] or None, values["account"] or None, replaced_accounts)
