"""A recorded decision and its settlement."""

import datetime as dt
import math
from dataclasses import dataclass

from tradingagents.domain.base_rate import QUANTILES, Forecast
from tradingagents.domain.decision import Action, Decision
from tradingagents.domain.earnings import EarningsRelease
from tradingagents.domain.inputs import normalize_ticker
from tradingagents.domain.market import Fact
from tradingagents.domain.memory import MEMORY_ROLES
from tradingagents.domain.run import RunRecord
from tradingagents.domain.text import format_change, truncate_text

# Half of all moves are smaller than this many usual moves, so a HOLD is right about as often as a trade.
_MAX_HOLD_MOVE = 0.6
_MAX_POSITION_CHARS = 400
_MAX_MODEL_CHARS = 200


def standardize_return(total_return: float, usual_move: float) -> float:
    """Return the absolute log of the fractional `total_return`, in units of `usual_move`, a log-return sigma."""
    return abs(math.log1p(total_return)) / usual_move


def describe_move(horizon: int, total_return: float, excess_return: float | None, usual_move: float) -> str:
    """Format `total_return` and `excess_return`, both fractions, over `horizon` days, relative to `usual_move`."""
    standardized_return = standardize_return(total_return, usual_move)
    excess_text = "" if excess_return is None else f" ({format_change(excess_return)} over the benchmark)"
    verdict = "beyond" if standardized_return > 1 else "within"
    return (
        f"{horizon}-day return {format_change(total_return)}{excess_text}: "
        f"{standardized_return:.1f}x the usual move, {verdict} noise."
    )


@dataclass(frozen=True, slots=True)
class RecordedDecision:
    """A decision as the memory stores it.

    Attributes:
        ticker: The canonical ticker.
        date: The date of the decision.
        policy: The policy's name.
        horizon: The days until it settles.
        situation: The situation's description.
        usual_move: The forecast standard deviation of the log return over `horizon`.
        stop_distance: The stop's fractional distance from the close, negative below it, or None.
        decision: The decision.
        positions: The summary of each role's argument.
        is_before_open: Whether it was made before the open of `date`, and so can be traded at that open.
        model: The models that answered. Format 1 has none of the fields from here on.
        range_90: The forecast's 5% and 95% quantiles of the fractional return from the close.
        base_rate: The forecast's probability that the action is right.
    """

    ticker: str
    date: dt.date
    policy: str
    horizon: int
    situation: str
    usual_move: float
    stop_distance: float | None
    decision: Decision
    positions: dict[str, str]
    is_before_open: bool = False
    model: str = ""
    range_90: tuple[float, float] | None = None
    base_rate: float | None = None

    def __post_init__(self) -> None:
        # Stored decisions and run records may spell a share class with a dash.
        object.__setattr__(self, "ticker", normalize_ticker(self.ticker))
        if self.base_rate is not None and not 0 <= self.base_rate <= 1:
            raise ValueError("base_rate must be from 0 to 1")
        if self.range_90 and not -1 <= self.range_90[0] <= self.range_90[1] < math.inf:
            raise ValueError("range_90 must be two ascending, finite returns of at least -1")
        if len(self.model) > _MAX_MODEL_CHARS:
            raise ValueError(f"model must have at most {_MAX_MODEL_CHARS} characters")

    @property
    def key(self) -> str:
        """TICKER:DATE:POLICY. Each key settles once."""
        return f"{self.ticker}:{self.date}:{self.policy}"


