"""Transfer Joint Matching (Long et al., 2014)."""

from dataclasses import dataclass

from unshift.core.backend import Array, full
from unshift.core.principal import descending_eigh, principal_axes, with_stable_signs
from unshift.core.rows import column_means, squared_norms, unit_rows
from unshift.core.sampling import evenly_spaced
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Count, Positive
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import Linear


@dataclass(repr=False, eq=False, kw_only=True)
class TJM(Aligner):
    """Kernel TCA, with a penalty that drops the source rows that are least like the target.

    Minimises `tr(A'KMK'A) + reg (|A_source|_2,1 + |A_target|_F^2)` while keeping the scatter A'KHK'A. K is
    the Gaussian kernel between anchors and all rows, and A has a row for each anchor.

    Parameters
    ----------
    n_components : int, default=50
    reg : float, default=1.0
        The weight of the penalty, lambda.
    gamma : float, default=1.0
        The kernel is `exp(-gamma |x - x'|^2)`, on rows of length 1 unless `normalize` is False.
    n_anchors : int or None, default=1000
        How many rows, of both domains, carry a kernel. None is all, as in the paper.
    n_axes : int or None, default=200
        How many principal axes of the kernel make up its scatter; at least twice `n_components`. None is all.
    n_iter : int, default=10
    normalize, normalize_output : bool, default=True
        Scale the input rows, and the projected rows, to length 1.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the projected source. None is 1-NN.

    References
    ----------
    M. Long, J. Wang, G. Ding, J. Sun and P. S. Yu, "Transfer Joint Matching for Unsupervised Domain
    Adaptation", CVPR 2014.

    Examples
    --------
    >>> from unshift import TJM, datasets
    >>> task = datasets.load_demo()
    >>> model = TJM(n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    n_components: Count = 50
    reg: Positive = 1.0
    gamma: Positive = 1.0
    n_anchors: Count | None = 1000
    n_axes: Count | None = 200
    n_iter: Count = 10
    normalize: bool = True
    normalize_output: bool = True
    classifier: Classifier = None

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        n_rows, n_source = problem.X.shape[0], problem.n_source
        problem, _ = problem.normalized(self.normalize).kernel_rows(self.gamma, self.n_anchors)
        n_source_anchors = int((evenly_spaced(n_rows, self.n_anchors or n_rows) < n_source).sum())
        principal = principal_axes(
            problem.X, self.n_axes and max(self.n_axes, 2 * self.n_components), rough=True
        )
        # M is e e' with Frobenius norm 1, so KMK' is the outer product of this.
        gap = column_means(problem.source) - column_means(problem.target)
        gap /= (1 / n_source + 1 / problem.n_target) ** 0.5
        roots, scales = principal.axes() * principal.values**0.5, full(len(gap), 1 / self.reg, gap)
        for _ in rounds(self.n_iter):
            A = _directions(roots, gap, scales, self.n_components)
            lengths = squared_norms(A[:n_source_anchors]) ** 0.5
            scales[:n_source_anchors] = 2 * lengths / self.reg
            rounds.record(None, source_norm=lengths.sum())
        return problem.mapped(Linear(A)).normalized(self.normalize_output)


def _directions(roots: Array, gap: Array, scales: Array, count: int) -> Array:
    """Solve (gap gap' + diag(1 / scales)) a = phi roots roots' a for the smallest phi, as unit columns."""
    scaled = scales * gap
    # The left matrix's inverse times `roots`, by Sherman and Morrison.
    half = scales[:, None] * roots - scaled[:, None] * (scaled @ roots / (1 + scaled @ gap))
    return with_stable_signs(unit_rows((half @ descending_eigh(roots.T @ half, count)[1]).T).T)
