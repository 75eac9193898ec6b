"""A day's orders, sent to a loopback Alpaca that injects faults, by commands that are killed and rerun."""

import random
import shutil
from collections import Counter
from dataclasses import replace

from tests.soak.crash_points import choose_crash_point
from tests.soak.harness import TICKERS, make_daily_command
from tests.soak.model import find_ticker
from tests.soak.process import SoakError, require
from tests.soak.snapshot import check_ledger, require_equal_snapshots
from tests.support.alpaca import FakeAlpaca
from tests.support.model import build_completion, build_valid_reply
from tests.support.server import Response, serve_http
from tradingagents.services.watchlist import add_to_watchlist

_DAY = "2024-02-05"
_SYNC_COMMAND = ["broker", "sync", "--date", _DAY, "--yes"]
_SUBMIT_COMMAND = ["broker", "submit", "--allow-stale", "--yes"]
_CASH, _HOLDINGS = 60_000, {"NVDA": 100, "AMD": 150}
_PARTLY_FILLED_TICKER, _REJECTED_TICKER = "TSLA", "KO"
_MAX_KILLS_PER_TRIAL = 3
_MAX_RUNS_PER_TRIAL = 40
# A command reads ten times as often as it posts, and stops after three failed attempts of a group of reads.
_READ_FAULT_RATE, _POST_FAULT_RATE = 0.08, 0.5
# The response, and whether the request is processed first.
_FAULTS = {
    "lost response": (Response(b"", headers={"content-length": 100}), True),
    "lost request": (Response(b"", headers={"content-length": 100}), False),
    "504 after processing": (Response({}, 504), True),
    "500": (Response({}, 500), False),
    "429": (Response({}, 429), False),
}


class _FaultyAlpaca:
    """A request handler in front of the FakeAlpaca `alpaca`, which `reset_account` replaces."""

    def __init__(self):
        self.fault_counts = Counter()
        self.reset_account()

    def reset_account(self, seed=None):
        """Start a new account. Faults are injected if there is a `seed`."""
        self.alpaca = FakeAlpaca(_CASH, dict(_HOLDINGS))
        self.alpaca.fill_limits[_PARTLY_FILLED_TICKER] = 1
        self.alpaca.rejections[_REJECTED_TICKER] = "not tradable"
        self._random = None if seed is None else random.Random(seed)

    def __call__(self, request):
        if not request.is_complete:
            return Response({}, 400)
        if not self._random or self._random.random() >= (_POST_FAULT_RATE if request.body else _READ_FAULT_RATE):
            return self.alpaca(request)
        name = self._random.choice(list(_FAULTS))
        self.fault_counts[name] += 1
        response, is_processed = _FAULTS[name]
        if is_processed:
            self.alpaca(request)
        return response


def run_disrupted_submissions(harness):
    """Check that each order on `harness` reaches the broker once and that the ledger agrees. Return the counts."""
    harness.model.script, handler, counts = _reply_by_holding, _FaultyAlpaca(), Counter()
    with serve_http(handler) as url:
        template = _create_template(harness, url)
        home = harness.create_home(template)
        reference = harness.start_command(home, _SUBMIT_COMMAND, broker_url=url).wait()
        require(reference.stdout_records, reference)
        expected = _take_snapshot(harness, home, handler.alpaca, reference)
        statuses = Counter(f"{order['side']} {order['status']}" for order in expected["output"])
        require({"sell filled", "buy partially_filled"} <= statuses.keys(), f"The orders are only {statuses}")
        for _ in range(harness.workload.submission_count):
            home = harness.create_home(template)
            handler.reset_account(harness.random.random())
            process = _submit_until_complete(harness, home, url, reference, counts)
            require_equal_snapshots(_take_snapshot(harness, home, handler.alpaca, process), expected)
            counts.update(trials=1, orders_placed=len(handler.alpaca.orders))
            shutil.rmtree(home)
    return {**counts, "orders_per_run": dict(statuses), "faults": dict(handler.fault_counts)}


