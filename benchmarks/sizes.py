"""The sizes of the workloads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """The parameters that `--quick` reduces. The defaults are the full size.

    Attributes:
        homes: The homes that the `commands` and `python` suites measure.
        ticker_count: The tickers of a large workload.
        journal_row_count: The entries of the large ledger.
        run_count: The saved analyses of the large history.
        memory_start: The first sample date of the large memory.
        backtest_start: The first date of a backtest or a score, which ends with 2023.
        long_backtest_start: The same for the backtest that is timed in thirds.
        news_backtest_end: The last date of the backtest on the news data, which starts with 2025.
        long_period_days: The longer of the two periods in the `scaling` suite.
        model_seconds: The latency of the slow model.
        repeat_count: The number of samples of a median, after the first call if that is reported separately.
    """

    homes: tuple[str, ...] = ("small", "large")
    ticker_count: int = 100
    journal_row_count: int = 100_000
    run_count: int = 1000
    memory_start: str = "2000-01-05"
    backtest_start: str = "2023-01-01"
    long_backtest_start: str = "2021-01-01"
    news_backtest_end: str = "2025-09-30"
    long_period_days: int = 7300
    model_seconds: float = 1.0
    repeat_count: int = 5


QUICK_SIZES = Sizes(
    homes=("large",),
    ticker_count=4,
    journal_row_count=100,
    run_count=8,
    memory_start="2023-01-04",
    backtest_start="2023-12-01",
    long_backtest_start="2023-09-01",
    news_backtest_end="2025-01-07",
    long_period_days=200,
    model_seconds=0.2,
    repeat_count=1,
)
