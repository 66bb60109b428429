"""Transfer Component Analysis (Pan et al., 2011)."""

from dataclasses import dataclass
from typing import ClassVar

from unshift.core import mmd
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods._mean_matching import MeanMatching
from unshift.model.steps import Linear

# A row of kernel values takes 16 kB at the default anchors, and the decomposition holds several copies.
_KERNEL_ROWS_A_DOMAIN = 5_000


@dataclass(repr=False, eq=False, kw_only=True)
class TCA(Aligner, MeanMatching):
    """Project both domains so that their means match while the scatter is kept: JDA's first round.

    It minimises `tr(A'X'MXA) + reg |A|^2` against the scatter of XA, where the first term is the squared
    distance between the projected domains' means.

    Parameters
    ----------
    n_components, reg, kernel, gamma, n_anchors, n_axes, normalize
        As in `JDA`.
    normalize_output : bool, default=True
        Scale the projected rows to length 1. The figures in the JDA and CDDA papers need False, and
        on SURF features also `normalize=False`.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the projected source. None is 1-NN.

    References
    ----------
    S. J. Pan, I. W. Tsang, J. T. Kwok and Q. Yang, "Domain Adaptation via Transfer Component Analysis",
    IEEE Transactions on Neural Networks 22(2), 2011.

    Examples
    --------
    >>> from unshift import TCA, datasets
    >>> task = datasets.load_demo()
    >>> model = TCA(n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    normalize_output: bool = True
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return self._projected(problem).normalized(self.normalize_output)

    def _projected(self, problem: Problem) -> Problem:
        is_thinned = self.kernel == "rbf" and self.max_rows == "auto"
        sample = problem.thinned(_KERNEL_ROWS_A_DOMAIN) if is_thinned else problem
        space = self._space(sample)
        directions = space.directions(None, mmd.marginal, self.reg, self.n_components)
        steps = space.steps(directions)[len(problem.steps) :]
        if sample is problem:
            return problem.mapped(*steps, result=Linear(space.principal.lift(directions))(space.problem.X))
        return problem.mapped_in_blocks(*steps, width=space.problem.X.shape[1])
