"""The registry of brokers' APIs."""

from collections.abc import Callable

from tradingagents.brokers.alpaca import AlpacaBroker
from tradingagents.domain.broker import Broker
from tradingagents.domain.errors import InputError
from tradingagents.domain.text import quote_input
from tradingagents.settings import Settings

DEFAULT_BROKER = "alpaca"
BROKER_FACTORIES: dict[str, Callable[[Settings], Broker]] = {"alpaca": AlpacaBroker}


def create_broker(name: str, settings: Settings) -> Broker:
    """Return the broker `name` for `settings`, which the caller closes. Raises InputError if it is not configured."""
    if name not in BROKER_FACTORIES:
        raise InputError(f"There is no broker {quote_input(name)}. There are: {', '.join(BROKER_FACTORIES)}.")
    return BROKER_FACTORIES[name](settings)
