"""Cross-attention with relative positions."""

import torch
from torch import Tensor, nn

HEADS = 4


class CrossAttention(nn.Module):
    """Attention from `query_count` to `key_count` tokens of size `width`. Each head learns a bias per distance."""

    distances: Tensor

    def __init__(self, width: int, query_count: int, key_count: int) -> None:
        super().__init__()
        self.attend = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.distance_bias = nn.Parameter(torch.zeros(HEADS, query_count + key_count - 1))
        self.feed_forward = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
        self.first_norm = nn.LayerNorm(width)
        self.second_norm = nn.LayerNorm(width)
        distances = torch.arange(query_count)[:, None] - torch.arange(key_count) + key_count - 1
        self.register_buffer("distances", distances, persistent=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return `queries` updated by attention to `keys`. Both have shape (batch, tokens, width)."""
        bias = self.distance_bias[:, self.distances].repeat(len(queries), 1, 1)
        attended, _ = self.attend(queries, keys, keys, attn_mask=bias, need_weights=False)
        residual = self.first_norm(queries + attended)
        output: Tensor = self.second_norm(residual + self.feed_forward(residual))
        return output
