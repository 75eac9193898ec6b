"""Walk-forward forecasts: the base rates that the roles would have received, and the baselines."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tradingagents.application import Application
from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.base_rate import QUANTILES
from tradingagents.domain.episode_pool import EMPTY_POOL, NEVER
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.domain.events import ProgressCallback
from tradingagents.domain.inputs import end_of_day
from tradingagents.domain.state import States, encode_state
from tradingagents.domain.variables import VARIABLE_INDICES
from tradingagents.forecasting.base_rates import BaseRateModel
from tradingagents.forecasting.baselines import (
    build_har_regressors,
    build_har_target,
    compute_daily_variance,
    compute_ewma_scale,
    compute_har_scale,
)
from tradingagents.infrastructure.executor import Executor, create_executor, map_in_order
from tradingagents.infrastructure.storage import to_seconds
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.market_data.market import Market
from tradingagents.market_data.outcomes import find_window_ends
from tradingagents.market_data.prices import MAX_CLOSURE_DAYS, PriceHistory
from tradingagents.market_data.stock import Stock
from tradingagents.memory.content_digest import digest_episodes
from tradingagents.settings import Settings

LEVELS = np.array(list(QUANTILES.values()))
METHODS = ("memory", "no_memory", "history", "ewma", "har")

_COLUMN_COUNT = len(LEVELS) + 1
_HISTORY_INTERVAL = 7
_MIN_KNOWN_OUTCOMES = 20
_FORECASTS_PER_TASK = 200
HAR_COLUMNS = ["har_constant", "har_day", "har_week", "har_month"]


@dataclass(frozen=True)
class Forecasts:
    """The forecasts for one horizon, with a row per ticker and date. NaN marks an unknown value.

    Attributes:
        horizon: The horizon, in calendar days.
        tickers: The ticker of each row.
        days: The ISO date of each row.
        outcomes: The realised log return of each row.
        methods: For each of METHODS, and for a portfolio also `riskmetrics`,
            rows of seven log-return quantiles followed by the probability of a rise.
        has_release: Whether an earnings release affected the row's outcome, announced at its date or not.
        members: The portfolio's tickers, if the rows are those of a portfolio.
    """

    horizon: int
    tickers: list[str]
    days: list[str]
    outcomes: Floats
    methods: dict[str, Floats]
    has_release: NDArray[np.bool_] | None = None
    members: tuple[str, ...] = ()


class _Forecaster:
    """The read-only resources that the executor's tasks share."""

    def __init__(self, application: Application) -> None:
        settings = application.settings
        self.market, self.bank = application.market, application.memory
        self._cache_directory = settings.cache_path
        empty_model = BaseRateModel(EMPTY_POOL)
        self._models = {
            "memory": application.get_base_rate_model() if settings.load_historical_memories else empty_model,
            "no_memory": empty_model,
        }

    @cached_property
    def _has_news_tone(self) -> bool:
        pool = self._models["memory"].pool
        return len(pool.ids) > 0 and bool(np.isfinite(pool.variables[VARIABLE_INDICES["news_tone"]]).any())

    @classmethod
    @contextmanager
    def open_on_worker(cls, expected_digest: str, settings: Settings) -> Generator[_Forecaster]:
        with Application(settings) as application:
            forecaster = cls(application)
            if forecaster.compute_episode_digest() != expected_digest:
                raise TradingAgentsError(f"A worker does not have the same memory in {settings.memory_path}.")
            yield forecaster

    def compute_episode_digest(self) -> str:
        return digest_episodes(self.bank.database, self._cache_directory)

    def build_cases(self, ticker: str, through: datetime, sampling: SamplingPlan) -> pd.DataFrame:
        # Facts can move a forecast only through a lesson on the news tone, so they are read only if one is possible.
        return _build_cases(
            self.market.get_stock(ticker, through), sampling, self.market if self._has_news_tone else None
        )

    def forecast_cases(
        self, cases: Sequence[tuple[str, int, bytes]], horizons: Sequence[int]
    ) -> dict[tuple[int, str], Floats]:
        parts: dict[tuple[int, str], list[Floats]] = {
            (horizon, name): [] for horizon in horizons for name in self._models
        }
        for now, group in groupby(cases, key=lambda case: case[1]):
            tickers, _, encoded_states = zip(*group, strict=True)
            states = States.from_bytes(encoded_states)
            for name, model in self._models.items():
                for horizon, forecast in model.forecast_states(tickers, states, now, horizons).items():
                    parts[horizon, name].append(np.column_stack([forecast.quantiles, forecast.share_rose]))
        return {key: np.vstack(rows) for key, rows in parts.items()}


