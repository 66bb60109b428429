"""Sparse filtering with a modified A-distance (Han et al., 2020), reconstructed from its abstract."""

from dataclasses import dataclass
from functools import partial

from unshift.core.a_distance import smooth_a_distance
from unshift.core.sparse_filtering import Penalty
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Count, Positive, Weight
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods._filtering import FilterLearning


@dataclass(repr=False, eq=False, kw_only=True)
class MASF(Aligner, FilterLearning):
    """Learn sparse features from which a linear model cannot tell the domains; then label by 1-NN.

    This is a reconstruction from the paper's abstract, and may differ from the authors' method.
    Minimises `L_SF + discrepancy_weight * (1 - l)`. L_SF is as in `FGLSF`, and l is the ridge loss of
    the best linear prediction of a row's domain from its features.

    Parameters
    ----------
    discrepancy_weight : float, default=0.001
        The weight of the A-distance, alpha.
    reg : float, default=0.001
        The ridge of the domain classifier.
    n_components : int, default=100
        The number of features, k.
    n_iter, n_steps : int, default=5 and 20
        The number of rounds, and of L-BFGS steps in each.

    References
    ----------
    C. Han, Y. Lei, Y. Xie, D. Zhou and M. Gong, "Visual Domain Adaptation Based on Modified A-Distance and
    Sparse Filtering", Pattern Recognition 104, 2020.

    Examples
    --------
    >>> from unshift import MASF, datasets
    >>> task = datasets.load_demo()
    >>> model = MASF().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.85
    True
    """

    discrepancy_weight: Weight = 1e-3
    reg: Positive = 1e-3
    n_iter: Count = 5

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        return self._filtered(problem, rounds)

    def _penalty(self, current: Problem, number: int) -> Penalty:
        return partial(
            smooth_a_distance, n_source=current.n_source, reg=self.reg, weight=self.discrepancy_weight
        )
