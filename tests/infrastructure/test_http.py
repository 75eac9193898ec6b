import time
from contextlib import closing

import pytest

from tests.support.server import Response, serve_http
from tests.support.vendors import sleep_durations  # noqa: F401
from tradingagents.domain.errors import JobCancelledError, UnavailableError
from tradingagents.infrastructure.cancellation import CancellationToken
from tradingagents.infrastructure.http import PermanentError, QuotaError, VendorClient
from tradingagents.infrastructure.shared_rate_limit import SharedRateLimiter

pytestmark = pytest.mark.usefixtures("sleep_durations")


@pytest.fixture
def client():
    with closing(VendorClient("Vendor", SharedRateLimiter(None, "vendor", 1000))) as client:
        yield client


@pytest.mark.parametrize(("status", "retry_after", "expected_seconds"), [(429, 7, 7), (429, 65, 65), (500, 9999, 30)])
def test_waits_for_retry_after(client, sleep_durations, status, retry_after, expected_seconds):  # noqa: F811
    responses = [Response({}, status, {"retry-after": retry_after}), Response({"a": 1})]
    with serve_http(lambda _: responses.pop(0)) as url:
        assert client.get_json(url) == {"a": 1}
    assert sum(sleep_durations) == pytest.approx(expected_seconds)


@pytest.mark.parametrize("status", [429, 403])
def test_outlasts_rate_limit_of_20_seconds(sleep_durations, status):  # noqa: F811
    with (
        serve_http(lambda _: Response({}, status if sum(sleep_durations) < 20 else 200)) as url,
        closing(VendorClient("V", SharedRateLimiter(None, "v", 1000), throttle_statuses=(403,))) as client,
    ):
        assert client.get_json(url) == {}
    assert sum(sleep_durations) == pytest.approx(1 + 2 + 4 + 8 + 16)


def test_endless_rate_limit_is_waited_for_once(client, sleep_durations):  # noqa: F811
    with serve_http(lambda _: Response({}, 429)) as url:
        for _ in range(10):
            with pytest.raises(UnavailableError, match="Vendor answered 429"):
                client.get_response(url)
    assert 150 < sum(sleep_durations) < 180


def test_spent_quota_is_not_requested_again(client):
    def reject_body(body):
        raise QuotaError("the daily quota is spent")

    requests = []
    with serve_http(lambda request: requests.append(request) or Response({})) as url:
        for _ in range(2):
            with pytest.raises(UnavailableError, match="daily quota"):
                client.get_json(url, validate_body=reject_body)
    assert len(requests) == 1


def test_cancellation_ends_rate_limit_wait(client, sleep_durations):  # noqa: F811
    token = CancellationToken()
    with (
        serve_http(lambda _: token.cancel() or Response({}, 429, {"retry-after": 100})) as url,
        token.activate(),
        pytest.raises(JobCancelledError),
    ):
        client.get_response(url)
    assert sleep_durations == []


def test_does_not_retry_permanent_error(client):
    responses = [Response({}, 404), Response({})]
    with serve_http(lambda _: responses.pop(0)) as url, pytest.raises(PermanentError, match="Vendor answered 404"):
        client.get_response(url)
    assert len(responses) == 1


def test_non_json_body_is_unavailable(client):
    with serve_http(lambda _: Response(b"<html>")) as url, pytest.raises(UnavailableError, match="JSON"):
        client.get_json(url)


def test_circuit_opens_after_five_requests_and_closes_after_a_minute(client):
    requests = []
    with serve_http(
        lambda request: requests.append(request) or Response({}, 503 if len(requests) <= 5 else 200)
    ) as url:
        for _ in range(20):
            with pytest.raises(UnavailableError, match="Vendor answered 503"):
                client.get_response(url)
        assert len(requests) == 5
        time.sleep(61)
        assert client.get_json(url) == {}


def test_rate_limits_every_request(sleep_durations):  # noqa: F811
    with (
        serve_http(lambda _: Response({})) as url,
        closing(VendorClient("V", SharedRateLimiter(None, "v", 2))) as client,
    ):
        for _ in range(3):
            client.get_response(url)
    assert sleep_durations == [0.5, 0.5]


def test_closed_client_sends_no_request(client):
    requests = []
    client.close()
    with serve_http(requests.append) as url, pytest.raises(UnavailableError, match="closed"):
        client.get_response(url)
    assert requests == []
