"""The report files of a backtest."""

from dataclasses import asdict

from tradingagents.domain.backtest import BacktestRecord
from tradingagents.reports.backtest_page import render_backtest_page
from tradingagents.reports.csv_format import format_csv
from tradingagents.reports.markdown import render_backtest_markdown


def render_backtest_files(record: BacktestRecord) -> dict[str, str]:
    """Return the text of the CSV files and reports of `record`, by file name."""
    policies = record.policies
    curves = {result.name: result.equity for result in (*policies, record.benchmark_result) if result}
    equity = zip(record.days, *curves.values(), strict=True)
    fills = [
        (
            policy.name,
            fill.day,
            fill.ticker,
            "BUY" if fill.shares > 0 else "SELL",
            abs(fill.shares),
            fill.price,
            fill.reason,
        )
        for policy in policies
        for fill in policy.fills
    ]
    closed_trades = [
        (
            policy.name,
            *(value for key, value in asdict(trade).items() if key != "thesis"),
            trade.thesis.situation,
            trade.thesis.reasoning,
        )
        for policy in policies
        for trade in policy.closed_trades
    ]
    trade_headings = "ticker side opened closed entry_price exit_price profit return exit situation reasoning"
    return {
        "equity.csv": format_csv(["date", *curves], equity),
        "trades.csv": format_csv(["policy", "date", "ticker", "side", "shares", "price", "reason"], fills),
        "closed_trades.csv": format_csv(["policy", *trade_headings.split()], closed_trades),
        "report.md": render_backtest_markdown(record),
        "report.html": render_backtest_page(record),
    }
