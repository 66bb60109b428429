"""Selective Pseudo-Labeling by structured prediction (Wang and Breckon, 2020)."""

from dataclasses import dataclass

from unshift.core.backend import single
from unshift.core.principal import principal_axes
from unshift.core.rows import unit_rows
from unshift.core.search import k_means
from unshift.estimator.parameters import Count
from unshift.estimator.problem import Problem
from unshift.methods.capls import CAPLS
from unshift.model.rules import Prototypes
from unshift.model.steps import Linear, UnitRows


@dataclass(repr=False, eq=False, kw_only=True)
class SPL(CAPLS):
    """CAPLS that also labels by the target's own clusters, found by k-means from the source prototypes.

    The projection solves the eigenproblem of `CAPLS`. A row's score for a class is the larger of those from
    the class's source prototype and from its target cluster.

    Parameters
    ----------
    n_components : int, default=128
        The dimension of the projection, d2.
    n_iter : int, default=11
        The number of rounds, T.
    reg : float, default=1.0
    n_axes : int, "auto" or None, default="auto"
        The dimension of the first projection, by PCA: d1. "auto" is 16 per class, but from 128 to 512.

    References
    ----------
    Q. Wang and T. P. Breckon, "Unsupervised Domain Adaptation via Structured Prediction Based Selective
    Pseudo-Labeling", AAAI 2020.

    Examples
    --------
    >>> from unshift import SPL, datasets
    >>> task = datasets.load_demo()
    >>> model = SPL(n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    n_iter: Count = 11

    def _front_end(self, problem: Problem) -> Problem:
        principal = principal_axes(problem.X, self._n_axes(problem))
        uncentred = principal.coordinates() + single(principal.mean_coordinates)
        return problem.mapped(Linear(principal.axes()), result=uncentred).mapped(UnitRows())

    def _rule(self, projected: Problem) -> Prototypes:
        (prototypes,) = super()._rule(projected).centres
        return Prototypes((prototypes, unit_rows(k_means(projected.target, prototypes)[0])))

    def _share_left_out(self, number: int) -> float:
        return max(1 - number / max(self.n_iter - 1, 1), 0.0)
