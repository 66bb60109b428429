"""How far to trust a regressor's predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unshift.auto import AutoAdapterRegressor
from unshift.auto.candidates import Candidates, groups_of_targets
from unshift.auto.decision import decide
from unshift.auto.fit import fit_target
from unshift.auto.regression import Reading
from unshift.core.backend import Array, to_numpy
from unshift.core.outliers import gross_values
from unshift.core.sampling import evenly_spaced
from unshift.core.specimens import design_effect
from unshift.diagnostics.accuracy import CLOSE_CALL, reference_candidates
from unshift.diagnostics.diagnosis import ColumnShift, Picture, listed_shifts, summary, without_pictures
from unshift.diagnostics.inspected_model import SAMPLE_ROWS, InspectedModel
from unshift.diagnostics.intervals import mean_interval
from unshift.diagnostics.quantity_audit import MeasuredErrors, figure
from unshift.diagnostics.verdict import Verdict, close_call
from unshift.estimator.rows import Rows
from unshift.estimator.training import Training
from unshift.model.errors import Errors
from unshift.model.steps import ANY_TARGET, TARGET

HEADLINES: dict[Verdict, str] = {
    "good": "The predictions look reliable.",
    "check": "Measure some true values before you rely on these predictions.",
    "poor": "Do not rely on these predictions: a constant would do about as well.",
}
# The RMSE over the labels' deviation. Below the first, three quarters of the variance is explained.
_GOOD_BELOW, _POOR_FROM = 0.5, 0.95
# Below this domain distance, source rows can speak for the target.
_MIXED_BELOW = 0.05
# A changed relation between the columns and the label does not show in the columns. Without labels, the
# interval ends at this multiple of the estimate.
_UNSEEN_CHANGE = 2.5
# Fewer true values measure the error too roughly to replace the estimate from the source.
_FEWEST_LABELS = 10


@dataclass(frozen=True, eq=False, repr=False)
class RegressionDiagnosis:
    """How far to trust a regressor on the target. Print it for a summary.

    Attributes
    ----------
    verdict : {"good", "check", "poor"}
        The overall judgement. `headline` says it in a sentence.
    warnings : tuple of str
        Signs of trouble, such as predictions outside the range of the source's labels.
    rmse : float
        The estimated root mean squared error on the rows whose label the fit was not given.
    rmse_interval : tuple of float
        Its interval, as (low, high).
    n_labels : int
        The number of given target labels that the estimate rests on. With 0, it rests on the source.
    source_rmse : float
        A source-only model's error on held-out source rows.
    label_deviation : float
        The standard deviation of the source's labels, which is the error of a constant.
    measured : MeasuredErrors or None
        The model's errors against `y_target`: `rows`, `rmse`, `mae`, `bias`, `deviation` and `covered`.
    plain_measured_rmse : float or None
        A source-only model's error against `y_target`.
    outside_share : float
        The share of predictions outside the range of the source's labels.
    distance_before, distance_after : float or None
        As in `Diagnosis`.
    shifted_columns : tuple of ColumnShift
        As in `Diagnosis`.
    n_disputed, n_source, n_target, n_checked : int
        As in `Diagnosis`.
    before, after : Picture or None
        As in `Diagnosis`.
    """

    verdict: Verdict
    warnings: tuple[str, ...]
    rmse: float
    rmse_interval: tuple[float, float]
    n_labels: int
    source_rmse: float
    label_deviation: float
    measured: MeasuredErrors | None
    plain_measured_rmse: float | None
    outside_share: float
    distance_before: float
    distance_after: float | None
    shifted_columns: tuple[ColumnShift, ...]
    n_disputed: int
    n_source: int
    n_target: int
    n_checked: int
    before: Picture
    after: Picture | None

    @property
    def headline(self) -> str:
        return HEADLINES[self.verdict] + close_call(self.n_disputed, self.n_target)

    @property
    def rmse_text(self) -> str:
        """The estimate with its interval. Show this, not the bare number."""
        basis = f"from {self.n_labels:,} given labels" if self.n_labels else "a guess from the source"
        return f"about {figure(self.rmse)} ({' to '.join(map(figure, self.rmse_interval))}, {basis})"

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the pictures, in types that `json.dumps` takes."""
        return without_pictures(self, "headline", "rmse_text")

    def __repr__(self) -> str:
        found = self.measured
        table = {
            "Estimated RMSE": self.rmse_text,
            **({"Measured RMSE": f"{figure(found.rmse)} on {found.rows:,} rows"} if found else {}),
            "For comparison": f"{figure(self.source_rmse)} on the source, where a constant has "
            f"{figure(self.label_deviation)}",
            "Domain distance": f"{self.distance_before:.2f} (0 is mixed, 1 is apart)",
            "Most shifted columns": listed_shifts(self.shifted_columns),
        }
        return summary(self.headline, self.warnings, table)


