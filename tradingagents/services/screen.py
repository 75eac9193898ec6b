"""Filter and rank stocks by indicators, forecast, lessons and earnings, without a language model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

from tradingagents.advisory.screening_expression import Expression, Value, parse_field
from tradingagents.advisory.screening_fields import FIELD_DESCRIPTIONS, FIELD_TYPES, StockFields
from tradingagents.application import Application
from tradingagents.domain.episode_pool import EMPTY_POOL
from tradingagents.domain.errors import InputError, UnavailableError
from tradingagents.domain.inputs import DateLike, parse_date, parse_tickers
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.market_data.market import Market
from tradingagents.run_context import RunContext

DEFAULT_FIELDS = ("close", "return_1m", "rsi")
_MAX_DATA_AGE = timedelta(days=4)


@dataclass(frozen=True)
class ScreenResult:
    """The `rows` that matched, of `screened_count` stocks. Each has `ticker`, the `date` of its prices, and `fields`.

    `skipped` has the reason for each ticker that could not be screened.
    """

    fields: tuple[str, ...]
    rows: tuple[dict[str, Value], ...]
    screened_count: int
    skipped: dict[str, str]

    def to_json(self) -> list[dict[str, Value]]:
        """Return the output of `screen --json`."""
        return list(self.rows)


def list_screen_fields() -> dict[str, str]:
    """Return the description of each field, by name."""
    return dict(FIELD_DESCRIPTIONS)


def screen_tickers(
    application: Application,
    context: RunContext,
    tickers: Sequence[str],
    as_of: DateLike | None = None,
    where: str | None = None,
    sort: str | None = None,
    show: Sequence[str] = (),
    limit: int | None = None,
) -> ScreenResult:
    """Return those `tickers` that match, with DEFAULT_FIELDS and every field that the arguments name.

    Args:
        application: The market data and the memory.
        context: The job, which receives the progress.
        tickers: The stocks to screen.
        as_of: The date whose close is used; by default today, or the last date of a data directory that ends earlier.
        where: A filter, such as `days_to_earnings <= 2 and rsi < 30`. A missing value never matches.
        sort: A field, with `-` before it for descending order; by default `ticker`. Missing values come last.
        show: Further fields.
        limit: The maximum number of rows.

    Raises:
        InputError: An argument is invalid, or no ticker can be screened.
        UnavailableError: No ticker can be screened, and the price source failed for the first.
    """
    expression = None if where is None else Expression(where, FIELD_TYPES)
    sort = (sort or "ticker").strip()
    sort_field, shown = (
        parse_field(sort.removeprefix("-"), FIELD_TYPES),
        [parse_field(name, FIELD_TYPES) for name in show],
    )
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}.")
    if not (symbols := sorted(parse_tickers(tickers))):
        raise InputError("Name tickers, or give --all.")
    names = tuple(
        dict.fromkeys(["ticker", *DEFAULT_FIELDS, *(expression.fields if expression else ()), sort_field, *shown])
    )
    application.check_memory_directory()
    market, prices = application.market, application.market.without_context()
    day = _find_default_date(market, symbols) if as_of is None else parse_date(as_of)

    @cache
    def get_model() -> BaseRateModel:
        has_memory = application.settings.load_historical_memories and application.has_memory()
        return application.get_base_rate_model() if has_memory else BaseRateModel(EMPTY_POOL)

    rows: list[dict[str, Value]] = []
    errors: dict[str, InputError | UnavailableError] = {}
    for index, ticker in enumerate(symbols):
        context.report_progress("Screening", index, len(symbols))
        try:
            cutoff = prices.get_cutoff(ticker, day)
            cutoff.stock.check_lookback(cutoff.row)
            fields = StockFields(market, cutoff, get_model)
            if expression is None or expression.matches(fields.get_value):
                row: dict[str, Value] = {"ticker": ticker, "date": cutoff.stock.history.dates[cutoff.row].isoformat()}
                rows.append(row | {name: fields.get_value(name) for name in names})
        except (InputError, UnavailableError) as error:
            errors[ticker] = error
    if len(errors) == len(symbols):
        raise errors[symbols[0]]
    known = [(value, row) for row in rows if (value := row[sort_field]) is not None]
    known.sort(key=lambda entry: entry[0], reverse=sort.startswith("-"))
    rows = [*(row for _, row in known), *(row for row in rows if row[sort_field] is None)]
    skipped = {ticker: str(error) for ticker, error in errors.items()}
    return ScreenResult(names[1:], tuple(rows[:limit]), len(symbols) - len(errors), skipped)


def _find_default_date(market: Market, tickers: Sequence[str]) -> date | None:
    """Return the last date of local prices that are not current, and otherwise None for today."""
    if market.is_remote:
        return None
    now, last_dates = market.now(), list[date]()
    for ticker in tickers:
        with suppress(InputError):
            last_dates += market.prices.get_prices(ticker, now).truncate_at(now).dates[-1:]
    return last if last_dates and now.date() - (last := max(last_dates)) > _MAX_DATA_AGE else None
