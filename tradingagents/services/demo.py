"""The demo: its settings and its memory, built from the bundled sample."""

from importlib.resources import files
from pathlib import Path

from tradingagents.application import Application
from tradingagents.run_context import RunContext
from tradingagents.services.memory_build import MemoryBuildResult, build_memory
from tradingagents.settings import Settings

DEMO_TICKER = "JPM"
DEMO_DATE = "2022-11-30"

_BENCHMARK = "SP500"


def get_sample_directory() -> Path:
    """Return the data directory of the bundled sample."""
    return Path(str(files("tradingagents_sample") / "prices")).parent


def create_demo_settings(home: Path) -> Settings:
    """Return the demo's settings, which keep its stores in `demo` below `home` and ignore the environment."""
    return Settings(
        home=home / "demo", data_dir=get_sample_directory(), llm_provider="rules", benchmark_ticker=_BENCHMARK
    )


def build_demo_memory(application: Application, context: RunContext) -> MemoryBuildResult:
    """Seed the memory of `application`, which has the demo's settings, and report progress to `context`."""
    tickers = [ticker for ticker in application.market.list_tickers() if ticker != _BENCHMARK]
    return build_memory(application, context, tickers, "2011-01-01", DEMO_DATE, interval=14)
