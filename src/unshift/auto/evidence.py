"""What can be measured about a task without target labels."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core.backend import Array, arange, double, group_counts, namespace
from ..core.neighbors import nearest_in_both_domains, nearest_others
from ..core.rows import rank_within_class, reciprocal
from ..core.shares import class_shares
from ..estimator.problem import Problem

_FOLDS = 3
_NEIGHBORS = 3
# Added to both counts of cut links, so that a difference of a few links decides nothing.
_PRIOR_CUTS = 10

Scorer = Callable[[Array], Array]


def cross_validated(problem: Problem, fit: Callable[[Array, Array], Scorer]) -> Array:
    """Return the class scores of each source row, from a scorer that `fit` made without that row."""
    xp, rows, y = namespace(problem.y), problem.source, problem.y
    folds = (rank_within_class(arange(len(y), y), y, problem.n_classes)[0] + y) % _FOLDS
    held_out = [folds == fold for fold in range(_FOLDS)]
    scores = [
        fit(rows[held if held.all() else ~held], y[held if held.all() else ~held])(rows[held])
        for held in held_out
        if held.any()
    ]
    return xp.concat(scores)[xp.argsort(xp.argsort(folds, stable=True))]


def agreement(labels: Array, others: Array) -> float:
    return float(double(labels == others).mean())


def chance_agreement(labels: Array, n_classes: int) -> float:
    return float((class_shares(labels, n_classes) ** 2).sum())


def no_better_than_chance(accuracy: float, y: Array, n_classes: int) -> bool:
    """Judge a held-out accuracy, where there are enough rows a class to hold any out."""
    chance = chance_agreement(y, n_classes)
    margin = min(3 * (chance * (1 - chance) / len(y)) ** 0.5, 0.1 * (1 - chance))
    return len(y) >= _FOLDS * n_classes and accuracy < chance + margin


@dataclass(frozen=True)
class Neighborhoods:
    """Each domain's neighbours among its own rows, before any metric is learnt."""

    source_accuracy: float
    of_target: Array
    n_classes: int

    @classmethod
    def of(cls, rows: Array, y: Array, n_classes: int) -> "Neighborhoods":
        nearest_source = nearest_others(rows[: len(y)], 1)[1][:, 0]
        return cls(agreement(y[nearest_source], y), nearest_others(rows[len(y) :], _NEIGHBORS)[1], n_classes)

    def cuts(self, labels: Array) -> float:
        """Return how often target neighbours differ in label, over how often rows drawn at random do."""
        differ = labels[self.of_target] != labels[:, None]
        if (labels == labels[0]).all():
            return 1.0
        cut = float(differ.sum()) / (1 - chance_agreement(labels, self.n_classes))
        return (cut + _PRIOR_CUTS) / (differ.shape[0] * differ.shape[1] + _PRIOR_CUTS)


@dataclass(frozen=True)
class Mixing:
    """How many of the target rows' neighbours are source rows, against a random split of each class."""

    ratio: float
    shortfall_in_deviations: float

    @classmethod
    def of(cls, problem: Problem) -> "Mixing":
        n_source, y = problem.n_source, problem.y
        _, neighbors, nearest_source = nearest_in_both_domains(problem.X, n_source, _NEIGHBORS)
        labels = y[nearest_source]
        source, target = group_counts(y, problem.n_classes), group_counts(labels, problem.n_classes)
        expected = (source * reciprocal(source + target - 1))[labels]
        observed = double(neighbors[n_source:] < n_source).mean(axis=1)
        deviation = float((expected * (1 - expected)).sum() / 2) ** 0.5 + 1e-9
        return cls(float(observed.sum() / expected.sum()), float((expected - observed).sum()) / deviation)

    @property
    def is_shift(self) -> bool:
        return self.ratio < 0.92 and self.shortfall_in_deviations > 3
