"""Batches for stochastic training."""

from collections.abc import Iterator

import numpy as np

from .backend import Array


def shuffled_batches(n_rows: int, batch_size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield full batches of row numbers without end, from one shuffled pass after another."""
    waiting = np.empty(0, np.int64)
    while True:
        while len(waiting) < batch_size:
            waiting = np.concatenate([waiting, rng.permutation(n_rows)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]
