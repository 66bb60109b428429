"""Transfer Component Analysis (Pan et al., 2011)."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ..core import mmd
from ..estimator.base import Aligner
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ._mean_matching import MeanMatching

# A row of kernel values takes 16 kB at the default anchors, and the decomposition holds several copies.
_KERNEL_ROWS_A_DOMAIN = 5_000


@dataclass(repr=False, eq=False, kw_only=True)
class TCA(Aligner, MeanMatching):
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

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return self._projected(problem).normalized(self.normalize_output)

    def _projected(self, problem: Problem) -> Problem:
        is_thinned = self.kernel == "rbf" and self.max_rows == "auto"
        sample = problem.thinned(_KERNEL_ROWS_A_DOMAIN) if is_thinned else problem
        space = self._space(sample)
        step = space.step(space.directions(None, mmd.marginal, self.reg, self.n_components))
        if sample is problem:
            return space.problem.mapped(step)
        steps = (*space.problem.steps[len(problem.steps) :], step)
        return problem.mapped_in_blocks(*steps, width=space.problem.X.shape[1])
