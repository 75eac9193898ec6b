"""Addresses as cache keys and price lookups use them: without userinfo."""

import re

_USERINFO = re.compile(r"(?<=://)[^/\s]*@")


def strip_userinfo(url: str) -> str:
    """Return `url` without its user and password."""
    return _USERINFO.sub("", url)