def _reply_by_holding(request):
    action, weight = ("SELL", 0) if find_ticker(request) in _HOLDINGS else ("BUY", 0.05)
    return build_completion(build_valid_reply(request, action=action, target_weight=weight, confidence=0.9))


def _create_template(harness, url):
    home = harness.create_home(harness.template_home)
    harness.start_command(home, _SYNC_COMMAND, broker_url=url).require_success()
    with harness.open_application(home) as application:
        add_to_watchlist(application, TICKERS[: harness.workload.ticker_count])
    settings = {"max_turnover": 1, "load_historical_memories": False}
    harness.start_command(home, make_daily_command(_DAY), **settings).require_success()
    return home


def _submit_until_complete(harness, home, url, reference, counts):
    kill_count = harness.random.randint(1, _MAX_KILLS_PER_TRIAL)
    for index in range(_MAX_RUNS_PER_TRIAL):
        # The first kill follows a write, and so is certain unless a fault stops the command earlier.
        has_crash_point = index < kill_count and index % 2 == 0
        crash_point = choose_crash_point(harness.random, reference.write_counts) if has_crash_point else None
        process = harness.start_command(home, _SUBMIT_COMMAND, crash_point=crash_point, broker_url=url)
        if index < kill_count and not has_crash_point:
            process.kill_after(harness.random.uniform(0, reference.elapsed_seconds))
        if process.wait().was_killed:
            counts["killed"] += 1
        elif not process.stdout_records:
            require(process.exit_status == 1 and process.stderr_lines[-1].startswith("Error: Alpaca"), process)
            counts["stopped_by_faults"] += 1
        elif process.stdout_records[0]["notes"]:
            require("broker sync" in process.stdout_records[0]["notes"][-1], process)
            counts["sync_failed"] += 1
        else:
            return process
    raise SoakError(f"The submission did not complete in {_MAX_RUNS_PER_TRIAL} runs. {process}")


def _take_snapshot(harness, home, alpaca, process):
    """Check that the ledger in `home` agrees with `alpaca`, and return both with the output of `process`."""
    # An order's session depends on the wall clock.
    output = [order | {"session": None} for order in process.stdout_records[0]["orders"]]
    require(process.exit_status == any(order["status"] == "rejected" for order in output), process)
    # Alpaca refuses a duplicate id, so the requests are counted and not the orders. A rejection leaves no order to
    # look up, so a request that was rejected is sent again if its response was lost.
    posts = [post for post in alpaca.posts if post[1] != _REJECTED_TICKER]
    require(len(posts) == len(alpaca.orders), f"Alpaca processed {posts} for {len(alpaca.orders)} orders")
    with harness.open_application(home) as application:
        check_ledger(application.settings.account_path)
        state, entries = application.ledger.get_state(), application.ledger.list_entries(["broker_order"])
    balances = {ticker: position.shares for ticker, position in state.positions.items()} | {"cash": state.cash}
    broker_balances = {ticker: shares for ticker, shares in alpaca.shares.items() if shares} | {"cash": alpaca.cash}
    require(balances == broker_balances, f"The ledger has {balances}, and Alpaca {broker_balances}")
    orders = [replace(entry.broker_order, session=None) for entry in entries]
    latest = {order.client_order_id: order for order in orders if order.ticker != _REJECTED_TICKER}
    fills = {name: (order.status, order.filled_shares) for name, order in latest.items()}
    broker_fills = {name: (order["status"], int(order["filled_qty"])) for name, order in alpaca.orders.items()}
    require(fills == broker_fills, f"The ledger has {fills}, and Alpaca {broker_fills}")
    return {
        "posts": posts,
        "broker orders": alpaca.orders,
        "balances": balances,
        "paper orders": state.orders,
        "ledger orders": orders,
        "output": output,
    }
