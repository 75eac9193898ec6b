"""A worker closes the resources of an evicted job, but not while a task uses them."""

import pytest

from tradingagents.application import Application
from tradingagents.domain.errors import InputError, TradingAgentsError
from tradingagents.infrastructure.dask.resource_cache import ResourceCache


def is_closed(application):
    try:
        _ = application.ledger
    except TradingAgentsError as error:
        assert str(error) == "The application is closed."
        return True
    return False


def test_closes_least_recently_used_application_on_eviction():
    cache = ResourceCache()
    first, second, first_again, third = (cache.get_entry(job_id).get_or_create(Application) for job_id in "abac")
    assert first_again is first
    assert [is_closed(application) for application in (first, second, third)] == [False, True, False]


def test_defers_close_until_running_task_ends():
    cache = ResourceCache()
    entry = cache.get_entry("a")
    application = entry.get_or_create(Application)
    cache.get_entry("b")
    cache.get_entry("c")
    assert not is_closed(application)
    del entry
    assert is_closed(application)


def test_retries_failed_factory_and_caches_plain_value():
    entry = ResourceCache().get_entry("a")
    with pytest.raises(InputError):
        entry.get_or_create(lambda: Application({"depth": "invalid"}))
    assert [entry.get_or_create(lambda: 1), entry.get_or_create(lambda: 2)] == [1, 1]
