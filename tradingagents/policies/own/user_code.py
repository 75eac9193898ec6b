"""Imports, names and instantiates the function, class or instance that a user supplies as a policy."""

import importlib
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Collection
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.policies.own.context import PolicyContext

_PACKAGE_DIRECTORY = Path(__file__).parents[2]


class Decider(Protocol):
    """An instance that decides in a method."""

    def decide(self, context: PolicyContext, /) -> object:
        """Return a target weight or a Decision for `context`."""


# A function of a PolicyContext, an instance with `decide` or `__call__`, or the class of such an instance.
type UserPolicy = Callable[..., Any] | Decider


class PolicyError(TradingAgentsError):
    """A user's policy raised an exception, which is the `__cause__`, or returned an invalid value."""


def format_user_traceback(error: BaseException) -> str:
    """Return the traceback of `error`, starting at the first frame outside this package and the import system."""
    entry = error.__traceback__
    while entry and (
        Path(entry.tb_frame.f_code.co_filename).is_relative_to(_PACKAGE_DIRECTORY)
        or str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0] in ("importlib", "pkgutil")
    ):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry)).rstrip()


def import_policy(policy: str | UserPolicy) -> str | UserPolicy:
    """Return the object that `policy` names as `module:attribute`, or else `policy` itself.

    The working directory is searched first, and remains at the end of `sys.path`. This executes the module, so
    `policy` must never come from a network request.

    Raises:
        InputError: The import failed, or the attribute is not a policy.
    """
    if not isinstance(policy, str) or ":" not in policy:
        return policy
    directory, skips_bytecode = str(Path.cwd()), sys.dont_write_bytecode
    sys.path.insert(0, directory)
    sys.dont_write_bytecode = True  # cached bytecode hides an edit of equal size within the same second
    importlib.invalidate_caches()
    try:
        imported: UserPolicy = pkgutil.resolve_name(policy)
    except Exception as error:
        raise InputError(f"Cannot import the policy {policy!r}:\n{format_user_traceback(error)}") from error
    finally:
        sys.dont_write_bytecode = skips_bytecode
        sys.path.remove(directory)
        if directory not in sys.path:
            sys.path.append(directory)
    _check_policy(imported)
    return imported


def choose_policy_name(policy: UserPolicy, reserved_names: Collection[str]) -> str:
    """Return the `name` attribute, function name or class name of `policy`, numbered if it is in `reserved_names`.

    Raises:
        InputError: `policy` is not a function, a class, or an instance with `decide` or `__call__`.
    """
    _check_policy(policy)
    function = getattr(policy, "func", policy)  # of a functools.partial
    candidates = getattr(policy, "name", None), getattr(function, "__name__", None), type(policy).__name__
    name = next(candidate for candidate in candidates if isinstance(candidate, str))
    name = re.sub(r"[^\w.=-]+", "-", name).strip("-.") or "policy"
    if name not in reserved_names:
        return name
    return next(f"{name}-{number}" for number in count(2) if f"{name}-{number}" not in reserved_names)


def instantiate_policy(policy: UserPolicy) -> Callable[[PolicyContext], object]:
    """Return the deciding function of a new instance or a deep copy of `policy`, so that runs share no state.

    Raises:
        InputError: The class cannot be called without arguments, or the instance cannot be copied.
    """
    try:
        instance: Any = policy() if isinstance(policy, type) else deepcopy(policy)
    except Exception as error:
        raise InputError(
            f"Cannot instantiate the policy {policy!r}. Pass a class that takes no arguments, or an instance that "
            f"copy.deepcopy supports.\n{format_user_traceback(error)}"
        ) from error
    _check_policy(instance)
    decide: Callable[[PolicyContext], object] = getattr(instance, "decide", instance)
    return decide


def _check_policy(policy: object) -> None:
    if not callable(getattr(policy, "decide", policy)):
        raise InputError(f"A policy must be a name, a function, or a class or instance with `decide`, not {policy!r}.")
