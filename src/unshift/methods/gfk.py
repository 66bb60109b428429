"""The Geodesic Flow Kernel (Gong et al., 2012)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from unshift.core.principal import principal_axes
from unshift.core.subspaces import geodesic_flow_map
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Count
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import Linear


def along_geodesic(problem: Problem, n_components: int | Literal["auto"]) -> Problem:
    """Return the problem in features whose inner product is the geodesic flow kernel."""
    count = max(20, 2 * problem.n_classes) if n_components == "auto" else n_components
    source, target = (principal_axes(rows, count).axes() for rows in (problem.source, problem.target))
    return problem.mapped(Linear(geodesic_flow_map(source, target)))


@dataclass(repr=False, eq=False, kw_only=True)
class GFK(Aligner):
    """Compare rows in all the subspaces between the source's and the target's principal subspace.

    The features' inner product is `x' G y`. G is the integral of `P(t) P(t)'` along the shortest path P(t)
    from the source's subspace to the target's.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The dimension of the subspaces, d. "auto" is 20, or 2 per class if that is more. The features
        have 2d columns.
    normalize : bool, default=False
        Scale the input rows to length 1.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the mapped source. None is 1-NN.

    References
    ----------
    B. Gong, Y. Shi, F. Sha and K. Grauman, "Geodesic Flow Kernel for Unsupervised Domain Adaptation", CVPR
    2012.

    Examples
    --------
    >>> from unshift import GFK, datasets
    >>> task = datasets.load_demo()
    >>> model = GFK(n_components=10).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    n_components: Count | Literal["auto"] = "auto"
    normalize: bool = False
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return along_geodesic(problem.normalized(self.normalize), self.n_components)
