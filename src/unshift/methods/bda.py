"""Balanced Distribution Adaptation (Wang et al., 2017)."""

from dataclasses import dataclass
from typing import Literal

from ..core import mmd
from ..core.backend import Array
from ._mean_matching import IteratedMeanMatching


@dataclass(repr=False, eq=False, kw_only=True)
class BDA(IteratedMeanMatching):
    """JDA with a balance between matching the domains' means and matching each class's means.

    Parameters
    ----------
    balance : float or "auto", default="auto"
        The weight of the class term, mu; the domain term gets 1 - mu. 0.5 is JDA. "auto" is
        C / (C + 1) for C classes, which weighs the domain term like one more class.
    weighted : bool, default=False
        Scale each target class by its share over its source share, as W-BDA does at `balance=1`.
    n_components, reg, n_iter, kernel, gamma, n_anchors, n_axes, normalize
        As in `JDA`.
    """

    balance: float | Literal["auto"] = "auto"
    weighted: bool = False

    def _discrepancy(self, counts: Array) -> Array:
        balance = len(counts) / (len(counts) + 2) if self.balance == "auto" else self.balance
        return (1 - balance) * mmd.marginal(counts) + balance * mmd.conditional(counts, self.weighted)
