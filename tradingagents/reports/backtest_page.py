"""The HTML report of a backtest."""

from tradingagents.domain.backtest import BacktestRecord, PolicyResult
from tradingagents.domain.text import format_change, format_price
from tradingagents.reports.backtest_tables import METRICS, build_policy_tables, format_title
from tradingagents.reports.charts.equity import needs_log_scale, render_drawdown_chart, render_equity_chart
from tradingagents.reports.charts.intervals import IntervalRow, build_interval_rows
from tradingagents.reports.pages import format_public_settings, render_template
from tradingagents.reports.table import Table

# The CSV files contain every row.
_MAX_TRADE_ROWS = 12


def render_backtest_page(record: BacktestRecord) -> str:
    """Return the self-contained HTML report of `record`, whose first policy is compared with the others."""
    return render_template(
        "backtest.html",
        record=record,
        title=format_title(record),
        primary=record.policies[0],
        headline=_build_headline(record),
        legend=[_format_legend_entry(policy, record) for policy in record.policies],
        equity_chart=render_equity_chart(record),
        is_log=needs_log_scale(record),
        drawdown_chart=render_drawdown_chart(record),
        cutoff=record.settings.get("model_cutoff"),
        comparisons=_build_comparison_rows(record),
        tables=build_policy_tables(record),
        trades=[(policy, _build_closed_trade_table(policy), _build_fill_table(policy)) for policy in record.policies],
        max_rows=_MAX_TRADE_ROWS,
        settings=format_public_settings(record.settings),
    )


def _build_headline(record: BacktestRecord) -> list[tuple[str, str, str]]:
    """Return each metric's label, the first policy's value, and that of buy-and-hold or else the second policy."""
    primary, *others = record.policies
    baseline = next((policy for policy in others if policy.name == "buy-and-hold"), others[0] if others else None)

    def format_metrics(policy: PolicyResult) -> dict[str, str]:
        performance = policy.performance
        return {
            "Return": format_change(performance.total_return),
            "Sharpe ratio": "n/a" if performance.sharpe is None else f"{performance.sharpe:z.2f}",
            "Worst drawdown": f"{performance.max_drawdown:z.1%}",
            "Invested, on average": f"{policy.exposure:.0%}",
        }

    return [
        (name, value, f"{baseline.name} {format_metrics(baseline)[name]}" if baseline else "")
        for name, value in format_metrics(primary).items()
    ]


def _format_legend_entry(policy: PolicyResult, record: BacktestRecord) -> str:
    """Return the legend entry of `policy`. It names an earlier policy whose identical curve covers this one."""
    first_match = next(other for other in record.policies if other.equity == policy.equity)
    detail = (
        format_change(policy.performance.total_return) if first_match is policy else f"(same as {first_match.name})"
    )
    return f"{policy.name} {detail}"


def _build_comparison_rows(record: BacktestRecord) -> dict[str, list[IntervalRow]]:
    groups = {}
    for metric, (name, format_spec) in METRICS.items():
        intervals = [
            (comparison.against, comparison.difference, comparison.verdict)
            for comparison in (*record.comparisons, *record.baseline_comparisons)
            if comparison.metric == metric
        ]
        if intervals:
            groups[name] = build_interval_rows(intervals, format_spec)
    return groups


def _format_table_title(title: str, row_count: int) -> str:
    return f"{title}, the latest {_MAX_TRADE_ROWS} of {row_count:,}" if row_count > _MAX_TRADE_ROWS else title


def _build_closed_trade_table(policy: PolicyResult) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            f"{trade.ticker} {trade.side}",
            trade.reason,
            str(trade.opened),
            str(trade.closed),
            format_price(trade.entry_price),
            format_price(trade.exit_price),
            f"{trade.profit:+z,.2f}",
            format_change(trade.total_return),
        )
        for trade in reversed(policy.closed_trades[-_MAX_TRADE_ROWS:])
    ]
    headings = ("Position", "Ended by", "Opened", "Closed", "Entry", "Exit", "Profit", "Return")
    return Table(_format_table_title("Closed trades", len(policy.closed_trades)), headings, rows)


def _build_fill_table(policy: PolicyResult) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            f"{'Buy' if fill.shares > 0 else 'Sell'} {fill.ticker}",
            fill.reason,
            str(fill.day),
            f"{abs(fill.shares):,.4f}".rstrip("0").rstrip("."),
            format_price(fill.price),
        )
        for fill in reversed(policy.fills[-_MAX_TRADE_ROWS:])
    ]
    return Table(_format_table_title("Fills", len(policy.fills)), ("Fill", "Reason", "Date", "Shares", "Price"), rows)
