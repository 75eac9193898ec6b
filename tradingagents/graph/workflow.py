"""The roles as a LangGraph workflow."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, Any, TypedDict

from tradingagents.agents.roles import Role, WorkflowStep
from tradingagents.domain.decision import Turn

# Runs a role in a round, given the turns of all earlier steps.
type RunTurn = Callable[[Role, int, list[Turn]], Turn]


class WorkflowState(TypedDict):
    """The state of one invocation. It carries `run_turn`, so that jobs can share a compiled graph."""

    run_turn: RunTurn
    turns: Annotated[list[Turn], operator.add]


def run_workflow(steps: Sequence[WorkflowStep], run_turn: RunTurn, parallel: bool) -> list[Turn]:
    """Call `run_turn` for each role of `steps`, and return the turns in schedule order.

    With `parallel`, the roles of one step run in separate threads.
    """
    role_count = sum(len(step.roles) for step in steps)
    limits = {"max_concurrency": role_count + 1 if parallel else 1, "recursion_limit": len(steps) + 2}
    state = compile_workflow(tuple(steps)).invoke({"run_turn": run_turn, "turns": []}, limits)
    return _sort_turns(steps, state["turns"])


@lru_cache(maxsize=32)
def compile_workflow(steps: tuple[WorkflowStep, ...]) -> Any:
    """Return the cached graph of `steps`."""
    from langgraph.graph import END, START, StateGraph  # slow, and a baseline or an eventless morning needs none

    # Rounds are unrolled, so the graph has no loop and its depth is known before it runs.
    graph = StateGraph(WorkflowState)
    previous_nodes = [START]
    for step in steps:
        nodes = [f"{role.name}_{step.round}" for role in step.roles]
        for node, role in zip(nodes, step.roles, strict=True):
            graph.add_node(node, _create_node(steps, role, step.round))
            graph.add_edge(previous_nodes if len(previous_nodes) > 1 else previous_nodes[0], node)
        previous_nodes = nodes
    graph.add_edge(previous_nodes[0], END)
    return graph.compile()


def _create_node(steps: Sequence[WorkflowStep], role: Role, round_number: int) -> Any:
    def run_node(state: WorkflowState) -> dict[str, list[Turn]]:
        return {"turns": [state["run_turn"](role, round_number, _sort_turns(steps, state["turns"]))]}

    return run_node


def _sort_turns(steps: Sequence[WorkflowStep], turns: list[Turn]) -> list[Turn]:
    order = [(role.name, step.round) for step in steps for role in step.roles]
    return sorted(turns, key=lambda turn: order.index((turn.role, turn.round)))
