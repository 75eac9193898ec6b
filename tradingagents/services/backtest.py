"""Run several policies over one period, and compare them."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial

from tradingagents.application import Application
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.events import ProgressCallback
from tradingagents.domain.inputs import DateLike, parse_period, parse_tickers
from tradingagents.evaluation.estimate import estimate_usage
from tradingagents.evaluation.missing_evidence import list_missing_evidence
from tradingagents.evaluation.period import BacktestPeriod
from tradingagents.evaluation.record_builder import build_backtest_record
from tradingagents.evaluation.simulation import Simulation, SimulationResult
from tradingagents.infrastructure.executor import create_executor, map_in_order, uses_workers
from tradingagents.policies.own.policy import OwnPolicy
from tradingagents.policies.own.user_code import UserPolicy
from tradingagents.policies.registry import resolve_policies
from tradingagents.policies.spec import PolicyRequest
from tradingagents.reports.backtest_files import render_backtest_files
from tradingagents.run_context import RunContext
from tradingagents.runs.result_files import save_result
from tradingagents.services.backtest_result import BacktestResult
from tradingagents.settings import Settings

DEFAULT_TRAINING_DAYS = 60

# With fewer tickers, the default `max_position` would leave part of the account unusable.
_MIN_TICKERS_FOR_POSITION_LIMIT = 5


@dataclass(frozen=True)
class BacktestRequest:
    """What to backtest.

    Attributes:
        tickers: The securities, all in one currency.
        start: The date of the first decision.
        end: The date of the last close.
        policies: Registered names, or users' functions, classes or instances. By default `desk` and `buy-and-hold`.
        every: The trading days between decisions.
        compare: Whether to add the ablations and the baselines.
        training_days: The trading days that `finmem` trains on before `start`.
    """

    tickers: Sequence[str]
    start: DateLike
    end: DateLike
    policies: Sequence[str | UserPolicy] = ()
    every: int = 1
    compare: bool = False
    training_days: int = DEFAULT_TRAINING_DAYS


class BacktestJob:
    """A validated backtest of `request`. Creating it spends nothing, and all its policies share the job's budget.

    Raises:
        InputError: The request or the setup is invalid.
    """

    def __init__(self, application: Application, context: RunContext, request: BacktestRequest) -> None:
        tickers, settings = sorted(parse_tickers(request.tickers)), context.settings
        if not tickers:
            raise InputError("A backtest needs a ticker, but `tickers` is empty.")
        if request.training_days < 0:
            raise InputError(f"--training-days must be at least 0, not {request.training_days}.")
        if len(tickers) < _MIN_TICKERS_FOR_POSITION_LIMIT and settings.max_position is None:
            settings = settings.with_changes(max_position=1 / len(tickers))
        self._application = application
        self._context = context
        self._request = request
        self.settings = settings
        self.specs = [
            create_spec(PolicyRequest(name, application, context, settings, len(tickers), request.training_days))
            for name, create_spec in resolve_policies(request.policies, request.compare).items()
        ]
        start, end = parse_period(request.start, request.end)
        self.period = BacktestPeriod.from_market(application.market, tickers, start, end, request.every)
        for spec in self.specs:
            if spec.check_start:
                spec.check_start(self.period.days[0])
        application.check_memory_directory()
        application.memory.check_index()
        self.simulations = [Simulation(application, context, spec, self.period) for spec in self.specs]

    def estimate_usage(self) -> Usage:
        """Return the expected calls, tokens and cost of the steps that have not run yet."""
        pairs = zip(self.specs, self.simulations, strict=True)
        return sum((estimate_usage(spec, simulation, self.period) for spec, simulation in pairs), Usage())

    def list_missing_evidence(self) -> list[str]:
        """Return a sentence for each kind of evidence that some decision of the period would lack."""
        return list_missing_evidence(self._application, self.specs, self.period)

    def run_policies(self) -> BacktestResult:
        """Run every policy, resuming an earlier run of the same backtest, and save the reports.

        Raises:
            ModelError: Every decision of a policy failed, or five consecutive days did.
            BudgetError: The job reached its spending cap.
            JobCancelledError: The job was cancelled.
        """
        result_ids = [simulation.create_result_id() for simulation in self.simulations]
        with closing(self._run_simulations()) as results:
            record = build_backtest_record(
                self._application, self.settings, self.period, self.specs, results, result_ids
            )
        return BacktestResult(record, save_result(self.settings.results_path, record, render_backtest_files(record)))

    def _run_simulations(self) -> Generator[SimulationResult]:
        context, simulation_count = self._context, len(self.simulations)
        # A user's code and its state exist only in this process, so such a backtest uses no workers.
        task_count = 1 if any(isinstance(spec.policy, OwnPolicy) for spec in self.specs) else simulation_count
        shares_budget = uses_workers(self.settings, task_count) and any(spec.policy.calls_models for spec in self.specs)
        budget_name = context.share_budget(self._application.redis) if shares_budget else None
        fingerprints = [simulation.fingerprint for simulation in self.simulations]
        open_on_worker = partial(_open_worker_simulations, self._request, fingerprints, budget_name)
        check_cancelled = context.cancellation.raise_if_cancelled
        with create_executor(
            self.settings, task_count, lambda index: self.simulations[index], open_on_worker, check_cancelled
        ) as executor:
            progress = executor.forward_progress(context.report_progress)
            for get_result in map_in_order(
                executor, _run_simulation, ((index, progress) for index in range(simulation_count))
            ):
                yield get_result()


def _run_simulation(
    get_simulation: Callable[[int], Simulation], index: int, progress: ProgressCallback
) -> SimulationResult:
    return get_simulation(index).run_to_end(progress)


@contextmanager
def _open_worker_simulations(
    request: BacktestRequest, fingerprints: list[str], budget_name: str | None, settings: Settings
) -> Generator[Callable[[int], Simulation]]:
    def get_simulation(index: int) -> Simulation:
        # A context for each policy: two that ran at once on one budget would count each other's usage.
        context = application.create_context()
        simulation = BacktestJob(application, context, request).simulations[index]
        if simulation.fingerprint != fingerprints[index]:
            raise TradingAgentsError("A worker does not have the same prices, facts or memory as the client.")
        context.join_budget(application.redis, budget_name)
        return simulation

    with Application(settings) as application:
        yield get_simulation
