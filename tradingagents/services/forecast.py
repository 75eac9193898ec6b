"""Forecast one stock's range, with its lessons and earnings, without a language model."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from tradingagents.application import Application
from tradingagents.domain.base_rate import STANDARD_HORIZONS, BaseRate
from tradingagents.domain.episode_pool import EMPTY_POOL
from tradingagents.domain.inputs import DateLike, parse_date, parse_ticker
from tradingagents.domain.market import MarketView
from tradingagents.forecasting.base_rates import ANALOG_COUNT, BaseRateModel
from tradingagents.infrastructure.storage import to_seconds


@dataclass(frozen=True)
class ForecastResult:
    """The `base_rate`, with its lessons, of the stock in `view`, which also has the earnings outlook."""

    view: MarketView
    base_rate: BaseRate

    def to_json(self) -> dict[str, Any]:
        """Return the forecast. The keys that `analyze --json` also has are in the same form."""
        view, base_rate = self.view, self.base_rate
        document = {
            "ticker": view.ticker,
            "date": view.date,
            "close": view.close,
            "currency": view.currency,
            "situation": view.situation.description,
            "base_rate": {
                "leans_on_volatility": base_rate.leans_on_volatility,
                "horizons": {str(forecast.horizon): forecast for forecast in base_rate.forecasts},
            },
            "lessons": [{"id": lesson.id, **to_jsonable_python(lesson)} for lesson in base_rate.lessons],
            "earnings": view.earnings,
            "context": view.context,
            "notes": view.notes,
        }
        return dict(to_jsonable_python(document))


def get_forecast(application: Application, ticker: str, date: DateLike | None = None) -> ForecastResult:
    """Return the forecast that an analysis of `ticker` would receive. No model is called, and no record is written.

    Args:
        application: The market data and the memory. With no memory, the range rests on the stock's own volatility.
        ticker: The stock.
        date: The day at whose close the forecast stands, or None for today.

    Raises:
        InputError: An argument is invalid, `ticker` has no prices then, or `memory_dir` is set and holds no memory.
        UnavailableError: The price source failed.
    """
    symbol, day = parse_ticker(ticker), None if date is None else parse_date(date)
    application.check_memory_directory()
    market, settings = application.market, application.settings
    view = market.build_view(market.get_cutoff(symbol, day), ())
    has_memory = settings.load_historical_memories and application.has_memory()
    model = application.get_base_rate_model() if has_memory else BaseRateModel(EMPTY_POOL)
    now, horizons = to_seconds(view.as_of), sorted({*STANDARD_HORIZONS, settings.horizon_days})
    analog_rows = model.pool.find_nearest(view.situation.features, now, ANALOG_COUNT)
    return ForecastResult(view, model.compute_base_rate(view.ticker, view.situation, analog_rows, now, horizons))
