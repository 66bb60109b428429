"""The default's answer for a quantity: a reading of the target, its errors, and what given labels correct."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls
from sklearn.linear_model import RidgeCV

from unshift.auto.candidates import Candidates
from unshift.auto.decision import Decision
from unshift.auto.examples import copy_groups
from unshift.auto.source_only import SourceOnly
from unshift.core.backend import Array, single
from unshift.core.outliers import gross_values
from unshift.core.principal import principal_axes
from unshift.core.sampling import evenly_spaced
from unshift.estimator.base import Fit, choice
from unshift.model.errors import Errors
from unshift.model.predictors import Regression
from unshift.model.rules import Mixture
from unshift.model.steps import ANY_TARGET, TARGET, ByDomain, Chain, Linear, Step, apply_steps

# More give finer quantiles for the intervals, and a larger saved model.
_KEPT_ERRORS = 2000
# Prior deviations: of the slope and of each member's share, and of a trend along the columns, in errors.
# Larger ones learn more from many labels, and follow the noise of few.
_SHARE_PRIOR, _TREND_PRIOR = 0.3, 0.5
# More axes let the correction follow finer trends, which a few labels cannot pin down.
_AXES = 64
# The source's errors count as this many labels in the estimate of the noise.
_PRIOR_LABELS = 3
# With fewer labels, another reading of the columns, or trees on the residuals, would win by chance.
_FEWEST_TO_OVERRULE, _FEWEST_FOR_TREES = 5, 100


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to read the target: the source-only `members`' predictions after `steps`, and their weights."""

    steps: tuple[Step, ...]
    members: Array
    weights: Array

    @classmethod
    def of(cls, candidates: Candidates, steps: tuple[Step, ...]) -> Self:
        fitted, rows = candidates.fit_source_only(), candidates.target_after(steps)
        return cls(steps, fitted.outputs(rows)[:, :, 0].T, fitted.weights(rows))

    @property
    def values(self) -> Array:
        return self.members @ self.weights

    def step(self, fitted: SourceOnly, weights: Array) -> Step:
        return Chain((*self.steps, *fitted.steps, fitted.mixture(weights)))


def answer_quantity(candidates: Candidates, decision: Decision) -> tuple[Fit, Decision]:
    """Return the fit, and the decision, which the given labels may have overruled."""
    fitted, settings, mistyped = candidates.fit_source_only(), candidates.settings, candidates.mistyped
    as_given, moved = (
        Reading.of(candidates, steps) for steps in (candidates.source_fill, candidates.recalibration())
    )
    readings = [as_given, moved] if decision.action == "source-only" else [moved, as_given]
    reading, held_out = readings[0], fitted.held_out[:, :, 0].T

    # The source's errors are widened by how much more the members differ on the target.
    on_target, on_source = (
        np.mean((each - (each @ reading.weights)[:, None]) ** 2 @ reading.weights)
        for each in (reading.members, held_out)
    )
    variance = max(float(on_target - on_source), 0.0)
    sizes, margin = abs(held_out @ fitted.weights() - fitted.labels), 0.0
    # The other reading may be right. If a move was real, only the linear member follows it far enough.
    if not decision.is_sure and decision.adapts:
        margin = np.mean((as_given.members[:, 0] - moved.values) ** 2) ** 0.5
    elif not decision.is_sure:
        variance += np.mean((as_given.values - moved.values) ** 2)
    errors = Errors(_summary(sizes), _summary(np.hypot(sizes, variance**0.5) + margin))
    step, notes = reading.step(fitted, reading.weights), []

    if (candidates.given >= 0).any():
        allowed = readings if settings.shift == "auto" else readings[:1]
        reading, step, sizes, also_mistyped = _corrected(candidates, allowed, errors.source)
        errors, mistyped = replace(errors, target=_summary(sizes)), np.append(mistyped, also_mistyped)
        decision = decision.overruled_by_labels({"recalibrate" if reading is moved else "source-only": 1.0})
        reason = f"each held out in turn, their RMSE is {np.mean(errors.target**2) ** 0.5:.3g}"
        notes.append(choice("target labels", "a correction of the predictions", reason))
    if len(mistyped):
        listed = ", ".join(f"{value:g}" for value in mistyped[:5])
        notes.append(choice("labels", f"{len(mistyped):,} not learnt from", f"they look mistyped: {listed}"))

    layout, fill = fitted.steps[0], candidates.source_fill
    for_source = Chain((*fill, *fitted.steps, fitted.mixture(fitted.weights())))
    model = Regression((layout, ByDomain(fill, reading.steps)), (layout, ByDomain((for_source,), (step,))))
    reason = "held-out source rows set the shares, as far as the target resembles them"
    choices = choice("regressor", fitted.description(reading.weights), reason), *notes
    return Fit(model, errors={ANY_TARGET: errors}, choices=choices), decision


