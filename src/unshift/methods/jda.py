"""Joint Distribution Adaptation (Long et al., 2013)."""

from dataclasses import dataclass

from unshift.core import mmd
from unshift.core.backend import Array
from unshift.methods._mean_matching import IteratedMeanMatching


@dataclass(repr=False, eq=False, kw_only=True)
class JDA(IteratedMeanMatching):
    """Project both domains so that their means, and the means of each class, match; then label by 1-NN.

    Each round minimises `tr(A'X'MXA) + reg |A|^2` against the scatter of XA, where M measures the
    distance between the domains' means and between each class's means under the last round's labels.

    Parameters
    ----------
    n_components : int, default=100
        The dimension of the projection, k.
    reg : float, default=0.1
        The regulariser, lambda.
    n_iter : int, default=10
        The number of rounds, T. The first matches the domains' means alone.
    kernel : "linear", "rbf" or None, default=None
        None is the primal form.
    gamma : float, default=1.0
        The "rbf" kernel is exp(-gamma d^2).
    n_anchors : int or None, default=2000
        With more rows than this, the "rbf" kernel is approximated by Nystrom's method. None is exact.
    n_axes : int, "auto" or None, default="auto"
        How many principal axes to work on. "auto" is all, but 1,024 past 5,000 rows and columns.
    normalize : bool, default=True
        Scale the input rows to length 1.

    References
    ----------
    M. Long, J. Wang, G. Ding, J. Sun and P. S. Yu, "Transfer Feature Learning with Joint Distribution
    Adaptation", ICCV 2013.

    Examples
    --------
    >>> from unshift import JDA, datasets
    >>> task = datasets.load_demo()
    >>> model = JDA(n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    def _discrepancy(self, counts: Array) -> Array:
        return mmd.marginal(counts) + mmd.conditional(counts)
