"""The classifier head that DAN and JAN train on fixed features. They differ in `_kernel`."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.backend import (
    Array,
    arange,
    double,
    full,
    like,
    single,
)
from ..core.rows import (
    squared_distances,
    squared_norms,
)
from ..estimator.base import Adapter
from ..estimator.devices import import_torch
from ..estimator.model import Model
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ..estimator.rules import Softmax
from ..estimator.steps import Linear, Rectify

# Rows are scaled to this root-mean-square length, about that of ResNet-50 features.
_ROW_LENGTH = 30.0


def gaussian_mixture_kernel(hidden: Array) -> Array:
    """Return the sum of five Gaussian kernels, with bandwidths around the mean squared distance."""
    distances = squared_distances(hidden, hidden)
    bandwidth = distances.detach().sum() / (len(hidden) * (len(hidden) - 1)) + 1e-12
    widths = bandwidth * 2.0 ** (arange(5, hidden) - 2)
    return (distances / -widths[:, None, None]).exp().sum(dim=0)


def mmd_weights(batch_size: int) -> Array:
    """Return Q such that sum(Q * K) is the unbiased estimate of the squared MMD between two batches."""
    within = (1 - np.eye(batch_size)) / (batch_size * (batch_size - 1))
    across = np.full((batch_size, batch_size), -1 / batch_size**2)
    return np.block([[within, across], [across, within]]).astype(np.float32)


def _batches(start: int, n_rows: int, batch_size: int, rng: np.random.Generator) -> Iterator[Array]:
    waiting = np.empty(0, np.int64)
    while True:
        while len(waiting) < batch_size:
            waiting = np.concatenate([waiting, start + rng.permutation(n_rows)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]


@dataclass(repr=False, eq=False, kw_only=True)
class TrainedHead(Adapter):
    n_components: int = 256
    discrepancy_weight: float = 1.0
    n_iter: int = 10
    n_steps: int = 100
    batch_size: int = 36
    learning_rate: float = 0.01

    _landmarks: ClassVar[int] = 50_000

    @abstractmethod
    def _kernel(self, hidden: Array, logits: Array) -> Array:
        """Return the kernel matrix of a batch, whose MMD is the penalty."""

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        torch = import_torch(type(self).__name__)
        # The caller may have switched gradients off, as around a network that makes the features.
        with torch.inference_mode(False), torch.enable_grad():
            return self._train_head(problem.densified(1024), rounds)

    def _train_head(self, problem: Problem, rounds: Rounds) -> Model:
        import torch

        factor = _ROW_LENGTH / (float(squared_norms(problem.X).mean()) ** 0.5 or 1.0)
        X, y = torch.as_tensor(single(problem.X * factor)), torch.as_tensor(problem.y)
        size, n_source, rng = self.batch_size, problem.n_source, problem.rng

        W1 = like(0.005 * problem.gaussian(X.shape[1], self.n_components), X)
        W2 = like(0.01 * problem.gaussian(self.n_components, problem.n_classes), X)
        b1, b2 = full(self.n_components, 0.1, X), full(problem.n_classes, 0.0, X)
        weights = [tensor.requires_grad_() for tensor in (W1, b1, W2, b2)]
        optimizer = torch.optim.SGD(
            weights, self.learning_rate, 0.9, weight_decay=5e-4, nesterov=True, fused=True
        )
        total = self.n_iter * self.n_steps
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (1 + 6 * step / total) ** -0.75)
        Q = like(mmd_weights(size), X)
        batches = zip(
            _batches(0, n_source, size, rng), _batches(n_source, problem.n_target, size, rng), strict=True
        )

        for _ in rounds(self.n_iter):
            rows = like(np.stack([np.concatenate(next(batches)) for _ in range(self.n_steps)]), X)
            kept = like(rng.integers(2, size=(*rows.shape, self.n_components), dtype=bool), X)
            for batch, mask in zip(rows, kept, strict=True):
                hidden = 2 * mask * (X[batch] @ W1 + b1).relu()
                logits = hidden @ W2 + b2
                loss = torch.nn.functional.cross_entropy(logits[:size], y[batch[:size]])
                loss = loss + self.discrepancy_weight * (Q * self._kernel(hidden, logits)).sum()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
            if not loss.isfinite():
                raise ValueError(f"Training diverged. Lower learning_rate, which is {self.learning_rate}.")
            with torch.no_grad():
                rounds.record(
                    ((X[n_source:] @ W1 + b1).relu() @ W2 + b2).argmax(dim=1), objective=loss.detach()
                )
        return Model(
            (*problem.steps, Linear(factor * double(W1.detach()), b1), Rectify()), Softmax((Linear(W2, b2),))
        )
