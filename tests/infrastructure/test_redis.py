"""Replies, spending caps and account summaries that processes share through Redis."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.support.data import generate_bars, write_prices
from tests.support.servers import wait_until
from tradingagents.api.paper_account import PaperAccount
from tradingagents.domain.errors import BudgetError
from tradingagents.llm.prompt import Prompt
from tradingagents.services import portfolio
from tradingagents.services.doctor import Ready

RESERVE_AND_EXIT = """
import os, sys
from tradingagents.application import Application, Settings
application = Application(Settings.model_validate_json(sys.argv[1]))
context = application.create_context()
context.join_budget(application.redis, sys.argv[2])
with context.budget.reserve_call(application.create_models(context).specs["quick"], "", 1000, context.cancellation):
    os._exit(0)
"""


@pytest.fixture
def redis_settings(settings, model, redis):
    return settings.with_changes(**model.config, redis_url=redis.url)


def request_reply(application, question="Ready?", context=None):
    task = "## Your task\nYou are tested. Reply with these keys:\n- word: any"
    client = application.create_models(context or application.create_context()).get_client("quick")
    return client.request_reply("The test", Prompt(question, task), Ready)


def test_reply_is_requested_once_and_stored_in_each_sqlite_cache(
    redis_settings, model, redis, caplog, open_application
):
    applications = [open_application(redis_settings.with_changes(home=redis_settings.home / name)) for name in "abc"]
    with ThreadPoolExecutor() as pool:
        replies = {answer.reply.word for answer in pool.map(request_reply, applications)}
    assert len(replies) == len(model.requests) == 1

    redis.kill()
    assert request_reply(applications[0], "And now?").usage.cached_calls == 0
    assert request_reply(applications[0], "And later?").usage.cached_calls == 0
    assert caplog.text.count("Redis was lost") == 1
    assert [request_reply(application).usage.cached_calls for application in applications] == [1, 1, 1]


@pytest.mark.parametrize("failure", ["killed", "flushed", "restarted from an older snapshot"])
def test_capped_job_stops_when_counter_is_lost(redis_settings, model, redis, failure, open_application):
    application = open_application(redis_settings.with_changes(max_total_tokens=10**6))
    context = application.create_context()
    context.share_budget(application.redis)
    redis.client.save()
    request_reply(application, context=context)
    if failure == "flushed":
        redis.client.flushall()
    else:
        redis.kill()
    if failure.startswith("restarted"):
        redis.start()
    for _ in range(2):
        with pytest.raises(BudgetError, match="Redis was lost or emptied"):
            request_reply(application, "And now?", context)
    assert len(model.requests) == 1


def test_reservation_of_dead_process_stays_counted(redis_settings, model, open_application):
    settings = redis_settings.with_changes(max_total_tokens=3000, max_tokens=1000)
    application = open_application(settings)
    context = application.create_context()
    budget_name = context.share_budget(application.redis)
    subprocess.run([sys.executable, "-c", RESERVE_AND_EXIT, settings.model_dump_json(), budget_name], check=True)
    with pytest.raises(BudgetError, match="Stopped after 1,512 tokens"):
        request_reply(application, context=context)
    assert not model.requests


def test_threads_share_one_process_name_until_unsubscribe(redis_settings, redis, open_application):
    connection = open_application(redis_settings).redis
    with ThreadPoolExecutor(8) as pool:
        (name,) = set(pool.map(lambda _: connection.get_process_name(), range(8)))
    wait_until(lambda: redis.client.pubsub_channels() == [name.encode()], "one subscription")
    assert connection.is_process_alive(name)
    connection.unsubscribe()
    wait_until(lambda: not connection.is_process_alive(name), "the end of the subscription")
    assert connection.get_process_name() != name


def test_account_summary_is_shared_and_never_stale(settings, redis, data, monkeypatch, open_application):
    redis_settings, now = settings.with_changes(redis_url=redis.url), datetime.now(UTC)
    format_summary = Mock(wraps=portfolio.format_account_summary)
    monkeypatch.setattr(portfolio, "format_account_summary", format_summary)

    def open_account(config):
        return PaperAccount(open_application(config, clock=lambda: now))

    def get_summary(config=redis_settings):
        return open_account(config).summary("2024-03-01")

    Path("holdings.csv").write_text("ticker,shares\nNVDA,10\n")
    open_account(redis_settings).import_holdings("holdings.csv", "2024-02-15")
    summaries = [get_summary()]
    assert (get_summary(), format_summary.call_count) == (summaries[0], 1)
    (key,) = redis.client.keys("*summary*")
    assert 0 < redis.client.ttl(key) <= 60

    open_application(redis_settings).create_account().advance_to(now.replace(2024, 2, 20), "test")
    assert not redis.client.exists(key)
    get_summary()

    # Neither a deposit without redis_url nor a price change invalidates the key.
    open_account(settings).deposit(500)
    summaries.append(get_summary())
    assert summaries[-1] == get_summary(settings)
    bars = generate_bars("NVDA")
    bars.loc["2024-02-28":, ["Open", "High", "Low", "Close", "Adj Close"]] *= 1.1
    write_prices(data, "NVDA", bars)
    summaries.append(get_summary())
    assert len(set(summaries)) == 3
    connected_account = open_account(redis_settings)
    redis.kill()
    assert connected_account.summary("2024-03-01") == get_summary(settings) == summaries[-1]


def test_reports_unreachable_redis_in_one_line_without_password(settings, redis, run):
    redis.kill()
    os.environ["TRADINGAGENTS_REDIS_URL"] = redis.url.replace("//", "//:secret@")
    result = run("analyze", "NVDA", "--date", "2024-02-15", "--provider", "rules")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert "Cannot use Redis" in result.err
    assert "secret" not in result.err
