"""Fitted models: feature maps and then a rule, or a combination of such models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from array_api_compat import is_torch_array

from unshift.core.backend import Array, double, like, to_numpy
from unshift.core.rows import class_means, softmax, to_shares
from unshift.core.sampling import fingerprints
from unshift.model.rules import Rule
from unshift.model.steps import Layout, Steps, apply_steps

# The id of no source in particular, which a model therefore does not move.
_ALIGNED = 2**62


class External:
    """A rule that holds another library's object, and not plain arrays."""


class Predictor(ABC):
    """What a fit leaves: one `Model`, or a combination of them."""

    @abstractmethod
    def features(self, X: Array, domain: int) -> Array: ...

    @abstractmethod
    def outputs(self, X: Array, domain: int) -> Array:
        """Return each class's probability, or one column with the quantity."""

    @property
    @abstractmethod
    def needs_host(self) -> bool:
        """Whether rows must stay in NumPy or SciPy, whatever the device."""

    @property
    def target_ids(self) -> tuple[int, ...]:
        """The targets that have a model of their own."""
        return ()

    def class_indices(self, X: Array, domain: int) -> Array:
        return self.outputs(X, domain).argmax(axis=1)

    def values(self, X: Array, domain: int) -> Array:
        return double(self.outputs(X, domain)[:, 0])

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

    def outputs(self, X: Array, domain: int) -> Array:
        return self.rule(self.features(X, domain))

    @property
    def needs_host(self) -> bool:
        return isinstance(self.steps[0], Layout) and (self.steps[0].sparse or self.steps[0].host)


@dataclass(frozen=True, eq=False)
class Regression(Predictor):
    """`steps` make the features, and `head` makes the quantity from the same input."""

    steps: Steps
    head: Steps

    def features(self, X: Array, domain: int) -> Array:
        return apply_steps(self.steps, double(X), domain)

    def outputs(self, X: Array, domain: int) -> Array:
        return apply_steps(self.head, double(X), domain)

    @property
    def needs_host(self) -> bool:
        return True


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
    """Changes the outputs of `model`, and keeps its features."""

    model: Predictor

    def features(self, X: Array, domain: int) -> Array:
        return self.model.features(X, domain)

    @property
    def needs_host(self) -> bool:
        return self.model.needs_host

    @property
    def target_ids(self) -> tuple[int, ...]:
        return self.model.target_ids


@dataclass(frozen=True, eq=False)
class Averaged(_Around):
    """The mean of two models' probabilities, in which `other` has the share `weight`."""

    other: Predictor
    weight: float

    def outputs(self, X: Array, domain: int) -> Array:
        own, other = self.model.outputs(X, domain), self.other.outputs(X, domain)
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

    def outputs(self, X: Array, domain: int) -> Array:
        if domain >= 0:
            return self.model.outputs(X, domain)
        each = np.stack([floored_log(member.outputs(X, domain)) for member in self.members])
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

    def outputs(self, X: Array, domain: int) -> Array:
        known = self.model.outputs(X, domain)
        unknown = self.detector.outputs(X, domain)[:, 1:] if domain < 0 else np.zeros((len(known), 1))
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

    def outputs(self, X: Array, domain: int) -> Array:
        probabilities = self.model.outputs(X, domain)
        return probabilities if domain >= 0 else reweighted(probabilities, self.factors)


def reweighted(probabilities: Array, factors: Array) -> Array:
    # The floor leaves a row somewhere to go if its only class has the factor 0.
    return to_shares((probabilities + 1e-9) * factors)


def prior_factors(probabilities: Array, shares: Array, weights: Array | None = None) -> Array:
    """Return the factor for each class that makes the mean probabilities equal `shares`.

    The shares are of the source's classes. Unknown rows keep theirs.
    """
    unknown = np.average(probabilities, axis=0, weights=weights)[len(shares) :]
    shares = np.append((1 - unknown.sum()) * shares, unknown)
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
    def of(model: Predictor, rows: Array, is_given: Array, outputs: Array) -> Predictor:
        """`outputs` are those of the given rows. A label says little about its row's unlabelled copies."""
        keys = fingerprints(rows)
        is_alone = ~np.isin(keys[is_given], keys[~is_given])
        if not is_alone.any():
            return model
        keys, copies = np.unique(keys[is_given][is_alone], return_inverse=True)
        return WithGivenLabels(model, keys, class_means(outputs[is_alone], copies, len(keys))[0])

    def outputs(self, X: Array, domain: int) -> Array:
        outputs, keys = self.model.outputs(X, domain), fingerprints(X)
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_given = (self.keys[places] == keys) & (domain < 0)
        return np.where(is_given[:, None], self.scores[places], outputs)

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

    def outputs(self, X: Array, domain: int) -> Array:
        return dict(self.targets).get(domain, self.model).outputs(X, domain)

    @property
    def needs_host(self) -> bool:
        return self.model.needs_host or any(model.needs_host for _, model in self.targets)

    @property
    def target_ids(self) -> tuple[int, ...]:
        return tuple(domain for domain, _ in self.targets)
