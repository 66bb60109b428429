"""Close Yet Discriminative Domain Adaptation (Luo et al., 2017)."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from unshift.core import mmd
from unshift.core.backend import Array, double, namespace, one_hot
from unshift.core.graphs import (
    local_affinities,
    neighbor_graph,
    propagate,
    propagate_densely,
    require_dense_graph,
)
from unshift.core.neighbors import nearest_in_both_domains
from unshift.core.rows import at_least, merge_repeats, reciprocal, to_shares
from unshift.core.shares import class_shares, rescale_to_shares, shares_near
from unshift.estimator.parameters import Count, Positive, Weight, number
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods._mean_matching import IteratedMeanMatching, Subspace
from unshift.model.predictors import Model
from unshift.model.rules import NeighborScores, Rule

# A larger `reg` removes less of the shift, and keeps more of what tells the classes apart. See `_reg`.
_STRONG_REG_UP_TO = 200
_SIZE_A_UNIT_OF_REG = 1250

Tolerance = Annotated[float, number("a number of at least 1", lambda v: 1 <= v < math.inf)]


@dataclass(repr=False, eq=False, kw_only=True)
class CDDA(IteratedMeanMatching):
    """JDA with a force that drives different classes apart, and labels spread over a graph.

    Each round minimises `tr(A'X'(M - repulsion R)XA) + reg |A|^2` while keeping the scatter of XA. M
    measures the distances between matching source and target means, as in `JDA`, and R those between the
    means of different classes. New pseudo-labels F then solve `(D - alpha W) F = D Y` on a neighbour graph
    W with degrees D, where Y holds the source labels and the target's 1-NN labels.

    The defaults depart from the paper, which does not work as printed. This restores its form:
    `repulsion=1, n_neighbors=None, bandwidth=1, seed_by_degree=False, class_shares=None, n_axes=None,
    n_iter=10, scale=None`, with the paper's `alpha` and `reg`.

    Parameters
    ----------
    repulsion : float or "auto", default="auto"
        The weight of the repulsive force. "auto" is 0.5 / C for C classes. The paper has 1.
    labeler : "propagation" or "nearest", default="propagation"
        The paper's variants (b) and (a). The next six parameters apply to propagation alone.
    alpha : float, default=0.97
        How far labels spread, the paper's alpha.
    n_neighbors : int or None, default=3
        The number of neighbours of each row. None is the paper's dense graph, an n x n matrix.
    bandwidth : float or None, default=None
        Edges weigh exp(-d^2 / 2 sigma^2) for this sigma. None adapts it to each row's neighbours.
    seed_by_degree : bool, default=True
        Solve (D - alpha W) F = D Y. False is the paper's (D - alpha W) F = Y.
    class_shares : "estimate", "source" or None, default="estimate"
        Rescale each class's scores to its estimated share of the target, or to its share of the
        source, so that large classes do not swallow small ones. "estimate" also reweights the source's
        classes to the target's shares before the domains' means are matched. The paper does neither.
    share_tolerance : float, default=1.5
        A class's expected share is kept within this factor of the share that 1-NN gives it in the
        target. More is better when the shares are known to be alike.
    reg : float or "auto", default="auto"
        The regulariser, lambda. "auto" is 0.1, and 1 for data with 200 columns or fewer; or
        n / (1250 C^1.5) for n rows, if that is more.
    n_components, kernel, gamma, n_anchors, normalize
        As in `JDA`. The first is the paper's k.
    n_iter : int, default=8
        The number of rounds, T.
    n_axes : int, "auto" or None, default=256
        How many principal axes to work on. None is all.

    References
    ----------
    L. Luo, X. Wang, S. Hu, C. Wang, Y. Tang and L. Chen, "Close Yet Discriminative Domain Adaptation",
    arXiv:1704.04235, 2017.

    Examples
    --------
    >>> from unshift import CDDA, datasets
    >>> task = datasets.load_demo()
    >>> model = CDDA().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.9
    True
    """

    repulsion: Weight | Literal["auto"] = "auto"
    labeler: Literal["propagation", "nearest"] = "propagation"
    alpha: Annotated[float, number("a number of at least 0 and below 1", lambda v: 0 <= v < 1)] = 0.97
    n_neighbors: Count | None = 3
    bandwidth: Positive | None = None
    seed_by_degree: bool = True
    class_shares: Literal["estimate", "source"] | None = "estimate"
    share_tolerance: Tolerance = 1.5
    reg: Positive | Literal["auto"] = "auto"  # type: ignore[assignment]
    n_iter: Count = 8
    n_axes: Count | Literal["auto"] | None = 256

    def _space(self, problem: Problem) -> Subspace:
        if self.labeler == "propagation" and self.n_neighbors is None:
            require_dense_graph(problem.X)
        return super()._space(problem)

    def _reg(self, space: Subspace) -> float:
        if self.reg != "auto":
            return self.reg
        n_rows, width = space.problem.X.shape
        # The repulsion grows as n / C^1.5. Far past reg, it drops the very directions that separate classes.
        for_size = n_rows / space.problem.n_classes**1.5 / _SIZE_A_UNIT_OF_REG
        # With few columns, every direction that is removed takes much of the classes' difference with it.
        return max(0.1 if width > _STRONG_REG_UP_TO else 1.0, for_size)

    def _discrepancy(self, counts: Array) -> Array:
        repulsion = 1 / len(counts) if self.repulsion == "auto" else self.repulsion
        shares = counts[len(counts) // 2 :] if self._estimates_shares else None
        return mmd.marginal(counts, shares) + mmd.conditional(counts) - repulsion * mmd.repulsive(counts)

    @property
    def _estimates_shares(self) -> bool:
        return self.class_shares == "estimate" and self.labeler == "propagation"

    def _first_discrepancy(self, space: Subspace, counts: Array) -> Array:
        if not self._estimates_shares:
            return mmd.marginal(counts)
        # Matching means that differ by their shares, or by chance, would remove what tells the classes apart.
        return mmd.marginal(counts, space.mean_gap.shares) * space.mean_gap.is_shift

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        model = super()._fit(problem, rounds)
        if not isinstance(model.rule, NeighborScores):
            return model
        return Model(
            model.steps, NeighborScores(*merge_repeats(model.rule.rows, model.rule.scores, problem.repeats))
        )

    def _label(self, space: Subspace, projected: Problem) -> tuple[Array, Rule]:
        if self.labeler == "nearest":
            return super()._label(space, projected)
        scores, first_labels = self._propagate(projected)
        scores = to_shares(at_least(scores, 0.0))
        target = scores[projected.n_source :]
        if self.class_shares is not None:
            shares = class_shares(projected.y, projected.n_classes)
            if self.class_shares == "estimate":
                # The means tell the shares reliably only when nothing else has moved them.
                expected = shares if space.mean_gap.is_shift else space.mean_gap.shares
                shares = shares_near(
                    expected, class_shares(first_labels, projected.n_classes), self.share_tolerance
                )
            target[...] = rescale_to_shares(target, shares)
        return target.argmax(axis=1), NeighborScores(projected.X, scores)

    def _neighbors(self, projected: Problem, count: int) -> tuple[Array, Array, Array]:
        return nearest_in_both_domains(projected.X, projected.n_source, count, projected.exact)

    def _propagate(self, projected: Problem) -> tuple[Array, Array]:
        """Return every row's class scores, and the target's 1-NN labels that they started from."""
        Z, y = projected.X, projected.y
        xp = namespace(Z)
        if self.n_neighbors is None:
            first_labels = projected.nearest_labels()
            seeds = one_hot(xp.concat([y, first_labels]), projected.n_classes, xp.float64)
            return propagate_densely(
                double(Z), seeds, self.alpha, self.bandwidth, self.seed_by_degree
            ), first_labels
        distances, neighbors, nearest_source = self._neighbors(projected, self.n_neighbors)
        seeds = one_hot(xp.concat([y, y[nearest_source]]), projected.n_classes, Z.dtype)
        if self.bandwidth is None:
            graph = neighbor_graph(neighbors, local_affinities(distances))
        else:
            graph = neighbor_graph(neighbors, xp.exp(distances / (-2 * self.bandwidth**2)), union=True)
        if not self.seed_by_degree:
            seeds *= reciprocal(graph.degrees())[:, None]
        return propagate(graph, seeds, self.alpha), y[nearest_source]
