import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tradingagents.domain.inputs import SECONDS_PER_DAY
from tradingagents.memory.ranking import (
    Candidate,
    compute_layer_state,
    get_lesson_layer,
    get_uncited_lifetime,
    rank_candidates,
)

NOW = 500 * SECONDS_PER_DAY
LAYER_PARAMETERS = [("shallow", 14, 0.9, 45), ("intermediate", 90, 0.967, 62), ("deep", 365, 0.988, 75)]


@st.composite
def generate_candidates(draw):
    candidates, events = [], {}
    for index in range(draw(st.integers(0, 40))):
        age_origin = draw(st.one_of(st.integers(0, 500), st.integers(480, 500))) * SECONDS_PER_DAY
        layer, flags = draw(st.sampled_from(LAYER_PARAMETERS))[0], draw(st.tuples(st.booleans(), st.booleans()))
        candidates.append(Candidate(f"m{index}", layer, age_origin, *flags, draw(st.integers(0, 20)) / 20))
        event = st.tuples(st.integers(age_origin, 600 * SECONDS_PER_DAY), st.sampled_from([1, 1, 1, -1]))
        events[f"m{index}"] = sorted(draw(st.lists(event, max_size=8)))
    return candidates, events


def rank_by_brute_force(candidates, events, top_k):
    rows = []
    for candidate in candidates:
        level, age_origin, net_wins = (
            [name for name, *_ in LAYER_PARAMETERS].index(candidate.layer),
            candidate.age_origin,
            0,
        )
        for known_at, win in (event for event in events[candidate.id] if event[0] <= NOW):
            net_wins += win
            if level < 2 and LAYER_PARAMETERS[level][3] + 5 * net_wins >= (60, 80)[level]:
                level, age_origin = level + 1, known_at
        _, stability_days, daily_decay, base_importance = LAYER_PARAMETERS[level]
        age = (NOW - age_origin) / SECONDS_PER_DAY
        recency, importance = (
            math.exp(-age / stability_days),
            min(100, (base_importance + 5 * net_wins) * daily_decay**age) / 100,
        )
        if candidate.is_permanent or min(recency, importance) >= 0.05:
            rows.append((candidate, level, recency + importance))
    low, high = (aggregate([candidate.cosine for candidate, *_ in rows], default=0) for aggregate in (min, max))
    rows.sort(key=lambda row: (-(row[2] + ((row[0].cosine - low) / (high - low) if high > low else 1)), row[0].id))
    return [
        [candidate.id for candidate, row_level, _ in rows if (candidate.is_lesson, row_level) == (is_lesson, level)][
            :top_k
        ]
        for is_lesson in (True, False)
        for level in range(3)
    ]


@given(generate_candidates(), st.integers(1, 6))
def test_ranking_equals_brute_force(example, top_k):
    assert [
        [candidate.id for candidate in queue] for queue in rank_candidates(*example, NOW, top_k)
    ] == rank_by_brute_force(*example, top_k)


@given(generate_candidates())
def test_future_events_and_input_order_do_not_change_ranking(example):
    candidates, events = example
    known_events = {key: [event for event in history if event[0] <= NOW] for key, history in events.items()}
    assert rank_candidates(candidates, events, NOW, 5) == rank_candidates(candidates[::-1], known_events, NOW, 5)


def test_three_net_wins_promote_and_reset_age_and_losses_do_not_demote():
    wins = [(day * SECONDS_PER_DAY, 1) for day in (1, 2, 3)]
    assert compute_layer_state("shallow", 0, wins, 2 * SECONDS_PER_DAY).layer == "shallow"
    assert compute_layer_state("shallow", 0, wins, 3 * SECONDS_PER_DAY) == ("intermediate", 1, pytest.approx(0.77))
    assert (
        compute_layer_state("shallow", 0, wins + [(4 * SECONDS_PER_DAY, -1)] * 5, 5 * SECONDS_PER_DAY).layer
        == "intermediate"
    )


@pytest.mark.parametrize("layer", ["shallow", "intermediate", "deep"])
def test_memory_expires_at_uncited_lifetime(layer):
    candidate, lifetime = [Candidate("m", layer, 0, False, False, 0.5)], get_uncited_lifetime(layer)
    assert [any(rank_candidates(candidate, {}, now, 5)) for now in (lifetime - 2, lifetime + 1)] == [True, False]


def test_lesson_layer_boundaries_are_14_and_60_days():
    assert [get_lesson_layer(days) for days in (14, 15, 60, 61)] == ["shallow", "intermediate", "intermediate", "deep"]
