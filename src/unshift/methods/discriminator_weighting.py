"""Weighting by a classifier of the domains (Bickel et al., 2007)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unshift.core.backend import Array, double, stack_rows
from unshift.core.logistic import fit_logistic
from unshift.core.sampling import evenly_spaced
from unshift.estimator.parameters import Positive
from unshift.estimator.rounds import Rounds
from unshift.methods._weighting import Weighting
from unshift.model.steps import Chain, Linear, Step

# A linear discriminator gains little from more steps or rows.
_STEPS, _FITTED_ROWS = 30, 5000


@dataclass(repr=False, eq=False, kw_only=True)
class DiscriminatorWeighting(Weighting):
    """Weigh each source row by the odds that logistic regression takes it for a target row.

    The log of the ratio is linear, so it follows a moved mean but not a changed spread.
    After a fit, see `source_weights_` and `effective_sample_size_`.

    Parameters
    ----------
    reg : float or "auto", default="auto"
        The discriminator's penalty, 1 / C for columns of variance 1. "auto" is the number of columns.
    max_weight : float, default=10.0
        The weights have mean 1 and this bound.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the weighted source. None is logistic regression.

    References
    ----------
    S. Bickel, M. Brückner and T. Scheffer, "Discriminative Learning for Differing Training and Test
    Distributions", ICML 2007.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import DiscriminatorWeighting
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, (500, 1)), rng.normal(1, 1, (500, 1))
    >>> model = DiscriminatorWeighting().adapt(source, source[:, 0] > 0.5, target)
    >>> print(round(np.average(source[:, 0], weights=model.source_weights_)))  # the target's mean
    1
    """

    reg: Positive | Literal["auto"] = "auto"

    def _ratio(self, source: Array, target: Array, rounds: Rounds) -> tuple[Step, Array]:
        parts = [X[evenly_spaced(X.shape[0], _FITTED_ROWS)] for X in (source, target)]
        is_target = np.repeat([0, 1], [X.shape[0] for X in parts])
        reg = source.shape[1] if self.reg == "auto" else self.reg
        slopes, intercepts = fit_logistic(stack_rows(parts), is_target, 2, reg, _STEPS)
        odds = Chain((Linear(np.diff(slopes), np.diff(intercepts)), _odds))
        return odds, double(odds(source))[:, 0]


def _odds(logits: Array) -> Array:
    return np.exp(double(logits).clip(-300, 300))
