"""A warm server: an analysis against the slow model, then every route while three jobs wait for the model."""

import re
from pathlib import Path
from statistics import median

from benchmarks.homes import POSITION_COUNT, copy_server_home
from benchmarks.http_client import RouteTimer
from benchmarks.inputs import ANALYSIS_DAY, PERIOD_END, SCREEN_CONDITION, write_holdings
from benchmarks.model import serve_model
from benchmarks.report import MeasurementError, check_coverage, format_milliseconds, print_table, record_failure
from benchmarks.server import TOKEN, start_server
from benchmarks.timing import time_call

TARGET_SECONDS = 0.2
TARGET_MODEL_RATIO = 1.1

# The output language of the waiting jobs, by which the model recognises their requests.
_BLOCKED_LANGUAGE = "Esperanto"
_QUESTION = "What is the main risk?"


class Scenario:
    """The requests of the suite, sent through `timer` to a server on `home` that uses `model`."""

    def __init__(self, timer, inputs, home, model):
        self.timer, self.inputs, self.model = timer, inputs, model
        self.ticker = inputs.tickers[0]
        self.period = {"start": inputs.sizes.backtest_start, "end": PERIOD_END}
        self.holdings = write_holdings(home, inputs.tickers[:POSITION_COUNT]).read_bytes()
        self.model_form = {
            "provider": model.config["llm_provider"],
            "model": model.config["deep_think_llm"],
            "quick_model": model.config["quick_think_llm"],
            "url": model.config["backend_url"],
        }
        self.job_id = self.run_id = None
        self.backtest_ids = []

    def run_analysis(self, ticker):
        """Analyse `ticker` with uncached replies, and keep the ids of its job and its run."""
        job = self.timer.run_job("/api/analyses", {"tickers": [ticker], "date": ANALYSIS_DAY, "fresh": True})
        self.job_id, self.run_id = job["job_id"], job["result"][0]["run_id"]

    def measure_warm_analysis(self):
        """Print the median time of an analysis of a new ticker after a first one, and its ratio to the model's."""
        sizes, samples = self.inputs.sizes, []
        self.run_analysis(self.ticker)
        self.model.latency_seconds = sizes.model_seconds
        for ticker in self.inputs.tickers[1 : 1 + min(sizes.repeat_count, 3)]:
            self.model.reset_calls()
            seconds, _ = time_call(self.run_analysis, ticker)
            samples.append((seconds, seconds / self.model.get_sequential_seconds()))
        seconds, ratio = map(median, zip(*samples, strict=True))
        print(
            f"A warm analysis at {sizes.model_seconds:g} s a call, median of {len(samples)}: {seconds:.2f} s, "
            f"{ratio:.2f}x the model's time (target {TARGET_MODEL_RATIO}x).\n",
            flush=True,
        )

    def start_waiting_jobs(self):
        """Return the ids of three new analyses whose model calls are blocked."""
        body = {"date": ANALYSIS_DAY, "output_language": _BLOCKED_LANGUAGE}
        return [self.timer.submit_job("/api/analyses", body | {"tickers": [item]}) for item in self.inputs.tickers[:3]]

    def create_results(self):
        """Create an answer, a daily brief and two backtests for the pages to show."""
        self.timer.run_job("/api/ask", {"run_id": self.run_id, "question": _QUESTION})
        self.timer.run_job("/api/daily", {"date": ANALYSIS_DAY})
        for policy in ("sma", "buy-and-hold"):
            body = self.period | {"tickers": self.inputs.tickers[:3], "policies": [policy]}
            self.backtest_ids.append(Path(self.timer.run_job("/api/backtests", body)["result"]["report"]).parent.name)

    def list_read_paths(self):
        """Return the path and the query of each GET request that needs no earlier request."""
        ticker, job_id, run_id, day = self.ticker, self.job_id, self.run_id, ANALYSIS_DAY
        search, screen = "role=bear&text=oversold", f"date={day}&where={SCREEN_CONDITION}"
        backtest_form = f"tickers={ticker}&start={self.period['start']}&end={PERIOD_END}&policy=desk"
        return [
            *("/openapi.json", "/static/app.css", "/api/schedule", "/api/watchlist", "/api/scorecard"),
            *("/api/jobs", f"/api/jobs/{job_id}", f"/api/jobs/{job_id}/events"),
            *("/api/runs", f"/api/runs/{run_id}", f"/api/runs/{run_id}/answers"),
            *(f"/api/forecast?ticker={ticker}&date={day}", "/api/lessons"),
            *("/api/memory", f"/api/memory/search?{search}", f"/api/screen?{screen}", "/api/screen/fields"),
            *("/api/portfolio", "/api/portfolio/risk", f"/api/portfolio/risk?what_if={ticker}=0.1"),
            *("/", "/analyse", "/jobs", f"/jobs/{job_id}", "/screen", f"/screen?{screen}", "/settings"),
            *("/runs", f"/runs?ticker={ticker}", f"/runs/{run_id}", f"/runs/{run_id}/report.html"),
            *("/memory", "/memory/lessons", f"/memory/search?{search}", "/memory/scorecard"),
            *("/portfolio", "/portfolio/risk", "/portfolio/journal", "/portfolio/journal?like=rally"),
            *("/portfolio/import", "/welcome", "/welcome/model", "/welcome/holdings"),
            *("/backtests", "/backtests/new", f"/backtests/new?{backtest_form}"),
        ]

    def read_backtests(self):
        """Request the pages of the saved backtests."""
        first, second = self.backtest_ids
        for path in (first, f"{first}/report.html", f"compare?id={first}&id={second}"):
            self.timer.send_request("GET", f"/backtests/{path}")

    def edit_watchlist(self):
        """Add and remove a ticker, through the API and through the page."""
        send_request = self.timer.send_request
        send_request("POST", "/api/watchlist", json={"tickers": [self.ticker]})
        send_request("DELETE", f"/api/watchlist/{self.ticker}")
        send_request("POST", "/watchlist", data={"tickers": self.ticker})
        send_request("POST", "/watchlist/remove", data={"ticker": self.ticker})

    def edit_schedule(self):
        """Change the time of the schedule, which stays disabled."""
        self.timer.send_request("PATCH", "/api/schedule", json={"time": "07:30"})
        self.timer.send_request("POST", "/schedule", data={"time": "08:00"})

    def edit_advice(self):
        """Add, list and remove advice."""
        send_request = self.timer.send_request
        form = {"role": "trader", "situation": "earnings soon", "advice": "Halve the size"}
        send_request("POST", "/memory/advice", data=form)
        advice_id = _find_field_value(send_request("GET", "/memory/advice"), "id")
        send_request("POST", "/memory/advice/remove", data={"id": advice_id})

    def edit_account(self):
        """Deposit cash, import one upload and discard another."""
        send_request, files = self.timer.send_request, {"file": ("holdings.csv", self.holdings)}
        send_request("POST", "/portfolio", data={"amount": "100", "direction": "deposit"})
        preview_path = send_request("POST", "/portfolio/import", files=files).headers["location"]
        digest = _find_field_value(send_request("GET", preview_path), "digest")
        send_request("POST", preview_path, data={"digest": digest})
        preview_path = send_request("POST", "/welcome/holdings", files=files).headers["location"]
        send_request("POST", f"{preview_path}/discard")

    def submit_api_jobs(self):
        """Submit and cancel a job of each kind through the API."""
        tickers = {"tickers": [self.ticker]}
        for path, body in {
            "/api/analyses": tickers | {"date": ANALYSIS_DAY},
            "/api/daily": {"date": ANALYSIS_DAY},
            "/api/backtests": tickers | self.period | {"policies": ["sma"]},
            "/api/memory/builds": tickers | self.period,
            "/api/memory/scores": tickers | self.period,
            "/api/ask": {"run_id": self.run_id, "question": _QUESTION},
        }.items():
            job_id = self.timer.submit_job(path, body)
            self.timer.send_request("DELETE", f"/api/jobs/{job_id}")
            self.timer.wait_for_job(job_id)

    def submit_form_jobs(self):
        """Submit and cancel a job of each kind through the pages."""
        tickers = {"tickers": self.ticker}
        for path, form in {
            "/analyse": tickers | {"date": ANALYSIS_DAY},
            "/daily": {"date": ANALYSIS_DAY},
            "/backtests/new": tickers | self.period | {"policy": "sma"},
            "/memory": tickers | self.period,
            f"/runs/{self.run_id}/questions": {"question": _QUESTION},
        }.items():
            self.timer.send_request("POST", path, data=form)
            job_id = self.timer.client.get("/api/jobs?limit=1").json()[0]["job_id"]
            self.timer.send_request("POST", f"/jobs/{job_id}/cancel")
            self.timer.wait_for_job(job_id)

    def run_connection_test(self):
        """Run `doctor` from the settings page."""
        self.timer.send_request("POST", "/settings/test")

    def edit_settings(self):
        """Save the loopback model with a key, and remove the key. Each request restarts the waiting jobs."""
        send_request = self.timer.send_request
        send_request("POST", "/settings", data=self.model_form | {"key": "benchmark-model-key"})
        send_request("POST", "/settings/keys/remove", data={"name": "OPENAI_COMPATIBLE_API_KEY"})
        send_request("POST", "/welcome/model", data=self.model_form)

    def open_sample(self):
        """Switch to the sample, which builds its memory, and back."""
        self.timer.send_request("POST", "/welcome")
        self.timer.send_request("POST", "/welcome/finish")

    def sign_in(self):
        """Submit the sign-in form, which the middleware serves."""
        self.timer.send_request("POST", "/sign-in", data={"token": TOKEN})

    def measure_routes(self):
        """Send every request once, and then `repeat_count` times more."""
        request_count = 1 + self.inputs.sizes.repeat_count
        with record_failure("create_results"):
            self.create_results()
        for path in self.list_read_paths():
            with record_failure(f"GET {path}"):
                for _ in range(request_count):
                    self.timer.send_request("GET", path)
        # The settings come late, since saving them discards the server's caches.
        for step in (
            *(self.read_backtests, self.edit_watchlist, self.edit_schedule, self.edit_advice, self.edit_account),
            *(self.submit_api_jobs, self.submit_form_jobs, self.run_connection_test),
            *(self.edit_settings, self.open_sample, self.sign_in),
        ):
            with record_failure(step.__name__):
                for _ in range(request_count):
                    step()


