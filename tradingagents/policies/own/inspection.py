"""Static inspection of a user's policy: whether its saved steps can be reused, and whether it calls a model."""

import dis
import math
import statistics
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

from tradingagents.domain.decision import Decision
from tradingagents.domain.text import compute_digest

_IMMUTABLE_TYPES = (type(None), bool, int, float, str, bytes, date, timedelta)
_PURE_OBJECTS = (
    *(abs, all, any, bool, dict, enumerate, float, int, len, list, max, min, range, reversed, round, sorted, str),
    *(sum, tuple, zip, math, statistics, Decision),
)
_IMPURE_OPERATIONS = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME", "LOAD_NAME"}
# The context's attributes whose inputs a fingerprint omits, and pandas methods that evaluate names in strings.
_UNTRACKED_ATTRIBUTES = {"evidence", "forecast", "memory", "ask_model", "eval", "query"}


class _UntrackedInputError(Exception):
    pass


def compute_code_digest(policy: object) -> str | None:
    """Return a digest of the code and values that determine the results of `policy`, or None if that is uncertain.

    Only a stateless function has one: its globals, closure and defaults are immutable values or such functions.
    """
    try:
        return compute_digest(sys.version, _describe_value(policy, ()))
    except _UntrackedInputError:
        return None


def has_model_call(policy: object) -> bool:
    """Return whether `ask_model` occurs in the code of `policy`, or of the functions and classes that it names."""
    pending, visited = [policy], dict[int, object]()
    while pending:
        value = pending.pop()
        if id(value) in visited or _is_library_object(value):
            continue
        visited[id(value)] = value
        if isinstance(value, FunctionType):
            names = {name for code in _walk_code(value.__code__) for name in code.co_names}
            if "ask_model" in names:
                return True
            referents = [*_get_closure(value), *(value.__globals__.get(name) for name in names)]
            pending += referents
            pending += [vars(item).get(name) for item in referents if isinstance(item, ModuleType) for name in names]
        elif isinstance(value, partial):
            pending.append(value.func)
        elif isinstance(value, MethodType):
            pending.append(value.__self__)
        elif isinstance(value, type):
            pending += [*value.__bases__, *(getattr(item, "__func__", item) for item in vars(value).values())]
        elif not isinstance(value, ModuleType):
            pending += [type(value), *getattr(value, "__dict__", {}).values()]
    return False


def _is_library_object(value: object) -> bool:
    module_name = str(value.__module__) if isinstance(value, (FunctionType, type)) else ""
    return module_name.partition(".")[0] in ("tradingagents", "numpy", "pandas", "pydantic", "typing")


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


def _get_closure(function: FunctionType) -> list[object]:
    try:
        return [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # an unassigned cell
        return [object()]


def _describe_value(value: object, callers: tuple[FunctionType, ...]) -> object:
    if type(value) in _IMMUTABLE_TYPES:
        return repr(value)
    if type(value) is tuple:
        return [_describe_value(item, callers) for item in value]
    if any(value is pure_object for pure_object in _PURE_OBJECTS):
        return repr(value)
    if not isinstance(value, FunctionType) or value in callers or vars(value):
        raise _UntrackedInputError
    codes, namespace = list(_walk_code(value.__code__)), value.__builtins__ | value.__globals__
    global_values = []
    for instruction in (instruction for code in codes for instruction in dis.get_instructions(code)):
        operation, name = instruction.opname, instruction.argval
        if (
            operation in _IMPURE_OPERATIONS
            or (operation in ("STORE_DEREF", "DELETE_DEREF") and name in value.__code__.co_freevars)
            or (operation == "LOAD_ATTR" and (name in _UNTRACKED_ATTRIBUTES or name.startswith("_")))
            or operation == "MATCH_CLASS"
        ):
            raise _UntrackedInputError
        if operation == "LOAD_GLOBAL":
            global_values.append(namespace.get(name, object()))
    keyword_defaults = tuple((value.__kwdefaults__ or {}).items())
    inputs = (tuple(global_values), tuple(_get_closure(value)), value.__defaults__, keyword_defaults)
    return [_describe_code(code) for code in codes], _describe_value(inputs, (*callers, value))


def _describe_code(code: CodeType) -> object:
    constants = [
        "code" if isinstance(item, CodeType) else sorted(map(repr, item)) if isinstance(item, frozenset) else item
        for item in code.co_consts
    ]
    signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    return code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, signature, constants
