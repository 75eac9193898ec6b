"""Read the saved briefs, and how far the setup has come."""

from dataclasses import dataclass
from datetime import date

from tradingagents.application import Application
from tradingagents.domain.daily import DailyRecord
from tradingagents.domain.errors import InputError
from tradingagents.llm.providers import resolve_model_spec
from tradingagents.runs.daily_store import list_daily_dates, load_daily_record
from tradingagents.services.runs import RunHistory
from tradingagents.services.watchlist import get_watchlist
from tradingagents.settings import Settings


@dataclass(frozen=True)
class SavedBriefs:
    """The `dates` of all briefs, newest first, and the selected `record`, or else the `error` of reading it."""

    dates: list[date]
    record: DailyRecord | None
    error: str = ""


def load_briefs(application: Application, day: date | None = None) -> SavedBriefs:
    """Return the dates of the saved briefs, and the brief of `day`, by default the latest."""
    results_path = application.settings.results_path
    dates = list_daily_dates(results_path)[::-1]
    try:
        return SavedBriefs(dates, load_daily_record(results_path, day))
    except InputError as error:
        return SavedBriefs(dates, None, str(error))


def has_model(settings: Settings) -> bool:
    """Return whether `settings` select a provider, which may be `rules`, with the key and model names it needs."""
    try:
        resolve_model_spec(settings, "deep")
        resolve_model_spec(settings, "quick")
    except InputError:
        return False
    return True


def is_new_user(application: Application) -> bool:
    """Return whether `application` has no model, data directory, account, memory, watchlist or run."""
    settings = application.settings
    return not (
        has_model(settings)
        or settings.data_dir
        or settings.account_path.exists()
        or application.has_memory()
        or get_watchlist(application).tickers
        or RunHistory(application).list_ids()
    )
