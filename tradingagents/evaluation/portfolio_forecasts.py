"""Walk-forward forecasts of an equal-weight portfolio: the ranges of `portfolio risk`, and the baselines."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from statistics import NormalDist

import numpy as np
import pandas as pd

from tradingagents.application import Application
from tradingagents.domain.arrays import Floats, Rows
from tradingagents.domain.episode_pool import NEVER
from tradingagents.domain.errors import InputError
from tradingagents.domain.events import ProgressCallback
from tradingagents.domain.inputs import end_of_day
from tradingagents.evaluation.forecasts import (
    HAR_COLUMNS,
    LEVELS,
    METHODS,
    Forecasts,
    fill_baselines,
    select_scorable_rows,
    select_weekly_rows,
)
from tradingagents.forecasting.baselines import build_har_regressors, build_har_target, compute_ewma_scale
from tradingagents.infrastructure.storage import from_seconds
from tradingagents.learning.portfolio_risk import JointReplay, compute_window_returns
from tradingagents.learning.sampling import SamplingPlan
from tradingagents.market_data.market import Market
from tradingagents.market_data.prices import DAY, MAX_CLOSURE_DAYS, PriceHistory, complete_bars
from tradingagents.market_data.stock import MIN_BARS, Stock

PORTFOLIO_LABEL = "PORTFOLIO"
_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])


def walk_portfolio_forward(
    application: Application, tickers: Sequence[str], sampling: SamplingPlan, progress: ProgressCallback
) -> tuple[list[Forecasts], list[str]]:
    """Forecast, on each sampled date, the return of equal amounts of those `tickers` that have prices then.

    The arguments and the result are those of `walk_forward`, with one row for each date.

    Raises:
        InputError: No ticker has a date to forecast.
    """
    market = application.market
    through = min(end_of_day(sampling.end + timedelta(max(sampling.horizons) + MAX_CLOSURE_DAYS)), market.now())
    stocks, skipped = _load_members(market, tickers, through, sampling, progress)
    index = _build_index(stocks)
    weekly_rows, (sample_rows, _) = select_weekly_rows(index, sampling), sampling.select_rows(index)
    rows = np.union1d(sample_rows, weekly_rows)
    cases = _build_cases(stocks, index, rows, sampling.horizons).assign(is_history=np.isin(rows, weekly_rows))
    scored_rows = np.flatnonzero(np.isin(rows, sample_rows) & (cases["member_count"] > 0))
    scored_cases, shape = cases.iloc[scored_rows], (len(scored_rows), len(LEVELS) + 1)

    methods = {horizon: {name: np.full(shape, np.nan) for name in METHODS} for horizon in sampling.horizons}
    memory_model = application.get_base_rate_model() if application.settings.load_historical_memories else None
    for position, seconds in enumerate(scored_cases["at"].tolist()):
        progress("Forecasting", position, len(scored_cases))
        replay = JointReplay(stocks, from_seconds(seconds))
        weights = dict.fromkeys(replay.rows, 1 / max(len(replay.rows), 1))
        for horizon in sampling.horizons:
            for name, base_rates in (("memory", memory_model), ("no_memory", None)):
                model = replay.build_model(horizon, base_rates)
                share_rose = np.mean(model.compute_returns(weights) > 0)
                methods[horizon][name][position] = *np.log1p(model.compute_quantiles(weights)), share_rose
    forecasts, days = [], index.days[rows[scored_rows]].astype(str).tolist()
    for horizon, predictions in methods.items():
        fill_baselines(cases, scored_rows, horizon, predictions)
        sessions = max(horizon * (7 if index.exchange.trades_weekends else 5) / 7, 1)
        quantiles = scored_cases["ewma"].to_numpy()[:, None] * sessions**0.5 * _NORMAL_QUANTILES
        predictions["riskmetrics"] = np.column_stack([quantiles, np.full(len(quantiles), 0.5)])
        outcomes = scored_cases[f"return_{horizon}"].to_numpy()
        forecasts.append(
            Forecasts(horizon, [PORTFOLIO_LABEL] * len(days), days, outcomes, predictions, members=tuple(stocks))
        )
    return forecasts, skipped


def _load_members(
    market: Market, tickers: Sequence[str], through: datetime, sampling: SamplingPlan, progress: ProgressCallback
) -> tuple[dict[str, Stock], list[str]]:
    stocks, skipped = {}, []
    for completed_count, ticker in enumerate(sorted(tickers), 1):
        try:
            stock = market.get_stock(ticker, through)
            select_scorable_rows(stock, sampling)
        except InputError as error:
            skipped.append(f"{ticker}: {error}")
        else:
            stocks[ticker] = stock
        progress("Reading", completed_count, len(tickers))
    if not stocks:
        raise InputError(f"Nothing to score. {skipped[0] if skipped else 'Pass tickers or --all.'}")
    return stocks, skipped


def _build_index(stocks: Mapping[str, Stock]) -> PriceHistory:
    """Return the value of equal weights that are rebalanced daily, on the exchange that trades on the most days."""
    changes = []
    for stock in stocks.values():
        change = stock.history.bars["adj_close"].pct_change()
        change.iloc[[jump.row for jump in stock.blocking_jumps]] = np.nan
        changes.append(change)
    table = pd.concat(changes, axis=1, sort=True)
    is_listed = table.ffill().notna() & table.bfill().notna()
    close = (1 + table.fillna(0).where(is_listed).mean(axis=1).fillna(0)).cumprod()
    exchange = max((stock.history.exchange for stock in stocks.values()), key=lambda item: item.sessions_per_year)
    return PriceHistory(PORTFOLIO_LABEL, complete_bars(close.to_frame("close")), exchange, PORTFOLIO_LABEL)


def _build_cases(stocks: Mapping[str, Stock], index: PriceHistory, rows: Rows, horizons: Sequence[int]) -> pd.DataFrame:
    """Return the table that `fill_baselines` takes, with a `member_count`, for `rows` of `index`."""
    days, close = index.days[rows], index.bars["close"]
    variance = close.transform(np.log).diff() ** 2
    member_rows, is_member, close_times = [], [], []
    for stock in stocks.values():
        history = stock.history
        member_rows.append(own_rows := np.searchsorted(history.days, days, side="right") - 1)
        is_member.append((own_rows + 1 >= MIN_BARS) & (days - history.days[own_rows] <= MAX_CLOSURE_DAYS * DAY))
        close_times.append(np.where(own_rows >= 0, history.closes_at[own_rows], 0))
    member_counts = np.sum(is_member, axis=0)
    columns: dict[str, Floats] = {}
    for horizon in horizons:
        windows = [compute_window_returns(stock, horizon) for stock in stocks.values()]
        returns, known_at = (
            np.where(
                is_member, [window[part][own_rows] for window, own_rows in zip(windows, member_rows, strict=True)], 0
            )
            for part in (0, 1)
        )
        columns[f"return_{horizon}"] = np.log1p(np.expm1(returns).sum(axis=0) / np.maximum(member_counts, 1))
        columns[f"known_{horizon}"] = np.where(member_counts > 0, known_at.max(axis=0), NEVER)
        columns[f"realised_{horizon}"] = build_har_target(variance, horizon)[rows]
    return pd.DataFrame(build_har_regressors(variance)[rows], columns=HAR_COLUMNS).assign(
        at=np.max(close_times, axis=0), ewma=compute_ewma_scale(close)[rows], member_count=member_counts, **columns
    )
