from contextlib import closing

import pytest

from tests.support.server import Response, serve_http
from tradingagents.domain.errors import UnavailableError
from tradingagents.infrastructure import http
from tradingagents.infrastructure.adaptive_rate_limit import AdaptiveRateLimiter


def test_timeout_bounds_whole_vendor_response(monkeypatch):
    monkeypatch.setattr(http, "RESPONSE_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(http, "_MAX_BACKOFF_SECONDS", 0)
    with (
        serve_http(lambda _: Response("x" * 100, seconds_per_byte=0.02)) as url,
        closing(http.VendorClient("Vendor", AdaptiveRateLimiter())) as client,
        pytest.raises(UnavailableError, match=r"Vendor sent no complete response in 0\.1 s"),
    ):
        client.get_json(url)
