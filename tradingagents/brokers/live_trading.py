"""The rules that separate simulated trading from trading with real money."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from tradingagents.domain.errors import InputError
from tradingagents.settings import Settings
from tradingagents.settings.variables import ENVIRONMENT, get_env_name


def is_loopback_url(url: str) -> bool:
    """Return whether the host of `url` is `localhost` or a loopback IP address. No name is resolved."""
    hostname = urlsplit(url).hostname or ""
    try:
        return ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost"


def is_live_url(url: str, paper_url: str) -> bool:
    """Return whether `url` is neither on the host of `paper_url` nor on loopback."""
    return urlsplit(url).hostname != urlsplit(paper_url).hostname and not is_loopback_url(url)


def check_live_trading(settings: Settings) -> None:
    """Raise InputError unless `config`, the environment or the home's `.env` in `settings` allows live trading."""
    variable, home_file = get_env_name("allow_live_trading"), str(settings.home / ".env")
    source, home_source = (settings.credentials.get_source(name) for name in (variable, get_env_name("home")))
    # A working directory's file could otherwise select a home of its own, and allow live trading there.
    is_home_trusted = home_source is None or home_source.label == ENVIRONMENT
    is_trusted = source is None or source.label == ENVIRONMENT or (source.label == home_file and is_home_trusted)
    if not (settings.allow_live_trading and is_trusted):
        raise InputError(
            "broker_url is not a paper endpoint, so its orders would trade real money. None was sent. To allow that, "
            f"set {variable}=true in the environment or in the home's .env. A working directory's .env cannot allow it."
        )
