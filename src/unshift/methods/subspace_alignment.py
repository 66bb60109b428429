"""Subspace Alignment (Fernando et al., 2013)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..core.principal import principal_axes
from ..estimator.base import Aligner
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ..estimator.steps import ByDomain, Linear


@dataclass(repr=False, eq=False, kw_only=True)
class SubspaceAlignment(Aligner):
    """Project each centred domain on its own principal axes, and turn the source's onto the target's.

    With axes Ps and Pt, source rows become x Ps Ps'Pt and target rows x Pt.

    Parameters
    ----------
    n_components : int, default=80
        The dimension of the subspaces, d.
    normalize : bool, default=False
        Scale the input rows to length 1.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the aligned source. None is 1-NN.
    """

    n_components: int = 80
    normalize: bool = False
    classifier: Any = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = problem.normalized(self.normalize)
        source, target = (
            principal_axes(rows, self.n_components, rough=True) for rows in (problem.source, problem.target)
        )
        Ps, Pt = source.axes(), target.axes()
        aligned = ByDomain((Linear.about(source.mean, Ps @ (Ps.T @ Pt)),), (Linear.about(target.mean, Pt),))
        return problem.mapped(aligned)