@dataclass(frozen=True, slots=True)
class HoldingEvents:
    """What became public between a decision and its settlement.

    Attributes:
        facts: The selected news and filings, oldest first, each with its local date.
        releases: The earnings releases.
        unavailable: The kinds of event that no source could provide.
        company_names: The names to mask.
    """

    facts: tuple[tuple[dt.date, Fact], ...] = ()
    releases: tuple[EarningsRelease, ...] = ()
    unavailable: tuple[str, ...] = ()
    company_names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Settlement:
    """The outcome of a decision. Returns are the stock's, as fractions with dividends, whatever the action.

    Attributes:
        recorded: The decision.
        known_at: The close that ends the holding period.
        total_return: The return from the entry, which is the first price at which the decision could be traded.
        excess_return: `total_return` less the benchmark's over the same span, or None.
        drawdown: The return from the entry to the lowest close, or None if the user supplied `total_return`.
        entry_date: The date of the entry. None if the user supplied `total_return`, and in format 1.
        entry_gap: The return from the decision's close to the entry, which `total_return` excludes.
        events: Set only on the copy that a reflector receives, and never stored.
    """

    recorded: RecordedDecision
    known_at: dt.datetime
    total_return: float
    excess_return: float | None
    drawdown: float | None
    entry_date: dt.date | None = None
    entry_gap: float = 0.0
    events: HoldingEvents | None = None

    def __post_init__(self) -> None:
        if not -1 < self.entry_gap < math.inf:
            raise ValueError("entry_gap must be finite and greater than -1")

    @property
    def includes_entry_gap(self) -> bool:
        """Whether format 1 measured it from the decision's close, a price at which it could not be traded."""
        return self.entry_date is None and self.drawdown is not None

    @property
    def action_excess_return(self) -> float | None:
        """The excess return of a BUY, or its negative for a SELL. None for a HOLD, or with no benchmark."""
        action = self.recorded.decision.action
        if action == "HOLD" or self.excess_return is None:
            return None
        return self.excess_return if action == "BUY" else -self.excess_return

    @property
    def was_in_range(self) -> bool | None:
        """Whether the 90% range held, or None if that is unknown. The range is a forecast from the close."""
        if self.recorded.range_90 is None or self.entry_date is None:
            return None
        low, high = self.recorded.range_90
        return low <= self.rebase_to_close(self.total_return) <= high

    def rebase_to_close(self, entry_return: float) -> float:
        """Return `entry_return`, a fractional return from the entry, as a return from the decision's close."""
        return (1 + self.entry_gap) * (1 + entry_return) - 1

    @property
    def beyond_noise(self) -> bool:
        """Whether the absolute log return exceeds the usual move."""
        return standardize_return(self.total_return, self.recorded.usual_move) > 1

    @property
    def was_right(self) -> bool:
        """Whether the price rose after a BUY, fell after a SELL, or moved at most 0.6 usual moves after a HOLD."""
        match self.recorded.decision.action:
            case "BUY":
                return self.total_return > 0
            case "SELL":
                return self.total_return < 0
        # A HOLD trades nothing, so it bears the gap before the entry, which its base rate also includes.
        return self._is_small_move(self.rebase_to_close(self.total_return))

    def _is_small_move(self, total_return: float) -> bool:
        return standardize_return(total_return, self.recorded.usual_move) <= _MAX_HOLD_MOVE

    @property
    def summary(self) -> str:
        """The verdict and the return, as text for prompts and notes."""
        recorded = self.recorded
        move_text = describe_move(recorded.horizon, self.total_return, self.excess_return, recorded.usual_move)
        if recorded.decision.action == "HOLD" and self.was_right != self._is_small_move(self.total_return):
            move_text += f" From the decision's close it was {format_change(self.rebase_to_close(self.total_return))}."
        return f"The {recorded.decision.action} was {'right' if self.was_right else 'wrong'}. {move_text}"


def compute_hit_probability(action: Action, forecast: Forecast, usual_move: float) -> float:
    """Return the probability under `forecast` that `action` is right. `usual_move` is a log-return sigma."""
    if action != "HOLD":
        return forecast.share_rose if action == "BUY" else 1 - forecast.share_rose
    import numpy as np  # here, so that listing runs does not import it

    limits = np.expm1(np.array([-1, 1]) * _MAX_HOLD_MOVE * usual_move)
    lower, upper = np.interp(limits, [forecast.quantiles[name] for name in QUANTILES], list(QUANTILES.values()))
    return float(upper - lower)


def to_recorded_decision(record: RunRecord) -> RecordedDecision:
    """Return the decision of the run `record`, in the form that the memory stores."""
    view, horizon, stop_loss = record.briefing.market, record.briefing.horizon_days, record.decision.stop_loss
    positions = {
        turn.role: truncate_text(turn.reply.get("summary") or turn.reply["rationale"], _MAX_POSITION_CHARS)
        for turn in record.transcript
        if turn.reply and turn.role in MEMORY_ROLES
    }
    usual_move = view.situation.get_usual_move(horizon)
    forecast = next((item for item in record.briefing.base_rate.forecasts if item.horizon == horizon), None)
    models = sorted({turn.model for turn in record.transcript if turn.model}) or [record.provider]
    return RecordedDecision(
        ticker=view.ticker,
        date=view.date,
        policy=record.policy,
        horizon=horizon,
        situation=view.situation.description,
        usual_move=usual_move,
        stop_distance=None if stop_loss is None else stop_loss / view.close - 1,
        decision=record.decision,
        positions=positions,
        is_before_open=view.is_before_open,
        model=truncate_text(" + ".join(models), _MAX_MODEL_CHARS),
        range_90=(forecast.quantiles["q05"], forecast.quantiles["q95"]) if forecast else None,
        base_rate=compute_hit_probability(record.decision.action, forecast, usual_move) if forecast else None,
    )
