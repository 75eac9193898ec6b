"""Backtests from Python."""

from collections.abc import Iterable

from tradingagents.api.base import ApplicationClient, ConfigOrApplication
from tradingagents.domain.backtest import BacktestRecord
from tradingagents.domain.decision import Usage
from tradingagents.domain.events import EventListener, ignore_event
from tradingagents.domain.inputs import DateLike, parse_tickers
from tradingagents.policies.own.user_code import UserPolicy, import_policy
from tradingagents.services.backtest import DEFAULT_TRAINING_DAYS, BacktestJob, BacktestRequest


class Backtest(ApplicationClient):
    """Several policies over one period. Creating it validates the arguments and spends nothing.

    Args:
        tickers: The securities, all in one currency.
        start: The date of the first decision.
        end: The date of the last close.
        policies: Built-in names, `module:function` references, or your own functions, classes or instances, which
            map a `PolicyContext` to a target weight or a `Decision`. By default `desk` and `buy-and-hold`.
        every: The trading days between decisions.
        compare: Whether to add the ablations and the baselines.
        training_days: The trading days that `finmem` trains on before `start`.
        config: Settings, overrides of them, or an application to share.
        listener: Receives the job's events.

    Raises:
        InputError: An argument or a setting is invalid.
    """

    def __init__(
        self,
        tickers: str | Iterable[str],
        start: DateLike,
        end: DateLike,
        policies: str | UserPolicy | Iterable[str | UserPolicy] = (),
        *,
        every: int = 1,
        compare: bool = False,
        training_days: int = DEFAULT_TRAINING_DAYS,
        config: ConfigOrApplication = None,
        listener: EventListener = ignore_event,
    ) -> None:
        super().__init__(config)
        items = policies if isinstance(policies, Iterable) and not isinstance(policies, str) else [policies]
        imported = [import_policy(policy) for policy in items]
        request = BacktestRequest(parse_tickers(tickers), start, end, imported, every, compare, training_days)
        self.context = self.application.create_context(listener=listener)
        self.job = BacktestJob(self.application, self.context, request)

    def estimate(self) -> Usage:
        """Return the expected calls, tokens and cost of the steps that have not run yet."""
        return self.job.estimate_usage()

    def list_missing_evidence(self) -> list[str]:
        """Return a sentence for each kind of evidence that some decision of the period would lack."""
        return self.job.list_missing_evidence()

    def run(self) -> BacktestRecord:
        """Run or resume the backtest without asking before it spends, save its reports, and return its record.

        Raises:
            TradingAgentsError: The run failed, reached its spending cap or was cancelled.
        """
        return self.job.run_policies().record