def walk_forward(
    application: Application, tickers: Sequence[str], sampling: SamplingPlan, progress: ProgressCallback
) -> tuple[list[Forecasts], list[str]]:
    """Forecast each sampled date from the data known at its close.

    Args:
        application: The market data and the memory.
        tickers: Canonical tickers.
        sampling: The dates and horizons.
        progress: Receives progress updates.

    Returns:
        The forecasts for each horizon, and a message for each skipped ticker.

    Raises:
        InputError: No ticker has a date to forecast.
        TradingAgentsError: A worker's memory differs from that of `application`.
    """
    forecaster, settings = _Forecaster(application), application.settings
    last_outcome_time = end_of_day(sampling.end + timedelta(max(sampling.horizons) + MAX_CLOSURE_DAYS))
    with create_executor(
        settings, len(tickers), forecaster, partial(_Forecaster.open_on_worker, forecaster.compute_episode_digest())
    ) as executor:
        return _compute_forecasts(
            executor, tickers, min(last_outcome_time, forecaster.market.now()), sampling, progress
        )


def _compute_forecasts(
    executor: Executor, tickers: Sequence[str], through: datetime, sampling: SamplingPlan, progress: ProgressCallback
) -> tuple[list[Forecasts], list[str]]:
    tables, skipped = [], []
    pending_tables = map_in_order(
        executor, _Forecaster.build_cases, ((ticker, through, sampling) for ticker in tickers)
    )
    for completed_count, (ticker, get_table) in enumerate(zip(tickers, pending_tables, strict=True), 1):
        try:
            tables.append(get_table())
        except InputError as error:
            skipped.append(f"{ticker}: {error}")
        progress("Reading", completed_count, len(tickers))
    if not tables:
        raise InputError(f"Nothing to score. {skipped[0] if skipped else 'Pass tickers or --all.'}")
    cases = pd.concat(tables).sort_values(["at", "ticker"], ignore_index=True)
    scored_cases = cases[cases["state"].notna()]
    shape = (len(scored_cases), _COLUMN_COUNT)
    methods = {horizon: {name: np.full(shape, np.nan) for name in METHODS} for horizon in sampling.horizons}
    case_tickers, days = scored_cases["ticker"].tolist(), scored_cases["day"].tolist()
    queries = list(zip(case_tickers, scored_cases["at"].tolist(), scored_cases["state"], strict=True))
    offsets = range(0, len(queries), _FORECASTS_PER_TASK)
    batches = ((queries[offset : offset + _FORECASTS_PER_TASK], sampling.horizons) for offset in offsets)
    for offset, get_batch_result in zip(
        offsets, map_in_order(executor, _Forecaster.forecast_cases, batches), strict=True
    ):
        progress("Forecasting", offset, len(queries))
        for (horizon, name), rows in get_batch_result().items():
            methods[horizon][name][offset : offset + len(rows)] = rows
    for completed_count, horizon in enumerate(sampling.horizons):
        progress("Baselines", completed_count, len(sampling.horizons))
        fill_baselines(cases, scored_cases.index.to_numpy(), horizon, methods[horizon])
    return [
        Forecasts(
            horizon,
            case_tickers,
            days,
            scored_cases[f"return_{horizon}"].to_numpy(),
            methods[horizon],
            scored_cases[f"release_{horizon}"].to_numpy(),
        )
        for horizon in sampling.horizons
    ], skipped


def select_scorable_rows(stock: Stock, sampling: SamplingPlan) -> Rows:
    """Return the rows of `stock` on the dates of `sampling`.

    Raises:
        InputError: There is none, or a forecast or an outcome depends on a blocking jump.
    """
    rows, skip_reasons = sampling.select_rows(stock.history)
    if not len(rows):
        raise InputError(f"every date is {next(iter(skip_reasons))}.")
    for row in rows.tolist():
        stock.check_lookback(row)
    if jump := next(filter(None, stock.find_crossed_jumps(rows, max(sampling.horizons))), None):
        raise jump.create_error(stock.history.ticker)
    return rows


