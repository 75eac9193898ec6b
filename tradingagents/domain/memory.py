"""The records of the five roles' memory."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tradingagents.domain.inputs import normalize_ticker, parse_choice
from tradingagents.domain.market import Outcome, Situation

MEMORY_ROLES = ("bull", "bear", "trader", "invest_judge", "risk_manager")
SHARED = "shared"  # the owner of news, posts and filings, which every role reads
MAX_HORIZON_DAYS = 365
MAX_TEXT_LENGTH = 200_000

Layer = Literal["shallow", "intermediate", "deep"]
NoteKind = Literal["news", "post", "filing", "reflection", "review", "advice"]


def parse_role(name: str) -> str:
    """Return the role that `name` names, in any case, with or without `_memory`. Raises InputError if unknown."""
    return parse_choice(str(name).lower().removesuffix("_memory"), MEMORY_ROLES, "role")


def normalize_memory_id(memory_id: str) -> str:
    """Return `memory_id` with the canonical ticker if it is a lesson's id, and otherwise unchanged."""
    match memory_id.split(":"):
        case ["lesson", ticker, day, horizon]:
            return f"lesson:{normalize_ticker(ticker)}:{day}:{horizon}"
    return memory_id


class Coverage(NamedTuple):
    """The inputs that an episode was computed from. In every field, a greater value means more information.

    Attributes:
        bar_count: Daily bars in the three years up to the episode's date.
        range_count: How many of those bars have a high and a low.
        has_earlier_dividends: Whether the adjusted close shows a dividend in those years.
        is_continuous: Whether those years are free of unadjusted splits.
        has_later_dividends: Whether the adjusted close shows a dividend in the year after the date.
        has_benchmark_dividends: Whether the benchmark's adjusted close shows one within a year of the date.
        news_count: Articles that the description summarises.
        post_count: Posts that the description summarises.
    """

    bar_count: int
    range_count: int
    has_earlier_dividends: bool
    is_continuous: bool
    has_later_dividends: bool
    has_benchmark_dividends: bool
    news_count: int
    post_count: int


@dataclass(frozen=True, slots=True)
class Episode:
    """The `situation` of `ticker` on one sampled `date`, and the `outcomes` whose horizon has passed."""

    ticker: str
    date: dt.date
    situation: Situation
    outcomes: tuple[Outcome, ...]


@dataclass(frozen=True, slots=True)
class Note:
    """A memory stored as text. It is matched on `situation`, and recalled from `visible_at` on.

    Its age is measured from `known_at`. Both are None for undated advice, which is visible at every date.
    """

    id: str
    role: str
    kind: NoteKind
    layer: Layer
    situation: str
    text: str
    ticker: str | None = None
    date: dt.date | None = None
    known_at: dt.datetime | None = None
    visible_at: dt.datetime | None = None
    form: str = ""


@dataclass(frozen=True, slots=True)
class Memory:
    """A lesson or a note as one role recalled it at one instant."""

    id: str
    role: str
    kind: NoteKind | Literal["lesson"]
    ticker: str | None
    date: dt.date | None
    known_at: dt.datetime | None
    layer: Layer
    situation: str
    text: str
    recency: float
    importance: float
    relevance: float
    outcome: Outcome | None = None

    @property
    def score(self) -> float:
        """The ranking score: the sum of `recency`, `importance` and `relevance`."""
        return self.recency + self.importance + self.relevance
