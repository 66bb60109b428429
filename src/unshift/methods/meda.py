"""Manifold Embedded Distribution Alignment (Wang et al., 2018)."""

from dataclasses import dataclass
from typing import Literal

from unshift.core import mmd
from unshift.core.a_distance import a_distance
from unshift.core.backend import Array, double, group_sums, identity, namespace, stack_rows
from unshift.core.graphs import neighbor_graph
from unshift.core.kernels import nystrom_map
from unshift.core.neighbors import nearest_others
from unshift.core.rows import class_means
from unshift.estimator.adapter import Adapter
from unshift.estimator.parameters import Count, Positive, Share, Weight
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods.gfk import along_geodesic
from unshift.model.predictors import Model
from unshift.model.rules import Softmax
from unshift.model.steps import Linear

# Turns scores fitted to 0 and 1 into probabilities; it does not change their order.
_SHARPNESS = 10.0


@dataclass(repr=False, eq=False, kw_only=True)
class MEDA(Adapter):
    """Kernel ridge regression on GFK features, with penalties for mismatched means and rough labels.

    Each round solves `((J + discrepancy_weight M + graph_weight L) K + reg I) B = Y`. J selects the
    source, M is BDA's matrix, L the normalised Laplacian of a neighbour graph, and K a Gaussian kernel.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        As in `GFK`. The authors use 20.
    discrepancy_weight, graph_weight, reg : float, default=10.0, 1.0 and 0.1
        The paper's lambda, rho and eta.
    balance : float or "auto", default="auto"
        The weight mu of the class term in M. "auto" estimates it each round from A-distances, with a
        least-squares classifier where the authors use an SVM.
    n_neighbors : int, default=10
    gamma : float, default=0.5
        The kernel is exp(-gamma d^2), on unit rows.
    n_anchors : int or None, default=1000
        With more rows than this, the kernel is approximated by Nystrom's method. None is exact.
    n_iter : int, default=10

    References
    ----------
    J. Wang, W. Feng, Y. Chen, H. Yu, M. Huang and P. S. Yu, "Visual Domain Adaptation with Manifold
    Embedded Distribution Alignment", ACM Multimedia 2018.

    Examples
    --------
    >>> from unshift import MEDA, datasets
    >>> task = datasets.load_demo()
    >>> model = MEDA().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.85
    True
    """

    n_components: Count | Literal["auto"] = "auto"
    discrepancy_weight: Weight = 10.0
    graph_weight: Weight = 1.0
    reg: Positive = 0.1
    balance: Share | Literal["auto"] = "auto"
    n_neighbors: Count = 10
    gamma: Positive = 0.5
    n_anchors: Count | None = 1000
    n_iter: Count = 10

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        manifold = along_geodesic(problem, self.n_components)
        unit = manifold.normalized()
        xp, y, n_source, n_classes = namespace(unit.X), unit.y, unit.n_source, unit.n_classes
        # With K = FF' the system is ridge regression on F, and all of it but M is fixed.
        kernel, step = unit.kernel_rows(self.gamma, self.n_anchors)
        whiten = nystrom_map(step.anchors, self.gamma)
        F = kernel.X @ whiten
        fixed = F[:n_source].T @ F[:n_source] + self.graph_weight * self._roughness(unit, F)
        inverse = xp.linalg.inv(fixed + self.reg * identity(F.shape[1], F))
        unpenalised = inverse @ group_sums(F[:n_source], y, n_classes).T

        labels = unit.nearest_labels()
        for _ in rounds(self.n_iter):
            means, counts = class_means(F, xp.concat([y, labels + n_classes]), 2 * n_classes)
            balance = _estimate_balance(manifold, labels) if self.balance == "auto" else self.balance
            Q = (1 - balance) * mmd.marginal(counts) + balance * mmd.conditional(counts)
            pull = self.discrepancy_weight * mmd.with_unit_norm(Q, counts) @ means
            spread = inverse @ means.T
            W = unpenalised - spread @ xp.linalg.solve(
                identity(len(Q), Q) + pull @ spread, pull @ unpenalised
            )
            labels = (F[n_source:] @ W).argmax(axis=1)
            rounds.record(labels, balance=balance)
        return unit.model(Softmax((step, Linear(_SHARPNESS * whiten @ W))))

    def _roughness(self, unit: Problem, F: Array) -> Array:
        """Return F'LF, for links that weigh their cosine, each row's link to itself included."""
        distances, neighbors = nearest_others(unit.X, self.n_neighbors, unit.exact)
        graph = neighbor_graph(neighbors, double(1 - distances / 2).clip(min=0), union=True)
        factors = (1 + graph.degrees()) ** -0.5
        return F.T @ ((1 - factors**2)[:, None] * F - graph.matrix(factors, factors) @ F)


def _estimate_balance(manifold: Problem, labels: Array) -> float:
    """Return the share that the classes' mean A-distance has of its sum with the domains' A-distance."""
    by_class = []
    for label in range(manifold.n_classes):
        source, target = manifold.source[manifold.y == label], manifold.target[labels == label]
        if len(target):
            by_class.append(a_distance(stack_rows([source, target]), len(source)).clip(min=0))
    conditional = float(sum(by_class)) / len(by_class)
    marginal = max(float(a_distance(manifold.X, manifold.n_source)), 0.0)
    return conditional / (conditional + marginal) if conditional > 1e-3 * marginal else 0.0
