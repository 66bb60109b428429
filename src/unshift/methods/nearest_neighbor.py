"""The baseline that does not adapt."""

from dataclasses import dataclass
from typing import ClassVar

from ..estimator.base import Aligner
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds


@dataclass(repr=False, eq=False, kw_only=True)
class NearestNeighbor(Aligner):
    """Give each row the label of the nearest source row.

    Parameters
    ----------
    normalize : bool, default=False
        Scale rows to length 1 first, which ranks them by cosine.
    """

    normalize: bool = False

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return problem.normalized(self.normalize)
