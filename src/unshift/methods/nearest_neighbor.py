"""The baseline that does not adapt."""

from dataclasses import dataclass
from typing import ClassVar

from unshift.estimator.adapter import Aligner
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds


@dataclass(repr=False, eq=False, kw_only=True)
class NearestNeighbor(Aligner):
    """Give each row the label of the nearest source row.

    The nearest row x_i minimises `|x - x_i|`. Nothing is adapted, so this is a baseline for the other
    methods.

    Parameters
    ----------
    normalize : bool, default=False
        Scale rows to length 1 first, which ranks them by cosine.

    References
    ----------
    T. Cover and P. Hart, "Nearest Neighbor Pattern Classification", IEEE Transactions on Information Theory
    13(1), 1967.

    Examples
    --------
    >>> from unshift import NearestNeighbor, datasets
    >>> task = datasets.load_demo()
    >>> model = NearestNeighbor().adapt(task.X_source, task.y_source, task.X_target)
    >>> round(model.score(task.X_target, task.y_target), 1)
    0.7
    """

    normalize: bool = False

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return problem.normalized(self.normalize)
