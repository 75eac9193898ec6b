"""The settings, with their types, defaults and limits."""

import json
import math
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    model_validator,
)

from tradingagents.domain.analysts import ANALYST_REGISTRY, BUILT_IN_ANALYSTS
from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import find_closest_name, parse_date, parse_ticker
from tradingagents.domain.redaction import extract_url_secrets, redact_text, register_secrets
from tradingagents.domain.text import collapse_whitespace, quote_input, truncate_text
from tradingagents.settings.addresses import validate_http_url, validate_redis_url, validate_scheduler_address
from tradingagents.settings.credentials import Credentials
from tradingagents.settings.ranker import DEFAULT_RANKER, Ranker
from tradingagents.settings.variables import get_env_name

ANALYSTS = tuple(BUILT_IN_ANALYSTS)

_PRIVATE_SUFFIXES = ("_url", "_urls", "_contact", "_token", "scheduler")
_FLEX_TIMEOUT_SECONDS = 900  # flex requests are queued, and OpenAI advises 15 minutes


def _normalize_name(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _parse_names(value: object) -> object:
    # Accepts a sequence, or names separated by commas or spaces.
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return value
    return tuple(dict.fromkeys(",".join(map(str, items)).lower().replace(",", " ").split()))


def _validate_analyst(name: str) -> str:
    if name not in (analysts := ANALYST_REGISTRY.get_entries()):
        raise ValueError(f"the analysts are {', '.join(analysts)}")
    return name


def _parse_url_list(value: object) -> object:
    # A URL can contain a comma, so one separates only before the next scheme.
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return tuple(url for url in re.split(r",?\s+|,(?=[\w+.-]+://)", value) if url)


def _validate_token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token must consist of printable ASCII characters without spaces")
    return token


def _parse_json(value: object) -> object:
    return json.loads(value) if isinstance(value, str) else value


AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
LowercaseName = Annotated[str, BeforeValidator(_normalize_name)]
Url = Annotated[str, AfterValidator(validate_http_url)]
Ticker = Annotated[str, AfterValidator(parse_ticker)]
AnalystName = Annotated[str, AfterValidator(_validate_analyst)]
RiskProfile = Literal["seeking", "averse", "adaptive", "three-day"]
Analyst = Literal["market", "news", "social", "fundamentals"]


class Stage(BaseModel):
    """The risk limits for one range of account equity.

    Attributes:
        name: The display name.
        equity_below: The exclusive upper bound of the range in the account's currency, or None for no bound.
        risk_per_trade: The maximum fraction of equity at risk in one trade.
        kelly_fraction: The fraction of the Kelly-optimal position that is allowed.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(max_length=20)
    equity_below: float | None = None
    risk_per_trade: float = Field(gt=0, le=1)
    kelly_fraction: float = Field(gt=0, le=1)


def _sort_stages(stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
    return tuple(sorted(stages, key=lambda stage: math.inf if stage.equity_below is None else stage.equity_below))


_DEFAULT_STAGES = (
    Stage(name="bootstrap", equity_below=10_000, risk_per_trade=0.02, kelly_fraction=0.25),
    Stage(name="growth", equity_below=100_000, risk_per_trade=0.05, kelly_fraction=0.33),
    Stage(name="momentum", equity_below=500_000, risk_per_trade=0.08, kelly_fraction=0.40),
    Stage(name="profitability", equity_below=2_000_000, risk_per_trade=0.06, kelly_fraction=0.35),
    Stage(name="mature", risk_per_trade=0.04, kelly_fraction=0.25),
)


class Settings(BaseModel):
    """The frozen configuration. The constructor reads no variable and has no keys; `load_settings` does."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_default=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        hide_input_in_errors=True,
    )

    _credentials: Credentials = PrivateAttr(default_factory=Credentials)

    home: AbsolutePath = Path("~/.tradingagents")
    memory_dir: AbsolutePath | None = None
    results_dir: AbsolutePath | None = None
    data_cache_dir: AbsolutePath | None = None
    account_file: AbsolutePath | None = None
    data_dir: AbsolutePath | None = None
    sec_contact: str | None = Field(default=None, pattern=r"^[ -~]*\S@\S[ -~]*$")
    vendor_urls: Annotated[dict[str, Url], BeforeValidator(_parse_json)] = Field(default={}, repr=False)

    llm_provider: LowercaseName = "openai"
    deep_think_provider: LowercaseName | None = None
    quick_think_provider: LowercaseName | None = None
    deep_think_llm: str | None = None
    quick_think_llm: str | None = None
    backend_url: Url | None = Field(default=None, repr=False)
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, gt=0)
    ollama_context_tokens: int = Field(default=16_384, ge=2048)
    service_tier: Annotated[Literal["default", "flex"], BeforeValidator(_normalize_name)] | None = None
    llm_timeout: float = Field(default=180, gt=0)
    llm_max_retries: int = Field(default=4, ge=0, le=20)
    max_concurrent_calls: int = Field(default=32, ge=1, le=512)
    max_cost_usd: float | None = Field(default=None, gt=0)
    max_total_tokens: int | None = Field(default=None, gt=0)
    fresh: bool = False
    restart: bool = False
    model_cutoff: Annotated[date, BeforeValidator(parse_date)] | None = None
    mask: bool = False

    analysts: Annotated[tuple[AnalystName, ...], BeforeValidator(_parse_names)] = Field(
        default_factory=lambda: tuple(ANALYST_REGISTRY.get_entries()), min_length=1
    )
    prompts_dir: AbsolutePath | None = None
    prompts: Annotated[dict[str, str], BeforeValidator(_parse_json)] = {}
    depth: Annotated[Literal["quick", "standard", "deep"], BeforeValidator(_normalize_name)] = "standard"
    max_debate_rounds: int = Field(default=1, ge=0, le=10)
    max_risk_discuss_rounds: int = Field(default=1, ge=0, le=10)
    output_language: str = Field(default="English", min_length=1, max_length=40)
    benchmark_ticker: Ticker | None = None
    horizon_days: int = Field(default=7, ge=1, le=365)
    samples: int = Field(default=1, ge=1, le=25)

    risk_profile: Annotated[RiskProfile, BeforeValidator(_normalize_name)] = "adaptive"
    starting_cash: float = Field(default=100_000, gt=0, le=1e12)
    cost_bps: float = Field(default=5, ge=0, le=1000)
    risk_free_rate: float | None = Field(default=None, gt=-1, lt=1)
    allow_short: bool = False
    max_position: float | None = Field(default=None, gt=0, le=1)
    max_gross_exposure: float = Field(default=1.0, gt=0, le=1)
    max_drawdown: float = Field(default=0.2, gt=0, lt=1)
    stages: Annotated[
        tuple[Stage, ...], BeforeValidator(_parse_json), Field(min_length=1), AfterValidator(_sort_stages)
    ] = _DEFAULT_STAGES

    max_sector: float | None = Field(default=None, gt=0, le=1)
    max_portfolio_risk: float = Field(default=0.08, gt=0, le=1)
    max_turnover: float | None = Field(default=None, gt=0, le=2)
    no_trade_band: float | None = Field(default=None, ge=0, lt=1)
    investment_horizon_days: int = Field(default=365, ge=1, le=36_500)
    kept_tickers: Annotated[tuple[Ticker, ...], BeforeValidator(_parse_names)] = ()
    capital_gains_tax_rate: float = Field(default=0.15, ge=0, lt=1)

    # Excluded from every dump, since the whole of such a URL is a credential.
    notify_urls: Annotated[tuple[str, ...], BeforeValidator(_parse_url_list)] = Field(
        default=(), repr=False, exclude=True
    )
    broker_url: Url | None = Field(default=None, repr=False)
    allow_live_trading: bool = False
    server_token: Annotated[SecretStr, AfterValidator(_validate_token)] | None = Field(
        default=None, repr=False, exclude=True
    )

    weights: AbsolutePath | None = None

    jobs: int = Field(default=1, ge=1, le=256)
    scheduler: Annotated[str, AfterValidator(validate_scheduler_address)] | None = None
    chroma_url: Url | None = Field(default=None, repr=False)
    redis_url: Annotated[str, AfterValidator(validate_redis_url)] | None = Field(default=None, repr=False)

    load_historical_memories: bool = True
    use_lessons: bool = True
    use_reflections: bool = True
    memory_decay: bool = True
    placebo_seed: int | None = Field(default=None, ge=0)
    ranker: Annotated[Ranker, BeforeValidator(_parse_json)] = DEFAULT_RANKER
    memory_top_k: int = Field(default=5, ge=1, le=50)
    memory_token_budget: int = Field(default=800, ge=100)
    embedding_provider: Annotated[Literal["local", "openai", "ollama"], BeforeValidator(_normalize_name)] = "local"
    embedding_model: str | None = None
    embedding_url: Url | None = Field(default=None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _set_flex_timeout(cls, values: Any) -> Any:
        is_flex = isinstance(values, Mapping) and _normalize_name(values.get("service_tier")) == "flex"
        return {"llm_timeout": _FLEX_TIMEOUT_SECONDS, **values} if is_flex else values

    def model_post_init(self, context: Any) -> None:
        """Register the passwords in the addresses for redaction."""
        register_secrets(self.collect_secrets())

    @property
    def credentials(self) -> Credentials:
        """The keys, which no dump, record or `repr` of the settings contains."""
        return self._credentials

    @property
    def memory_path(self) -> Path:
        """The memory directory: `memory_dir`, or its default in the home."""
        return self.memory_dir or self.home / "memory"

    @property
    def results_path(self) -> Path:
        """The directory of saved runs: `results_dir`, or its default in the home."""
        return self.results_dir or self.home / "results"

    @property
    def cache_path(self) -> Path:
        """The cache directory: `data_cache_dir`, or its default in the home."""
        return self.data_cache_dir or self.home / "cache"

    @property
    def account_path(self) -> Path:
        """The ledger file: `account_file`, or its default in the home."""
        return self.account_file or self.home / "account" / "ledger.sqlite"

    @property
    def effective_ranker(self) -> Ranker:
        """The constants that recall uses: `ranker`, without its decay unless `memory_decay` is true."""
        return self.ranker if self.memory_decay else self.ranker.without_decay()

    def with_changes(self, **changes: Any) -> Settings:
        """Return a copy with `changes` and the same credentials. Raises InputError for an invalid change."""
        values = self.model_dump() | {"notify_urls": self.notify_urls, "server_token": self.server_token}
        return validate_settings(values | changes).with_credentials(self.credentials)

    def with_credentials(self, credentials: Credentials) -> Self:
        """Return a copy whose keys are `credentials`."""
        settings = self.model_copy()
        settings._credentials = credentials
        return settings

    def list_urls(self) -> list[str]:
        """Return the value of every URL setting that is set."""
        urls = (self.backend_url, self.embedding_url, self.chroma_url, self.redis_url, *self.vendor_urls.values())
        return [url for url in urls if url]

    def collect_secrets(self) -> set[str]:
        """Return every key and every password in an address, the notification URLs and the server's token."""
        urls = [*self.list_urls(), self.broker_url or ""]
        tokens = [self.server_token.get_secret_value()] if self.server_token else []
        return self.credentials.collect_secrets().union(self.notify_urls, tokens, *map(extract_url_secrets, urls))

    def with_rules_provider(self) -> Settings:
        """Return a copy in which both model tiers use the rules provider."""
        return self.with_changes(llm_provider="rules", deep_think_provider=None, quick_think_provider=None)

    def to_record(self) -> dict[str, Any]:
        """Return the settings as JSON values for a run record, without addresses, which can contain passwords."""
        return {
            key: value for key, value in self.model_dump(mode="json").items() if not key.endswith(_PRIVATE_SUFFIXES)
        }


def validate_settings(values: Mapping[str, Any]) -> Settings:
    """Return `values` as settings without keys, or raise InputError that names the first invalid setting."""
    for key in values:
        if key not in Settings.model_fields:
            hint = find_closest_name(str(key)[:60], Settings.model_fields)
            raise InputError(f"Unknown setting {quote_input(key)}. Did you mean {hint!r}?")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        details = error.errors()[0]
    # Raised outside the handler, so that it has no __context__: the ValidationError contains the input.
    key, value = str(details["loc"][0]), details["input"]
    message = str(details["ctx"]["error"]) if details["type"] == "value_error" else details["msg"]
    reason = truncate_text(collapse_whitespace(message.rstrip(".")), 250)
    quoted_value = quote_input(redact_text(value) if isinstance(value, str) else value)
    path = truncate_text(".".join(map(str, details["loc"])), 80) if key == "ranker" else key
    assignment = key if key.endswith(_PRIVATE_SUFFIXES) else f"{path} = {quoted_value}"
    raise InputError(f"Bad setting {assignment} ({get_env_name(key)}): {reason}.")
