"""Transfer Component Analysis (Pan et al., 2011)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..core import mmd
from ..estimator.model import Model
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ._mean_matching import MeanMatching


@dataclass(repr=False, eq=False, kw_only=True)
class TCA(MeanMatching):
    """Project both domains so that their means match while the scatter is kept: JDA's first round.

    Parameters
    ----------
    n_components, reg, kernel, gamma, n_anchors, n_axes, normalize
        As in `JDA`.
    normalize_output : bool, default=True
        Scale the projected rows to length 1. The figures in the JDA and CDDA papers need False, and
        on SURF features also `normalize=False`.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the projected source. None is 1-NN.
    """

    normalize_output: bool = True
    classifier: Any = None

    _landmarks: ClassVar[int] = 50_000

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        space = self._space(problem)
        projected = space.problem.mapped(
            space.step(space.directions(None, mmd.marginal, self.reg, self.n_components))
        )
        return projected.normalized(self.normalize_output).classified(self.classifier)
