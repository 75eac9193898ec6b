"""The `doctor` use case: checks the configuration, models, data and stores that an analysis requires."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from functools import partial
from tempfile import TemporaryFile
from typing import Any, Literal

from pydantic import BaseModel

from tradingagents.application import Application
from tradingagents.data_sources.errors import NotConfiguredError
from tradingagents.data_sources.files.file_names import format_unread_files
from tradingagents.data_sources.vendor_context import VendorContext
from tradingagents.domain.errors import TradingAgentsError
from tradingagents.domain.redaction import redact_text
from tradingagents.infrastructure.concurrency import run_tasks
from tradingagents.infrastructure.executor import create_dask_executor
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.llm.keys import list_configured_keys, list_ignored_variables
from tradingagents.llm.models import Models
from tradingagents.llm.prompt import Prompt
from tradingagents.market_data.market import Market
from tradingagents.memory.chroma_server import check_server
from tradingagents.services.memory_build import list_unread_files
from tradingagents.services.portfolio import PortfolioService
from tradingagents.settings import Settings

# Only "broken" prevents an analysis.
Status = Literal["ok", "off", "warning", "broken"]

_PROBE_TICKER = "AAPL"  # Every vendor covers it.
_PROBE_SPAN = timedelta(days=3)
_MAX_TIMEOUT_SECONDS = 60
_MAX_LISTED_ERRORS = 3
_PROBE_PROMPT = Prompt(
    "This is a connection test.",
    '## Your task\nYou are being tested. Reply with one JSON object, with these keys:\n- word: "ready"',
)


# The probe's reply model. A docstring would enter its JSON schema.
class Ready(BaseModel):
    word: str


@dataclass(frozen=True)
class Check:
    """The `status` of the component `name`, a one-line `summary`, and a `remedy` of any number of lines."""

    name: str
    status: Status
    summary: str
    remedy: str = ""

    @classmethod
    def from_message(cls, name: str, status: Status, message: str) -> Check:
        """Return the check for an error's `message`, whose lines after the first are its remedy."""
        summary, _, remedy = message.partition("\n")
        return cls(name, status, summary, remedy)

    @property
    def detail(self) -> str:
        """The summary, followed by the remedy."""
        return f"{self.summary}\n{self.remedy}" if self.remedy else self.summary


@dataclass(frozen=True)
class Diagnosis:
    """The result of every check, with secrets redacted."""

    checks: list[Check]

    @property
    def broken_names(self) -> list[str]:
        """The names of the checks that prevent an analysis."""
        return list(dict.fromkeys(check.name for check in self.checks if check.status == "broken"))

    def to_json(self) -> dict[str, Any]:
        """Return the output of `doctor --json`."""
        return {
            "ok": not self.broken_names,
            "checks": [asdict(check) | {"detail": check.detail} for check in self.checks],
        }


def diagnose_setup(application: Application) -> Diagnosis:
    """Check every component of `application`, and return the results. A failure is a result, not an exception.

    Sends a short request to every model and, unless `data_dir` is set, through every vendor client.
    """
    settings = application.settings
    check_functions: dict[str, Callable[[], Iterator[Check]]] = {
        "home": partial(_check_home, settings),
        "keys": partial(_check_keys, settings),
        "model": partial(_check_models, application),
        "embedding": partial(_check_embedding, application),
        "data": partial(_check_data_directory if settings.data_dir else _check_vendors, application),
        "memory": partial(_check_memory, application),
        "account": partial(_check_account, application),
    }
    if settings.jobs > 1 or settings.scheduler:
        check_functions["workers"] = partial(_check_workers, settings)
    if settings.chroma_url:
        check_functions["chroma"] = partial(_check_chroma, settings.chroma_url)
    if settings.redis_url:
        check_functions["redis"] = partial(_check_redis, settings.redis_url)
    checks: list[Check] = []
    for name, run_check in check_functions.items():
        try:
            checks.extend(run_check())
        except Exception as error:  # noqa: BLE001 - any exception is that check's result, and the others still run
            prefix = "" if isinstance(error, TradingAgentsError) else f"{type(error).__name__}: "
            checks.append(Check.from_message(name, "broken", f"{prefix}{error}"))
    return Diagnosis(
        [replace(check, summary=redact_text(check.summary), remedy=redact_text(check.remedy)) for check in checks]
    )


