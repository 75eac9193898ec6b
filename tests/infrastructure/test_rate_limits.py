import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime

import pytest

from tests.support.server import serve_http
from tests.support.yahoo import serve_yahoo
from tradingagents.data_sources.vendors import create_vendor_sources
from tradingagents.domain.errors import InputError
from tradingagents.infrastructure.rate_limits import RateLimiterRegistry
from tradingagents.infrastructure.redis_connection import RedisConnection
from tradingagents.infrastructure.shared_rate_limit import PARALLEL_TASK_COUNT, SharedRateLimiter
from tradingagents.settings import load_settings


@pytest.fixture
def connection(redis):
    with closing(RedisConnection(redis.url)) as connection:
        yield connection


def measure_delay(limiter):
    """Return the seconds for which `limiter` would block, without blocking."""
    delays = [0]

    def interrupt_sleep(seconds):
        delays.append(seconds)
        raise InterruptedError

    with pytest.MonkeyPatch.context() as patch, suppress(InterruptedError):
        patch.setattr("time.sleep", interrupt_sleep)
        limiter.acquire_permit()
    return delays[-1]


def test_limit_applies_per_host_and_key():
    registry = RateLimiterRegistry()
    clients = [("http://a/x", "key"), ("http://a/y", "key"), ("http://a/x", "other"), ("http://b/x", "key")]
    delays = [measure_delay(registry.get_limiter(url, key, 1 / 1000)) for url, key in clients]
    assert delays == pytest.approx([0, 1000, 0, 0], abs=10)


def test_limit_is_shared_through_redis_and_divided_after_its_loss(connection, redis):
    with PARALLEL_TASK_COUNT.set(2):
        first, second, other = (SharedRateLimiter(connection, name, 1 / 1000) for name in ("sec", "sec", "fred"))
    delays = [measure_delay(limiter) for limiter in (first, second, first, other)]
    assert delays == pytest.approx([0, 1000, 1000, 0], abs=10)
    redis.kill()
    assert [measure_delay(first), measure_delay(first)] == pytest.approx([0, 2000], abs=10)


@pytest.mark.parametrize("uses_redis", [False, True])
def test_concurrent_requests_do_not_exceed_rate(request, uses_redis):
    limiter = SharedRateLimiter(request.getfixturevalue("connection") if uses_redis else None, "vendor", 50)
    start = time.monotonic()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(SharedRateLimiter.acquire_permit, [limiter] * 6))
    assert time.monotonic() - start > 5 * 0.02 - 0.002


def test_redis_receives_no_api_key(connection, redis):
    RateLimiterRegistry(connection).get_limiter("http://a", "secret-key", 1 / 1000).acquire_permit()
    (redis_key,) = redis.client.keys()
    assert b"secret-key" not in redis_key


def test_vendors_use_shared_limit(connection, redis):
    with serve_http(serve_yahoo({})) as url, ExitStack() as exit_stack:
        prices, *_ = create_vendor_sources(load_settings({"vendor_urls": {"yahoo": url}}), exit_stack, connection)
        with pytest.raises(InputError):
            prices.get_prices("ZZZZ", datetime.now(UTC))
    assert redis.client.info("commandstats")["cmdstat_time"]["calls"] == 1
