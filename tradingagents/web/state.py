"""The applications and job queues of a running server."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import Depends, Request

from tradingagents.application import Application
from tradingagents.jobs.queue import JobQueue
from tradingagents.services.demo import create_demo_settings
from tradingagents.settings import Settings


@dataclass(frozen=True)
class Workspace:
    """An `application` and the queue that runs its `jobs`."""

    application: Application
    jobs: JobQueue


class ServerState:
    """Owns the user's workspace, and that of the sample once it is used. The caller calls `start` and `close`.

    Args:
        read_settings: Returns the user's current settings.

    Raises:
        InputError: A setting is invalid.
    """

    def __init__(self, read_settings: Callable[[], Settings]) -> None:
        self._read_settings = read_settings
        self._lock = threading.Lock()
        self._sample_workspace: Workspace | None = None
        self._replaced_applications: list[Application] = []
        self.user_workspace = _create_workspace(read_settings())
        self.is_sample = False

    @property
    def workspace(self) -> Workspace:
        """The workspace that the pages show."""
        return (self.is_sample and self._sample_workspace) or self.user_workspace

    @property
    def application(self) -> Application:
        """The application that the pages show."""
        return self.workspace.application

    @property
    def jobs(self) -> JobQueue:
        """The job queue that the pages show."""
        return self.workspace.jobs

    def start(self) -> None:
        """Start the user's queue, which resumes interrupted jobs."""
        self.user_workspace.jobs.start()

    def use_sample(self, is_sample: bool) -> None:
        """Show the demo's stores if `is_sample`, or else the user's. The jobs of both keep running."""
        with self._lock:
            if is_sample and self._sample_workspace is None:
                self._sample_workspace = _create_workspace(
                    create_demo_settings(self.user_workspace.application.settings.home)
                )
                self._sample_workspace.jobs.start()
            self.is_sample = is_sample

    def reload_settings(self) -> None:
        """Read the user's settings again. Running jobs finish with the settings that they started with.

        Raises:
            InputError: A setting is invalid. The previous settings stay in use.
        """
        with self._lock:
            application, previous = Application(self._read_settings()), self.user_workspace
            self.user_workspace = Workspace(application, previous.jobs)
            previous.jobs.set_application(application)
            for replaced in [item for item in self._replaced_applications if not previous.jobs.is_using(item)]:
                self._replaced_applications.remove(replaced)
                replaced.close()
            # Requests in progress still use the previous application, so it stays open until a later reload.
            self._replaced_applications.append(previous.application)

    def close(self) -> None:
        """Stop the queues, and close the applications."""
        with self._lock, ExitStack() as exit_stack:
            for application in self._replaced_applications:
                exit_stack.callback(application.close)
            for workspace in filter(None, (self.user_workspace, self._sample_workspace)):
                exit_stack.callback(workspace.application.close)
                exit_stack.callback(workspace.jobs.close)


def _create_workspace(settings: Settings) -> Workspace:
    application = Application(settings)
    return Workspace(application, JobQueue(application))


async def get_state(request: Request) -> ServerState:
    """Return the state of the server that received `request`."""
    return cast(ServerState, request.app.state.server)


# A route declares its parameter as `state: WebState`.
WebState = Annotated[ServerState, Depends(get_state)]
