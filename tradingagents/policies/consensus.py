"""Selects one decision from repeated samples of a policy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tradingagents.domain.decision import PolicyOutput, Usage


def select_consensus(outputs: Sequence[PolicyOutput], held_weight: float) -> PolicyOutput:
    """Return the output with the lower median target weight among those with the most frequent action.

    Args:
        outputs: One or more samples, with the same roles in the same order.
        held_weight: The current position, as a fraction of equity. A tied vote selects HOLD, or else the target
            weight nearest to this.

    Returns:
        The selected output, with a note on the vote, all sampled decisions, and each turn's usage summed over them.
    """
    decisions = tuple(output.decision for output in outputs)
    votes = Counter(decision.action for decision in decisions)
    max_votes = max(votes.values())
    sorted_outputs = sorted(outputs, key=lambda output: output.decision.target_weight)
    candidates = [
        [output for output in sorted_outputs if output.decision.action == action][(max_votes - 1) // 2]
        for action in sorted(votes)
        if votes[action] == max_votes
    ]
    selected = min(
        candidates,
        key=lambda output: (output.decision.action != "HOLD", abs(output.decision.target_weight - held_weight)),
    )
    weights = [decision.target_weight for decision in decisions]
    vote_counts = ", ".join(f"{count} {action}" for action, count in votes.most_common())
    tie_note = " The vote is tied, so the one that trades least was taken." if len(candidates) > 1 else ""
    note = (
        f"{max_votes} of {len(outputs)} runs agree ({vote_counts}); "
        f"their target weights range from {min(weights):.1%} to {max(weights):.1%}.{tie_note}"
    )
    transcript = tuple(
        replace(turn, usage=sum((output.transcript[index].usage for output in outputs), Usage()))
        for index, turn in enumerate(selected.transcript)
    )
    return PolicyOutput(replace(selected.decision, notes=(note, *selected.decision.notes)), transcript, decisions)
