"""Transfer Subspace Learning (Si, Tao and Geng, 2010)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from unshift.core.backend import double, like, single, stack_rows
from unshift.core.bregman import descend_on_subspaces
from unshift.core.principal import principal_axes
from unshift.core.sampling import evenly_spaced
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Count, Weight
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import Linear


@dataclass(repr=False, eq=False, kw_only=True)
class TSL(Aligner):
    """Turn the principal subspace so that the domains' Parzen densities in it come closer.

    The specification is unverified: no code by the authors is known, and their bandwidth and step size are
    unknown. Minimises `-tr(W' Cov W) + discrepancy_weight * D` over orthonormal W, on centred unit rows.
    D is the squared difference of the densities, with windows of half the variance that PCA keeps.

    Parameters
    ----------
    n_components : int, default=100
    discrepancy_weight : float, default=1.0
        The weight of the divergence, lambda.
    n_iter : int, default=15
        The number of descent steps.
    n_anchors : int or None, default=1000
        The divergence is measured on this many rows, half from each domain. None uses all.
    n_axes : int, "auto" or None, default=512
        How many principal axes the subspace may turn in. None is all.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the projected source. None is 1-NN.

    References
    ----------
    S. Si, D. Tao and B. Geng, "Bregman Divergence-Based Regularization for Transfer Subspace Learning",
    IEEE Transactions on Knowledge and Data Engineering 22(7), 2010.

    Examples
    --------
    >>> from unshift import TSL, datasets
    >>> task = datasets.load_demo()
    >>> model = TSL(n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    n_components: Count = 100
    discrepancy_weight: Weight = 1.0
    n_iter: Count = 15
    n_anchors: Count | None = 1000
    n_axes: Count | Literal["auto"] | None = 512
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = problem.normalized()
        principal = principal_axes(problem.X, self.n_axes)
        rows, n_source = principal.coordinates(), problem.n_source
        count = len(rows) if self.n_anchors is None else (self.n_anchors + 1) // 2
        source, target = (
            part[like(evenly_spaced(len(part), count), part)] for part in (rows[:n_source], rows[n_source:])
        )
        variances = single(principal.values / len(rows))
        descent = descend_on_subspaces(
            stack_rows([source, target]), len(source), variances, self.n_components, self.discrepancy_weight
        )
        for _ in rounds(self.n_iter):
            W, value = next(descent)
            rounds.record(None, objective=value)
        step = Linear.about(principal.mean, principal.lift(double(W)))
        return problem.mapped(step, result=rows @ W)
