"""Subspace Alignment (Fernando et al., 2013)."""

from dataclasses import dataclass
from typing import ClassVar

from unshift.core.principal import principal_axes
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Count
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import ByDomain, Linear


@dataclass(repr=False, eq=False, kw_only=True)
class SubspaceAlignment(Aligner):
    """Project each centred domain on its own principal axes, and turn the source's onto the target's.

    The matrix `M = Ps'Pt` minimises `|Ps M - Pt|^2`.

    With axes Ps and Pt, source rows become x Ps Ps'Pt and target rows x Pt.

    Parameters
    ----------
    n_components : int, default=80
        The dimension of the subspaces, d.
    normalize : bool, default=False
        Scale the input rows to length 1.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the aligned source. None is 1-NN.

    References
    ----------
    B. Fernando, A. Habrard, M. Sebban and T. Tuytelaars, "Unsupervised Visual Domain Adaptation Using
    Subspace Alignment", ICCV 2013.

    Examples
    --------
    >>> from unshift import SubspaceAlignment, datasets
    >>> task = datasets.load_demo()
    >>> model = SubspaceAlignment().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.85
    True
    """

    n_components: Count = 80
    normalize: bool = False
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = problem.normalized(self.normalize)
        source, target = (
            principal_axes(rows, self.n_components, rough=True) for rows in (problem.source, problem.target)
        )
        Ps, Pt = source.axes(), target.axes()
        aligned = ByDomain((Linear.about(source.mean, Ps @ (Ps.T @ Pt)),), (Linear.about(target.mean, Pt),))
        return problem.mapped(aligned)
