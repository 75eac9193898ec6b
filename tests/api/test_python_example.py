import re
import subprocess
import sys
from pathlib import Path

from tradingagents.settings import get_env_name

PAGE = Path(__file__).parents[2] / "docs" / "python-api.md"

CHECKS = """
assert decision == "BUY" and state["run"].briefing.memories["bull"]
assert all(state[key] for key in (
    "company_of_interest", "trade_date", "market_report", "sentiment_report", "news_report", "fundamentals_report",
    "investment_debate_state", "investment_plan", "trader_investment_plan", "risk_debate_state",
    "final_trade_decision"))
assert len(matches) == 3 and all(0 <= match["similarity_score"] <= 1 and match["recommendation"] for match in matches)
"""


def test_the_first_example_runs(data, model, monkeypatch):
    for key, value in model.config.items():
        monkeypatch.setenv(get_env_name(key), value)
    example = re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", example + CHECKS], check=True)
    assert Path("data/memories/memory.sqlite").exists()
    assert "Result: The BUY was right. 7-day return +15.0%" in model.prompts["reviewing a decision"]


def test_the_other_examples_run(data, capsys):
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1:]:
        exec(example, {})
    assert "Equity 25,000" in capsys.readouterr().out
