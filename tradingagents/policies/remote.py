"""Runs the debate on Dask workers. Briefing, sizing and recording stay in the calling process."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial

from tradingagents.application import Application
from tradingagents.domain.decision import Briefing, PolicyOutput, Turn
from tradingagents.domain.events import Event, RoleFinished, RoleStarted
from tradingagents.engine.step import Decide
from tradingagents.infrastructure.executor import create_dask_executor, uses_workers
from tradingagents.policies.debate import create_analysis_policy
from tradingagents.run_context import RunContext
from tradingagents.settings import Settings


@contextmanager
def open_remote_decider(
    application: Application, context: RunContext, ticker_count: int, calls_models: bool
) -> Generator[Decide | None]:
    """Yield a replacement for the policy's `decide` that runs on a worker, or None if the job uses no workers.

    Args:
        application: Provides the Redis connection for a shared budget.
        context: The job, whose listener receives the workers' role events.
        ticker_count: The number of decisions to make.
        calls_models: Whether the policy spends from the job's budget.

    Raises:
        InputError: The job has a spending cap and no `redis_url`.
    """
    if not uses_workers(context.settings, ticker_count):
        yield None
        return
    create_decider = partial(_open_worker_decider, context.share_budget(application.redis) if calls_models else None)
    check_cancelled = context.cancellation.raise_if_cancelled
    with create_dask_executor(context.settings, ticker_count, create_decider, check_cancelled) as executor:

        def decide_remotely(briefing: Briefing) -> PolicyOutput:
            output, turns = executor.submit_task(_WorkerDecider.decide, briefing)()
            for turn in turns:
                context.listener(RoleStarted(briefing.market.ticker, turn.title))
                context.listener(RoleFinished(briefing.market.ticker, turn))
            return output

        yield decide_remotely


class _WorkerDecider:
    """The policy on a worker. It collects the turns of every sample for the caller's listener."""

    def __init__(self, application: Application, budget_name: str | None) -> None:
        context = application.create_context(listener=self._collect_turn)
        context.join_budget(application.redis, budget_name)
        self._policy = create_analysis_policy(application, context).policy
        self._turns: dict[str, list[Turn]] = defaultdict(list)

    def _collect_turn(self, event: Event) -> None:
        if isinstance(event, RoleFinished):
            self._turns[event.ticker].append(event.turn)

    def decide(self, briefing: Briefing) -> tuple[PolicyOutput, list[Turn]]:
        from tradingagents.infrastructure.dask.worker import release_worker_slot

        if self._policy.calls_models:
            release_worker_slot()
        return self._policy.decide(briefing), self._turns.pop(briefing.market.ticker, [])


@contextmanager
def _open_worker_decider(budget_name: str | None, settings: Settings) -> Generator[_WorkerDecider]:
    with Application(settings) as application:
        yield _WorkerDecider(application, budget_name)
