"""Limits PyTorch's thread count."""

from collections.abc import Generator
from contextlib import contextmanager

import torch


@contextmanager
def use_single_thread() -> Generator[None]:
    """Run PyTorch on one thread. The tensors are small, and results then do not depend on the core count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
