"""A fitted model: feature maps, then a rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from ..core.backend import Array, double, like, to_numpy
from ..core.fingerprints import fingerprints
from .external import External
from .rules import Rule
from .steps import Layout, Steps, apply_steps


class FittedMap(ABC):
    """What a fit leaves. Each kind is a frozen dataclass of arrays."""

    @abstractmethod
    def features(self, X: Array, domain: int) -> Array: ...

    @property
    @abstractmethod
    def needs_host(self) -> bool:
        """Whether rows must stay in NumPy or SciPy, whatever the device."""

    @property
    def target_ids(self) -> tuple[int, ...]:
        """The targets that have a model of their own."""
        return ()

    def on_host(self) -> Self:
        return on_host(self)

    def beside(self, reference: Array) -> Self:
        """Return this model, which is on the host, with its arrays where `reference` is."""
        return beside(self, reference)


class Predictor(FittedMap):
    """A fitted classifier: one `Model`, or a combination of them."""

    @abstractmethod
    def probabilities(self, X: Array, domain: int) -> Array: ...

    def class_indices(self, X: Array, domain: int) -> Array:
        return self.probabilities(X, domain).argmax(axis=1)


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


@dataclass(frozen=True, eq=False)
class Regression(FittedMap):
    """One number a row. `steps` make the features, and `head` makes a single column of the same input.

    Target rows whose fingerprint is among the sorted `given_keys` keep their entry of `given_values`.
    """

    steps: Steps
    head: Steps
    targets: tuple[int, ...] = ()
    given_keys: Array | None = None
    given_values: Array | None = None

    @classmethod
    def ending(cls, model: Model) -> "Regression":
        """Return the regression whose value is the one column that the model's rule gives."""
        return cls(model.steps, (*model.steps, model.rule))

    def features(self, X: Array, domain: int) -> Array:
        return apply_steps(self.steps, double(X), domain)

    def values(self, X: Array, domain: int) -> Array:
        values = double(apply_steps(self.head, double(X), domain)[:, 0])
        if self.given_keys is None or self.given_values is None or domain >= 0:
            return values
        keys = fingerprints(X)
        places = np.searchsorted(self.given_keys, keys).clip(max=len(self.given_keys) - 1)
        return np.where(self.given_keys[places] == keys, self.given_values[places], values)

    @property
    def needs_host(self) -> bool:
        return True

    @property
    def target_ids(self) -> tuple[int, ...]:
        return self.targets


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
    if is_dataclass(node) and not isinstance(node, type | External):
        return replace(node, **{f.name: _map_arrays(getattr(node, f.name), function) for f in fields(node)})
    return function(node) if isinstance(node, np.ndarray) or is_torch_array(node) else node
