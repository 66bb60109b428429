"""The Kullback-Leibler Importance Estimation Procedure (Sugiyama et al., 2008)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unshift.core.backend import Array
from unshift.core.sampling import evenly_spaced
from unshift.estimator.parameters import Count, Positive
from unshift.estimator.rounds import Rounds
from unshift.methods._weighting import KernelBasis, Weighting
from unshift.model.steps import Step

# A few steps are enough to rank the kernel widths. More steps or rows change the weights little.
_TRIAL_STEPS, _TOLERANCE = 10, 1e-4
_FITTED_ROWS = 10_000


@dataclass(repr=False, eq=False, kw_only=True)
class KLIEP(Weighting):
    """Weigh source rows by the sum of kernels, w(x) = sum a_c k(x, c), that makes the target most likely.

    Maximises the target's mean of log w over a >= 0, while w has mean 1 on the source.
    After a fit, see `source_weights_` and `effective_sample_size_`.

    Parameters
    ----------
    gamma : float or "auto", default="auto"
        The kernel is `exp(-gamma |x - c|^2)`. "auto" cross-validates the objective, which needs no label.
    n_anchors : int or None, default=100
        How many target rows c carry a kernel. None is all.
    n_steps : int, default=200
        The most steps of the solver.
    max_weight : float, default=10.0
        The weights have mean 1 and this bound.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the weighted source. None is logistic regression.

    References
    ----------
    M. Sugiyama, S. Nakajima, H. Kashima, P. von Bünau and M. Kawanabe, "Direct Importance Estimation with
    Model Selection and Its Application to Covariate Shift Adaptation", NIPS 20, 2008.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import KLIEP
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, (500, 1)), rng.normal(1, 1, (500, 1))
    >>> model = KLIEP().adapt(source, source[:, 0] > 0.5, target)
    >>> print(round(np.average(source[:, 0], weights=model.source_weights_)))  # the target's mean
    1
    """

    gamma: Positive | Literal["auto"] = "auto"
    n_anchors: Count | None = 100
    n_steps: Count = 200

    def _ratio(self, source: Array, target: Array, rounds: Rounds) -> tuple[Step, Array]:
        basis = KernelBasis(source, target, self.n_anchors)
        gammas = basis.gammas(self.gamma)
        losses = [
            sum(_held_out_loss(*fold) for fold in basis.folds(gamma)) for gamma in gammas if len(gammas) > 1
        ]
        gamma = float(gammas[np.argmin(losses or [0])])
        on_source, on_target = basis.kernels(gamma)
        coefficients = most_likely(
            on_source, on_target[evenly_spaced(len(on_target), _FITTED_ROWS)], self.n_steps
        )
        rounds.record(None, gamma=gamma)
        return basis.step(gamma, coefficients), on_source @ coefficients


def most_likely(source: Array, target: Array, n_steps: int, tolerance: float = _TOLERANCE) -> Array:
    """Return the coefficients, from kernel values. Scaled by their source means they are a mixture's: EM."""
    means = source.mean(axis=0)
    densities, shares = target / means, np.full(len(means), 1 / len(means))
    for _ in range(n_steps):
        gains = (1 / (densities @ shares)) @ densities / len(target)
        shares = np.maximum(shares * gains, 1e-30)
        if shares @ abs(gains - 1) < tolerance:
            break
    return shares / means


def _held_out_loss(source: Array, target: Array, held_source: Array, held_target: Array) -> float:
    coefficients = most_likely(source, target, _TRIAL_STEPS)
    return float(np.log(held_source.mean(axis=0) @ coefficients) - np.log(held_target @ coefficients).mean())
