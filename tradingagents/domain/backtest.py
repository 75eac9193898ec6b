"""The stored results of a backtest."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any

from tradingagents.domain.account import Trade
from tradingagents.domain.decision import Usage
from tradingagents.domain.errors import InputError
from tradingagents.domain.frames import DATE, build_frame
from tradingagents.domain.scores import Interval

if TYPE_CHECKING:
    import pandas as pd

BACKTEST_FORMAT = 2


@dataclass(frozen=True)
class RiskFreeRate:
    """The rate that cash earned. The default is a rate of zero, as in every record of format 1.

    Attributes:
        source: The series or the setting that gave it, or None.
        mean_rate: Its mean over the period, as a yearly fraction.
        missing_day_count: The number of days on which the series had no value, and the rate was zero.
        daily_returns: The return of cash from each day of the backtest to the next. Empty without a source.
    """

    source: str | None = None
    mean_rate: float = 0.0
    missing_day_count: int = 0
    daily_returns: tuple[float, ...] = ()

    @property
    def description(self) -> str:
        """A note that names the rate and its source."""
        if self.source is None:
            return "The risk-free rate is 0%: risk_free_rate is unset, and no DTB3 (dollars only) covers the period."
        gaps = f" It is zero on {self.missing_day_count:,} days without a value." if self.missing_day_count else ""
        return (
            f"The risk-free rate averages {self.mean_rate:.2%} a year, from {self.source}. "
            f"Cash earns it, and Sharpe, Sortino and alpha are net of it.{gaps}"
        )


@dataclass(frozen=True)
class Performance:
    """Metrics of daily returns. None marks a metric that is undefined.

    Returns, volatility, drawdown and alpha are fractions. Volatility, alpha and both ratios are annualised.
    Alpha and both ratios are net of the risk-free rate.
    """

    total_return: float
    annual_return: float | None
    volatility: float | None
    sharpe: float | None
    sortino: float | None
    max_drawdown: float
    alpha: float | None
    beta: float | None


@dataclass(frozen=True)
class Fill:
    """An execution of `shares` (negative for a sale) of `ticker` at `price` on `day`, with the order's `reason`."""

    day: date
    ticker: str
    shares: float
    price: float
    reason: str


@dataclass(frozen=True)
class Baseline:
    """A reference that is computed from prices, without costs: its `name`, `performance` and daily `equity`."""

    name: str
    performance: Performance
    equity: tuple[float, ...]


@dataclass(frozen=True)
class TickerResult:
    """One ticker's `profit` after fees and dividends, its `contribution` to the total return, and its `fill_count`."""

    profit: float
    contribution: float
    fill_count: int
    finmem_return: float


@dataclass(frozen=True)
class DecisionResult:
    """One decision, after limits, and what followed. A return is None if `horizon` ends after the backtest.

    Attributes:
        ticker: The security.
        day: The date of the decision.
        action: BUY, HOLD or SELL.
        target_weight: The intended position, as a fraction of equity.
        held_weight: The position before the decision.
        confidence: The probability that `action` is correct.
        close: The last close.
        horizon: The calendar days that the returns and the forecast span.
        rationale: The policy's reasons.
        quantiles: The forecast's quantiles of `realized_return`. Empty if the policy got no forecast.
        share_rose: The forecast's probability of a rise.
        forward_return: The stock's return, with dividends, from the next open.
        realized_return: The same from `close`.
    """

    ticker: str
    day: date
    action: str
    target_weight: float
    held_weight: float
    confidence: float
    close: float
    horizon: int
    rationale: str
    quantiles: dict[str, float] = field(default_factory=dict)
    share_rose: float | None = None
    forward_return: float | None = None
    realized_return: float | None = None


