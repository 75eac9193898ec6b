"""The tables of a backtest, shared by the terminal and the reports."""

from tradingagents.domain.backtest import BacktestRecord, Comparison, Performance
from tradingagents.reports.formatting import format_cost
from tradingagents.reports.table import Table

# Each comparison metric's label and format spec.
METRICS = {"sharpe": ("Sharpe", "+z.2f"), "mean_return": ("Return/yr", "+z.1%")}

_MAX_TITLE_TICKERS = 5


def _format_optional(value: float | None, format_spec: str) -> str:
    return "n/a" if value is None else format(value, format_spec)


def _build_performance_table(title: str, performances: dict[str, Performance | None]) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            name,
            *(_format_optional(value, "+z.1%") for value in (performance.total_return, performance.annual_return)),
            _format_optional(performance.volatility, ".1%"),
            *(_format_optional(value, "z.2f") for value in (performance.sharpe, performance.sortino)),
            _format_optional(performance.max_drawdown, "z.1%"),
            _format_optional(performance.alpha, "+z.1%"),
            _format_optional(performance.beta, "z.2f"),
        )
        for name, performance in performances.items()
        if performance
    ]
    return Table(title, ("Policy", "Return", "A year", "Vol.", "Sharpe", "Sortino", "Drawdown", "Alpha", "Beta"), rows)


def _format_comparison_row(comparison: Comparison) -> tuple[str, ...]:
    (name, format_spec), interval = METRICS[comparison.metric], comparison.difference
    bounds = (
        "n/a"
        if interval.low is None
        else f"{_format_optional(interval.low, format_spec)} to {_format_optional(interval.high, format_spec)}"
    )
    return comparison.against, name, _format_optional(interval.estimate, format_spec), bounds, comparison.verdict


def _build_breakdown_table(title: str, heading: str, returns: dict[str, dict[str, float]]) -> Table:
    """Return a table with a column for each policy in `returns`. It is empty with under two years or tickers."""
    keys = sorted({key for values in returns.values() for key in values})
    rows: list[tuple[str, ...]] = [
        (key, *(_format_optional(values.get(key), "+z.1%") for values in returns.values())) for key in keys
    ]
    return Table(title, (heading, *returns), rows if len(rows) > 1 else [])


def format_title(record: BacktestRecord) -> str:
    """Return a title with the tickers and the period of `record`."""
    tickers = (
        ", ".join(record.tickers) if len(record.tickers) <= _MAX_TITLE_TICKERS else f"{len(record.tickers)} tickers"
    )
    return f"Backtest of {tickers}, {record.days[0]} to {record.days[-1]}"


def build_tables(record: BacktestRecord) -> list[Table]:
    """Return the policy tables and the comparison table of `record`, omitting empty ones."""
    *main_tables, finmem_table = build_policy_tables(record)
    comparisons = Table(
        f"{record.policies[0].name} less each other policy and baseline",
        ("Against", "Measure", "Diff.", "95% interval", "Verdict"),
        [_format_comparison_row(comparison) for comparison in (*record.comparisons, *record.baseline_comparisons)],
    )
    return [table for table in (*main_tables, comparisons, finmem_table) if table.rows]


def build_policy_tables(record: BacktestRecord) -> list[Table]:
    """Return the non-empty tables of `record` that describe each policy. The FinMem table is last."""
    policies, cutoff = record.policies, record.settings.get("model_cutoff")
    trading_rows: list[tuple[str, ...]] = [
        (
            policy.name,
            f"{len(policy.fills):,}",
            _format_optional(policy.hit_rate, ".0%"),
            f"{policy.exposure:.0%}",
            f"{policy.turnover:.1f}",
            f"{policy.costs:,.0f}",
            f"{len(policy.failures)}/{policy.decisions}",
            format_cost(policy.usage.cost_usd),
        )
        for policy in policies
    ]
    performances: dict[str, Performance | None] = {policy.name: policy.performance for policy in policies}
    if benchmark := record.benchmark_result:
        performances[f"{benchmark.name} (benchmark)"] = benchmark.performance
    tables = [
        _build_performance_table("Performance", performances),
        _build_performance_table(
            "The tickers in equal weights at each policy's mean exposure (no costs)",
            {policy.name: policy.same_exposure.performance for policy in policies if policy.same_exposure},
        ),
        _build_breakdown_table(
            "Return by year",
            "Year",
            {
                policy.name: {str(year): result.total_return for year, result in policy.by_year.items()}
                for policy in policies
            },
        ),
        _build_breakdown_table(
            "Contribution to the return, by ticker",
            "Ticker",
            {
                policy.name: {ticker: result.contribution for ticker, result in policy.by_ticker.items()}
                for policy in policies
            },
        ),
        _build_performance_table(
            f"Up to the model's cutoff, {cutoff} (may be memorised)",
            {policy.name: policy.before_cutoff for policy in policies},
        ),
        _build_performance_table("After the model's cutoff", {policy.name: policy.after_cutoff for policy in policies}),
        Table(
            "Trading", ("Policy", "Fills", "Hit rate", "Exposure", "Turnover", "Fees", "Failed", "Model"), trading_rows
        ),
        Table(
            "FinMem's measure (summed log returns; SELL is short, HOLD is flat, no costs)",
            ("Policy", "Return"),
            [(policy.name, f"{policy.finmem_return:+z.1%}") for policy in policies],
        ),
    ]
    return [table for table in tables if table.rows]
