"""Correcting the predictions of a quantity by some target labels."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from unshift.auto.decision import Bars
from unshift.auto.plain.examples import Examples, copy_groups
from unshift.auto.plain.regression import PlainRegressor
from unshift.auto.regression.reading import Reading
from unshift.auto.sample import TaskSample
from unshift.core.backend import Array, single
from unshift.core.outliers import gross_values
from unshift.core.principal import principal_axes
from unshift.model.rules import Mixture
from unshift.model.steps import TARGET, Chain, Linear, Step, apply_steps

# Prior deviations: of the slope and of each member's share, and of a trend along the columns, in errors.
# Larger ones learn more from many labels, and follow the noise of few.
_SHARE_PRIOR, _TREND_PRIOR = 0.3, 0.5
# More axes let the correction follow finer trends, which a few labels cannot pin down.
_AXES = 64
# The source's errors count as this many labels in the estimate of the noise.
_PRIOR_LABELS = 3
# With fewer labels, another reading of the columns, or trees on the residuals, would win by chance.
_FEWEST_TO_OVERRULE, _FEWEST_FOR_TREES = 5, 100


@dataclass(frozen=True)
class Correction:
    """The `step` that predicts from target rows, and the sizes of its errors on held-out given rows.

    `gross_labels` look mistyped. They count among the errors, but the step has not learnt from them.
    """

    reading: Reading
    step: Step
    errors: Array
    gross_labels: Array

    @classmethod
    def of(
        cls,
        sample: TaskSample,
        plain: PlainRegressor,
        readings: list[Reading],
        source_errors: Array,
        seed: int,
    ) -> "Correction":
        """Start from the first reading, unless another errs far less."""
        assert sample.training.known_values is not None
        values = sample.training.known_values[sample.landmarks.target.positions]
        given = np.flatnonzero(~np.isnan(values))
        gross = given[np.all([gross_values((values - own.values)[given]) for own in readings], axis=0)]
        gross_labels, given = values[gross], np.setdiff1d(given, gross)
        values[gross] = np.nan
        noise = float(np.mean(source_errors**2))
        fits = [_linear(sample.target, values, plain, start, readings, noise) for start in readings]
        squares = [float(errors @ errors) for _, errors in fits]
        chosen = (
            -1 if len(given) >= _FEWEST_TO_OVERRULE and Bars().is_far_less(squares[-1], squares[0]) else 0
        )
        step, errors = fits[chosen]
        if len(given) >= _FEWEST_FOR_TREES:
            step, errors = _with_trees(step, errors, sample, given, seed)
        errors = np.append(errors, gross_labels - readings[chosen].values[gross])
        return cls(readings[chosen], step, abs(errors), gross_labels)


def _linear(
    target: Array, values: Array, plain: PlainRegressor, start: Reading, readings: list[Reading], noise: float
) -> tuple[Step, Array]:
    """Bayesian regression of the errors on an offset, a slope, each member's lead, and the leading axes.

    Return the corrected step, and each given row's error when it is left out.
    """
    base, is_given = start.values, ~np.isnan(values)
    residuals = (values - base)[is_given]
    variance = (len(residuals) * residuals.var() + _PRIOR_LABELS * noise) / (
        len(residuals) - 1 + _PRIOR_LABELS
    )
    deviation = variance**0.5 or float(abs(residuals).max()) * 1e-6 or 1.0
    prepare = (*start.steps, *plain.steps)
    principal = principal_axes(single(apply_steps(prepare, target, TARGET)), _AXES, rough=True)
    trend = _TREND_PRIOR * deviation / ((principal.values.sum() / len(base)) ** 0.5 or 1.0)
    offset, leads = float(np.mean(residuals**2)) ** 0.5, np.hstack([own.members for own in readings])
    design = np.column_stack(
        [
            np.full(len(base), offset),
            _SHARE_PRIOR * (base - base.mean()),
            _SHARE_PRIOR * (leads - base[:, None]),
            trend * principal.coordinates(),
        ]
    )
    found, errors = shrunk_fit(design[is_given] / deviation, residuals / deviation)

    # The result is linear in the members and the columns, so it needs no step of its own.
    slope, shares = _SHARE_PRIOR * found[1], _SHARE_PRIOR * found[2 : 2 + leads.shape[1]]
    parts = [
        own.step(plain, weights)
        for own, added in zip(readings, np.split(shares, len(readings)), strict=True)
        if (weights := added + (own is start) * (1 + slope - shares.sum()) * start.weights).any()
    ]
    slopes = principal.lift(trend * found[2 + leads.shape[1] :, None])
    level = offset * found[0] - slope * base.mean() - principal.mean @ slopes
    parts.append(Chain((*prepare, Linear(slopes, level))))
    return Mixture(tuple(parts), (1.0,) * len(parts)), deviation * errors


def shrunk_fit(design: Array, values: Array) -> tuple[Array, Array]:
    """Return the ridge coefficients for the penalty 1, and the leave-one-out residuals."""
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    scores, rest = left.T @ values, 1 / (1 + singular**2)
    # Written as what the fit leaves, which stays exact where a row's leverage is nearly 1.
    is_tall = len(values) > len(singular)
    residuals = left @ (rest * scores) + is_tall * (values - left @ scores)
    freedom = left**2 @ rest + is_tall * (1 - (left**2).sum(axis=1)).clip(min=0)
    return right.T @ (singular * rest * scores), residuals / freedom


def _with_trees(step: Step, errors: Array, sample: TaskSample, given: Array, seed: int) -> tuple[Step, Array]:
    """Let a plain learner learn what errors are left, as far as its held-out rows bear it out."""
    fill, like = sample.gaps.in_target, sample.landmark_examples
    X, zeros = sample.target_after(fill)[given], np.zeros(len(given), int)
    examples = Examples(
        X, zeros, zeros + 1.0, copy_groups(X, X[:0]), like.classes, like.n_numeric, like.categories, errors
    )
    learner = PlainRegressor.of(examples, np.random.default_rng(seed))
    weights = nnls(learner.held_out, learner.values)[0]
    if not weights.any():
        return step, errors
    weights /= max(weights.sum(), 1.0)
    added = Chain((*fill, learner.mixed(weights)))
    return Mixture((step, added), (1.0, 1.0)), learner.values - learner.held_out @ weights
