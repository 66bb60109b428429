"""The classifier head that DAN and JAN train on fixed features. They differ in `_penalty`."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from unshift.core.backend import double, like, single
from unshift.core.rows import squared_norms
from unshift.core.sampling import shuffled_batches
from unshift.estimator.adapter import Adapter
from unshift.estimator.devices import import_torch
from unshift.estimator.parameters import BatchSize, Count, Positive, Weight
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.predictors import Model
from unshift.model.rules import Softmax
from unshift.model.steps import Linear, Rectify

if TYPE_CHECKING:
    from torch import Tensor

Pair = tuple["Tensor", "Tensor"]

# Rows are scaled to this root-mean-square length, about that of ResNet-50 features.
_ROW_LENGTH = 30.0
# More source batches a step learn many classes sooner, but cost time, and too long a step diverges.
_CLASSES_A_ROW, _MOST_BATCHES = 4, 8


@dataclass(repr=False, eq=False, kw_only=True)
class TrainedHead(Adapter):
    n_components: Count = 256
    discrepancy_weight: Weight = 1.0
    n_iter: Count = 10
    n_steps: Count = 100
    batch_size: BatchSize = 36
    learning_rate: Positive = 0.01

    _landmarks: ClassVar[int] = 50_000

    @abstractmethod
    def _penalty(self, hidden: Pair, logits: Pair) -> "Tensor":
        """Return the discrepancy of a batch, from the source's and the target's part of each layer."""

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

        W1 = torch.as_tensor(0.005 * problem.gaussian(X.shape[1], self.n_components))
        W2 = torch.as_tensor(0.01 * problem.gaussian(self.n_components, problem.n_classes))
        b1, b2 = X.new_full((self.n_components,), 0.1), X.new_zeros(problem.n_classes)
        weights = [tensor.requires_grad_() for tensor in (W1, b1, W2, b2)]
        # A class learns only in steps that hold one of its rows. With many classes a step therefore
        # takes several source batches, and goes as far as they would one after another.
        n_batches = min(-(-problem.n_classes // (_CLASSES_A_ROW * size)), _MOST_BATCHES)
        optimizer = torch.optim.SGD(
            weights, n_batches * self.learning_rate, 0.9, weight_decay=5e-4, nesterov=True, fused=True
        )
        total = self.n_iter * self.n_steps
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (1 + 6 * step / total) ** -0.75)
        labelled = n_batches * size
        batches = zip(
            shuffled_batches(n_source, labelled, rng),
            shuffled_batches(problem.n_target, size, rng),
            strict=True,
        )

        for _ in rounds(self.n_iter):
            rows = like(np.stack([np.concatenate(next(batches)) for _ in range(self.n_steps)]), X)
            rows[:, labelled:] += n_source
            kept = like(rng.integers(2, size=(*rows.shape, self.n_components), dtype=bool), X)
            for batch, mask in zip(rows, kept, strict=True):
                hidden = 2 * mask * (X[batch] @ W1 + b1).relu()
                logits = hidden @ W2 + b2
                loss = torch.nn.functional.cross_entropy(logits[:labelled], y[batch[:labelled]])
                layers = (layer[-2 * size :].split(size) for layer in (hidden, logits))
                loss = loss + self.discrepancy_weight * self._penalty(*layers)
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
