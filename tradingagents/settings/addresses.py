"""Validation of server addresses. No error quotes the address, which can contain a password."""

import re
from urllib.parse import urlsplit

_HOSTNAME = re.compile(r"[\w.-]+|[0-9a-f:.]+(%\w+)?")
_MALFORMED_MESSAGE = (
    "it is not a well-formed URL. "
    "In a password, percent-encode special characters: # as %23, / as %2F, ? as %3F, [ as %5B, ] as %5D"
)
_OLLAMA_PORT = 11434


def validate_http_url(url: str) -> str:
    """Return the HTTP or HTTPS `url` without trailing slashes, or raise ValueError."""
    return _validate_url(url, ("http", "https")).rstrip("/")


def validate_redis_url(url: str) -> str:
    """Return the Redis `url`, or raise ValueError."""
    return _validate_url(url, ("redis", "rediss", "unix"))


def validate_scheduler_address(address: str) -> str:
    """Return the Dask scheduler's `address`, whose scheme is optional, or raise ValueError."""
    if "@" in address or "?" in address:
        raise ValueError("a scheduler address takes no user, password or query")
    if address:
        _validate_url(address if "://" in address else f"tcp://{address}", ("tcp", "tls", "ws", "wss", "ucx", "inproc"))
    return address


def expand_ollama_host(host: str) -> str:
    """Return the URL for `host`, a value of OLLAMA_HOST, in which the scheme, hostname and port are optional."""
    if "://" in host:
        return host
    authority, slash, path = host.partition("/")
    port = "" if re.search(r":\d+$", authority) else f":{_OLLAMA_PORT}"
    return f"http://{'127.0.0.1' if authority.startswith(':') else ''}{authority}{port}{slash}{path}"


def _validate_url(url: str, schemes: tuple[str, ...]) -> str:
    prefixes = tuple(f"{scheme}://" for scheme in schemes)
    if not url.startswith(prefixes):
        raise ValueError(f"it must begin with {' or '.join(prefixes)}")
    if not _is_well_formed(url):
        raise ValueError(_MALFORMED_MESSAGE)
    return url


def _is_well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        hostname, port = parts.hostname or "", parts.port
        hostname.encode("idna")
    except ValueError:
        return False
    return (
        url.isprintable()
        and not re.search(r"[ #\\]", url)
        # An unescaped / or ? ends the authority early, and the start of the password is parsed as the host.
        and "@" not in parts.path + parts.query
        and not re.search(r"[\[\]]", parts.netloc.rpartition("@")[0])
        and port != 0
        and bool(parts.path if parts.scheme == "unix" else _HOSTNAME.fullmatch(hostname or _get_default_host(url)))
    )


def _get_default_host(url: str) -> str:
    return "localhost" if url.startswith("redis") else ""