def _reset_probe_cache(settings: Settings) -> Settings:
    """Return `settings` with an empty cache directory, so that cached data cannot mask a vendor outage."""
    cache_directory = settings.cache_path / "doctor"
    # Not a temporary directory, because yfinance uses its cookie file until the process exits.
    for path in (
        *cache_directory.glob("archive.sqlite*"),
        *cache_directory.glob(f"yahoo/{_PROBE_TICKER}.json"),
        *cache_directory.glob("yahoo/SPY.json"),
    ):
        path.unlink()
    return settings.with_changes(data_cache_dir=cache_directory)


def _check_home(settings: Settings) -> Iterator[Check]:
    for directory in (settings.results_path, settings.cache_path, settings.memory_path):
        existing_directory = next(path for path in (directory, *directory.parents) if path.exists())
        try:
            TemporaryFile(dir=existing_directory).close()
        except OSError as error:
            yield Check("home", "broken", f"Cannot write in {existing_directory}: {error.strerror}.")
            return
    yield Check("home", "ok", str(settings.home))


def _check_keys(settings: Settings) -> Iterator[Check]:
    names = list_configured_keys(settings.credentials)
    yield Check("keys", "ok", f"Set: {', '.join(names)}") if names else Check("keys", "off", "None is set.")
    if ignored := list_ignored_variables(settings.credentials):
        yield Check("variables", "warning", f"Ignored in .env, so set them in the environment: {', '.join(ignored)}")


def _check_models(application: Application) -> Iterator[Check]:
    settings = application.settings
    timeout = min(settings.llm_timeout, _MAX_TIMEOUT_SECONDS)
    models = application.create_models(
        application.create_context(), settings.with_changes(fresh=True, llm_max_retries=0, llm_timeout=timeout)
    )
    for label, tier in {spec.label: tier for tier, spec in models.specs.items()}.items():
        if client := models.get_client(tier):
            try:
                client.request_reply("The test", _PROBE_PROMPT, Ready)
            except TradingAgentsError as error:
                yield Check.from_message("model", "broken", str(error))
            else:
                yield Check("model", "ok", f"{label} answered.")
        else:
            yield Check("model", "ok", "Fixed rules, which need no language model.")


def _check_embedding(application: Application) -> Iterator[Check]:
    embedder = application.embedder
    yield Check("embedding", "ok", f"{embedder.name}, {embedder.embed_texts(['ready']).shape[1]} dimensions")


def _check_data_directory(application: Application) -> Iterator[Check]:
    market, settings = application.market, application.settings
    if unread_files := list_unread_files(application):
        yield Check("files", "warning", f"Not read: {len(unread_files):,}.", format_unread_files(unread_files))
    errors: dict[str, TradingAgentsError] = {}
    tasks = {
        ticker: partial(_get_last_price_date, market.without_context(), ticker) for ticker in market.list_tickers()
    }
    if last_dates := run_tasks(tasks, errors, parallel=False):
        summary = f"{len(last_dates):,} tickers up to {max(last_dates.values())} in {settings.data_dir}"
        yield Check("data", "ok", f"{summary}. No vendor is contacted.")
    if errors:
        messages = " ".join(map(str, list(errors.values())[:_MAX_LISTED_ERRORS]))
        yield Check("data", "warning" if last_dates else "broken", f"Unreadable price files: {len(errors)}. {messages}")
    yield from _check_context_files(market, list(last_dates))


