"""The Geodesic Flow Kernel (Gong et al., 2012)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ..core.principal import principal_axes
from ..core.subspaces import geodesic_flow_map
from ..estimator.base import Aligner
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ..estimator.steps import Linear


def along_geodesic(problem: Problem, n_components: int | Literal["auto"]) -> Problem:
    """Return the problem in features whose inner product is the geodesic flow kernel."""
    count = max(20, 2 * problem.n_classes) if n_components == "auto" else n_components
    source, target = (principal_axes(rows, count).axes() for rows in (problem.source, problem.target))
    return problem.mapped(Linear(geodesic_flow_map(source, target)))


@dataclass(repr=False, eq=False, kw_only=True)
class GFK(Aligner):
    """Compare rows in all the subspaces between the source's and the target's principal subspace.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The dimension of the subspaces, d. "auto" is 20, or 2 a class if that is more. The features
        have 2d columns.
    normalize : bool, default=False
        Scale the input rows to length 1.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the mapped source. None is 1-NN.
    """

    n_components: int | Literal["auto"] = "auto"
    normalize: bool = False
    classifier: Any = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return along_geodesic(problem.normalized(self.normalize), self.n_components)
