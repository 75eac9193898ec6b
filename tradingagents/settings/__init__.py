"""Configuration and keys: frozen objects, loaded from arguments, the environment and `.env` files."""

from tradingagents.settings.credentials import Credentials
from tradingagents.settings.loading import Config, load_settings
from tradingagents.settings.options import RunOptions
from tradingagents.settings.schema import ANALYSTS, Analyst, Settings, Stage
from tradingagents.settings.variables import PREFIX, get_env_name

__all__ = [
    "ANALYSTS",
    "PREFIX",
    "Analyst",
    "Config",
    "Credentials",
    "RunOptions",
    "Settings",
    "Stage",
    "get_env_name",
    "load_settings",
]