def _check_context_files(market: Market, tickers: list[str]) -> Iterator[Check]:
    errors: dict[str, TradingAgentsError] = {}
    has_releases = run_tasks(
        {ticker: partial(_has_releases, market, ticker) for ticker in tickers}, errors, parallel=False
    )
    if errors:
        messages = list(dict.fromkeys(map(str, errors.values())))
        yield Check("context", "warning" if has_releases else "broken", " ".join(messages[:_MAX_LISTED_ERRORS]))
    elif count := sum(has_releases.values()):
        yield Check("earnings", "ok", f"{count:,} of {len(tickers):,} tickers have release dates.")


def _has_releases(market: Market, ticker: str) -> bool:
    return bool(market.get_stock(ticker, market.now()).context.releases)


def _get_last_price_date(market: Market, ticker: str) -> str:
    return market.get_stock(ticker, market.now()).history.dates[-1].isoformat()


def _check_vendors(application: Application) -> Iterator[Check]:
    """Only prices are required. An analysis reports any other source as unavailable, and continues."""
    with Application(_reset_probe_cache(application.settings), clock=application.clock) as probe_application:
        yield from _probe_vendors(probe_application.market)


def _probe_vendors(market: Market) -> Iterator[Check]:
    history = market.prices.get_prices(_PROBE_TICKER, market.now())
    yield Check("data", "ok", f"Yahoo has prices of {_PROBE_TICKER} up to {history.dates[-1]}.")
    now = market.now()
    requests: dict[str, Callable[[], object]] = {}
    for source in market.fact_sources:
        name = f"{source.name} {source.kind}" if source.name in requests else source.name
        requests[name] = partial(source.get_facts, history, now - _PROBE_SPAN, now)
    if isinstance(market.context_source, VendorContext):
        requests |= market.context_source.list_probes(history)
    probes = {name: partial(_run_probe, name, request) for name, request in sorted(requests.items())}
    yield from run_tasks(probes, {}, parallel=True).values()


def _run_probe(name: str, request: Callable[[], object]) -> Check:
    try:
        request()
    except NotConfiguredError as error:
        return Check.from_message(name, "off", f"Unavailable, as {error}.")
    except TradingAgentsError as error:
        return Check.from_message(name, "warning", f"Unavailable, as {error}.")
    return Check(name, "ok", "It answered.")


def _check_memory(application: Application) -> Iterator[Check]:
    if application.has_memory():
        application.memory.check_index()
    if not application.has_memory() or not (stats := application.memory.get_stats()).samples:
        command = "tradingagents memory build --all" if application.settings.data_dir else "tradingagents memory build"
        yield Check("memory", "warning", f"No history yet. To seed it: {command}")
        return
    sample_summary = f"{stats.samples:,} samples of {stats.tickers} tickers, {stats.first_date} to {stats.last_date}"
    decisions = f"{stats.decisions['settled']:,} settled, {stats.decisions['pending']:,} pending"
    yield Check("memory", "ok", f"{sample_summary}; decisions: {decisions}")


@contextmanager
def _open_worker_models(settings: Settings) -> Generator[Models]:
    with Application(settings) as application:
        yield application.create_models(application.create_context())


def _check_workers(settings: Settings) -> Iterator[Check]:
    with create_dask_executor(settings, 1, _open_worker_models) as executor:
        executor.submit_task(bool)()
    yield Check("workers", "ok", "A Dask worker ran a task, and has what the models need.")


def _check_chroma(url: str) -> Iterator[Check]:
    check_server(url)
    yield Check("chroma", "ok", "The server answered.")


def _check_redis(url: str) -> Iterator[Check]:
    RedisConnection(url).close()
    yield Check("redis", "ok", "The server answered.")


def _check_account(application: Application) -> Iterator[Check]:
    portfolio = PortfolioService(application) if application.settings.account_path.exists() else None
    if portfolio is None or not portfolio.list_journal(1):
        yield Check("account", "off", "None yet. `analyze --execute` opens a paper one.")
        return
    snapshot = portfolio.get_snapshot()
    balance = f"Equity {snapshot.state.equity:,.2f} on {snapshot.day}; positions: {len(snapshot.state.positions)}."
    yield Check("account", "warning" if snapshot.problems else "ok", " ".join([balance, *snapshot.problems]))
