"""Fitted models: feature maps and then a rule, or a combination of such models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from unshift.core.backend import Array, double, like, to_numpy
from unshift.core.rows import softmax, to_shares
from unshift.core.sampling import fingerprints
from unshift.model.rules import Rule
from unshift.model.steps import Layout, Steps, apply_steps

# The id of no source in particular, which a model therefore does not move.
_ALIGNED = 2**62


class External:
    """A rule that holds another library's object, and not plain arrays."""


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


@dataclass(frozen=True, eq=False)
class _Around(Predictor):
    """Changes the probabilities of `model`, and keeps its features."""

    model: Predictor

    def features(self, X: Array, domain: int) -> Array:
        return self.model.features(X, domain)

    @property
    def needs_host(self) -> bool:
        return self.model.needs_host


@dataclass(frozen=True, eq=False)
class Averaged(_Around):
    """The mean of two models' probabilities, in which `other` has the share `weight`."""

    other: Predictor
    weight: float

    def probabilities(self, X: Array, domain: int) -> Array:
        own, other = self.model.probabilities(X, domain), self.other.probabilities(X, domain)
        return (1 - self.weight) * own + self.weight * other

    @property
    def needs_host(self) -> bool:
        return self.model.needs_host or self.other.needs_host


@dataclass(frozen=True, eq=False)
class Pooled(_Around):
    """On target rows, a weighted sum of the `members`' log probabilities, plus an offset for each class."""

    members: tuple[Predictor, ...]
    weights: Array
    offsets: Array

    def probabilities(self, X: Array, domain: int) -> Array:
        if domain >= 0:
            return self.model.probabilities(X, domain)
        each = np.stack([floored_log(member.probabilities(X, domain)) for member in self.members])
        return softmax(np.tensordot(self.weights, each, 1) + self.offsets)

    @property
    def needs_host(self) -> bool:
        return True


def floored_log(probabilities: Array) -> Array:
    # The floor keeps one model's certainty from overruling the rest.
    return np.log(probabilities + 0.01 / probabilities.shape[-1])


@dataclass(frozen=True, eq=False)
class WithUnknown(_Around):
    """One more class, last, for target rows that `detector` takes for none of the source's."""

    detector: Predictor

    def probabilities(self, X: Array, domain: int) -> Array:
        known = self.model.probabilities(X, domain)
        unknown = self.detector.probabilities(X, domain)[:, 1:] if domain < 0 else np.zeros((len(known), 1))
        # The detector does not know when it errs, and only a given label is certain.
        unknown = unknown.clip(max=0.95)
        return np.hstack([(1 - unknown) * known, unknown])

    @property
    def needs_host(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class WithPriors(_Around):
    """Each class's probability on target rows times its factor, as when the class priors change."""

    factors: Array

    def probabilities(self, X: Array, domain: int) -> Array:
        probabilities = self.model.probabilities(X, domain)
        return probabilities if domain >= 0 else reweighted(probabilities, self.factors)


def reweighted(probabilities: Array, factors: Array) -> Array:
    # The floor leaves a row somewhere to go if its only class has the factor 0.
    return to_shares((probabilities + 1e-9) * factors)


def prior_factors(probabilities: Array, shares: Array, weights: Array | None = None) -> Array:
    """Return the factor for each class that makes the mean probabilities equal `shares`."""
    factors = np.ones(len(shares))
    for _ in range(200):
        found = np.average(reweighted(probabilities, factors), axis=0, weights=weights)
        factors *= shares / found.clip(min=1e-300)
        factors /= factors.max()
    return factors


@dataclass(frozen=True, eq=False)
class WithGivenLabels(_Around):
    """Target rows whose label the user gave keep it. `keys` has their sorted fingerprints."""

    keys: Array
    scores: Array

    @staticmethod
    def of(model: Predictor, rows: Array, given: Array, n_classes: int) -> Predictor:
        """`given` is -1 on unlabelled rows. A label says little about its row's unlabelled copies."""
        keys = fingerprints(rows)
        alone = (given >= 0) & ~np.isin(keys, keys[given < 0])
        if not alone.any():
            return model
        keys, copies = np.unique(keys[alone], return_inverse=True)
        votes = np.zeros((len(keys), n_classes))
        np.add.at(votes, (copies, given[alone]), 1)
        return WithGivenLabels(model, keys, to_shares(votes))

    def probabilities(self, X: Array, domain: int) -> Array:
        probabilities, keys = self.model.probabilities(X, domain), fingerprints(X)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_given = (self.keys[places] == keys) & (domain < 0)
        return np.where(is_given[:, None], self.scores[places], probabilities)

    @property
    def needs_host(self) -> bool:
        return True


def are_certain(probabilities: Array) -> Array:
    """Return which rows are exactly one-hot, as a given label is."""
    return np.count_nonzero(probabilities, axis=1) == 1


@dataclass(frozen=True, eq=False)
class ByTarget(_Around):
    """A model for each target id. `model` was fitted to them all, and labels rows that name none.

    Features are that model's, so that all targets share one space. A target's `alignments` move it there.
    """

    targets: tuple[tuple[int, Predictor], ...]
    alignments: tuple[tuple[int, Steps], ...]

    def features(self, X: Array, domain: int) -> Array:
        steps = dict(self.alignments).get(domain)
        if steps is None:
            return self.model.features(X, domain)
        return self.model.features(apply_steps(steps, double(X), domain), _ALIGNED)

    def probabilities(self, X: Array, domain: int) -> Array:
        return dict(self.targets).get(domain, self.model).probabilities(X, domain)

    @property
    def needs_host(self) -> bool:
        return self.model.needs_host or any(model.needs_host for _, model in self.targets)

    @property
    def target_ids(self) -> tuple[int, ...]:
        return tuple(domain for domain, _ in self.targets)
