"""Add a data source and an analyst that reads it, then run and audit one analysis with no model or network.

Usage: python examples/own_analyst.py DATA_DIR TICKER DATE
"""

import argparse
import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tradingagents import TradingAgentsGraph, audit, register_analyst, register_data_source

PROMPT = """You are the traffic analyst. Judge what visits to the company's website say about its next quarter.
Compare the latest weeks with earlier ones, and say if a change is too small to matter."""


def fetch_web_traffic(ticker: str, start: datetime, end: datetime) -> list[dict[str, Any]]:
    """Return made-up weekly reports on `ticker` from `start` to a month past `end`, to show that they are cut."""
    days = (start.date() + timedelta(days=offset) for offset in range((end - start).days + 30))
    return [
        {"known_at": day, "title": f"Visits to {ticker}'s site grew {day.isocalendar().week % 5 + 1}% in a week"}
        for day in days
        if day.isoweekday() == 1
    ]


def main() -> None:
    """Print the added analyst's report, the decision and the audit's result."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("ticker")
    parser.add_argument("date", type=date.fromisoformat)
    arguments = parser.parse_args()
    with (
        TemporaryDirectory() as home,
        register_data_source("web_traffic", fetch_web_traffic),
        register_analyst("traffic", PROMPT, feeds=["custom"]),
    ):
        config = {"home": home, "data_dir": arguments.data_dir, "llm_provider": "rules"}
        with TradingAgentsGraph(["market", "traffic"], config=config) as desk:
            state, action = desk.propagate(arguments.ticker, arguments.date)
        leaks = audit(arguments.ticker, arguments.date, config).leaks
    turn = next(turn for turn in state["run"].transcript if turn.role == "traffic")
    sys.stdout.write(f"{turn.title}: {turn.reply['summary']}\nDecision: {action}\nLeaks: {len(leaks)}\n")


if __name__ == "__main__":
    main()
