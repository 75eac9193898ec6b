"""One validated request model for each kind of job. No field can name a path, an address or code."""

import datetime as dt
import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_choice, parse_date, parse_period, parse_ticker
from tradingagents.domain.memory import MAX_HORIZON_DAYS
from tradingagents.domain.redaction import redact_text
from tradingagents.domain.text import truncate_text
from tradingagents.settings import RunOptions
from tradingagents.settings.schema import Analyst

MAX_ANALYSIS_TICKERS = 25
MAX_BACKTEST_TICKERS = 50
MAX_MEMORY_TICKERS = 1000
MAX_PERIOD_YEARS = 30
MAX_QUESTION_LENGTH = 2000

# The validation context of a stored request, which must stay readable when the date or the policies change.
_STORED = "stored"

type JobKind = Literal["analysis", "daily", "backtest", "memory_build", "memory_score", "ask"]


def _parse_policy_name(name: str, info: ValidationInfo) -> str:
    if info.context == _STORED:
        return name
    from tradingagents.policies.registry import POLICY_FACTORIES

    return parse_choice(name, POLICY_FACTORIES, "policy")


def _remove_duplicates(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


def _check_period(start: dt.date, end: dt.date) -> None:
    parse_period(start, end)
    if (end - start).days > MAX_PERIOD_YEARS * 365.25 + 1:
        raise InputError(f"The period from {start} to {end} exceeds the limit of {MAX_PERIOD_YEARS} years.")


Date = Annotated[dt.date, BeforeValidator(parse_date)]
Ticker = Annotated[str, AfterValidator(parse_ticker)]
Tickers = Annotated[tuple[Ticker, ...], AfterValidator(_remove_duplicates)]
Depth = Literal["quick", "standard", "deep"]
CostCap = Annotated[float, Field(gt=0, le=1e6, strict=True)]
TokenCap = Annotated[int, Field(gt=0, le=10**12, strict=True)]
DayCount = Annotated[int, Field(ge=1, le=3650, strict=True)]


class StrictModel(BaseModel):
    """A frozen model that rejects unknown fields and non-finite numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)

    @classmethod
    def parse_values(cls, values: Mapping[str, Any]) -> Self:
        """Return `values` as an instance, or raise InputError that names the first invalid field."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            details = error.errors()[0]
        reason = str(details["ctx"]["error"]) if details["type"] == "value_error" else f"{details['msg']}."
        message = f"Invalid {details['loc'][0]}: {reason}" if details["loc"] else reason
        raise InputError(truncate_text(redact_text(message), 400))


class JobRequest(StrictModel):
    """The base of all requests. A field that is None takes the value of the setting of the same name."""

    kind: ClassVar[JobKind]

    @classmethod
    def load_stored(cls, text: str) -> Self:
        """Return the request that was validated earlier and stored as the JSON `text`."""
        return cls.model_validate(json.loads(text), context=_STORED)

    def to_options(self) -> RunOptions:
        """Return the fields that are run options."""
        return RunOptions(**self.model_dump(include=set(RunOptions.__dataclass_fields__)))

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return self.model_dump(mode="json")


class _CappedRequest(JobRequest):
    max_cost_usd: CostCap | None = None
    max_total_tokens: TokenCap | None = None


class _DebateRequest(_CappedRequest):
    depth: Depth | None = None
    analysts: Annotated[tuple[Analyst, ...], Field(min_length=1, max_length=4)] | None = None
    samples: Annotated[int, Field(ge=1, le=25, strict=True)] | None = None
    output_language: Annotated[str, Field(max_length=40, pattern=r"^\w[\w ()-]*$")] | None = None
    fresh: StrictBool | None = None
    mask: StrictBool | None = None


class AnalysisRequest(_DebateRequest):
    """Analyse `tickers` as of `date`, by default today. `execute` places paper orders."""

    kind = "analysis"
    tickers: Annotated[Tickers, Field(min_length=1, max_length=MAX_ANALYSIS_TICKERS)]
    date: Date | None = None
    execute: StrictBool = False


class DailyRequest(_DebateRequest):
    """Run the morning of `date`, by default today. `execute` places paper orders, and `notify` sends the summary."""

    kind = "daily"
    date: Date | None = None
    execute: StrictBool = False
    notify: StrictBool = True


class BacktestRequest(_DebateRequest):
    """Backtest the built-in `policies` on `tickers` from `start` to `end`, with a decision `every` trading days."""

    kind = "backtest"
    tickers: Annotated[Tickers, Field(min_length=1, max_length=MAX_BACKTEST_TICKERS)]
    start: Date
    end: Date
    policies: Annotated[tuple[Annotated[str, AfterValidator(_parse_policy_name)], ...], Field(max_length=16)] = ()
    every: DayCount = 1
    compare: StrictBool = False
    training_days: Annotated[int, Field(ge=0, le=1000, strict=True)] = 60
    restart: StrictBool | None = None

    @model_validator(mode="after")
    def _validate_period(self) -> Self:
        _check_period(self.start, self.end)
        return self


class MemoryBuildRequest(JobRequest):
    """Sample `tickers` into the memory: with none, the default tickers, and with `use_all`, the data directory's."""

    kind = "memory_build"
    tickers: Annotated[Tickers, Field(max_length=MAX_MEMORY_TICKERS)] = ()
    use_all: StrictBool = False
    start: Date | None = None
    end: Date | None = None
    horizons: (
        Annotated[
            tuple[Annotated[int, Field(ge=1, le=MAX_HORIZON_DAYS, strict=True)], ...], Field(min_length=1, max_length=8)
        ]
        | None
    ) = None
    interval: DayCount | None = None
    preset: Literal["day", "swing", "position", "long"] | None = None

    @model_validator(mode="after")
    def _validate_period(self, info: ValidationInfo) -> Self:
        if self.start and info.context != _STORED:
            _check_period(self.start, self.end or max(self.start, dt.datetime.now(dt.UTC).date()))
        return self


class MemoryScoreRequest(JobRequest):
    """Score the memory's forecasts of `tickers`, or of their equal-weight portfolio, every `interval` days."""

    kind = "memory_score"
    tickers: Annotated[Tickers, Field(min_length=1, max_length=MAX_MEMORY_TICKERS)]
    start: Date
    end: Date
    interval: DayCount = 7
    is_portfolio: StrictBool = False

    @model_validator(mode="after")
    def _validate_period(self) -> Self:
        _check_period(self.start, self.end)
        return self


class AskRequest(_CappedRequest):
    """Answer `question` from the saved run `run_id`."""

    kind = "ask"
    run_id: Annotated[str, Field(max_length=80, pattern=r"^[\^A-Za-z0-9][A-Za-z0-9.=&_-]*$")]
    question: Annotated[str, Field(max_length=MAX_QUESTION_LENGTH, pattern=r"\S")]


REQUEST_TYPES: dict[str, type[JobRequest]] = {
    request_type.kind: request_type
    for request_type in (
        AnalysisRequest,
        DailyRequest,
        BacktestRequest,
        MemoryBuildRequest,
        MemoryScoreRequest,
        AskRequest,
    )
}
