"""Checking a labeler without target labels: on held-out source rows, and against neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from unshift.core.backend import Array, arange, cast, double, namespace, to_numpy
from unshift.core.neighbors import nearest_others
from unshift.core.rows import rank_within_class
from unshift.core.shares import class_shares
from unshift.estimator.problem import Problem

# More folds train each trial on more rows, at the cost of a fit and a search each.
_FOLDS = 3
# More neighbours give steadier counts, and reach across more of the classes' real boundaries.
_NEIGHBORS = 3
# Added to both counts of cut links, so that a difference of a few links decides nothing.
_PRIOR_CUTS = 10

Scorer = Callable[[Array], Array]


def cross_validated(problem: Problem, fit: Callable[[Array, Array], Scorer]) -> Array:
    """Return the class scores of each source row, from a scorer that `fit` made without that row."""
    xp, rows, y = namespace(problem.y), problem.source, problem.y
    # Copies of a row share its fold, or each would vouch for the other.
    is_first = ~problem.repeats[: len(y)]
    firsts = y[is_first]
    folds = (rank_within_class(arange(len(firsts), y), firsts, problem.n_classes)[0] + firsts) % _FOLDS
    folds = folds[xp.cumulative_sum(cast(is_first, xp.int64)) - 1]
    scores = []
    for held in (folds == fold for fold in range(_FOLDS)):
        if held.any():
            kept = held if held.all() else ~held
            scores.append(fit(rows[kept], y[kept])(rows[held]))
    return xp.concat(scores)[xp.argsort(xp.argsort(folds, stable=True))]


def agreement(labels: Array, others: Array) -> float:
    return float(double(labels == others).mean())


def chance_agreement(labels: Array, n_classes: int) -> float:
    return float((class_shares(labels, n_classes) ** 2).sum())


@dataclass(frozen=True)
class Neighborhoods:
    """Each domain's neighbours among its own rows, before any metric is learnt."""

    source_accuracy: float
    of_target: Array
    is_distinct: Array
    n_classes: int

    @classmethod
    def of(cls, problem: Problem) -> "Neighborhoods":
        distinct = problem.distinct()
        nearest_source = nearest_others(distinct.source, 1, problem.exact)[1]
        accuracy = (
            agreement(distinct.y[nearest_source], distinct.y[:, None]) if distinct.n_source > 1 else 0.0
        )
        of_target = nearest_others(distinct.target, _NEIGHBORS, problem.exact)[1]
        return cls(accuracy, of_target, ~problem.repeats[problem.n_source :], problem.n_classes)

    def on_host(self) -> "Neighborhoods":
        return replace(self, of_target=to_numpy(self.of_target), is_distinct=to_numpy(self.is_distinct))

    def cuts(self, labels: Array) -> float:
        """Return how often target neighbours differ in label, over how often rows drawn at random do."""
        labels = labels[self.is_distinct]
        differ = labels[self.of_target] != labels[:, None]
        if (labels == labels[0]).all():
            return 1.0
        cut = float(differ.sum()) / (1 - chance_agreement(labels, self.n_classes))
        return (cut + _PRIOR_CUTS) / (differ.shape[0] * differ.shape[1] + _PRIOR_CUTS)
