"""Runs one analysis, with its usual schedule or with one role per step. Arguments: {parallel,sequential} TICKER DATE"""

import sys
from contextlib import nullcontext
from unittest.mock import patch

from tradingagents import TradingAgentsGraph
from tradingagents.agents.roles import WorkflowStep, build_schedule
from tradingagents.policies import debate


def build_sequential_schedule(settings):
    """Return the schedule of `settings` with one role in each step."""
    return [WorkflowStep((role,), step.round) for step in build_schedule(settings) for role in step.roles]


def run_analysis(mode, ticker, day):
    """Analyse `ticker` on `day` with the schedule of `mode`."""
    override = patch.object(debate, "build_schedule", build_sequential_schedule)
    with override if mode == "sequential" else nullcontext(), TradingAgentsGraph(config={"fresh": True}) as graph:
        graph.propagate(ticker, day)


if __name__ == "__main__":
    run_analysis(*sys.argv[1:])
