"""Correlation Alignment (Sun et al., 2016)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from unshift.core.backend import full, identity
from unshift.core.principal import principal_axes
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Positive
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import ByDomain, Linear, LowRankUpdate, Rescale, Step


@dataclass(repr=False, eq=False, kw_only=True)
class CORAL(Aligner):
    """Give the source the target's covariance: source rows become x Cs^(-1/2) Ct^(1/2).

    The map A minimises `|A' Cs A - Ct|^2`.

    Cs and Ct are the domains' covariances plus `reg` times the identity. Target rows stay as they
    are. Sparse input is first projected on its 1,024 leading principal axes.

    Parameters
    ----------
    reg : float or "auto", default="auto"
        "auto" is the mean variance of the columns. The authors use 1, on standardised columns.
    align_means : bool, default=True
        Also move the source's mean onto the target's. The authors centre each domain beforehand.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the recoloured source. None is logistic regression, which suits CORAL far better
        than 1-NN.

    References
    ----------
    B. Sun, J. Feng and K. Saenko, "Return of Frustratingly Easy Domain Adaptation", AAAI 2016.

    Examples
    --------
    >>> from unshift import CORAL, datasets
    >>> task = datasets.load_demo()
    >>> model = CORAL().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.9
    True
    """

    reg: Positive | Literal["auto"] = "auto"
    align_means: bool = True
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000
    _ends_linearly: ClassVar[bool] = True

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = problem.densified(1024)
        source, target = (principal_axes(rows, "auto") for rows in (problem.source, problem.target))
        source_variances = source.values / max(problem.n_source - 1, 1)
        target_variances = target.values / max(problem.n_target - 1, 1)
        mean_variance = float(source_variances.sum() + target_variances.sum()) / (2 * problem.X.shape[1])
        reg = (mean_variance or 1.0) if self.reg == "auto" else self.reg

        # Off a domain's axes its covariance is reg * I, and the two factors of reg cancel.
        whiten = LowRankUpdate(source.axes(), (1 + source_variances / reg) ** -0.5 - 1)
        colour = LowRankUpdate(target.axes(), (1 + target_variances / reg) ** 0.5 - 1)
        steps: tuple[Step, ...] = (whiten, colour)
        if problem.X.shape[1] <= problem.n_source:
            steps = (Linear(colour(whiten(identity(problem.X.shape[1], source.mean)))),)
        if self.align_means:
            offset = colour(whiten(source.mean[None, :]))[0] - target.mean
            steps += (Rescale(offset, full(len(offset), 1.0, offset)),)
        return problem.mapped(ByDomain(steps, ()))
