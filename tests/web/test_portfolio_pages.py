import re

import pytest

from tests.support.data import generate_bars, write_earnings
from tests.support.model import build_completion, build_valid_reply
from tradingagents.jobs.requests import AnalysisRequest
from tradingagents.services.equity_curve import EquityCurveService
from tradingagents.services.portfolio import PortfolioService

HOLDINGS = b"Symbol,Quantity,Market Value\nNVDA,10,1000\nAMD,20,2000\n"


def get_account(server):
    return PortfolioService(server.state.application).get_snapshot().state


def upload_file(client, content=HOLDINGS, name="positions.csv"):
    return client.post("/portfolio/import", files={"file": (name, content)})


def save_preview(client, preview, **fields):
    digest = re.findall(r'name="digest" value="(\w+)"', preview.text)[0]
    return client.post(preview.url.path, data={"digest": digest, **fields})


def test_import_cash_risk_and_journal(page, server):
    page.goto("/portfolio")
    page.get_by_role("link", name="Import holdings").click()
    page.get_by_label("Positions file").set_input_files({"name": "ira.csv", "mimeType": "text/csv", "buffer": HOLDINGS})
    page.get_by_role("button", name="Read the file").click()
    page.wait_for_url("**/import/*")
    page.reload()
    assert re.search(r"NVDA\s+shares\s+none\s+10", page.get_by_label("Changes").inner_text())
    assert get_account(server).positions == {}
    page.get_by_role("button", name="Save to the account").click()

    page.get_by_label("Amount").fill("2,500")
    page.get_by_role("button", name="Deposit").click()
    page.get_by_text("Deposited 2,500.00.").wait_for()
    page.get_by_label("Amount").fill("9999999")
    page.get_by_role("button", name="Withdraw").click()
    assert "only 2,500.00 is free" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Amount").input_value() == "9999999"
    page.get_by_label("Amount").fill("500")
    page.get_by_role("button", name="Withdraw").click()
    page.get_by_text("Withdrew 500.00.").wait_for()
    account = get_account(server)
    assert (account.cash, account.positions["NVDA"].shares, account.positions["AMD"].shares) == (2000, 10, 20)

    page.get_by_role("link", name="Risk").click()
    page.get_by_label("What if").fill("TSLA = 10%, AMD=0")
    page.keyboard.press("Enter")
    page.get_by_role("rowheader", name="30 days what if").wait_for()
    holdings = page.get_by_label("By holding").inner_text()
    assert re.search(r"TSLA\s+10.0%", holdings)
    assert "AMD" not in holdings

    page.get_by_role("link", name="Journal").click()
    assert re.search(r"(?s)Withdrawal.*-500.00.*Deposit.*\+2,500.00", page.get_by_label("Journal").inner_text())


def test_stale_preview_is_not_saved(client, server):
    first, second = upload_file(client), upload_file(client, HOLDINGS.replace(b"NVDA,10", b"NVDA,4"))
    save_preview(client, first)
    response = save_preview(client, second)
    assert response.status_code == 400
    assert "changed since the preview" in response.text
    assert "Saving removes shares" in response.text
    assert get_account(server).positions["NVDA"].shares == 10
    save_preview(client, response)
    assert get_account(server).positions["NVDA"].shares == 4
    assert client.get(second.url).status_code == 404


def test_upload_names_no_server_path_and_stays_text(client, server):
    uploads = server.state.application.settings.cache_path / "uploads"
    response = upload_file(client, b"one,two\n1,2\n", "../../notes.csv")
    assert response.status_code == 400
    assert "notes.csv" in response.text
    assert str(uploads) not in response.text
    assert [path.name for path in uploads.glob("*/*")] == ["notes.csv"]
    client.post(f"{response.url.path}/discard")
    assert list(uploads.iterdir()) == []
    assert upload_file(client, b"").status_code == 400

    preview = upload_file(client, HOLDINGS + b"<b>Gold bar</b>,1,500\n")
    for text in (preview.text, save_preview(client, preview).text):
        assert "&lt;b&gt;gold bar" in text.lower()
        assert "<b>gold" not in text.lower()


def test_equity_curve_has_each_close(client, server):
    for day in ("2024-06-03", "2024-06-10"):
        preview = client.get(upload_file(client).url, params={"date": day})
        response = save_preview(client, preview, date=day)
    closes = (10 * generate_bars("NVDA")["Close"] + 20 * generate_bars("AMD")["Close"])["2024-06-04":"2024-06-10"]
    curve = EquityCurveService(server.state.application).get_equity_curve()
    assert [curve[day.date()] for day in closes.index] == pytest.approx(list(closes))
    assert f"Equity: {closes.iloc[-1]:,.2f}" in response.text


def test_orders_exits_releases_and_closed_trades(data, model, start_server, open_client):
    write_earnings(data, "NVDA", [{"date": "2024-02-27", "timing": "amc"}])
    server = start_server(model.config)
    client, application = open_client(server), server.state.application

    def execute_decision(day, **reply):
        model.script = lambda request: build_completion(build_valid_reply(request, **reply))
        job = server.state.jobs.submit_job(AnalysisRequest(tickers=["NVDA"], date=day, depth="quick", execute=True))
        client.get(f"/api/jobs/{job.job_id}/events")
        assert server.state.jobs.get_job(job.job_id).status == "succeeded"

    close = generate_bars("NVDA")["Close"]["2024-02-15"]
    execute_decision("2024-02-15", stop_loss=round(close * 0.85, 2), take_profit=round(close * 1.2, 2))
    execute_decision("2024-02-20", action="SELL", target_weight=0)
    stop = PortfolioService(application).get_snapshot().state.positions["NVDA"].stop
    assert re.search(rf"(?s)Open orders.*SELL.*Exits.*{stop:,.2f}", client.get("/portfolio").text)
    assert "2024-02-27 after the close" in client.get("/portfolio/risk").text
    execute_decision("2024-02-22", action="HOLD", target_weight=0)
    journal = client.get("/portfolio/journal", params={"like": "a rally"}).text
    assert re.search(r"NVDA long.*2024-02-16 to 2024-02-21", journal)
