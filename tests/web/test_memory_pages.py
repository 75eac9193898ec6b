from tradingagents.domain.lesson import Lesson
from tradingagents.services.lessons import LessonsResult
from tradingagents.services.memory import get_memory_stats, list_advice

ADVICE = "<img src=x onerror=alert(1)> Wait for the second day."


def test_build_search_and_advice(page, server):
    page.goto("/memory")
    page.get_by_label("Tickers").fill("NVDA")
    page.get_by_label("From").fill("2024-03-01")
    page.get_by_label("To", exact=True).fill("2024-01-02")
    page.get_by_role("button", name="Build").click()
    page.get_by_role("alert").wait_for()
    assert page.get_by_label("Tickers").input_value() == "NVDA"
    page.get_by_label("From").fill("2023-10-02")
    page.get_by_role("button", name="Build").click()
    page.get_by_text("succeeded").first.wait_for()
    # Every 30 days from 2 October to 2 January.
    assert get_memory_stats(server.state.application).samples in (3, 4)

    page.goto("/memory/lessons")
    assert "History shows no lesson." in page.locator("main").inner_text()

    page.get_by_role("link", name="Advice").click()
    page.get_by_label("Role").select_option("bear")
    page.get_by_label("Situation").fill("A gap down after earnings")
    page.get_by_label("Advice").fill(ADVICE)
    page.reload()
    page.get_by_label("Role").select_option("bear")
    page.get_by_role("button", name="Add").click()
    page.get_by_text("The advice was added.").wait_for()

    page.get_by_role("link", name="Search").click()
    page.get_by_label("Situation").fill("A gap down after earnings")
    page.get_by_label("Role").select_option("bear")
    page.get_by_role("button", name="Search").click()
    assert ADVICE in page.get_by_role("article").first.inner_text()

    page.get_by_role("link", name="Advice").click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    page.get_by_text("No advice yet").wait_for()
    assert list_advice(server.state.application).notes == []


def test_lesson_shows_its_evidence(client, monkeypatch):
    result = LessonsResult((Lesson("RSI below 30", "return", 7, 0.012, (0.004, 0.02), 1234),), None, 5000, 0)
    monkeypatch.setattr("tradingagents.web.pages.memory.find_lessons", lambda *arguments: result)
    text = client.get("/memory/lessons").text
    for expected in ("RSI below 30", "over 7 days", "+1.2%", "+0.4% to +2.0%", "1,234", "5,000 episodes"):
        assert expected in text


def test_scorecard_counts_settled_decisions(client, run, monkeypatch):
    monkeypatch.setenv("TRADINGAGENTS_LLM_PROVIDER", "rules")
    assert "No settled decisions" in client.get("/memory/scorecard").text
    run("analyze", "NVDA", "--date", "2024-02-15", "--depth", "quick")
    run("reflect")
    assert "1 settled, 0 pending" in client.get("/memory/scorecard").text
    assert "No settled decisions" in client.get("/memory/scorecard?since=2024-03-01").text
    assert client.get("/memory/scorecard?since=soon").status_code == 400
