"""Mamba, a state-space layer with input-dependent decay. PyTorch has none, and `mamba-ssm` needs a GPU."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_KERNEL_SIZE = 4
_MIN_STEP, _MAX_STEP = 0.01, 0.3


def scan_states(decay: Tensor, inputs: Tensor) -> Tensor:
    """Return all `state[t] = decay[t] * state[t - 1] + inputs[t]` along axis 1, from zero, in log2(length) passes."""
    offset = 1
    while offset < inputs.shape[1]:
        inputs = torch.cat([inputs[:, :offset], inputs[:, offset:] + decay[:, offset:] * inputs[:, :-offset]], dim=1)
        if 2 * offset < inputs.shape[1]:
            decay = torch.cat([decay[:, :offset], decay[:, offset:] * decay[:, :-offset]], dim=1)
        offset *= 2
    return inputs


class Mamba(nn.Module):
    """A selective state-space layer with `width` channels, each with `state_count` states."""

    def __init__(self, width: int, state_count: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, 2 * width)
        self.convolve = nn.Conv1d(width, width, _KERNEL_SIZE, groups=width, padding=_KERNEL_SIZE - 1)
        self.step = nn.Linear(width, width)
        self.write_and_read = nn.Linear(width, 2 * state_count, bias=False)
        self.log_rates = nn.Parameter(torch.arange(1.0, state_count + 1).log().repeat(width, 1))
        self.skip = nn.Parameter(torch.ones(width))
        self.project = nn.Linear(width, width)
        # Each channel is initialised with a different time constant.
        steps = torch.logspace(math.log10(_MIN_STEP), math.log10(_MAX_STEP), width)
        self.step.bias = nn.Parameter(steps.expm1().log())

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the causal outputs for `tokens`. Both have shape (batch, time, width)."""
        signal, gate = self.expand(tokens).chunk(2, dim=-1)
        causal = self.convolve(signal.transpose(1, 2))[..., : tokens.shape[1]]
        signal = functional.silu(causal.transpose(1, 2))
        step = functional.softplus(self.step(signal))
        write, read = self.write_and_read(signal).chunk(2, dim=-1)
        # The shape is (batch, time, state, channel): the longest axis is last, for SIMD.
        decay = torch.exp(-step[:, :, None] * self.log_rates.exp().T.contiguous())
        states = scan_states(decay, (step * signal)[:, :, None] * write[..., None])
        readout = (states * read[..., None]).sum(dim=2) + self.skip * signal
        output: Tensor = self.project(readout * functional.silu(gate))
        return output
