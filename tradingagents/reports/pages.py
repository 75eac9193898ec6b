"""Render HTML templates. Values are escaped, and the Content Security Policy blocks requests and scripts."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tradingagents import __version__
from tradingagents.domain.text import format_change, format_price, strip_control_chars, truncate_text
from tradingagents.reports import formatting

_HTTP_URL = re.compile(r"https?://[^\s/\\]\S*", re.IGNORECASE)
_PATH_SETTING_SUFFIXES = ("home", "_dir", "_file")


def render_template(template_name: str, **values: object) -> str:
    """Return the HTML of the template file `template_name`, rendered with the variables `values`."""
    return REPORT_ENVIRONMENT.get_template(template_name).render(values)


def format_public_settings(settings: dict[str, Any]) -> dict[str, str]:
    """Return `settings` as text, omitting None values, empty mappings and local paths, because reports are shared."""
    return {
        key: _format_setting(value)
        for key, value in settings.items()
        if value not in (None, {}) and not key.endswith(_PATH_SETTING_SUFFIXES)
    }


def _format_setting(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key} ({_format_setting(part)})" if isinstance(part, dict) else f"{key} {part}"
            for key, part in value.items()
            if part is not None
        )
    if isinstance(value, list | tuple):
        return ("\n" if any(isinstance(item, dict) for item in value) else ", ").join(map(_format_setting, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _sanitize_value(value: object) -> object:
    return strip_control_chars(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tradingagents.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_sanitize_value,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a command renders a template once, so optimisation costs more than it saves
    )
    stylesheet = files("tradingagents.reports").joinpath("templates/page.css").read_text(encoding="utf-8")
    environment.globals.update(
        style=Markup(stylesheet),
        style_hash=base64.b64encode(hashlib.sha256(stylesheet.encode()).digest()).decode(),
        version=__version__,
        formatting=formatting,
    )
    environment.filters.update(
        price=format_price, change=format_change, truncate_text=truncate_text, format_with=format
    )
    environment.tests["http_url"] = _HTTP_URL.fullmatch
    return environment


REPORT_ENVIRONMENT = _create_environment()
