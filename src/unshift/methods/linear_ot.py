"""The linear Monge map (Flamary, Lounici and Ferrari, 2019)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from unshift.core.backend import Array, identity, namespace
from unshift.core.principal import principal_axes, scatter
from unshift.core.rows import at_least, column_means
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Positive
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import ByDomain, Linear, LowRankUpdate, Recentre, Step


@dataclass(repr=False, eq=False, kw_only=True)
class LinearOT(Aligner):
    """Give the source the target's mean and covariance, by the map that moves its rows least.

    Source rows become (x - ms) A + mt, with A = Cs^(-1/2) (Cs^(1/2) Ct Cs^(1/2))^(1/2) Cs^(-1/2). That is
    the optimal transport between two Gaussians. Cs and Ct are the covariances plus `reg` times the
    identity. Sparse input is first projected on its 1,024 leading principal axes.

    Parameters
    ----------
    reg : float or "auto", default="auto"
        "auto" is the mean variance of the columns, times the number of columns for each row of the
        smaller domain. It shrinks as the covariances become better known.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the mapped source. None is logistic regression.

    References
    ----------
    R. Flamary, K. Lounici and A. Ferrari, "Concentration Bounds for Linear Monge Mapping Estimation and
    Optimal Transport Domain Adaptation", arXiv:1905.10155, 2019.

    Examples
    --------
    >>> from unshift import LinearOT, datasets
    >>> task = datasets.load_demo()
    >>> model = LinearOT().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.9
    True
    """

    reg: Positive | Literal["auto"] = "auto"
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000
    _ends_linearly: ClassVar[bool] = True

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = problem.densified(1024)
        (n_rows, width), n_source = problem.X.shape, problem.n_source
        # Off the span of the rows both covariances are reg * I, and nothing moves.
        span = principal_axes(problem.X, "auto") if width > n_rows else None
        rows = problem.X if span is None else span.coordinates()
        source, target = (scatter(X, column_means(X)) / len(X) for X in (rows[:n_source], rows[n_source:]))
        total = float(source.trace() + target.trace()) / 2 or 1.0
        reg = total / min(n_source, problem.n_target) if self.reg == "auto" else max(self.reg, 1e-14 * total)
        ridge = reg * identity(len(source), source)
        A = monge_matrix(source + ridge, target + ridge)
        move: Step = Linear(A)
        if span is not None:
            gains, vectors = namespace(A).linalg.eigh(A)
            move = LowRankUpdate(span.lift(vectors), gains - 1)
        offset = move(column_means(problem.source)[None, :])[0] - column_means(problem.target)
        return problem.mapped(ByDomain((move, Recentre(offset)), ()))


def monge_matrix(source: Array, target: Array) -> Array:
    """Return the symmetric A with A source A = target. Any factor of `source` may stand for its root."""
    xp = namespace(source)
    factor = xp.linalg.cholesky(source)
    values, vectors = xp.linalg.eigh(factor.T @ target @ factor)
    half = xp.linalg.solve(factor.T, vectors * at_least(values, 0.0) ** 0.25)
    return half @ half.T
