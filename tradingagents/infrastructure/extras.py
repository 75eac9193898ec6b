"""The check for the optional dependencies of the `scale` extra."""

from importlib.util import find_spec

from tradingagents.domain.errors import InputError


def require_extra(module_name: str, feature: str) -> None:
    """Raise InputError, naming `feature` and the install command, if `module_name` is not installed."""
    if find_spec(module_name) is None:
        raise InputError(f'{feature} needs an extra: pip install ".[scale]"')
