"""Fitted classifiers. Each gives class probabilities for a block of mapped rows, row by row."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Protocol

import numpy as np

from unshift.core.backend import Array, arange, cast, double, full, namespace, take_columns
from unshift.core.neighbors import NeighborIndex
from unshift.core.rows import softmax, squared_distances, to_shares
from unshift.model.steps import Steps, apply_steps

# Saved models rely on these. More candidates smooth the probabilities, and slow every prediction.
_CANDIDATES = 6
_ELSEWHERE_VOTES = 1.0


class Rule(Protocol):
    def __call__(self, Z: Array, /) -> Array: ...


def _closeness(distances: Array, power: int) -> tuple[Array, Array]:
    """Return the weights (nearest d^2 / d^2)^power less the last of them, and that last one.

    The last neighbour so weighs nothing, and rounding may pick any row for it.
    """
    # Distances that are zero but for rounding count as equal.
    distances = distances + 1e-10 * distances[:, -1:] + 1e-100
    weights = (distances[:, :1] / distances) ** power
    # The small remainder ranks exact ties by position.
    ties = 1e-9 / double(1 + arange(distances.shape[1], distances))
    return weights - weights[:, -1:] + ties, weights[:, -1:]


@dataclass(frozen=True, eq=False)
class NearestLabel:
    """1-NN. A class's probability falls with the distance of its nearest row among the six nearest.

    Without `graded`, the nearest row's class has probability 1.
    """

    rows: Array
    labels: Array
    n_classes: int
    graded: bool = True

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.rows)

    def __call__(self, Z: Array) -> Array:
        if self.graded:
            distances, neighbors = self._index.search(Z, _CANDIDATES)
            labels, weights = self.labels[neighbors], _closeness(distances, 4)[0]
        else:
            labels = self.labels[self._index.closest(Z)][:, None]
            weights = double(full(labels.shape, 1, labels))
        scores, own = full((Z.shape[0], self.n_classes), 0.0, weights), arange(Z.shape[0], weights)
        # Shares are taken before the weights are spread out, over what may be a thousand classes.
        first = cast(labels[:, :, None] == labels[:, None, :], weights.dtype).argmax(axis=2)
        totals = (weights * (first == arange(labels.shape[1], first))).sum(axis=1, keepdims=True)
        scores[own[:, None], labels] = take_columns(weights, first) / totals
        return scores


@dataclass(frozen=True, eq=False)
class NeighborScores:
    """The inverse-distance mean of the nearest fitted rows' scores; at distance zero, that row's own.

    The rule `elsewhere` votes too, and takes over where no fitted row is much nearer than the others.
    """

    rows: Array
    scores: Array
    elsewhere: Rule | None = None

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.rows)

    def __call__(self, Z: Array) -> Array:
        distances, neighbors = self._index.search(Z, _CANDIDATES)
        weights, last = _closeness(distances, 1)
        votes = (weights[:, None, :] @ double(self.scores[neighbors]))[:, 0, :]
        if self.elsewhere is not None:
            # Among duplicates of the query, the last neighbour is at distance zero too.
            votes += _ELSEWHERE_VOTES * last * (distances[:, -1:] > 1e-9) * self.elsewhere(Z)
        return to_shares(votes)


def temper(probabilities: Array, power: float) -> Array:
    return to_shares((probabilities + 1e-4 / probabilities.shape[1]) ** power)


@dataclass(frozen=True, eq=False)
class Tempered:
    """A rule's probabilities raised to a power, which changes their confidence but not their order."""

    rule: Rule
    power: float

    def __call__(self, Z: Array) -> Array:
        return temper(self.rule(Z), self.power)


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Softmax of minus the distance to each class's centre; with several sets, the largest."""

    centres: tuple[Array, ...]

    def scores(self, Z: Array) -> Array:
        xp = namespace(Z)
        each = [
            softmax(-(squared_distances(Z, xp.astype(centres, Z.dtype)) ** 0.5)) for centres in self.centres
        ]
        return xp.max(xp.stack(each), axis=0)

    def __call__(self, Z: Array) -> Array:
        return to_shares(self.scores(Z))


@dataclass(frozen=True, eq=False)
class KnownOrNew:
    """Two scores, known and new. A row is new if its nearest centre is, or lies beyond `limit`, squared."""

    centres: Array
    is_new: Array
    limit: float

    def __call__(self, Z: Array) -> Array:
        distances = squared_distances(Z, cast(self.centres, Z.dtype))
        is_new = self.is_new[distances.argmin(axis=1)] | (distances.min(axis=1) > self.limit)
        return double(np.column_stack([~is_new, is_new]))


@dataclass(frozen=True, eq=False)
class Softmax:
    """Softmax of the scores that `steps` compute."""

    steps: Steps

    def __call__(self, Z: Array) -> Array:
        return softmax(apply_steps(self.steps, Z, -1))


@dataclass(frozen=True, eq=False)
class Votes:
    """Each class's share of the votes that `steps` count."""

    steps: Steps

    def __call__(self, Z: Array) -> Array:
        return to_shares(apply_steps(self.steps, Z, -1))


@dataclass(frozen=True, eq=False)
class Mixture:
    """The weighted sum of several rules' results."""

    rules: tuple[Rule, ...]
    weights: tuple[float, ...]

    def __call__(self, Z: Array) -> Array:
        return reduce(add, (weight * rule(Z) for rule, weight in zip(self.rules, self.weights, strict=True)))