def diagnose_quantity(
    inspected: InspectedModel,
    training: Training,
    checked: Array,
    y_target: Any,
    seed: int,
    shared: dict[str, Any],
) -> RegressionDiagnosis:
    """`shared` has the fields that a diagnosis of classes has too."""
    values, n_target, distance = np.asarray(training.values), len(training.target), shared["distance_before"]
    together = replace(training, target_ids=0 * training.target_ids)
    ((_, candidates),) = targets = reference_candidates(inspected.model, together, seed)
    predictions = inspected.predictions(np.sort(checked)).values
    errors, is_adapted, departure = _errors(inspected, candidates)
    expected, source_rmse = _root_mean_square(errors.expected), _root_mean_square(errors.source)
    # After a correction, the expected errors cover the other reading too. The estimate lies between the two.
    rmse = float(np.hypot((expected * source_rmse) ** 0.5 if is_adapted else expected, departure))
    high = max(rmse * (1.25 if distance < _MIXED_BELOW else _UNSEEN_CHANGE), 1.25 * expected)
    if is_adapted:  # columns on a reversed scale recalibrate just as well, and mirror the predictions
        high = max(high, 1.25 * float(np.hypot(rmse, 2 * predictions.std())))
    interval = 0.8 * min(source_rmse, rmse), high
    usual = float(values[~gross_values(values)].std())
    deviation, n_labels = usual, len(errors.target) * (len(errors.target) >= _FEWEST_LABELS)
    if n_labels:
        rmse, interval = _from_sample(errors.target, n_target + n_labels, errors.source)

    truth = inspected.true_labels(y_target, None)
    measured, source_only_rmse, (judged, span) = None, None, (rmse, interval)
    if len(rows := np.flatnonzero(~np.isnan(truth) & ~inspected.is_given)):
        found = inspected.predictions(rows)
        measured = MeasuredErrors.of(truth[rows], found)
        source_only_rmse = _root_mean_square(found.values - truth[rows])
        if not inspected.is_source_only or inspected.is_given.any():
            source_only_rmse = _source_only_rmse(candidates, training.target, truth, rows)
    is_measured = measured is not None and measured.rows >= _FEWEST_LABELS
    if measured and is_measured:
        effect = design_effect(groups_of_targets(training, targets), rows, ~inspected.is_given)
        judged, span = _from_sample(found.values - truth[rows], n_target, errors.source, effect)
        deviation = measured.deviation

    outside = float(np.mean((predictions < values.min()) | (predictions > values.max())))
    is_blind = not (is_measured or n_labels) and distance >= _MIXED_BELOW
    warnings = _warnings(is_blind, outside, measured if is_measured else None, source_only_rmse)
    is_good = span[1] < _GOOD_BELOW * deviation and not warnings and len(values) >= 3 * _FEWEST_LABELS
    return RegressionDiagnosis(
        verdict="poor" if judged > _POOR_FROM * deviation else "good" if is_good else "check",
        warnings=warnings,
        rmse=rmse,
        rmse_interval=interval,
        n_labels=n_labels,
        source_rmse=source_rmse,
        label_deviation=usual,
        measured=measured,
        plain_measured_rmse=source_only_rmse,
        outside_share=outside,
        n_disputed=round(n_target * _disputed(candidates))
        if inspected.is_unsettled and not is_measured
        else 0,
        **shared,
    )


