"""The neural layered-memory policy. Call `require_extra` before importing a module that needs PyTorch."""

from importlib.util import find_spec

from tradingagents.domain.errors import InputError

NEURAL = "neural"


def require_extra() -> None:
    """Raise InputError unless the packages of the `neural` extra are installed."""
    if not (find_spec("torch") and find_spec("safetensors")):
        raise InputError("The neural policy needs the `neural` extra. In the checkout, run: pip install '.[neural]'")
