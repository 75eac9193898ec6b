"""What the API's routers share: the workspace of a request, and the description of errors and credentials."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from tradingagents.application import Application
from tradingagents.jobs.queue import JobQueue
from tradingagents.web.rendering import get_session
from tradingagents.web.state import WebState, Workspace


class ErrorBody(BaseModel):
    """The body of every error response."""

    detail: str


def create_api_router(tag: str) -> APIRouter:
    """Return a router below /api, whose operations have `tag` in the OpenAPI document."""
    return APIRouter(
        prefix="/api",
        tags=[tag],
        # This only documents the scheme. SecurityMiddleware enforces it.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={
            "4XX": {"model": ErrorBody, "description": "The request is invalid or not allowed."},
            "5XX": {"model": ErrorBody, "description": "A data source, a model or the storage failed."},
        },
    )


async def _get_workspace(request: Request, state: WebState) -> Workspace:
    # A script must not get sample data because a browser is showing the sample.
    return state.workspace if get_session(request) else state.user_workspace


async def _get_application(workspace: Annotated[Workspace, Depends(_get_workspace)]) -> Application:
    return workspace.application


async def _get_queue(workspace: Annotated[Workspace, Depends(_get_workspace)]) -> JobQueue:
    return workspace.jobs


ApiApplication = Annotated[Application, Depends(_get_application)]
ApiQueue = Annotated[JobQueue, Depends(_get_queue)]
