import numpy as np
import pytest

from tests.policies.neural.samples import create_random_weights, create_stock, torch
from tests.support.data import generate_bars
from tradingagents.policies.neural.actions import WindowAccount
from tradingagents.policies.neural.attention import CrossAttention
from tradingagents.policies.neural.inputs import HORIZON, STEPS, Inputs
from tradingagents.policies.neural.mamba import Mamba, scan_states


def build_inputs(bars):
    return Inputs(create_stock(bars).get_bars(len(bars) - 1, len(bars)))


@pytest.mark.parametrize("length", [1, 2, 3, 10, 16, 17, 130])
def test_scan_equals_sequential_recurrence(length):
    torch.manual_seed(length)
    decay, inputs = torch.rand(2, length, 3).double() ** 0.1, torch.randn(2, length, 3).double()
    state, states = 0, []
    for time in range(length):
        state = decay[:, time] * state + inputs[:, time]
        states.append(state)
    torch.testing.assert_close(scan_states(decay, inputs), torch.stack(states, dim=1))


def test_mamba_equals_stepwise_equations():
    torch.manual_seed(0)
    layer, tokens, silu = Mamba(8, 3).double(), torch.randn(21, 8).double(), torch.nn.functional.silu
    recent, state, outputs = torch.zeros(8, 4).double(), torch.zeros(8, 3).double(), []
    for token in tokens:
        signal, gate = layer.expand(token).chunk(2)
        recent = torch.cat([recent[:, 1:], signal[:, None]], dim=1)
        signal = silu((recent * layer.convolve.weight[:, 0]).sum(dim=1) + layer.convolve.bias)
        step = torch.nn.functional.softplus(layer.step(signal))
        write, read = layer.write_and_read(signal).chunk(2)
        state = torch.exp(-step[:, None] * layer.log_rates.exp()) * state + torch.outer(step * signal, write)
        outputs.append(layer.project((state @ read + layer.skip * signal) * silu(gate)))
    torch.testing.assert_close(layer(tokens[None])[0], torch.stack(outputs))


def test_attention_bias_selects_key_by_distance():
    torch.manual_seed(0)
    layer, queries, keys = CrossAttention(8, 5, 5), torch.randn(2, 5, 8), torch.randn(2, 5, 8)
    other_keys = keys.clone()
    other_keys[:, 1] += 1
    with torch.no_grad():
        layer.distance_bias[:, layer.distances[2, 0]] = 1000
        changed = (layer(queries, keys) != layer(queries, other_keys)).any(dim=-1)
    assert changed[:, 2:].tolist() == [[False, True, False]] * 2


@pytest.mark.parametrize("step", range(STEPS))
def test_output_does_not_depend_on_later_bars(step):
    bars, network, last_rows = generate_bars("NVDA"), create_random_weights().network, np.array([300])
    altered, first_altered = bars.copy(), 300 - HORIZON * (STEPS - 1 - step) + 1
    altered.iloc[first_altered:] = generate_bars("AMD").iloc[first_altered:]
    with torch.no_grad():
        before, after = (network(build_inputs(variant).get_windows(last_rows))[0] for variant in (bars, altered))
    assert [torch.equal(*pair) for pair in zip(before, after, strict=True)] == [index <= step for index in range(STEPS)]


def test_action_depends_on_position_and_previous_action():
    network, batch = create_random_weights().network, build_inputs(generate_bars("NVDA")).get_windows(np.array([300]))
    with torch.no_grad():
        flat, long = network(batch, 0.0)[0], network(batch, 1.0)[0]
        network.action_tokens.scale.zero_()
        without_action_input = network(batch, 0.0)[0]
    assert torch.equal(flat[:-1], long[:-1]) and not torch.equal(flat[-1], long[-1])
    assert torch.equal(flat[0], without_action_input[0]) and not torch.equal(flat[1], without_action_input[1])


def test_reversing_position_keeps_balance():
    account = WindowAccount(*torch.zeros(4, 1)).with_position(torch.tensor([0.5])).apply_move(torch.tensor([2.0]))
    assert account.with_position(torch.tensor([1.0])).to_tensor().tolist() == [[1, 1, 1, 1 / STEPS]]
    assert account.with_position(torch.tensor([-1.0])).to_tensor().tolist() == [[1, -1, 0, 0]]
