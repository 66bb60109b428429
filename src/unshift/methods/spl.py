"""Selective Pseudo-Labeling by structured prediction (Wang and Breckon, 2020)."""

from dataclasses import dataclass

from ..core.backend import (
    single,
)
from ..core.clustering import k_means
from ..core.principal import principal_axes
from ..core.rows import unit_rows
from ..estimator.problem import Problem
from ..estimator.rules import Prototypes
from ..estimator.steps import Linear, UnitRows
from .capls import CAPLS


@dataclass(repr=False, eq=False, kw_only=True)
class SPL(CAPLS):
    """CAPLS that also labels by the target's own clusters, found by k-means from the source prototypes.

    Parameters
    ----------
    n_components : int, default=128
        The dimension of the projection, d2.
    n_iter : int, default=11
        The number of rounds, T.
    reg : float, default=1.0
    n_axes : int, "auto" or None, default="auto"
        The dimension of the first projection, by PCA: d1. "auto" is 16 a class, but from 128 to 512.
    """

    n_iter: int = 11

    def _front_end(self, problem: Problem) -> Problem:
        principal = principal_axes(problem.X, self._n_axes(problem))
        uncentred = principal.coordinates() + single(principal.mean_coordinates)
        return problem.mapped(Linear(principal.axes()), result=uncentred).mapped(UnitRows())

    def _rule(self, projected: Problem) -> Prototypes:
        (prototypes,) = super()._rule(projected).centres
        return Prototypes((prototypes, unit_rows(k_means(projected.target, prototypes))))

    def _share_left_out(self, number: int) -> float:
        return max(1 - number / max(self.n_iter - 1, 1), 0.0)
