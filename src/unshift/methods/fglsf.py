"""Fuzzy Graph Learning regularized Sparse Filtering (2021)."""

from dataclasses import dataclass
from typing import Literal

from unshift.core.backend import Array, namespace, one_hot
from unshift.core.fuzzy_graph import FuzzyGraph, fuzzy_labels
from unshift.core.neighbors import nearest_others
from unshift.core.rows import class_means, rank_within_class, unit_rows
from unshift.core.sparse_filtering import Penalty
from unshift.estimator.parameters import Count, Positive, Weight
from unshift.estimator.problem import Problem
from unshift.methods._filtering import FilterLearning

# A larger total lets the classes outweigh the target's own neighbours in the graph.
_CLASS_LINKS_A_ROW = 100


@dataclass(repr=False, eq=False, kw_only=True)
class FGLSF(FilterLearning):
    """Learn sparse features that are smooth on a graph over both domains; then label by 1-NN.

    Minimises `L_SF + graph_weight * tr(F'LF) / 2n`. F is `|XW|` with its columns scaled to length 1
    within each domain and then its rows scaled to length 1. L_SF adds the domains' mean L1 norms of
    F. The graph links source rows of one class, neighbouring target rows, and each target row to each
    source class by its fuzzy label. The paper's form, which does not work, is
    `gradient="printed", init="gaussian", normalize_graph=False, temperature=1, scale=None`.

    Parameters
    ----------
    graph_weight : float, default=0.1
        The weight of the graph term, lambda.
    labeling : "fuzzy" or "selective", default="fuzzy"
        "selective" gives hard labels to a share of each class that grows with the rounds.
    temperature : float, default=0.05
        Fuzzy labels are the softmax of -(distance to each source centroid) / temperature.
    n_neighbors : int, default=10
        The number of neighbours of each target row.
    normalize_graph : bool, default=True
        Scale the edges that come from classes to a total of 100 per row, so that `graph_weight` means
        the same at every size of data. The paper does not.
    init : "class_means" or "gaussian", default="class_means"
        W starts as Gaussian noise, as in the paper, plus as much of random mixtures of the source's
        class means. Noise alone loses the classes when most columns are irrelevant.
    gradient : "exact" or "printed", default="exact"
        "printed" is the paper's equation 16, which treats both normalisations as constants.
    n_components : int, default=100
        The number of features, k.
    n_iter, n_steps : int, default=4 and 20
        The number of rounds, each with a new graph, and of L-BFGS steps in each.

    References
    ----------
    "Fuzzy Graph Learning Regularized Sparse Filtering for Visual Domain Adaptation", 2021.

    Examples
    --------
    >>> from unshift import FGLSF, datasets
    >>> task = datasets.load_demo()
    >>> model = FGLSF().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.85
    True
    """

    graph_weight: Weight = 0.1
    labeling: Literal["fuzzy", "selective"] = "fuzzy"
    temperature: Positive = 0.05
    n_neighbors: Count = 10
    normalize_graph: bool = True
    init: Literal["class_means", "gaussian"] = "class_means"
    gradient: Literal["exact", "printed"] = "exact"

    def _start(self, problem: Problem) -> Array:
        noise = super()._start(problem)
        if self.init == "gaussian":
            return noise
        means = class_means(problem.source, problem.y, problem.n_classes)[0]
        mixtures = unit_rows(
            problem.gaussian(self.n_components, problem.n_classes) @ (means - means.mean(axis=0))
        )
        return (noise + len(noise) ** 0.5 * mixtures.T) / 2**0.5

    def _exact_gradient(self) -> bool:
        return self.gradient == "exact"

    def _penalty(self, current: Problem, number: int) -> Penalty:
        y, n_classes, target = current.y, current.n_classes, current.target
        memberships = fuzzy_labels(current.source, y, n_classes, target, self.temperature)
        if self.labeling == "selective":
            labels = memberships.argmax(axis=1)
            ranks, sizes = rank_within_class(namespace(y).max(memberships, axis=1), labels, n_classes)
            selected = ranks + 1 > (1 - number / self.n_iter) * sizes
            memberships = one_hot(labels, n_classes, memberships.dtype) * selected[:, None]
        class_weight = _CLASS_LINKS_A_ROW * n_classes / current.X.shape[0] if self.normalize_graph else 1.0
        neighbors = nearest_others(target, self.n_neighbors, current.exact)[1]
        return FuzzyGraph(y, memberships, neighbors, self.graph_weight, class_weight)
