"""What an episode says to each role. The text is formatted on read, so an episode is stored once."""

import math
from collections.abc import Callable, Sequence

from tradingagents.domain.lesson import Lesson
from tradingagents.domain.market import Outcome, Situation
from tradingagents.domain.memory import Episode
from tradingagents.domain.settlement import standardize_return
from tradingagents.domain.text import format_change

_STOP_USUAL_MOVES = 1.5


def format_lesson_id(episode: Episode, outcome: Outcome) -> str:
    """Return the memory id of the case made of `outcome` of `episode`. All roles share it."""
    return f"lesson:{episode.ticker}:{episode.date}:{outcome.horizon}"


def format_lesson(role: str, episode: Episode, outcome: Outcome) -> str:
    """Return the text that `role` reads about `outcome` of `episode`."""
    usual_move = episode.situation.get_usual_move(outcome.horizon)
    excess = "" if outcome.excess_return is None else f" ({format_change(outcome.excess_return)} over the benchmark)"
    return (
        f"{outcome.horizon}-day return {format_change(outcome.total_return)}{excess}, "
        f"{standardize_return(outcome.total_return, usual_move):.1f}x the usual move. "
        f"{_ROLE_FORMATTERS[role](episode.situation, outcome, usual_move)}"
    )


def list_informed_roles(episode: Episode, outcome: Outcome) -> list[str]:
    """Return the roles to which `outcome` of `episode` says something.

    A move within noise says nothing about signals or size, and a stop that was never reached nothing about risk.
    """
    situation = episode.situation
    usual_move = situation.get_usual_move(outcome.horizon)
    direction = _get_direction(outcome, usual_move)
    is_informed = {
        "bull": direction > 0 or (direction < 0 and bool(situation.bullish)),
        "bear": direction < 0 or (direction > 0 and bool(situation.bearish)),
        "trader": direction != 0,
        "invest_judge": direction != 0,
        "risk_manager": outcome.drawdown <= -_get_stop_distance(usual_move),
    }
    return [role for role, value in is_informed.items() if value]


def is_role_concern(role: str, lesson: Lesson) -> bool:
    """Return whether `lesson` bears on the concern of `role`: its side, direction, size or loss."""
    is_return = lesson.measure == "return"
    return {
        "bull": is_return and lesson.effect > 0,
        "bear": is_return and lesson.effect < 0,
        "invest_judge": is_return,
        "trader": True,
        "risk_manager": not is_return or lesson.effect < 0,
    }[role]


def _get_direction(outcome: Outcome, usual_move: float) -> int:
    """Return the sign of a return that exceeds `usual_move`, and otherwise 0."""
    if standardize_return(outcome.total_return, usual_move) <= 1:
        return 0
    return 1 if outcome.total_return > 0 else -1


def _get_stop_distance(usual_move: float) -> float:
    return -math.expm1(-_STOP_USUAL_MOVES * usual_move)


def _format_signal_result(side: str, signals: Sequence[str], signed_return: float, is_beyond_noise: bool) -> str:
    # `signed_return` is positive if the stock moved in favour of `side`.
    is_right = signed_return > 0
    if not signals:
        return f"A {side} move came unsignalled" if is_right else f"The move was not {side}"
    if is_beyond_noise:
        verdict = "held this once" if is_right else "failed this once"
    else:
        verdict = f"pointed the {'right' if is_right else 'wrong'} way, which may be chance"
    return f"The {side} signals {verdict}"


def _format_bull_lesson(situation: Situation, outcome: Outcome, usual_move: float) -> str:
    is_beyond_noise = bool(_get_direction(outcome, usual_move))
    result = _format_signal_result("bullish", situation.bullish, outcome.total_return, is_beyond_noise)
    return f"{result}; the best close was {format_change(outcome.run_up)}."


def _format_bear_lesson(situation: Situation, outcome: Outcome, usual_move: float) -> str:
    is_beyond_noise = bool(_get_direction(outcome, usual_move))
    result = _format_signal_result("bearish", situation.bearish, -outcome.total_return, is_beyond_noise)
    return f"{result}; the worst close was {format_change(outcome.drawdown)}."


def _format_trader_lesson(situation: Situation, outcome: Outcome, usual_move: float) -> str:
    timing = f"waiting offered an entry {-outcome.drawdown:.1%} lower" if outcome.drawdown <= -0.001 else "no dip came"
    result = "gained" if outcome.total_return >= 0 else "lost"
    return f"Size: each 10% of equity held {result} {abs(outcome.total_return) / 10:.2%}. Timing: {timing}."


def _format_judge_lesson(situation: Situation, outcome: Outcome, usual_move: float) -> str:
    bullish_count, bearish_count = len(situation.bullish), len(situation.bearish)
    count_text = f"Signals stood {bullish_count} bullish to {bearish_count} bearish"
    winner = "bull" if outcome.total_return > 0 else "bear"
    if not _get_direction(outcome, usual_move):
        return f"{count_text}; the move went the {winner}'s way, which may be chance."
    agreement = (bullish_count - bearish_count) * outcome.total_return
    comparison = ", as the count suggested" if agreement > 0 else ", against the count" if agreement < 0 else ""
    return f"{count_text}; this once the {winner} was right{comparison}."


def _format_risk_lesson(situation: Situation, outcome: Outcome, usual_move: float) -> str:
    stop_distance = _get_stop_distance(usual_move)
    if outcome.drawdown > -stop_distance:
        effect = "was never reached"
    elif outcome.total_return < -stop_distance:
        effect = "was hit, and the stock ended below it"
    else:
        effect = "was hit, and the stock then recovered above it"
    return f"Worst drawdown {format_change(outcome.drawdown)}. A stop {stop_distance:.1%} below entry {effect}."


_ROLE_FORMATTERS: dict[str, Callable[[Situation, Outcome, float], str]] = {
    "bull": _format_bull_lesson,
    "bear": _format_bear_lesson,
    "trader": _format_trader_lesson,
    "invest_judge": _format_judge_lesson,
    "risk_manager": _format_risk_lesson,
}
