"""Redaction of keys and passwords, for errors, tracebacks, model replies and every library's log records."""

import json
import logging
import re
import traceback
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

_MASK = "[hidden]"
_SECRET_PATTERN = re.compile(
    r"(?<=://)[^\s/]*(?=@)"  # userinfo
    r"|\bsk-[\w*.-]{6,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?:(?<=[?&]apikey=)|(?<=[?&]api_key=))[^\s&\"']+"
)
# A short secret can equal an ordinary word, so the wider its scope, the longer it must be to be replaced.
_MIN_LENGTH_IN_CLIENT_ERROR = 3
_MIN_REGISTERED_LENGTH = 8
_MIN_LENGTH_IN_REPLY = 12

_registered_secrets: set[str] = set()


def extract_url_secrets(url: str) -> set[str]:
    """Return the password of `url`, its HTTP Basic token and its query values; none if `url` cannot be parsed."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return set()
    secrets = {value for _, value in parse_qsl(parts.query)}
    if encoded := parts.password or parts.username:
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        secrets |= {encoded, unquote(encoded), b64encode(login.encode(errors="replace")).decode()}
    return secrets


def register_secrets(secrets: Iterable[str]) -> None:
    """Make `redact` replace `secrets` for the rest of the process, also where no settings are in scope."""
    _registered_secrets.update({secret for secret in secrets if len(secret) >= _MIN_REGISTERED_LENGTH})


def redact_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Return `text` without registered secrets, URL userinfo and key-shaped tokens.

    Args:
        text: An error message, a traceback or a log message. Redact it before truncating it.
        secrets: The secrets of the client that produced `text`, which are replaced even if they are short.
    """
    text = _replace_secrets(text, {*secrets, *_registered_secrets.copy()}, _MIN_LENGTH_IN_CLIENT_ERROR)
    return _SECRET_PATTERN.sub(_MASK, text)


def redact_reply(text: str, secrets: Iterable[str]) -> str:
    """Return a model's reply `text` without those `secrets` that are too long to be ordinary words."""
    return _replace_secrets(text, secrets, _MIN_LENGTH_IN_REPLY)


def format_traceback(error: BaseException) -> str:
    """Return the redacted traceback of `error`, with its chained causes and notes."""
    return redact_text("".join(traceback.format_exception(error))).rstrip("\n")


def _replace_secrets(text: str, secrets: Iterable[str], min_length: int) -> str:
    encodings = {
        encoding
        for secret in secrets
        if len(secret) >= min_length
        for encoding in (secret, quote(secret, safe="", errors="replace"), repr(secret)[1:-1], json.dumps(secret)[1:-1])
    }
    for encoding in sorted(encodings, key=len, reverse=True):
        text = text.replace(encoding, _MASK)
    return text


def _install_log_redaction() -> None:
    # A record factory, because a filter covers only one logger or handler. Records without a secret are unchanged.
    create_record = logging.getLogRecordFactory()

    def create_redacted_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = create_record(*args, **kwargs)
        with suppress(Exception):  # the handler reports arguments that do not match the format string
            message = record.getMessage()
            if (redacted := redact_text(message)) != message:
                record.msg, record.args = redacted, ()
        error = record.exc_info[1] if isinstance(record.exc_info, tuple) else None
        if error is not None and _MASK in (redacted := format_traceback(error)):
            record.exc_info, record.exc_text = None, redacted
        return record

    logging.setLogRecordFactory(create_redacted_record)


_install_log_redaction()
