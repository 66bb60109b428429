"""A fitted model: feature maps, then a rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from ..core.backend import Array, double, like, to_numpy
from .rules import ExternalClassifier, Rule
from .steps import Layout, Steps, apply_steps


class Predictor(ABC):
    """What a fit leaves: one `Model`, or a combination of them. Each is a frozen dataclass of arrays."""

    @abstractmethod
    def features(self, X: Array, domain: int) -> Array: ...

    @abstractmethod
    def probabilities(self, X: Array, domain: int) -> Array: ...

    @property
    @abstractmethod
    def needs_host(self) -> bool:
        """Whether rows must stay in NumPy or SciPy, whatever the device."""

    @property
    def target_ids(self) -> tuple[int, ...]:
        """The targets that have a model of their own."""
        return ()

    def class_indices(self, X: Array, domain: int) -> Array:
        return self.probabilities(X, domain).argmax(axis=1)

    def on_host(self) -> Self:
        return on_host(self)

    def beside(self, reference: Array) -> Self:
        """Return this model, which is on the host, with its arrays where `reference` is."""
        return beside(self, reference)


@dataclass(frozen=True, eq=False)
class Model(Predictor):
    steps: Steps
    rule: Rule

    def features(self, X: Array, domain: int) -> Array:
        # float64 keeps a row's result independent of the block it arrives in.
        return apply_steps(self.steps, double(X), domain)

    def probabilities(self, X: Array, domain: int) -> Array:
        return self.rule(self.features(X, domain))

    @property
    def needs_host(self) -> bool:
        return isinstance(self.steps[0], Layout) and (self.steps[0].sparse or self.steps[0].host)


def on_host(node: Any) -> Any:
    """Return a model or steps with their arrays in NumPy."""
    return _map_arrays(node, lambda array: np.ascontiguousarray(to_numpy(array)))


def beside(node: Any, reference: Array) -> Any:
    """Return a model or steps from the host, with their arrays where `reference` is."""
    if not is_torch_array(reference):
        return node
    return _map_arrays(node, lambda array: like(array.copy(), reference))


def _map_arrays(node: Any, function: Callable[[Array], Array]) -> Any:
    if isinstance(node, tuple):
        return tuple(_map_arrays(item, function) for item in node)
    if is_dataclass(node) and not isinstance(node, type | ExternalClassifier):
        return replace(node, **{f.name: _map_arrays(getattr(node, f.name), function) for f in fields(node)})
    return function(node) if isinstance(node, np.ndarray) or is_torch_array(node) else node
