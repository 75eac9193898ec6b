"""List the memory's lessons."""

from dataclasses import asdict, dataclass
from typing import Any

from tradingagents.application import Application
from tradingagents.domain.conditions import CONDITIONS
from tradingagents.domain.inputs import DateLike, end_of_day, parse_date, parse_ticker
from tradingagents.domain.lesson import Lesson
from tradingagents.forecasting.lesson_statistics import FALSE_DISCOVERY_RATE
from tradingagents.infrastructure.storage import to_seconds


@dataclass(frozen=True)
class LessonsResult:
    """The significant `lessons`, for `ticker` if there is one.

    Of the `episode_count` episodes that had a known outcome, `outdated_count` have no conditions and were not used.
    """

    lessons: tuple[Lesson, ...]
    ticker: str | None
    episode_count: int
    outdated_count: int

    @property
    def summary(self) -> str:
        """What was tested, and what the effects mean."""
        if not self.episode_count:
            return "No outcome is known yet. To seed the memory: tradingagents memory build"
        lines = [
            f"{len(CONDITIONS)} conditions were tested on {self.episode_count - self.outdated_count:,} episodes, "
            f"at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}."
        ]
        if self.lessons:
            lines.append("Each effect is against episodes without the condition, with the other lessons held equal.")
        else:
            lines.append(f"No lesson applies to {self.ticker}." if self.ticker else "History shows no lesson.")
        if self.outdated_count:
            lines.append(f"{self.outdated_count:,} episodes have no conditions. Run `memory build` on their period.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        """Return the output of `memory lessons --json`."""
        return asdict(self) | {"condition_count": len(CONDITIONS), "false_discovery_rate": FALSE_DISCOVERY_RATE}


def find_lessons(application: Application, as_of: DateLike | None = None, ticker: str | None = None) -> LessonsResult:
    """Return the lessons from the outcomes known by the date `as_of`, by default now.

    With a `ticker`, the cutoff is its close on that date, and only lessons whose condition holds for it are returned.

    Raises:
        InputError: An argument is invalid, `ticker` has no prices then, or `memory_dir` is set and holds no memory.
        UnavailableError: The price source failed.
    """
    day, situation = None if as_of is None else parse_date(as_of), None
    with application.use_existing_memory() as reader:
        market = reader.market
        if ticker is None:
            instant = end_of_day(day) if day else market.now()
        else:
            view = market.build_view(market.get_cutoff(parse_ticker(ticker), day), ())
            ticker, instant, situation = view.ticker, view.as_of, view.situation
        model, now = reader.get_base_rate_model(), to_seconds(instant)
        is_known = model.pool.first_known_at <= now
        outdated_count = int((is_known & ~model.pool.has_variables).sum())
        return LessonsResult(model.list_lessons(now, situation), ticker, int(is_known.sum()), outdated_count)
