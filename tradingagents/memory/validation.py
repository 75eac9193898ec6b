"""Validation of memory records from external input. Each function raises InputError for an invalid record."""

import re
from dataclasses import replace
from datetime import date, datetime

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import parse_date, parse_ticker
from tradingagents.domain.market import FEATURE_COUNT, SIGMA_HORIZONS, ReleaseRisk
from tradingagents.domain.memory import (
    MAX_HORIZON_DAYS,
    MAX_TEXT_LENGTH,
    MEMORY_ROLES,
    SHARED,
    Episode,
    Note,
    normalize_memory_id,
)
from tradingagents.domain.settlement import RecordedDecision, Settlement
from tradingagents.domain.text import quote_input, strip_control_chars
from tradingagents.domain.variables import MAX_VALUE, VARIABLE_INDICES
from tradingagents.memory.notes import Feedback

_POLICY_PATTERN = re.compile(r"[a-z][a-z0-9_-]{0,63}")
_MAX_LABEL_LENGTH = 1000
_MAX_MAGNITUDE, _MIN_SIGMA, _MAX_PRICE = 1e6, 1e-6, 1e15
# The years 1898 to 2202: facts precede, and outcomes follow, the dates that the CLI accepts.
_MIN_SECONDS, _MAX_SECONDS = -2_272_060_800, 7_352_726_400


def validate_episode(episode: Episode) -> Episode:
    """Return `episode` with its canonical ticker."""
    situation = episode.situation
    parse_date(episode.date.isoformat())
    _check_text("description", situation.description, _MAX_LABEL_LENGTH)
    _check_text("signals", ",".join(situation.bullish + situation.bearish), _MAX_LABEL_LENGTH)
    if (len(situation.sigmas), len(situation.features)) != (len(SIGMA_HORIZONS), FEATURE_COUNT):
        raise InputError(f"an episode needs {len(SIGMA_HORIZONS)} sigmas and {FEATURE_COUNT} features.")
    _check_range("sigmas", *situation.sigmas, minimum=_MIN_SIGMA)
    _check_range("features", *situation.features)
    if unknown_names := situation.variables.keys() - VARIABLE_INDICES.keys():
        raise InputError(f"unknown variable {quote_input(min(unknown_names))}.")
    _check_range("variables", *situation.variables.values(), minimum=-MAX_VALUE, maximum=MAX_VALUE)
    if situation.release_risk:
        _check_release_risk(situation.release_risk, situation.sigmas)
    for outcome in episode.outcomes:
        _check_range("horizon", outcome.horizon, minimum=1, maximum=MAX_HORIZON_DAYS)
        _check_range("run_up", outcome.run_up, minimum=-1)
        _check_range("volatility", outcome.volatility, minimum=0)
        _check_result(episode.date, outcome.known_at, outcome.total_return, outcome.excess_return, outcome.drawdown)
    if len({outcome.horizon for outcome in episode.outcomes}) != len(episode.outcomes):
        raise InputError("an episode has two outcomes with the same horizon.")
    return replace(episode, ticker=parse_ticker(episode.ticker))


def validate_note(note: Note) -> Note:
    """Return `note` with its canonical ticker."""
    if note.role != SHARED:
        _check_role(note.role)
    _check_text("id", note.id, _MAX_LABEL_LENGTH)
    for name in ("situation", "text", "form"):
        _check_text(name, getattr(note, name))
    for name, instant in (("known_at", note.known_at), ("visible_at", note.visible_at)):
        if instant:
            _check_instant(name, instant)
        elif note.kind != "advice":
            raise InputError(f"a note of kind {note.kind} needs {name}.")
    if note.date:
        _check_instant("date", datetime.fromisoformat(f"{note.date}T00:00Z"))
    return note if note.ticker is None else replace(note, ticker=parse_ticker(note.ticker))


def validate_feedback(feedback: Feedback) -> Feedback:
    """Return `feedback` with canonical tickers in its memory id and its decision key."""
    _check_role(feedback.role)
    _check_text("memory", feedback.memory, _MAX_LABEL_LENGTH)
    _check_range("known_at", feedback.known_at, minimum=_MIN_SECONDS, maximum=_MAX_SECONDS)
    if feedback.win not in (1, -1):
        raise InputError(f"win must be 1 or -1, not {quote_input(feedback.win)}.")
    return feedback._replace(
        memory=normalize_memory_id(feedback.memory), decision=validate_decision_key(feedback.decision)
    )


