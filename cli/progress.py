"""A job's progress events, on stderr."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from cli.output import create_console, is_terminal, print_stderr

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from tradingagents.domain.events import Event, ProgressUpdated


class ProgressDisplay:
    """An EventListener that draws bars in a terminal, and otherwise prints a line for each tenth of a task."""

    def __init__(self) -> None:
        self._exit_stack = ExitStack()
        self._bars: Progress | None = None
        self._task_ids: dict[str, TaskID] = {}
        self._last_deciles: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit_stack.close()

    def __call__(self, event: Event) -> None:
        """Display `event` if it is a ProgressUpdated, and otherwise ignore it."""
        from tradingagents.domain.events import ProgressUpdated

        if not isinstance(event, ProgressUpdated):
            return
        if not is_terminal(stderr=True):
            self._log_progress(event)
            return
        # Started by the first event, so that a confirmation prompt before it is not overdrawn.
        self._bars = self._bars or self._exit_stack.enter_context(_create_bars())
        if event.task not in self._task_ids:
            self._task_ids[event.task] = self._bars.add_task(event.task)
        self._bars.update(self._task_ids[event.task], completed=event.completed_count, total=event.total_count)

    def _log_progress(self, event: ProgressUpdated) -> None:
        decile = 10 * event.completed_count // max(event.total_count, 1)
        if decile != self._last_deciles.get(event.task, 0):
            print_stderr(f"{event.task}: {event.completed_count}/{event.total_count}")
        self._last_deciles[event.task] = decile


def _create_bars() -> Progress:
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=create_console(stderr=True),
        transient=True,
    )
