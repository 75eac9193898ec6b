import pytest

from tests.support.model import build_completion
from tradingagents.services.portfolio import PortfolioService

KEY = "typed-secret-0123456789"


@pytest.fixture
def server_config():
    return {}


def test_save_model_and_test_connection(page, model):
    model.script = lambda request: build_completion({"word": "ready"})
    page.goto("/settings")
    page.get_by_label("Another server").check()
    page.get_by_label("Server address").fill(model.url)
    page.get_by_label("API key", exact=True).fill(KEY)
    page.get_by_role("button", name="Save the model").click()
    assert page.get_by_role("alert").first.inner_text() == "Enter the name of the model."
    assert page.get_by_text("Enter the key again").is_visible()
    assert page.get_by_label("Server address").input_value() == model.url
    assert KEY not in page.content()

    page.get_by_label("Model name").fill("small")
    page.get_by_label("API key", exact=True).fill(KEY)
    page.get_by_role("button", name="Save the model").click()
    page.get_by_text("The settings were saved.").wait_for()
    page.get_by_role("button", name="Test the connection").click()
    page.get_by_text("Ready to analyse.").wait_for()
    page.reload()
    assert "openai_compatible:small answered." in page.locator("#connection-test").inner_text()
    assert KEY not in page.content()
    assert [request.headers["authorization"] for request in model.requests] == [f"Bearer {KEY}"]


def test_saved_key_is_not_sent_to_a_new_address(client, model):
    fields = {"provider": "openai_compatible", "model": "small"}
    client.post("/settings", data=fields | {"url": f"{model.url}/first", "key": KEY})
    client.post("/settings", data=fields | {"url": f"{model.url}/second"})
    model.script = lambda request: build_completion({"word": "ready"})
    client.post("/settings/test")
    assert [request.headers["authorization"] for request in model.requests] == ["Bearer none"]
    assert "Saved keys" not in client.post("/settings/keys/remove", data={"name": "OPENAI_COMPATIBLE_API_KEY"}).text


def test_other_fields_are_not_saved(client, server):
    client.post("/settings", data={"provider": "rules", "allow_live_trading": "true", "data_dir": "/", "url": "x"})
    env_text = (server.state.application.settings.home / ".env").read_text()
    assert env_text == "TRADINGAGENTS_LLM_PROVIDER='rules'\n"


def test_welcome_flow(server, open_page):
    page = open_page(server, "phone")
    page.goto("/welcome")
    page.get_by_role("button", name="Try the sample").click()
    page.wait_for_url("**/jobs/*")
    page.get_by_text("succeeded").first.wait_for()
    assert [job.request.tickers for job in server.state.jobs.list_jobs()] == [("JPM",)]
    assert server.state.user_workspace.jobs.list_jobs() == []

    page.get_by_role("link", name="Set up your own").click()
    page.get_by_role("link", name="Choose a model", exact=True).click()
    page.get_by_label("Fixed rules").check()
    page.get_by_role("button", name="Save the model").click()
    file = {"name": "positions.csv", "mimeType": "text/csv", "buffer": b"Symbol,Quantity\nNVDA,10\n"}
    page.get_by_label("Positions file").set_input_files(file)
    page.get_by_role("button", name="Read the file").click()
    page.get_by_role("button", name="Save to the account").click()
    page.get_by_text("Holdings imported: 1.").wait_for()
    application = server.state.user_workspace.application
    assert (server.state.is_sample, application.settings.llm_provider) == (False, "rules")
    assert PortfolioService(application).get_snapshot().state.positions["NVDA"].shares == 10


def test_sec_contact(start_server, open_client):
    server = start_server()
    client = open_client(server)
    response = client.post("/settings", data={"sec_contact": "nobody"})
    assert response.status_code == 400
    assert 'value="nobody"' in response.text
    client.post("/settings", data={"sec_contact": "me@example.com"})
    assert server.state.application.settings.sec_contact == "me@example.com"