def select_weekly_rows(history: PriceHistory, sampling: SamplingPlan) -> Rows:
    """Return one row a week from the start of `history` to the end of `sampling`, on the weekday of its start."""
    weeks_back = max((sampling.start - history.dates[0]).days // _HISTORY_INTERVAL, 0)
    history_start = sampling.start - timedelta(weeks_back * _HISTORY_INTERVAL)
    return replace(sampling, start=history_start, interval=_HISTORY_INTERVAL).select_rows(history)[0]


def _build_cases(stock: Stock, sampling: SamplingPlan, news_market: Market | None) -> pd.DataFrame:
    # Rows to score have a state. Weekly rows from the first bar onward are the baselines' history.
    history, sample_rows = stock.history, select_scorable_rows(stock, sampling)
    weekly_rows = select_weekly_rows(history, sampling)
    weekly_rows = weekly_rows[[stock.find_lookback_jump(row) is None for row in weekly_rows.tolist()]]
    rows, bars = np.union1d(sample_rows, weekly_rows), history.get_total_return_bars()
    variance = compute_daily_variance(bars)
    instants = {row: history.get_close_time(row) for row in sample_rows.tolist()}
    evidence = news_market and news_market.fetch_evidence(stock, min(instants.values()), max(instants.values()))
    states = {
        row: encode_state(stock.get_situation(row, evidence.get_facts_at(instant) if evidence else {}, instant))
        for row, instant in instants.items()
    }
    reaction_counts = np.cumsum(stock.event_columns.get("is_reaction", np.zeros(len(history))))
    table = pd.DataFrame(build_har_regressors(variance)[rows], columns=HAR_COLUMNS).assign(
        ticker=history.ticker,
        day=history.days[rows].astype(str),
        at=history.closes_at[rows],
        is_history=np.isin(rows, weekly_rows),
        ewma=compute_ewma_scale(bars["close"])[rows],
        state=pd.Series([states.get(row) for row in rows.tolist()], dtype=object),
    )
    for horizon in sampling.horizons:
        outcomes = stock.compute_outcomes(rows, horizon)
        table[f"return_{horizon}"] = np.log1p([outcome.total_return if outcome else np.nan for outcome in outcomes])
        table[f"known_{horizon}"] = [to_seconds(outcome.known_at) if outcome else NEVER for outcome in outcomes]
        table[f"release_{horizon}"] = reaction_counts[find_window_ends(history, rows, horizon)] > reaction_counts[rows]
        table[f"realised_{horizon}"] = build_har_target(variance, horizon)[rows]
    return table


def fill_baselines(cases: pd.DataFrame, scored_rows: np.ndarray, horizon: int, methods: dict[str, Floats]) -> None:
    """Write the forecasts of `history`, `ewma` and `har` over `horizon` days for `scored_rows` into `methods`.

    `cases` has the columns `at`, `is_history`, `ewma` and HAR_COLUMNS, and `return_`, `known_` and `realised_` followed
    by the horizon. A row with too few earlier outcomes is left unchanged.
    """
    returns, realized_variance = cases[f"return_{horizon}"].to_numpy(), cases[f"realised_{horizon}"].to_numpy()
    known_at = np.where(cases["is_history"], cases[f"known_{horizon}"], NEVER)
    regressors, forecast_times = cases[HAR_COLUMNS].to_numpy(), cases["at"].to_numpy()[scored_rows]
    fixed_scales = {"history": np.ones(len(cases)), "ewma": cases["ewma"].to_numpy()}
    for now in np.unique(forecast_times).tolist():
        known_rows, current_rows = np.flatnonzero(known_at <= now), np.flatnonzero(forecast_times == now)
        if len(known_rows) < _MIN_KNOWN_OUTCOMES:
            continue
        for name, scale in (
            fixed_scales | {"har": compute_har_scale(regressors, realized_variance, known_at, now)}
        ).items():
            quantiles = np.quantile(returns[known_rows] / scale[known_rows], LEVELS)
            methods[name][current_rows, :-1] = scale[scored_rows[current_rows], None] * quantiles
            methods[name][current_rows, -1] = np.mean(returns[known_rows] > 0)
