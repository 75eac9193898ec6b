"""Today, Analyse, Runs and a job's page, in Chromium against the real server."""

import threading

import pytest

from tradingagents.services.analysis import analyze_tickers

UNTRUSTED_TEXT = '<img class="injected" src="x">{{ 7*7 }}'


@pytest.fixture
def server_config(model):
    return model.config


def analyze_on(server, *days):
    application = server.state.application
    return [analyze_tickers(application, application.create_context(), "NVDA", day).records[0] for day in days]


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_today_edits_the_watchlist_runs_the_brief_and_saves_the_schedule(page, server):
    page.goto("/")
    page.get_by_label("Add tickers").fill(UNTRUSTED_TEXT)
    click_button(page, "Add")
    page.get_by_role("alert").wait_for()
    assert page.get_by_label("Add tickers").input_value() == UNTRUSTED_TEXT
    assert page.locator(".injected").count() == 0
    page.get_by_label("Add tickers").fill("nvda, amd")
    click_button(page, "Add")
    click_button(page, "Remove AMD")
    page.get_by_role("heading", name="Watchlist 1").wait_for()

    page.get_by_label("Date").fill("2024-02-15")
    click_button(page, "Run now")
    page.get_by_role("heading", name="Thursday 2024-02-15").wait_for()
    assert page.locator("#views a").get_attribute("href").startswith("/runs/NVDA-2024-02-15-")

    page.get_by_text("Change the schedule").click()
    page.get_by_label("Run on trading days").check()
    page.get_by_label("Time", exact=True).fill("07:15")
    page.get_by_label("Time zone").fill("Mars/Base")
    click_button(page, "Save the schedule")
    page.get_by_text("is not an IANA time zone").wait_for()
    page.get_by_label("Time zone").fill("Europe/Paris")
    click_button(page, "Save the schedule")
    page.get_by_text("Next run").wait_for()
    schedule = server.state.jobs.get_schedule()
    assert (schedule.is_enabled, schedule.time, schedule.time_zone) == (True, "07:15", "Europe/Paris")


def test_analysis_shows_its_cost_then_each_role_then_the_report(page, model):
    permits = threading.Semaphore(0)
    model.script = lambda request: permits.acquire(timeout=60) and None
    page.goto("/analyse")
    page.get_by_label("Tickers").fill("NVDA, ZZZZ")
    page.get_by_label("Date").fill("2024-02-15")
    page.get_by_role("radio", name="Quick").check()
    page.reload()
    page.get_by_text("10 model calls for 2 tickers").wait_for()
    click_button(page, "Start the analysis")
    assert "ZZZZ" in page.get_by_role("alert").inner_text()
    page.get_by_label("Tickers").fill("NVDA")
    click_button(page, "Start the analysis")

    page.locator(".turn .spinner").first.wait_for()
    assert page.locator(".turn .stance").count() == 0
    permits.release(2)
    page.locator(".turn.bull .stance").wait_for()
    permits.release(10)
    page.get_by_role("link", name="Open the report").click()
    page.get_by_text("As of 2024-02-15").wait_for()
    assert len(model.requests) == 5


def test_cancel_stops_the_job_and_offers_the_same_form(page, model):
    released = threading.Event()
    model.script = lambda request: released.wait(60) and None
    page.goto("/analyse?tickers=AMD&date=2024-02-15&depth=quick")
    click_button(page, "Start the analysis")
    page.locator(".turn .spinner").first.wait_for()
    click_button(page, "Cancel")
    page.get_by_role("link", name="Edit and retry").click()
    released.set()
    page.locator("aside .badge-cancelled").wait_for()
    assert page.get_by_label("Tickers").input_value() == "AMD"
    assert len(model.requests) <= 2


def test_runs_are_filtered_compared_charted_and_questioned(page, server):
    _, record = analyze_on(server, "2024-02-13", "2024-02-15")
    page.goto("/runs")
    page.get_by_label("From").fill("2024-02-14")
    click_button(page, "Filter")
    page.get_by_text("1 matching analysis").wait_for()
    page.get_by_role("link", name="NVDA 2024-02-15").click()
    page.get_by_role("heading", name="What changed since 2024-02-13").wait_for()
    changes = page.locator("#changes").text_content()
    assert "NVDA upgraded just before the bell" in changes
    assert "NVDA wins a large order" not in changes

    page.wait_for_load_state()
    chart, bars = page.locator("#range .chart"), record.briefing.market.bars
    chart.press("Home")
    assert chart.get_by_role("status").inner_text() == f"{bars[0].day}\nClose {bars[0].close:.2f}"
    chart.locator(".hover-column").nth(20).hover(force=True)
    assert chart.get_by_role("status").inner_text().startswith(str(bars[20].day))

    page.get_by_label("Your question").fill(UNTRUSTED_TEXT)
    page.reload()
    click_button(page, "Ask")
    assert page.locator(".answer .question").inner_text() == UNTRUSTED_TEXT
    assert "cost unknown" in page.locator(".answer").inner_text()
    assert page.locator(".injected").count() == 0


def test_only_a_user_without_model_and_data_is_redirected_to_welcome(start_server, open_client):
    client = open_client(start_server())
    assert client.get("/", follow_redirects=False).headers["location"] == "/welcome"
    assert "The setup is incomplete" in client.get("/analyse").text
    assert "No model is set up" in client.post("/watchlist", data={"tickers": "KO"}).text


def test_unknown_addresses_and_bad_filters_are_client_errors(client):
    expected = {"/runs/missing": 404, "/jobs/missing": 404, "/?date=2020-01-02": 404, "/runs?start=x": 400}
    expected |= {"/runs?page=99": 200, "/jobs": 200}
    assert {url: client.get(url).status_code for url in expected} == expected