def _find_field_value(response, name):
    if not (match := re.search(rf'name="{name}" value="([^"]+)"', response.text)):
        raise MeasurementError(f"{response.url.path} has no form field {name!r}")
    return match[1]


def print_routes(timer, is_verbose):
    """Print the slowest ten requests of `timer`, or all if `is_verbose`, and a summary."""
    rows = sorted(timer.summarize_samples().items(), key=lambda row: -(row[1][1] or row[1][0]))
    print_table(
        ("Request", "First", "Median of later ones"),
        [(f"`{label}`", *map(format_milliseconds, seconds)) for label, seconds in rows[: None if is_verbose else 10]],
    )
    first_seconds, later_seconds = [first for _, (first, _) in rows], [later for _, (_, later) in rows if later]
    print(
        f"{len(rows)} requests to {len(timer.measured_routes)} routes. "
        f"The median is {format_milliseconds(median(later_seconds))}. "
        f"Over the target of {format_milliseconds(TARGET_SECONDS)}: "
        f"{sum(seconds > TARGET_SECONDS for seconds in later_seconds)} medians, "
        f"and {sum(seconds > TARGET_SECONDS for seconds in first_seconds)} first requests.\n",
        flush=True,
    )


def run_suite(checkout, options):
    """Print the timings of a server of `checkout`. Raises MeasurementError if a route is not covered."""
    with (
        copy_server_home(checkout) as home,
        serve_model() as model,
        start_server(checkout, home, llm_timeout=3600, **model.config) as server,
    ):
        timer = RouteTimer(server.client, home)
        scenario = Scenario(timer, checkout.inputs, home, model)
        with record_failure("The warm analysis"):
            scenario.measure_warm_analysis()
        model.latency_seconds = 0
        with model.block_requests(_BLOCKED_LANGUAGE):
            job_ids = scenario.start_waiting_jobs()
            scenario.measure_routes()
            print_routes(timer, options.verbose)
            check_coverage("routes", timer.route_patterns, timer.measured_routes)
            statuses = [timer.get_job(job_id)["status"] for job_id in job_ids]
            if set(statuses) != {"running"}:
                raise MeasurementError(f"The waiting jobs must still be running, but they are {statuses}")
