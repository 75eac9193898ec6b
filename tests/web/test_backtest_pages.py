import pytest

from tradingagents.services.backtest import BacktestJob, BacktestRequest
from tradingagents.services.backtest_history import compare_backtests

PERIOD = {"start": "2024-02-01", "end": "2024-02-15"}


def save_backtest(server, ticker, end=PERIOD["end"]):
    application = server.state.application
    request = BacktestRequest([ticker], PERIOD["start"], end, ["buy-and-hold"])
    return BacktestJob(application, application.create_context(), request).run_policies().record


def test_estimate_start_and_compare(page, server):
    save_backtest(server, "AMD")
    page.goto("/backtests/new")
    page.get_by_label("Tickers").fill("NVDA")
    page.get_by_label("From").fill(PERIOD["start"])
    page.get_by_label("To", exact=True).fill(PERIOD["end"])
    page.get_by_label("desk", exact=True).uncheck()
    page.get_by_label("sma").check()
    page.get_by_role("button", name="Estimate the cost").click()
    page.get_by_text("$0.00").wait_for()
    assert server.state.jobs.list_jobs() == []
    page.get_by_role("button", name="Start this backtest").click()
    page.get_by_text("succeeded").first.wait_for()

    page.goto("/backtests")
    page.get_by_role("link", name="NVDA").click()
    page.get_by_role("heading", name="buy-and-hold on NVDA").wait_for()
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("Select AMD").check()
    page.get_by_role("button", name="Compare").click()
    table = page.get_by_label("Performance")
    table.wait_for()
    assert table.get_by_role("rowheader").all_inner_texts() == ["A: buy-and-hold", "A: sma", "B: buy-and-hold"]


def test_estimate_calls_no_model(data, model, start_server, open_client):
    client = open_client(start_server(model.config))
    response = client.get("/backtests/new", params={"tickers": "NVDA", "policy": "desk", "every": "5", **PERIOD})
    assert "Start this backtest" in response.text
    assert '<dt>Model calls</dt><dd><b class="">0<' not in response.text
    assert model.requests == []


@pytest.mark.parametrize("changes", [{"policy": "os:getcwd"}, {"every": "0"}, {"max_cost_usd": "nan"}, {"end": "x"}])
def test_invalid_form_keeps_its_values(client, server, changes):
    response = client.post("/backtests/new", data={"tickers": "NVDA", "policy": "sma", **PERIOD} | changes)
    assert (response.status_code, server.state.jobs.list_jobs()) == (400, [])
    assert 'value="NVDA"' in response.text


def test_saved_backtests(client, server):
    first, second = save_backtest(server, "AMD"), save_backtest(server, "AMD", end="2024-02-20")
    verdicts = [item.verdict for item in compare_backtests(server.state.application, first.id, first.id).differences]
    assert verdicts == ["identical", "identical"]
    assert "The periods differ" in client.get("/backtests/compare", params={"id": [first.id, second.id]}).text
    assert client.get("/backtests/compare", params={"id": first.id}).status_code == 400
    assert client.get(f"/backtests/{first.id}/equity.csv").text.splitlines()[0].endswith("date,buy-and-hold,SPY")
    assert "Every fill" in client.get(f"/backtests/{first.id}/report.html").text
    assert client.get(f"/backtests/{first.id}/other.txt").status_code == 404
    assert client.get("/backtests/unknown").status_code == 404

    (server.state.application.settings.results_path / first.id / "backtest.json").write_text("{")
    listing = client.get("/backtests").text
    assert f"{first.id} is unreadable" in listing
    assert f'href="/backtests/{second.id}"' in listing
