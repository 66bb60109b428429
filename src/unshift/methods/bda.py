"""Balanced Distribution Adaptation (Wang et al., 2017)."""

from dataclasses import dataclass
from typing import Literal

from unshift.core import mmd
from unshift.core.backend import Array
from unshift.estimator.parameters import Share
from unshift.methods._mean_matching import IteratedMeanMatching


@dataclass(repr=False, eq=False, kw_only=True)
class BDA(IteratedMeanMatching):
    """JDA with a balance between matching the domains' means and matching each class's means.

    The objective is that of `JDA`, with `M = (1 - balance) M_domains + balance M_classes`.

    Parameters
    ----------
    balance : float or "auto", default="auto"
        The weight of the class term, mu; the domain term gets 1 - mu. 0.5 is JDA. "auto" is
        C / (C + 1) for C classes, which weighs the domain term like one more class.
    weighted : bool, default=False
        Scale each target class by its share over its source share, as W-BDA does at `balance=1`.
    n_components, reg, n_iter, kernel, gamma, n_anchors, n_axes, normalize
        As in `JDA`.

    References
    ----------
    J. Wang, Y. Chen, S. Hao, W. Feng and Z. Shen, "Balanced Distribution Adaptation for Transfer Learning",
    ICDM 2017.

    Examples
    --------
    >>> from unshift import BDA, datasets
    >>> task = datasets.load_demo()
    >>> model = BDA(balance=0.8, n_components=20).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.transform(task.X_target).shape
    (899, 20)
    """

    balance: Share | Literal["auto"] = "auto"
    weighted: bool = False

    def _discrepancy(self, counts: Array) -> Array:
        balance = len(counts) / (len(counts) + 2) if self.balance == "auto" else self.balance
        return (1 - balance) * mmd.marginal(counts) + balance * mmd.conditional(counts, self.weighted)
