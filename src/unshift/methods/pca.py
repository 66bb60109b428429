"""The baseline that projects both domains on their shared principal axes."""

from dataclasses import dataclass
from typing import ClassVar

from unshift.core.principal import principal_axes
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Count
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import Linear


@dataclass(repr=False, eq=False, kw_only=True)
class PCANearestNeighbor(Aligner):
    """Project on the leading principal axes of both domains together, without whitening.

    The axes P maximise `tr(P' Cov P)` with `P'P = I`, for the covariance of all rows.

    Parameters
    ----------
    n_components : int, default=100
    normalize : bool, default=False
        Scale the input rows to length 1.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the projected source. None is 1-NN.

    References
    ----------
    I. T. Jolliffe, "Principal Component Analysis", Springer, 2002.

    Examples
    --------
    >>> from unshift import PCANearestNeighbor, datasets
    >>> task = datasets.load_demo()
    >>> model = PCANearestNeighbor(n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    n_components: Count = 100
    normalize: bool = False
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = problem.normalized(self.normalize)
        principal = principal_axes(problem.X, self.n_components)
        return problem.mapped(Linear.about(principal.mean, principal.axes()))
