"""Registration of a user's analysts and data sources."""

import inspect
import re
from collections.abc import Sequence
from typing import get_args

from tradingagents.agents.instructions import load_packaged_instructions
from tradingagents.agents.roles import ROLES_BY_NAME
from tradingagents.data_sources.function_source import FetchItems, FunctionSource
from tradingagents.data_sources.registry import FACT_SOURCE_REGISTRY
from tradingagents.domain.analysts import ANALYST_REGISTRY, AnalystSpec
from tradingagents.domain.errors import InputError
from tradingagents.domain.market import FactKind
from tradingagents.domain.registry import Registration
from tradingagents.domain.text import quote_input
from tradingagents.market_data.selection import CHARACTER_BUDGETS

_MAX_TITLE_CHARS = 40


def register_analyst(
    name: str, prompt: str, *, feeds: Sequence[FactKind] = (), title: str | None = None
) -> Registration:
    """Add an analyst to this process. Settings that are loaded afterwards enable it, unless they set `analysts`.

    Args:
        name: Its name in the `analysts` setting: up to 30 lowercase letters, digits and underscores.
        prompt: Its instructions. The evidence and the reply's format are added to them.
        feeds: The kinds of fact that it reads. With none, it reads prices and indicators.
        title: Its display name, of up to 40 characters. The default is `name`, capitalised, and "analyst".

    Returns:
        The registration, a context manager that removes the analyst on exit.

    Raises:
        InputError: An argument is invalid, or `name` or `title` is in use.
    """
    _check_name(name)
    if name in load_packaged_instructions():
        raise InputError(f"{name!r} is a built-in prompt. To replace it, use the prompts setting.")
    if not isinstance(prompt, str) or not prompt.strip():
        raise InputError(f"prompt must be a non-empty string, not {quote_input(prompt)}.")
    if isinstance(feeds, str) or any(kind not in get_args(FactKind) for kind in feeds):
        raise InputError(f"feeds must be a list of {', '.join(get_args(FactKind))}, not {quote_input(feeds)}.")
    title = title or f"{name.replace('_', ' ').capitalize()} analyst"
    if not isinstance(title, str) or not title.isprintable() or len(title) > _MAX_TITLE_CHARS:
        raise InputError(f"title must be at most {_MAX_TITLE_CHARS} printable characters, not {quote_input(title)}.")
    # Progress events identify a role by its title.
    other_titles = [spec.title for other, spec in ANALYST_REGISTRY.get_entries().items() if other != name]
    if title in (*other_titles, *(role.title for role in ROLES_BY_NAME.values())):
        raise InputError(f"Another role has the title {title!r}.")
    spec = AnalystSpec(title, tuple(dict.fromkeys(feeds)), prompt.strip())
    return ANALYST_REGISTRY.register(name, spec, repr(spec))


def register_data_source(name: str, fetch: FetchItems, *, kind: FactKind = "custom") -> Registration:
    """Add a source of facts to every application of this process, beside the data directory or the vendors.

    Args:
        name: Its label in prompts and reports: up to 30 lowercase letters, digits and underscores.
        fetch: Called as `fetch(ticker, start, end)`, from any thread. It returns dicts with `known_at` (a datetime
            with a time zone, or a date, which is known once it has ended), `title` or `text`, and optionally `url`.
            Items outside (`start`, `end`] are dropped. If it raises, the source is reported as unavailable.
        kind: The feed that its facts join: `custom`, `news`, `post`, `filing` or `insider`.

    Returns:
        The registration, a context manager that removes the source on exit.

    Raises:
        InputError: An argument is invalid, or `name` is in use.
    """
    _check_name(name)
    if not callable(fetch):
        raise InputError(f"fetch must be callable, not {quote_input(fetch)}.")
    if kind not in CHARACTER_BUDGETS:
        raise InputError(f"kind must be one of {', '.join(CHARACTER_BUDGETS)}, not {quote_input(kind)}.")
    source = FunctionSource(name, kind, fetch)
    return FACT_SOURCE_REGISTRY.register(name, lambda _: [source], f"{kind} {_read_code(fetch)}")


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", name):
        raise InputError(
            "name must be a lowercase letter and up to 29 lowercase letters, digits or underscores, "
            f"not {quote_input(name)}."
        )


def _read_code(fetch: FetchItems) -> str:
    try:
        return inspect.getsource(fetch)
    except OSError, TypeError:  # A backtest's fingerprint also covers the facts that the source returns.
        return ""
