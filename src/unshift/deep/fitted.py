"""A trained network as a fitted model. Its fields are what a saved model holds."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from unshift.core.backend import Array, dense, double, like, single, to_numpy
from unshift.core.rows import softmax
from unshift.estimator.devices import import_torch
from unshift.model.predictors import Predictor
from unshift.model.steps import Steps, apply_steps

# Samples go through a network about this many values at a time, as its activations are far larger.
_VALUES_A_BATCH, _MOST_SAMPLES = 2**20, 256


def as_batch(rows: Array, steps: Steps, shape: tuple[int, ...], device: Any) -> Array:
    """Return flat rows as a float32 tensor of samples."""
    torch = import_torch("DeepAdapter")
    rows = single(apply_steps(steps, dense(rows), -1))
    tensor = (
        torch.from_numpy(np.require(rows, requirements=["C", "W"])) if isinstance(rows, np.ndarray) else rows
    )
    return tensor.reshape(-1, *shape).to(device)


def batch_rows(width: int) -> int:
    return min(max(_VALUES_A_BATCH // width, 2), _MOST_SAMPLES)


@dataclass(frozen=True, eq=False)
class _Network(Predictor):
    """`steps` scale flat rows, which are samples of `shape`."""

    shape: tuple[int, ...]
    steps: Steps

    @property
    @abstractmethod
    def classifier(self) -> Any:
        """The PyTorch module, which gives features and class scores."""

    def features(self, X: Array, domain: int) -> Array:
        return self._through_network(X, 0)

    def outputs(self, X: Array, domain: int) -> Array:
        return softmax(self._through_network(X, 1))

    def _through_network(self, X: Array, position: int) -> Array:
        torch, size = import_torch("DeepAdapter"), batch_rows(X.shape[1])
        device = self.classifier.head.weight.device
        with torch.inference_mode():
            batches = (
                as_batch(X[start : start + size], self.steps, self.shape, device)
                for start in range(0, X.shape[0], size)
            )
            return double(
                like(
                    torch.cat(
                        [
                            self.classifier(batch)[position].to(getattr(X, "device", "cpu"))
                            for batch in batches
                        ]
                    ),
                    X,
                )
            )

    @property
    def needs_host(self) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Network(_Network):
    """One of the default networks, as the names and values of its weights."""

    weights: tuple[tuple[str, Array], ...]

    @classmethod
    def of(cls, shape: tuple[int, ...], steps: Steps, classifier: Any) -> "Network":
        return cls(
            shape, steps, tuple((name, to_numpy(value)) for name, value in classifier.state_dict().items())
        )

    @cached_property
    def classifier(self) -> Any:
        torch = import_torch("DeepAdapter")
        from unshift.deep.networks import ClassifyingNetwork, default_network

        weights = {name: torch.asarray(value, copy=True) for name, value in self.weights}
        # Nothing is allocated for the weights, and no random number is drawn, before they are put in.
        with torch.device("meta"):
            module = ClassifyingNetwork(
                default_network(self.shape), torch.empty(2, *self.shape), len(weights["head.bias"])
            )
        module.load_state_dict(weights, assign=True)
        return module.eval()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "classifier"}


@dataclass(frozen=True, eq=False)
class OwnNetwork(_Network):
    """A user's network, which is code as well as weights."""

    module: Any

    @property
    def classifier(self) -> Any:
        return self.module

    def beside(self, reference: Array) -> Self:
        self.module.to(getattr(reference, "device", "cpu"))
        return self
