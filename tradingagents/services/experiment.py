"""Run backtests over a grid of settings, several windows and repeats, on one budget."""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tradingagents.application import Application
from tradingagents.domain.backtest import BacktestRecord
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import BudgetError, InputError, TradingAgentsError
from tradingagents.domain.events import EventListener, ignore_event
from tradingagents.domain.inputs import DateLike, parse_period
from tradingagents.evaluation.experiment_application import VariantApplication, get_repeat_settings
from tradingagents.evaluation.experiment_grid import Changes, Grid, expand_grid
from tradingagents.evaluation.experiment_results import ExperimentResult, ExperimentRun, compare_runs
from tradingagents.infrastructure.executor import create_executor, map_in_order, uses_workers
from tradingagents.policies.own.policy import OwnPolicy
from tradingagents.run_context import RunContext
from tradingagents.services.backtest import BacktestJob, BacktestRequest
from tradingagents.settings import RunOptions, Settings


@dataclass(frozen=True)
class ExperimentRequest:
    """What to run: `backtest` for each variant of `grid`, in each of `windows`, `repeats` times.

    Each window is a start date and an end date, which replace those of `backtest`.
    """

    backtest: BacktestRequest
    windows: Sequence[tuple[DateLike, DateLike]]
    grid: Grid = field(default_factory=dict)
    repeats: int = 1


@dataclass(frozen=True)
class _Cell:
    variant: str
    changes: Changes
    window: int
    repeat: int
    request: BacktestRequest


class _BacktestFactory:
    """Creates the backtests of cells. Those with the same variant and repeat share an application."""

    def __init__(self, application: Application, exit_stack: ExitStack) -> None:
        self._parent = application
        self._exit_stack = exit_stack
        self._applications: dict[tuple[str, int], Application] = {}

    def create_backtest(self, cell: _Cell, job: RunContext, listener: EventListener) -> BacktestJob:
        settings = get_repeat_settings(job.settings.with_changes(**cell.changes), cell.repeat)
        if (key := (cell.variant, cell.repeat)) not in self._applications:
            child = VariantApplication(self._parent, settings, cell.repeat)
            self._applications[key] = self._exit_stack.enter_context(child)
        context = RunContext(settings, RunOptions(), listener, job.clock)
        context.budget, context.cancellation = job.budget, job.cancellation
        return BacktestJob(self._applications[key], context, cell.request)


class ExperimentJob:
    """A validated experiment of `request`, on the budget of `context`. Creating it spends nothing; `close` ends it.

    Raises:
        InputError: The request, a variant or the setup is invalid.
    """

    def __init__(self, application: Application, context: RunContext, request: ExperimentRequest) -> None:
        if not isinstance(request.repeats, int) or request.repeats < 1:
            raise InputError(f"`repeats` must be an integer of at least 1, not {request.repeats!r}.")
        windows = [parse_period(start, end) for start, end in request.windows]
        if len(set(windows)) < len(windows):
            raise InputError("`windows` has the same start and end twice.")
        variants = expand_grid(request.grid, context.settings)
        self._application = application
        self._context = context
        self._cells = [
            _Cell(label, changes, window, repeat, replace(request.backtest, start=start, end=end))
            for window, (start, end) in enumerate(windows)
            for label, changes in variants.items()
            for repeat in range(request.repeats)
        ]
        with ExitStack() as exit_stack:
            factory = _BacktestFactory(application, exit_stack)
            self._backtests = [factory.create_backtest(cell, context, context.listener) for cell in self._cells]
            self._exit_stack = exit_stack.pop_all()

    def close(self) -> None:
        """Close the stores that the repeats and variants opened."""
        self._exit_stack.close()

    def estimate_usage(self) -> Usage:
        """Return the expected calls, tokens and cost of the steps that have not run yet, as if none were cached."""
        return sum((backtest.estimate_usage() for backtest in self._backtests), Usage())

    def run_backtests(self) -> ExperimentResult:
        """Run or resume every backtest, save its reports, and return the results with their comparisons.

        Raises:
            BudgetError: The estimate exceeds the job's cap, in which case nothing is spent, or the job reached it.
            TradingAgentsError: A backtest failed, or the job was cancelled.
        """
        self._check_estimate()
        context, cell_count = self._context, len(self._cells)
        policies = [spec.policy for backtest in self._backtests for spec in backtest.specs]
        # A user's code and its state exist only in this process.
        task_count = 1 if any(isinstance(policy, OwnPolicy) for policy in policies) else cell_count
        shares_budget = uses_workers(context.settings, task_count) and any(policy.calls_models for policy in policies)
        budget_name = context.share_budget(self._application.redis) if shares_budget else None
        fingerprints = [_list_fingerprints(backtest) for backtest in self._backtests]
        open_on_worker = partial(_open_worker_backtests, self._cells, fingerprints, budget_name)
        varied_names = dict.fromkeys(name for cell in self._cells for name in cell.changes)
        runs: list[ExperimentRun] = []
        with create_executor(
            context.settings,
            task_count,
            lambda index: self._backtests[index],
            open_on_worker,
            context.cancellation.raise_if_cancelled,
        ) as executor:
            results = map_in_order(executor, _run_backtest, ((index,) for index in range(cell_count)))
            for cell, get_result in zip(self._cells, results, strict=True):
                record, directory = get_result()
                varied = {name: record.settings[name] for name in varied_names if name in record.settings}
                runs.append(ExperimentRun(cell.variant, varied, cell.window, cell.repeat, record, directory))
                context.report_progress("Experiment", len(runs), cell_count)
        periods = {cell.window: backtest.period for cell, backtest in zip(self._cells, self._backtests, strict=True)}
        return ExperimentResult(tuple(runs), compare_runs(runs, periods))

    def _check_estimate(self) -> None:
        settings = self._context.settings
        if settings.max_cost_usd is None and settings.max_total_tokens is None:
            return
        usage = self.estimate_usage()
        for name, cap, estimate in (
            ("max_cost_usd", settings.max_cost_usd, round(usage.cost_usd or 0.0, 4)),
            ("max_total_tokens", settings.max_total_tokens, usage.input_tokens + usage.output_tokens),
        ):
            if cap is not None and estimate > cap:
                raise BudgetError(
                    f"The experiment's estimate of {estimate:,} exceeds {name} ({cap:,}), so it was not started. "
                    "Raise the cap, or reduce `grid`, `windows` or `repeats`."
                )


def _list_fingerprints(backtest: BacktestJob) -> list[str]:
    return [simulation.fingerprint for simulation in backtest.simulations]


def _run_backtest(get_backtest: Callable[[int], BacktestJob], index: int) -> tuple[BacktestRecord, Path]:
    result = get_backtest(index).run_policies()
    return result.record, result.directory


@contextmanager
def _open_worker_backtests(
    cells: list[_Cell], fingerprints: list[list[str]], budget_name: str | None, settings: Settings
) -> Generator[Callable[[int], BacktestJob]]:
    def get_backtest(index: int) -> BacktestJob:
        # A context for each backtest: two that ran at once on one budget would count each other's usage.
        context = application.create_context()
        context.join_budget(application.redis, budget_name)
        backtest = factory.create_backtest(cells[index], context, ignore_event)
        if _list_fingerprints(backtest) != fingerprints[index]:
            raise TradingAgentsError("A worker does not have the same code, prices, facts or memory as the client.")
        return backtest

    with Application(settings.with_changes(jobs=1, scheduler=None)) as application, ExitStack() as exit_stack:
        factory = _BacktestFactory(application, exit_stack)
        yield get_backtest