@dataclass(frozen=True)
class PolicyResult:
    """The results of one policy. Amounts are in the account's currency.

    Attributes:
        name: The policy's name.
        provider: The model provider, or the kind of policy if it calls no model.
        performance: The metrics of the whole period.
        before_cutoff: The metrics up to and including `model_cutoff`; None without a cutoff or such days.
        after_cutoff: The metrics after `model_cutoff`; None without a cutoff or such days.
        turnover: The value traded per year, as a multiple of mean equity, without the first purchase.
        exposure: The mean gross position value, as a fraction of equity.
        hit_rate: The fraction of closed trades with a profit, or None if there are none.
        finmem_return: FinMem's cumulative log return, averaged over the tickers.
        decisions: The number of decisions attempted.
        failures: An error message for each failed decision.
        costs: The total trading costs.
        usage: The model usage.
        equity: The equity at the close of each day of the backtest.
        fills: The executions, excluding reinvested dividends.
        closed_trades: The completed round trips.
        interest: The total interest on cash.
        same_exposure: The tickers in equal weights at a constant `exposure`, with the rest in cash.
        by_year: The metrics of each calendar year.
        by_ticker: The result of each ticker.
        decision_results: The decisions that succeeded.
    """

    name: str
    provider: str
    performance: Performance
    before_cutoff: Performance | None
    after_cutoff: Performance | None
    turnover: float
    exposure: float
    hit_rate: float | None
    finmem_return: float
    decisions: int
    failures: tuple[str, ...]
    costs: float
    usage: Usage
    equity: tuple[float, ...]
    fills: tuple[Fill, ...]
    closed_trades: tuple[Trade, ...]
    interest: float = 0.0
    same_exposure: Baseline | None = None
    by_year: dict[int, Performance] = field(default_factory=dict)
    by_ticker: dict[str, TickerResult] = field(default_factory=dict)
    decision_results: tuple[DecisionResult, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """The `difference` in `metric` of `policy` minus `against`, and the `verdict` on its significance.

    `adjusted_p_value` is `p_value` corrected for the number of comparisons. Both are None without an interval.
    """

    policy: str
    against: str
    metric: str
    difference: Interval
    verdict: str
    p_value: float | None = None
    adjusted_p_value: float | None = None


@dataclass(frozen=True)
class Provenance:
    """What produced a backtest.

    Attributes:
        code_version: The package's version.
        code_hash: A digest of the package's source and prompts.
        data_hashes: A digest of the rate, and of each ticker's prices and context up to the last day.
        fingerprints: By policy, a digest of all its inputs, which include the facts and the memory.
    """

    code_version: str
    code_hash: str
    data_hashes: dict[str, str]
    fingerprints: dict[str, str]


@dataclass(frozen=True)
class BacktestRecord:
    """A saved backtest.

    Attributes:
        id: The name of its results directory.
        tickers: The securities.
        days: The trading days.
        every: The trading days between decisions.
        benchmark: The benchmark's ticker, or None if it was unavailable.
        settings: The settings, without credentials.
        policies: The result of each policy.
        comparisons: The first policy against each of the others.
        notes: Caveats on the results.
        format_version: The version of the stored format.
        risk_free: The rate that cash earned.
        benchmark_result: The benchmark, held from the first close. None unless its prices cover the period.
        baseline_comparisons: The first policy against its `same_exposure` and against the benchmark.
        provenance: The code and the data. None in format 1.
    """

    id: str
    tickers: tuple[str, ...]
    days: tuple[date, ...]
    every: int
    benchmark: str | None
    settings: dict[str, Any]
    policies: tuple[PolicyResult, ...]
    comparisons: tuple[Comparison, ...]
    notes: tuple[str, ...]
    format_version: int = BACKTEST_FORMAT
    risk_free: RiskFreeRate = RiskFreeRate()
    benchmark_result: Baseline | None = None
    baseline_comparisons: tuple[Comparison, ...] = ()
    provenance: Provenance | None = None

    def to_frame(self, table: str = "decisions") -> pd.DataFrame:
        """Return `table` as a DataFrame. docs/backtesting.md lists the columns.

        Args:
            table: "decisions", "equity", "trades" or "forecasts". Format 1 stored no decisions or forecasts.

        Raises:
            InputError: `table` is unknown.
        """
        key_columns = {"policy": str, "ticker": str, "date": DATE}
        decisions: Iterable[dict[str, Any]] = (
            vars(decision) | {"policy": policy.name, "date": decision.day}
            for policy in self.policies
            for decision in policy.decision_results
        )
        match table:
            case "decisions":
                numbers = dict.fromkeys(
                    ("target_weight", "forward_return", "held_weight", "confidence", "close"), float
                )
                return build_frame(
                    decisions, key_columns | {"action": str} | numbers | {"horizon": int, "rationale": str}
                )
            case "forecasts":
                rows = [row | row["quantiles"] for row in decisions if row["quantiles"]]
                names = [*(rows[0]["quantiles"] if rows else ()), "share_rose", "realized_return"]
                return build_frame(rows, key_columns | {"horizon": int} | dict.fromkeys(names, float))
            case "trades":
                fills = (
                    asdict(fill)
                    | {"policy": policy.name, "date": fill.day}
                    | {"side": "BUY" if fill.shares > 0 else "SELL", "shares": abs(fill.shares)}
                    for policy in self.policies
                    for fill in policy.fills
                )
                return build_frame(fills, key_columns | {"side": str, "shares": float, "price": float, "reason": str})
            case "equity":
                curves = {policy.name: policy.equity for policy in self.policies}
                if self.benchmark_result:
                    curves.setdefault(self.benchmark_result.name, self.benchmark_result.equity)
                days = (
                    {"date": day} | {name: equity[index] for name, equity in curves.items()}
                    for index, day in enumerate(self.days)
                )
                return build_frame(days, {"date": DATE} | dict.fromkeys(curves, float)).set_index("date")
        raise InputError(f"`table` must be decisions, equity, trades or forecasts, not {table!r}.")
