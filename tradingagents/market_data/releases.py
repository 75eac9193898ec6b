"""When the date and the results of an earnings release count as known."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from tradingagents.domain.earnings import EarningsRelease, Timing
from tradingagents.market_data.calendar import Exchange

_DEFAULT_NOTICE = timedelta(days=14)
_MINUTE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class ReleaseRecord:
    """A release as one source lists it. The fields are those of `EarningsRelease`; None is not stated."""

    day: date
    timing: Timing | None = None
    eps_estimate: float | None = None
    eps_actual: float | None = None
    surprise: float | None = None
    announced_at: datetime | None = None

    def to_release(self, exchange: Exchange) -> EarningsRelease:
        """Return the release on `exchange`. Without `announced_at`, its date is known from 14 days before."""
        if self.timing == "bmo":
            known_at = exchange.get_open_time(self.day) - _MINUTE
        else:
            known_at = exchange.get_close_time(self.day) + _MINUTE
        announced_at = self.announced_at or exchange.get_next_midnight(self.day - _DEFAULT_NOTICE - timedelta(days=1))
        return EarningsRelease(
            self.day,
            self.timing,
            min(announced_at, known_at),
            known_at,
            self.eps_estimate,
            self.eps_actual,
            self.surprise,
        )


def resolve_release_time(timestamp: datetime, exchange: Exchange) -> tuple[date, Timing | None]:
    """Return the date and timing on `exchange` of a release at `timestamp`, which is local time if it is naive.

    Midnight only labels a day. It has no timing, and neither has a time within the session.
    """
    if timestamp.time() == time():
        return timestamp.date(), None
    instant = timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=exchange.zone)
    day = exchange.get_local_date(instant)
    if instant < exchange.get_open_time(day):
        return day, "bmo"
    return day, "amc" if instant >= exchange.get_close_time(day) else None