def _summary(errors: Array) -> Array:
    """Return the sorted errors or, of very many, evenly spaced ones."""
    return np.sort(errors)[evenly_spaced(len(errors), _KEPT_ERRORS)]


def _corrected(
    candidates: Candidates, readings: list[Reading], source_errors: Array
) -> tuple[Reading, Step, Array, Array]:
    """Correct the first reading by the given labels, unless another then has under half its squared error.

    Return the reading, the step that predicts, the sizes of its held-out errors, and the labels that look
    mistyped. Those count among the errors, but are not learnt from.
    """
    values = np.array(candidates.landmarks.known_values)
    given = np.flatnonzero(~np.isnan(values))
    gross = given[np.all([gross_values((values - own.values)[given]) for own in readings], axis=0)]
    mistyped, given = values[gross], np.setdiff1d(given, gross)
    values[gross] = np.nan
    fitted, noise = candidates.fit_source_only(), float(np.mean(source_errors**2))
    fits = [
        _linear_correction(candidates.target, values, fitted, start, readings, noise) for start in readings
    ]
    squares = [float(errors @ errors) for _, errors in fits]
    chosen = -1 if len(given) >= _FEWEST_TO_OVERRULE and 2 * squares[-1] < squares[0] else 0
    step, errors = fits[chosen]
    if len(given) >= _FEWEST_FOR_TREES:
        step, errors = _with_trees(step, errors, candidates, given)
    return readings[chosen], step, abs(np.append(errors, mistyped - readings[chosen].values[gross])), mistyped


def _linear_correction(
    target: Array, values: Array, fitted: SourceOnly, start: Reading, readings: list[Reading], noise: float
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
    prepare = (*start.steps, *fitted.steps)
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
        own.step(fitted, weights)
        for own, added in zip(readings, np.split(shares, len(readings)), strict=True)
        if (weights := added + (own is start) * (1 + slope - shares.sum()) * start.weights).any()
    ]
    slopes = principal.lift(trend * found[2 + leads.shape[1] :, None])
    level = offset * found[0] - slope * base.mean() - principal.mean @ slopes
    parts.append(Chain((*prepare, Linear(slopes, level))))
    return Mixture(tuple(parts), (1.0,) * len(parts)), deviation * errors


def shrunk_fit(design: Array, values: Array) -> tuple[Array, Array]:
    """Return the ridge coefficients for the penalty 1, and the leave-one-out residuals."""
    if len(values) == 1:  # scikit-learn leaves one out of two rows at least
        return design[0] * values / (1 + design[0] @ design[0]), values
    # With a scorer, the results are predictions and not squared errors.
    ridge = RidgeCV([1.0], fit_intercept=False, scoring="neg_mean_squared_error", store_cv_results=True)
    return ridge.fit(design, values).coef_, values - ridge.cv_results_[:, 0]


def _with_trees(step: Step, errors: Array, candidates: Candidates, given: Array) -> tuple[Step, Array]:
    """Let another ensemble learn what errors are left, as far as its held-out rows bear it out."""
    X, zeros = candidates.target_after(candidates.target_fill)[given], np.zeros(len(given), int)
    examples = replace(
        candidates.examples, X=X, y=zeros, weights=zeros + 1.0, groups=copy_groups(X, X[:0]), values=errors
    )
    fitted = SourceOnly.fit(examples, candidates.settings.seed)
    held_out = fitted.held_out[:, :, 0].T
    weights = nnls(held_out, fitted.labels)[0]
    if not weights.any():
        return step, errors
    weights /= max(weights.sum(), 1.0)
    added = Chain((*candidates.target_fill, *fitted.steps, fitted.mixture(weights)))
    return Mixture((step, added), (1.0, 1.0)), fitted.labels - held_out @ weights
