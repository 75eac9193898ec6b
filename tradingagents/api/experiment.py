"""Experiments from Python."""

from collections.abc import Iterable

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError
from tradingagents.domain.events import EventListener, ignore_event
from tradingagents.domain.inputs import DateLike, parse_tickers
from tradingagents.evaluation.experiment_grid import Grid
from tradingagents.evaluation.experiment_results import ExperimentResult
from tradingagents.policies.own.user_code import UserPolicy, import_policy
from tradingagents.services.backtest import DEFAULT_TRAINING_DAYS, BacktestRequest
from tradingagents.services.experiment import ExperimentJob, ExperimentRequest


class Experiment(ApplicationClient):
    """Backtests of every variant, window and repeat, on one budget. Creating it validates them and spends nothing.

    Args:
        tickers: The securities, all in one currency.
        windows: Pairs of the first decision's date and the last close's date.
        policies: As for `Backtest`. The first, in the first variant, is compared with all others.
        grid: A list of values for each setting, whose combinations are the variants, or a list of each variant's
            settings. By default there is one variant.
        repeats: The number of runs of each variant and window. Each has its own model replies.
        every: The trading days between decisions.
        training_days: The trading days that `finmem` trains on before each window.
        config: Settings, overrides of them, or an application to share.
        listener: Receives the job's events.

    Raises:
        InputError: An argument or a setting is invalid.
    """

    def __init__(
        self,
        tickers: str | Iterable[str],
        windows: Iterable[tuple[DateLike, DateLike]],
        policies: str | UserPolicy | Iterable[str | UserPolicy] = (),
        *,
        grid: Grid | None = None,
        repeats: int = 1,
        every: int = 1,
        training_days: int = DEFAULT_TRAINING_DAYS,
        config: ConfigOrApplication = None,
        listener: EventListener = ignore_event,
    ) -> None:
        super().__init__(config)
        pairs = list(windows)
        if not pairs or any(not isinstance(pair, tuple | list) or len(pair) != 2 for pair in pairs):
            raise InputError(f"`windows` must be a list of at least one (start, end) pair, not {pairs!r}.")
        items = policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]
        imported = [import_policy(policy) for policy in items]
        backtest = BacktestRequest(parse_tickers(tickers), *pairs[0], imported, every, training_days=training_days)
        request = ExperimentRequest(backtest, pairs, {} if grid is None else grid, repeats)
        self.context = self.application.create_context(listener=listener)
        self.job = ExperimentJob(self.application, self.context, request)

    def close(self) -> None:
        """Close the experiment's stores, and the application unless it was passed in."""
        self.job.close()
        super().close()

    def estimate(self) -> Usage:
        """Return the expected calls, tokens and cost of the steps that have not run yet, as if none were cached."""
        return self.job.estimate_usage()

    def run(self) -> ExperimentResult:
        """Run or resume every backtest without asking before it spends, and return the results.

        Raises:
            TradingAgentsError: The estimate exceeds the spending cap, or a backtest failed or was cancelled.
        """
        return self.job.run_backtests()
