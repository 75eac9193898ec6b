"""The tools. Each docstring and field description is sent to the assistant, and is written for it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tradingagents.application import Application
from tradingagents.domain.errors import InputError
from tradingagents.jobs.queue import JobQueue
from tradingagents.jobs.requests import AnalysisRequest, CostCap, Depth
from tradingagents.services import forecast, lessons, memory, risk, screen
from tradingagents.services.memory_build import select_tickers
from tradingagents.services.runs import RunHistory

MAX_ANALYSIS_TICKERS = 5
MAX_SCREEN_TICKERS = 500
MAX_ROW_COUNT = 100
MAX_MATCH_COUNT = 20

_SUMMARY_KEYS = (
    *("run_id", "ticker", "date", "close", "currency", "provider", "action", "confidence", "target_weight"),
    *("created_at", "outcome", "error"),
)
_DECISION_KEYS = (*_SUMMARY_KEYS, "stop_loss", "take_profit", "rationale", "would_change", "unverified", "notes")
_OMITTED_RUN_KEYS = ("record", "report", "memories", "usage_by_role")

Ticker = Annotated[str, Field(max_length=40, description="Yahoo's symbol, such as NVDA, BRK-B, 0700.HK or BTC-USD.")]
AsOf = Annotated[
    str | None,
    Field(max_length=40, description="YYYY-MM-DD. Only what was known by then is used. Omit it for today."),
]
JobId = Annotated[str, Field(max_length=80, description="The job_id from start_analysis.")]
FieldName = Annotated[str, Field(max_length=80)]
RowLimit = Annotated[int, Field(ge=1, le=MAX_ROW_COUNT, description="The maximum number of rows.")]


class Tools:
    """The tools on `application`, which run analyses in `queue`."""

    def __init__(self, application: Application, queue: JobQueue) -> None:
        self._application = application
        self._queue = queue

    def get_forecast(self, ticker: Ticker, date: AsOf = None) -> dict[str, Any]:
        """Get the likely range of a stock's return over 7, 30 and 90 calendar days. Free and quick: try it first.

        `base_rate.horizons` has the quantiles q05 to q95, the chance of a rise (`share_rose`) and drawdowns, as
        fractions of `close`. Also returns the lessons that apply today, the next earnings date and past reactions.
        It is a range, not a recommendation. If `leans_on_volatility` is true, little history supports it.
        """
        return forecast.get_forecast(self._application, ticker, date).to_json()

    def list_lessons(self, ticker: Ticker | None = None, date: AsOf = None) -> dict[str, Any]:
        """List the market conditions that history shows to have a significant effect on return or volatility.

        Each lesson has its `condition`, `measure`, `horizon` in days, `effect`, `interval` and `case_count`. With
        `ticker`, only the conditions that hold for that stock are listed. An empty list is a normal result, which
        `summary` explains.
        """
        result = lessons.find_lessons(self._application, date, ticker)
        return result.to_json() | {"summary": result.summary}

    def search_memory(
        self,
        query: Annotated[
            str, Field(max_length=2000, description="A situation in words, such as 'oversold, high VIX'.")
        ],
        role: Annotated[
            Literal["bull", "bear", "trader", "invest_judge", "risk_manager"],
            Field(description="Whose memory to search. invest_judge is the research manager."),
        ] = "trader",
        limit: Annotated[int, Field(ge=1, le=MAX_MATCH_COUNT, description="The maximum number of matches.")] = 5,
        date: AsOf = None,
    ) -> dict[str, Any]:
        """Search a role's memory by meaning, for similar past situations, reflections, news and the user's advice.

        Returns `matches`, best first, each with `matched_situation`, `recommendation` and `similarity_score`. A match
        is one case and proves no pattern: use list_lessons for tested effects.
        """
        return {"matches": memory.search_memory(self._application, role, query, limit, date)}

    def screen_stocks(
        self,
        tickers: Annotated[
            list[Ticker] | None,
            Field(max_length=MAX_SCREEN_TICKERS, description="Omit it for every ticker in the user's local data."),
        ] = None,
        where: Annotated[
            str | None,
            Field(description="Comparisons of fields, joined by and/or, such as `days_to_earnings <= 2 and rsi < 30`."),
        ] = None,
        sort: Annotated[FieldName | None, Field(description="A field, with - before it for descending order.")] = None,
        show: Annotated[list[FieldName] | None, Field(max_length=12, description="Further fields to return.")] = None,
        limit: RowLimit = 25,
        date: AsOf = None,
    ) -> dict[str, Any]:
        """Filter and rank stocks by indicators, forecast, lessons and earnings. Free: no language model is called.

        Returns the first `limit` `rows` of `match_count`, and why tickers were `skipped`. A missing value never
        matches. With vendor data, the first screen of many tickers is slow, so name at most about 30 at a time.
        """
        application = self._application
        if not tickers and not application.settings.data_dir:
            raise InputError("Give tickers: there is no local data directory to list them from.")
        symbols = select_tickers(application, tickers, use_all=not tickers)
        result = screen.screen_tickers(
            application, application.create_context(), symbols, date, where, sort, show or ()
        )
        return {
            "rows": result.to_json()[:limit],
            "match_count": len(result.rows),
            "screened_count": result.screened_count,
            "skipped": dict(list(result.skipped.items())[:limit]),
            "skipped_count": len(result.skipped),
        }

    def get_portfolio_risk(
        self,
        what_if: Annotated[
            dict[str, float] | None,
            Field(max_length=50, description='New weights by ticker, from -1 to 1, such as {"NVDA": 0.1, "KO": 0}.'),
        ] = None,
        date: AsOf = None,
    ) -> dict[str, Any]:
        """Get the risk of the user's portfolio: return quantiles by horizon in days, as fractions of equity.

        Also returns each holding's and sector's share of the tail risk, upcoming earnings and replays of past crises.
        Holdings in `unpriced` are missing from every figure. With `what_if`, the result's `what_if` has the same
        figures for the changed weights. Nothing is traded or saved. Empty `weights` mean that no holdings are recorded.
        """
        return risk.get_portfolio_risk(self._application, date, what_if).to_json()

    def list_runs(self, ticker: Ticker | None = None, limit: RowLimit = 20) -> dict[str, Any]:
        """List saved analyses, newest first, each with its `run_id`, decision and `outcome`.

        An outcome's status is right, wrong, pending or unjudged. Check here before paying for a new analysis, and pass
        a `run_id` to get_run for the reasons.
        """
        listing = RunHistory(self._application).list_latest(limit, ticker)
        return {
            "runs": [_select_keys(run.to_json(), _SUMMARY_KEYS) for run in listing.runs],
            "total_count": listing.total_count,
            "unreadable_count": len(listing.problems),
        }

    def get_run(
        self,
        run_id: Annotated[str, Field(min_length=1, max_length=80, description="A run_id, or a unique prefix of one.")],
        include_debate: Annotated[bool, Field(description="Add every role's reply: several thousand words.")] = False,
    ) -> dict[str, Any]:
        """Get one saved analysis: the decision, its rationale, stop and target, the forecast, cost and outcome.

        `unverified` lists, by role, quoted figures that are not in the evidence: do not repeat them as facts. If
        `provider` is `rules`, fixed rules decided, and no language model.
        """
        run = RunHistory(self._application).find_run(run_id)
        document = {key: value for key, value in run.to_json().items() if key not in _OMITTED_RUN_KEYS}
        if include_debate:
            document["debate"] = [
                {"role": turn.role, "round": turn.round, "reply": turn.reply, "notes": turn.notes}
                for turn in run.record.transcript
            ]
        return document

    def start_analysis(
        self,
        tickers: Annotated[list[Ticker], Field(min_length=1, max_length=MAX_ANALYSIS_TICKERS)],
        date: AsOf = None,
        depth: Annotated[
            Depth | None, Field(description="At most 5, 12 or 17 model calls a ticker. Omit it for the user's default.")
        ] = None,
        max_cost_usd: Annotated[
            CostCap | None, Field(description="Stop at this cost in US dollars. It cannot raise the user's own cap.")
        ] = None,
    ) -> dict[str, Any]:
        """Start a debate of analysts that ends in BUY, SELL or HOLD for each ticker. It spends the user's model credit.

        Returns a `job_id` at once: poll get_job. It takes seconds to minutes. The result is saved as a run and
        remembered, but no order is placed. For a range alone, get_forecast is free.
        """
        if max_cost_usd and (configured_cap := self._application.settings.max_cost_usd):
            max_cost_usd = min(max_cost_usd, configured_cap)
        values = {"tickers": tickers, "date": date, "depth": depth, "max_cost_usd": max_cost_usd, "execute": False}
        return self.get_job(self._queue.submit_job(AnalysisRequest.parse_values(values)).job_id)

    def get_job(self, job_id: JobId) -> dict[str, Any]:
        """Get an analysis job's `status`: queued, running, succeeded, failed or cancelled.

        While it is queued or running, call again in about 10 seconds, and do not start it again. On success, `result`
        has each ticker's decision with a `run_id` for get_run, or that ticker's `error`. On failure, see `error`.
        """
        job = self._queue.get_job(job_id)
        events = self._queue.list_events(job_id)
        return job.to_json() | {
            "result": job.result and [_select_keys(entry, _DECISION_KEYS) for entry in job.result],
            "finished_role_count": sum(event.kind == "role_finished" for event in events),
        }

    def cancel_job(self, job_id: JobId) -> dict[str, Any]:
        """Cancel an analysis job, so that it sends no further model call. A finished job is unchanged.

        The status can stay `running` for a moment. Starting the same analysis again reuses the calls already paid for.
        """
        self._queue.cancel_job(job_id)
        return self.get_job(job_id)


def _select_keys(document: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: document[key] for key in keys if key in document}
