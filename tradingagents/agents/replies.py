"""The reply types. Reasons precede conclusions, so that a model generates its reasoning first.

Class names, fields and descriptions are part of the reply cache's key. The classes have comments in place of
docstrings, which pydantic would copy into the JSON schema.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from tradingagents.domain.decision import Action
from tradingagents.domain.text import collapse_whitespace, strip_control_chars, truncate_text

_AMOUNT = re.compile(
    r"(?:[A-Z]{0,3} ?[$€£¥]?)\s*(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)(?: ?(?:USD|EUR|GBP|JPY|HKD|CNY))?"
)
_MAX_CITATIONS = 20
_LEVEL_NAMES = {"stop_loss": "stop", "take_profit": "target"}
_FRACTION = re.compile(r"([+-]?\d+(?:\.\d+)?)\s*(%|％|percent|/\s*100?)?")


def _parse_price(value: object) -> float | None:
    if isinstance(value, str) and (match := _AMOUNT.fullmatch(value.strip())):
        value = float(match[1].replace(",", ""))
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < 1e15:
        return value
    return None


def _parse_fraction(value: object, min_percentage: float) -> object:
    # A bare number from `min_percentage` to 100 is a percentage.
    # One between 1 and that is ambiguous, and fails validation.
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    if isinstance(value, str) and (match := _FRACTION.fullmatch(value.strip())):
        if match[2]:
            return float(match[1]) / (10 if match[2].endswith("10") else 100)
        value = float(match[1])
    if isinstance(value, int | float) and min_percentage <= abs(value) <= 100:
        return value / 100
    return value


def _parse_probability(value: object) -> object:
    return _parse_fraction(value, min_percentage=11)  # 7 may be seven out of ten


def _parse_weight(value: object) -> object:
    return _parse_fraction(value, min_percentage=2)  # 1.5 may be leverage


def _parse_citations(value: object) -> list[int]:
    numbers = re.findall(r"(?<![\d.-])\d{1,6}\b", str(value))
    return list(dict.fromkeys(map(int, numbers)))[:_MAX_CITATIONS]


def _normalize_action(value: object) -> object:
    return value.strip(" \n*.").upper() if isinstance(value, str) else value


def _normalize_stance(value: object) -> object:
    return value.strip(" \n*.").lower() if isinstance(value, str) else value


Probability = Annotated[float, Field(ge=0, le=1), BeforeValidator(_parse_probability)]
Weight = Annotated[float, Field(ge=-1, le=1), BeforeValidator(_parse_weight)]
Price = Annotated[float | None, BeforeValidator(_parse_price)]
Citations = Annotated[list[int], BeforeValidator(_parse_citations)]
OrderAction = Annotated[Action, BeforeValidator(_normalize_action)]


def get_max_length(field: FieldInfo) -> int:
    """Return the maximum number of characters of the text `field`."""
    return int(next(constraint.max_length for constraint in field.metadata if hasattr(constraint, "max_length")))


def _define_text_field(max_length: int, description: str) -> Any:
    return Field(min_length=1, max_length=max_length, description=description)


def _define_would_change_field() -> Any:
    return _define_text_field(280, "what event or price would change your mind")


def _define_citations_field() -> Any:
    return Field([], max_length=_MAX_CITATIONS, description="numbers of the memories you used, or []")


# The base of every reply type.
class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_text(cls, value: object, info: ValidationInfo) -> object:
        # Long text is truncated instead of rejected, and a list of strings is joined into lines.
        field = cls.model_fields[str(info.field_name)]
        if field.annotation is not str:
            return value
        if info.field_name == "would_change" and not str(value or "").strip():
            return "Not stated."
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = "\n".join(value)
        if not isinstance(value, str):
            return value
        return truncate_text(strip_control_chars(value).strip(), get_max_length(field))


# An analyst's reply.
class Report(Reply):
    findings: str = _define_text_field(1400, "3 to 5 key points, each with a figure or date")
    summary: str = _define_text_field(280, "your conclusion")
    stance: Annotated[Literal["bullish", "bearish", "neutral"], BeforeValidator(_normalize_stance)] = Field(
        description="bullish, bearish or neutral"
    )
    would_change: str = _define_would_change_field()


# The bull's or the bear's reply.
class Case(Reply):
    argument: str = _define_text_field(1600, "your case, strongest point first")
    summary: str = _define_text_field(280, "your thesis")
    conviction: Probability = Field(description="0 to 1: how strong your side honestly is")
    would_change: str = _define_would_change_field()
    memories: Citations = _define_citations_field()


# The research manager's reply.
class Plan(Reply):
    rationale: str = _define_text_field(1400, "which arguments hold, and what the trader should do")
    action: OrderAction = Field(description="BUY, SELL or HOLD")
    confidence: Probability = Field(description="0 to 1: chance that the action is right at the horizon")
    would_change: str = _define_would_change_field()
    memories: Citations = _define_citations_field()


# The reply of the trader, the risk manager and the FinMem agent.
class Order(Plan):
    rationale: str = _define_text_field(1400, "reasons for the action, size and levels")
    target_weight: Weight = Field(description="share of equity to hold afterwards, such as 0.08")
    stop_loss: Price = Field(None, description="a price, or null")
    take_profit: Price = Field(None, description="a price, or null")

    @model_validator(mode="wrap")
    @classmethod
    def _report_dropped_levels(cls, data: Any, validate: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        # An invalid stop or target is dropped instead of failing the order. A note goes to the context list, if any.
        if (
            isinstance(data, dict)
            and _normalize_action(data.get("action")) == "HOLD"
            and data.get("target_weight") is None
        ):
            data = data | {"target_weight": 0}  # ignored, because HOLD keeps the current position
        order = validate(data)
        if info.context is None or not isinstance(data, dict) or order.action == "HOLD":
            return order
        for key, level_name in _LEVEL_NAMES.items():
            if getattr(order, key) is None and data.get(key) is not None:
                raw_level = truncate_text(collapse_whitespace(str(data[key])), 40)
                info.context.append(f'No {level_name}: "{raw_level}" is not a price.')
            elif key == "stop_loss" and order.stop_loss is None and order.action == "BUY":
                info.context.append("No stop: the model gave none for this BUY.")
        return order


# A risk debater's reply.
class RiskView(Reply):
    argument: str = _define_text_field(800, "what the order gets wrong or right, with figures")
    target_weight: Weight = Field(description="share of equity you would hold")
    would_change: str = _define_would_change_field()


# The reply to a reflection or a review: one lesson for each role that has a memory.
class Lessons(Reply):
    bull: str = _define_text_field(300, "for the bull: which bullish signals to trust more or less")
    bear: str = _define_text_field(300, "for the bear: which bearish signals to trust more or less")
    trader: str = _define_text_field(300, "for the trader: size and timing")
    invest_judge: str = _define_text_field(300, "for the research manager: whose case deserved more weight")
    risk_manager: str = _define_text_field(300, "for the risk manager: drawdown and the stop")