def validate_decision_key(key: str) -> str:
    """Return `key`, which has the form TICKER:DATE:POLICY, with its canonical ticker."""
    if key.count(":") != 2:
        raise InputError(f"{quote_input(key)} is not a decision key of the form TICKER:DATE:POLICY.")
    ticker, day, policy = key.split(":")
    _check_policy(policy)
    return f"{parse_ticker(ticker)}:{parse_date(day)}:{policy}"


def validate_decision(recorded: RecordedDecision) -> RecordedDecision:
    """Return `recorded` unchanged. Its ticker is part of its key, so it must already be in upper case."""
    decision = recorded.decision
    if parse_ticker(recorded.ticker) != recorded.ticker:
        raise InputError(f"ticker {quote_input(recorded.ticker)} must be written {parse_ticker(recorded.ticker)}.")
    parse_date(recorded.date.isoformat())
    _check_policy(recorded.policy)
    _check_range("horizon", recorded.horizon, minimum=1, maximum=MAX_HORIZON_DAYS)
    _check_range("usual_move", recorded.usual_move, minimum=_MIN_SIGMA)
    _check_range("stop_distance", recorded.stop_distance, minimum=-1)
    _check_range("confidence", decision.confidence, minimum=0, maximum=1)
    _check_range("target_weight", decision.target_weight)
    _check_range("stop_loss", decision.stop_loss, minimum=0, maximum=_MAX_PRICE)
    _check_range("take_profit", decision.take_profit, minimum=0, maximum=_MAX_PRICE)
    _check_text("situation", recorded.situation, _MAX_LABEL_LENGTH)
    _check_text("rationale", decision.rationale)
    _check_text("would_change", decision.would_change)
    _check_text("notes", "".join(decision.notes))
    _check_text("positions", "".join(recorded.positions.values()))
    for role in (*recorded.positions, *decision.cited):
        _check_role(role)
    for memory_ids in decision.cited.values():
        for memory_id in memory_ids:
            _check_text("cited", memory_id, _MAX_LABEL_LENGTH)
    return recorded


def validate_settlement(settlement: Settlement) -> Settlement:
    """Return `settlement` unchanged."""
    day = validate_decision(settlement.recorded).date
    _check_result(day, settlement.known_at, settlement.total_return, settlement.excess_return, settlement.drawdown)
    return settlement


def _check_release_risk(risk: ReleaseRisk, sigmas: tuple[float, ...]) -> None:
    if len(risk.counts) != len(sigmas):
        raise InputError(f"release_risk needs {len(sigmas)} counts.")
    _check_range("release_risk", risk.move, risk.days, *risk.counts, minimum=0)
    if any(count * risk.move**2 >= sigma**2 for count, sigma in zip(risk.counts, sigmas, strict=True)):
        raise InputError("the variance of release_risk must be less than that of the sigmas.")


def _check_result(
    day: date, known_at: datetime, total_return: float, excess_return: float | None, drawdown: float | None
) -> None:
    _check_instant("known_at", known_at)
    if known_at.date() < day:
        raise InputError(f"known_at, {known_at.date()}, is before the date, {day}.")
    _check_range("excess_return", excess_return)
    for name, value in (("total_return", total_return), ("drawdown", drawdown)):
        _check_range(name, value, minimum=-1)
        if value == -1:
            raise InputError(f"{name} must be greater than -1.")


def _check_range(
    name: str, *values: float | None, minimum: float = -_MAX_MAGNITUDE, maximum: float = _MAX_MAGNITUDE
) -> None:
    for value in values:
        if value is not None and not minimum <= value <= maximum:  # NaN fails every comparison
            raise InputError(f"{name} must be from {minimum:g} to {maximum:g}, not {quote_input(value)}.")


def _check_instant(name: str, instant: datetime) -> None:
    if instant.tzinfo is None:
        raise InputError(f"{name}, {instant.isoformat()}, has no time zone.")
    if not _MIN_SECONDS <= instant.timestamp() <= _MAX_SECONDS:
        raise InputError(f"{name}, {instant.date()}, is out of range.")


def _check_text(name: str, text: str, max_length: int = MAX_TEXT_LENGTH) -> None:
    if len(text) > max_length:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {max_length:,}.")
    if strip_control_chars(text) != text:
        raise InputError(f"{name} contains a control character: {quote_input(text)}.")


def _check_role(role: str) -> None:
    if role not in MEMORY_ROLES:
        raise InputError(f"unknown role {quote_input(role)}.")


def _check_policy(policy: str) -> None:
    if not _POLICY_PATTERN.fullmatch(policy):
        raise InputError(f"{quote_input(policy)} is not a policy name.")
