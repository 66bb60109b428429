"""Unconstrained Least-Squares Importance Fitting (Kanamori, Hido and Sugiyama, 2009)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unshift.core.backend import Array
from unshift.estimator.parameters import Count, Positive
from unshift.estimator.rounds import Rounds
from unshift.methods._weighting import KernelBasis, Weighting
from unshift.model.steps import Step

_REGS = np.array([1e-3, 1e-2, 1e-1, 1.0])


@dataclass(repr=False, eq=False, kw_only=True)
class ULSIF(Weighting):
    """Weigh source rows by the sum of kernels, w(x) = sum a_c k(x, c), that is closest to the density ratio.

    Minimises `mean_source(w^2) / 2 - mean_target(w) + reg |a|^2 / 2`. Negative weights become zero.
    After a fit, see `source_weights_` and `effective_sample_size_`.

    Parameters
    ----------
    gamma : float or "auto", default="auto"
        The kernel is `exp(-gamma |x - c|^2)`. "auto" cross-validates the objective, which needs no label.
    n_anchors : int or None, default=100
        How many target rows c carry a kernel. None is all.
    reg : float or "auto", default="auto"
        "auto" is cross-validated together with `gamma`.
    max_weight : float, default=10.0
        The weights have mean 1 and this bound.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the weighted source. None is logistic regression.

    References
    ----------
    T. Kanamori, S. Hido and M. Sugiyama, "A Least-Squares Approach to Direct Importance Estimation",
    Journal of Machine Learning Research 10, 2009.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import ULSIF
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, (500, 1)), rng.normal(1, 1, (500, 1))
    >>> model = ULSIF().adapt(source, source[:, 0] > 0.5, target)
    >>> print(round(np.average(source[:, 0], weights=model.source_weights_)))  # the target's mean
    1
    """

    gamma: Positive | Literal["auto"] = "auto"
    n_anchors: Count | None = 100
    reg: Positive | Literal["auto"] = "auto"

    def _ratio(self, source: Array, target: Array, rounds: Rounds) -> tuple[Step, Array]:
        basis = KernelBasis(source, target, self.n_anchors)
        gammas, regs = basis.gammas(self.gamma), _REGS if self.reg == "auto" else np.array([self.reg])
        losses = [
            sum((_held_out_losses(*fold, regs) for fold in basis.folds(gamma)), 0 * regs) for gamma in gammas
        ]
        best = np.unravel_index(np.argmin(losses), np.shape(losses))
        gamma, reg = float(gammas[best[0]]), regs[[best[1]]]
        on_source, on_target = basis.kernels(gamma)
        coefficients = _least_squares(on_source, on_target, reg)[:, 0]
        rounds.record(None, gamma=gamma, reg=reg[0])
        return basis.step(gamma, coefficients), on_source @ coefficients


def _least_squares(source: Array, target: Array, regs: Array) -> Array:
    """Return a column of coefficients for each of `regs`, from kernel values."""
    values, vectors = np.linalg.eigh(source.T @ source / len(source))
    return vectors @ ((target.mean(axis=0) @ vectors)[:, None] / (values[:, None].clip(min=0) + regs))


def _held_out_losses(
    source: Array, target: Array, held_source: Array, held_target: Array, regs: Array
) -> Array:
    coefficients = _least_squares(source, target, regs)
    on_source, on_target = ((held @ coefficients).clip(min=0) for held in (held_source, held_target))
    return (on_source**2).mean(axis=0) / 2 - on_target.mean(axis=0)