def _errors(inspected: InspectedModel, candidates: Candidates) -> tuple[Errors, bool, float]:
    """Return the default's errors, whether it adapted, and how far the model departs from it."""
    model, given = inspected.last, np.zeros(0)
    if isinstance(model, AutoAdapterRegressor) and inspected.is_fitted_target:
        each = [model.errors_[i] for i in model.target_domains_ or [ANY_TARGET]]
        # Labels of some targets say nothing of the others.
        given = (
            np.concatenate([own.target for own in each]) if all(len(own.target) for own in each) else given
        )
        if model.shift == "auto":
            return (
                Errors(each[0].source, np.concatenate([own.expected for own in each]), given),
                model.adapted_,
                0.0,
            )
    default, order = fit_target(candidates), np.argsort(rows := candidates.landmarks.target.origin)
    departure = (
        inspected.predictions(rows[order]).values - default.model.values(candidates.target, TARGET)[order]
    )
    return replace(default.errors[ANY_TARGET], target=given), default.is_adapted, _root_mean_square(departure)


def _disputed(candidates: Candidates) -> float:
    """Return the share of rows that the other reading moves by over twice the error, if the call is close."""
    decision, fitted = decide(candidates)[0], candidates.fit_source_only()
    if decision.is_sure:
        return 0.0
    as_given, moved = (
        Reading.of(candidates, own).values for own in (candidates.source_fill, candidates.recalibration())
    )
    error = _root_mean_square(fitted.weights() @ fitted.held_out[:, :, 0] - fitted.labels)
    share = float(np.mean(abs(as_given - moved) > 2 * error))
    return share * (share >= CLOSE_CALL)


def _source_only_rmse(candidates: Candidates, target: Rows, truth: Array, rows: Array) -> float:
    model, rows = (
        candidates.source_only_after(candidates.source_fill)[0],
        rows[evenly_spaced(len(rows), 25 * SAMPLE_ROWS)],
    )
    return _root_mean_square(model.values(to_numpy(target.unfilled(rows)), TARGET) - truth[rows])


def _from_sample(
    errors: Array, n_rows: int, source_errors: Array, effect: float = 1.0
) -> tuple[float, tuple[float, float]]:
    rmse, low, high = np.clip(mean_interval(errors**2, n_rows, effect=effect), 0, None) ** 0.5
    # A small sample misses rare, large errors. The source's show how far those lift the RMSE over the mean.
    if len(errors) < min(effect * len(source_errors), n_rows / 2) and source_errors.any():
        lift = _root_mean_square(source_errors) / source_errors.mean()
        high = max(high, lift * mean_interval(abs(errors), n_rows, effect=effect)[2])
    return float(rmse), (float(low), float(high))


def _warnings(
    is_blind: bool, outside: float, measured: MeasuredErrors | None, source_only: float | None
) -> tuple[str, ...]:
    found = []
    if is_blind:
        found.append(
            "The domains differ, and the columns cannot show whether their relation to the label has changed "
            "too. Some 30 true values would measure the error, and usually reduce it."
        )
    if outside >= 0.1 and not measured:
        found.append(f"{outside:.0%} of the predictions lie outside the range of the source's labels.")
    if measured and abs(measured.bias) > measured.rmse * max(0.5, 2 / measured.rows**0.5):
        side = "high" if measured.bias > 0 else "low"
        found.append(f"The predictions are {figure(abs(measured.bias))} too {side} on average.")
    if measured and source_only is not None and source_only < 0.8 * measured.rmse:
        found.append(f"A source-only model has an RMSE of only {figure(source_only)}.")
    return tuple(found)


def _root_mean_square(values: Array) -> float:
    return float(np.mean(values**2) ** 0.5)
