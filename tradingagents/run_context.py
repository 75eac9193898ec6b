"""The state of one job."""

from collections.abc import Callable
from datetime import datetime

from tradingagents.domain.errors import InputError
from tradingagents.domain.events import EventListener, ProgressUpdated
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.llm.budget import Budget
from tradingagents.llm.shared_budget import SharedBudget
from tradingagents.settings import RunOptions, Settings, get_env_name


class RunContext:
    """One job's options, budget, cancellation token and event listener. See `Application.create_context`.

    Attributes:
        options: The request's options.
        settings: The application's settings, with `options` applied.
        budget: The job's usage, and its caps on dollars and tokens.
        cancellation: Cancels this job and no other.
        listener: Receives the job's events, from any thread.
        clock: Returns the current time.
    """

    def __init__(
        self, settings: Settings, options: RunOptions, listener: EventListener, clock: Callable[[], datetime]
    ) -> None:
        self.options = options
        self.settings = options.apply_to(settings)
        self.budget = Budget(self.settings)
        self.cancellation = CancellationToken()
        self.listener = listener
        self.clock = clock

    def report_progress(self, task: str, completed_count: int, total_count: int) -> None:
        """Emit a ProgressUpdated event. Raises JobCancelledError if the job was cancelled."""
        self.listener(ProgressUpdated(task, completed_count, total_count))
        if self.cancellation.is_cancelled:  # not for Ctrl-C, since Dask calls this from its event loop
            self.cancellation.raise_if_cancelled()

    def share_budget(self, redis: RedisConnection | None) -> str | None:
        """Move the budget's counter to `redis`, before model calls go to other processes.

        Returns:
            The name to pass to `join_budget` on each worker, or None if the job has no cap.

        Raises:
            InputError: The job has a cap, and `redis` is None.
        """
        if not (self.settings.max_cost_usd or self.settings.max_total_tokens):
            return None
        if redis is None:
            raise InputError(
                "Workers can keep one spending cap only through Redis. "
                f"Set redis_url ({get_env_name('redis_url')}), or run without jobs and scheduler."
            )
        if not isinstance(self.budget, SharedBudget):
            self.budget = SharedBudget.create_counter(self.settings, redis, self.budget.total_usage)
        return self.budget.name

    def join_budget(self, redis: RedisConnection | None, name: str | None) -> None:
        """On a worker, count this job's calls in `redis` against the budget that `share_budget` named `name`."""
        if name and redis:
            self.budget = SharedBudget(self.settings, redis, name)
