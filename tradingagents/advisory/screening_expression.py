"""The filter language of `screen`. An expression is parsed into comparisons, and is never evaluated as Python.

expression  = conjunction {"or" conjunction}
conjunction = term {"and" term}
term        = "not" term | "(" expression ")" | operand comparator operand {comparator operand}
operand     = field | number ["%"] | quoted text
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from tradingagents.domain.errors import InputError
from tradingagents.domain.inputs import find_closest_name
from tradingagents.domain.text import quote_input

type Value = float | str | None
type ValueGetter = Callable[[str], Value]

MAX_LENGTH, MAX_DEPTH = 1000, 20

_COMPARATORS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
}
_TOKEN = re.compile(
    r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?%?)(?![\w.])|(?P<text>'[^']*'|\"[^\"]*\")"
    r"|(?P<symbol>[<>=!]=|[<>=()]|(?:and|or|not)\b)|(?P<name>[a-z_]\w*)|(?P<invalid>\S+)",
    re.ASCII | re.IGNORECASE,
)


class _Operand(NamedTuple):
    field: str | None
    constant: Value
    type: type


@dataclass(frozen=True)
class _Comparison:
    left: _Operand
    comparator: str
    right: _Operand

    def evaluate(self, get_value: ValueGetter) -> bool | None:
        values = [get_value(side.field) if side.field else side.constant for side in (self.left, self.right)]
        if None in values:
            return None
        return _COMPARATORS[self.comparator](*(item.casefold() if isinstance(item, str) else item for item in values))


@dataclass(frozen=True)
class _Connective:
    kind: Literal["and", "or", "not"]
    terms: tuple[_Comparison | _Connective, ...]

    def evaluate(self, get_value: ValueGetter) -> bool | None:
        # None is unknown, as in SQL, so that `not` cannot turn a missing value into a match.
        deciding_result, has_unknown = self.kind == "or", False
        for term in self.terms:
            result = term.evaluate(get_value)
            if result is deciding_result:
                return self.kind != "and"
            has_unknown |= result is None
        return None if has_unknown else self.kind == "and"


def parse_field(name: str, field_types: Mapping[str, type]) -> str:
    """Return `name` in lower case. Raises InputError, which names the nearest, unless it is in `field_types`."""
    if (field := name.strip().lower()) not in field_types:
        raise InputError(
            f"Unknown field {quote_input(name)}. Did you mean {find_closest_name(field[:60], field_types)}? "
            "`screen --fields` lists them."
        )
    return field


class Expression:
    """The parsed filter `text`, over the fields in `field_types`, each of which is `float` or `str`.

    Attributes:
        fields: The fields that it names, in order.

    Raises:
        InputError: `text` is invalid, longer than MAX_LENGTH characters or nested deeper than MAX_DEPTH.
    """

    def __init__(self, text: str, field_types: Mapping[str, type]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"The expression has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
        self.fields: list[str] = []
        self._field_types = field_types
        self._tokens = list(_TOKEN.finditer(text))[::-1]
        self._root = self._parse_disjunction(0)
        if self._tokens:
            raise self._create_error("`and`, `or` or the end")

    def matches(self, get_value: ValueGetter) -> bool:
        """Return whether it is true for the values of `get_value`, which is called only for fields that matter."""
        return self._root.evaluate(get_value) is True

    def _parse_disjunction(self, depth: int) -> _Connective:
        alternatives = [[self._parse_term(depth)]]
        while keyword := self._accept_symbol("and", "or"):
            if keyword == "or":
                alternatives.append([])
            alternatives[-1].append(self._parse_term(depth))
        return _Connective("or", tuple(_Connective("and", tuple(terms)) for terms in alternatives))

    def _parse_term(self, depth: int) -> _Connective:
        if depth > MAX_DEPTH:
            raise InputError(f"The expression is nested deeper than {MAX_DEPTH} levels.")
        if self._accept_symbol("not"):
            return _Connective("not", (self._parse_term(depth + 1),))
        if self._accept_symbol("("):
            inner = self._parse_disjunction(depth + 1)
            if not self._accept_symbol(")"):
                raise self._create_error("`)`")
            return inner
        left, comparisons = self._parse_operand(), []
        while comparator := self._accept_symbol(*_COMPARATORS):
            right = self._parse_operand()
            label = " and ".join(side.field or quote_input(side.constant) for side in (left, right))
            if left.type is not right.type:
                raise InputError(f"Cannot compare {label}: one is text, and the other a number.")
            if left.type is str and comparator[0] in "<>":
                raise InputError(f"Cannot compare {label} with {comparator}: text takes == or !=.")
            comparisons.append(_Comparison(left, comparator, right))
            left = right
        if not comparisons:
            raise self._create_error("one of < <= > >= == !=")
        return _Connective("and", tuple(comparisons))

    def _parse_operand(self) -> _Operand:
        if not self._tokens or self._tokens[-1].lastgroup not in ("number", "text", "name"):
            raise self._create_error("a field, a number or quoted text")
        token = self._tokens.pop()
        if number := token["number"]:
            return _Operand(None, float(Decimal(number.removesuffix("%")) / (100 if "%" in number else 1)), float)
        if token["text"]:
            return _Operand(None, token["text"][1:-1], str)
        if (field := parse_field(token["name"], self._field_types)) not in self.fields:
            self.fields.append(field)
        return _Operand(field, None, self._field_types[field])

    def _accept_symbol(self, *symbols: str) -> str | None:
        if self._tokens and (self._tokens[-1]["symbol"] or "").lower() in symbols:
            return self._tokens.pop()[0].lower()
        return None

    def _create_error(self, expected: str) -> InputError:
        token = self._tokens[-1] if self._tokens else None
        found = f"{quote_input(token[0])} at character {token.start() + 1}" if token else "the end"
        return InputError(
            f"The expression needs {expected}, and has {found}. Example: days_to_earnings <= 2 and rsi < 30"
        )
