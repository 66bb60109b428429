"""Kernel Mean Matching (Huang et al., 2007)."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from unshift.core.backend import Array, double, require_memory, stack_rows
from unshift.core.kernels import distances_to, gaussian, median_gamma, nystrom_map
from unshift.core.lbfgs import LBFGS
from unshift.core.sampling import evenly_spaced
from unshift.estimator.parameters import Count, Positive
from unshift.estimator.rounds import Rounds
from unshift.methods._weighting import Weighting
from unshift.model.steps import Chain, KernelRows, Linear, Step

# The weights are a smooth function of the row, so more steps or rows change them little.
_STEPS, _FITTED_ROWS = 50, 10_000


@dataclass(repr=False, eq=False, kw_only=True)
class KMM(Weighting):
    """Weigh source rows so that their mean matches the target's, in the Gaussian kernel's feature space.

    Minimises `|mean_source(w phi) - mean_target(phi)|^2 + reg mean_source(w^2)`, over weights of mean 1
    between 0 and `max_weight`. The paper has no penalty. With it the weights are a smooth function of
    the row, which is fitted on at most 10,000 rows a domain and then weighs all.
    After a fit, see `source_weights_` and `effective_sample_size_`.

    Parameters
    ----------
    gamma : float or "auto", default="auto"
        The kernel is `exp(-gamma |x - x'|^2)`. "auto" is 1 / the median squared distance.
    n_anchors : int or None, default=200
        The feature space is that of this many rows, of both domains. None is all.
    reg : float or "auto", default="auto"
        "auto" is 1 / n_source + 1 / n_target, the size of the first term by chance alone.
    max_weight : float, default=10.0
        The weights have mean 1 and this bound.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the weighted source. None is logistic regression.

    References
    ----------
    J. Huang, A. Gretton, K. M. Borgwardt, B. Schölkopf and A. J. Smola, "Correcting Sample Selection Bias
    by Unlabeled Data", NIPS 19, 2007.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import KMM
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(0, 1, (500, 1)), rng.normal(1, 1, (500, 1))
    >>> model = KMM().adapt(source, source[:, 0] > 0.5, target)
    >>> print(round(np.average(source[:, 0], weights=model.source_weights_)))  # the target's mean
    1
    """

    gamma: Positive | Literal["auto"] = "auto"
    n_anchors: Count | None = 200
    reg: Positive | Literal["auto"] = "auto"

    def _ratio(self, source: Array, target: Array, rounds: Rounds) -> tuple[Step, Array]:
        fitted = evenly_spaced(source.shape[0], _FITTED_ROWS)
        target = target[evenly_spaced(target.shape[0], _FITTED_ROWS)]
        count = (self.n_anchors + 1) // 2 if self.n_anchors else _FITTED_ROWS
        anchors = double(stack_rows([X[evenly_spaced(X.shape[0], count)] for X in (source, target)]))
        require_memory(
            32 * (source.shape[0] + target.shape[0]) * anchors.shape[0],
            "The kernel",
            "Lower n_anchors.",
            source,
        )
        gamma = median_gamma(distances_to(anchors, anchors)) if self.gamma == "auto" else self.gamma
        on_source, on_target = (gaussian(distances_to(X, anchors), gamma) for X in (source, target))
        to_features = nystrom_map(anchors, gamma)
        reg = 1 / len(fitted) + 1 / len(on_target) if self.reg == "auto" else self.reg
        slopes, level = _matched(
            on_source[fitted] @ to_features, on_target.mean(axis=0) @ to_features, reg, self.max_weight
        )
        line = Linear((to_features @ slopes)[:, None], np.array([level]))
        rounds.record(None, gamma=gamma)
        return Chain((KernelRows(anchors, gamma), line)), line(on_source)[:, 0]


def _matched(features: Array, goal: Array, reg: float, most: float) -> tuple[Array, float]:
    """Return s and c such that the best weights are features @ s + c, clipped. They solve the dual."""
    mean = features.mean(axis=0)
    centred = features - mean
    # On these axes the dual's curvature is the identity, as long as no weight is clipped.
    values, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    axes = vectors / (values + reg) ** 0.5
    design = np.column_stack([centred @ axes, np.ones(len(centred))])
    wanted, penalties = np.append((goal - mean) @ axes, 1.0), np.append(reg / (values + reg), 0.0)
    loss = partial(dual_loss, design=design, wanted=wanted, penalties=penalties, most=most)
    solution = LBFGS().minimize(loss, wanted, _STEPS)[0]
    return (slopes := axes @ solution[:-1]), float(solution[-1] - mean @ slopes)


def dual_loss(x: Array, design: Array, wanted: Array, penalties: Array, most: float) -> tuple[Array, Array]:
    scores = design @ x
    weights = scores.clip(0, most)
    value = weights @ (scores - weights / 2) / len(scores) - wanted @ x + penalties @ x**2 / 2
    return value, weights @ design / len(scores) - wanted + penalties * x
