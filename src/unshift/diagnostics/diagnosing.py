"""`diagnose`: run every check on a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from unshift.auto.candidates import Candidates, groups_of_targets
from unshift.auto.decision import FEWEST_ROWS, distinct_rows
from unshift.auto.estimators import AutoAdapter, with_groups
from unshift.core.backend import Array, double, single, to_numpy
from unshift.core.rows import squared_distances
from unshift.core.sampling import evenly_spaced
from unshift.core.specimens import design_effect
from unshift.diagnostics.accuracy import Estimate, References, reference_candidates, references
from unshift.diagnostics.columns import shifted_columns, with_missing_shares
from unshift.diagnostics.comparison import Comparison
from unshift.diagnostics.diagnosis import Diagnosis
from unshift.diagnostics.inspected_model import SAMPLE_ROWS, InspectedModel, take
from unshift.diagnostics.intervals import sampling_doubts
from unshift.diagnostics.measured import Measured
from unshift.diagnostics.quantity import diagnose_quantity
from unshift.diagnostics.verdict import judge, reasons_for_width, signs_of_trouble
from unshift.estimator.labels import (
    as_labels,
    as_objects,
    as_quantities,
    class_positions,
    encode_labels,
    with_unknown,
)
from unshift.estimator.parameters import draw_seed
from unshift.estimator.predictions import Predictions
from unshift.estimator.rows import Rows
from unshift.estimator.training import Training
from unshift.model.steps import TARGET, apply_steps

# A smaller lead of the source-only model is within the estimate's error.
_CLEAR_LEAD = 0.05
# The estimated class shares count as much as this many true labels.
_PRIOR_LABELS = 10
_TO_LABEL = 20
# The rows to label are chosen among this many. The time grows with its square.
_POOL = 800

# What the verdict is judged by: the accuracy, the class shares, the source-only lead, any measurement.
Standing = tuple[Estimate, Array, float, Measured | None]


def diagnose(
    model: Any,
    X_source: Any,
    y_source: Any,
    X_target: Any,
    *,
    y_target: Any = None,
    source_domain: Any = None,
    target_domain: Any = None,
    groups: Any = None,
    target_groups: Any = None,
    feature_names: Sequence[str] | None = None,
    max_rows: int | None = 50_000,
    random_state: int | None = 0,
) -> Any:
    """Say how far to trust a fitted model's predictions for the target. No target label is needed.

    Parameters
    ----------
    model : estimator
        Any library's fitted classifier or regressor, a pipeline that ends in one, or a search over either.
    X_source : array-like of shape (n_source, n_features)
        The source's rows, as the model takes them. Frames may hold categories, missing values and text.
    y_source : array-like of shape (n_source,)
        The source's labels.
    X_target : array-like of shape (n_target, n_features)
        The target's rows, in the same form as the source's.
    y_target : array-like of shape (n_target,), optional
        True labels, None or NaN where unknown. They count in the verdict, but not in the estimate. Rows whose
        label the fit was given are not scored.
    source_domain : array-like of shape (n_source,), optional
        The domain of each source row, if the model was fitted on several sources.
    target_domain : array-like of shape (n_target,), optional
        The domain of each target row, if the model has several targets and the rows are not as in the fit.
    groups, target_groups : array-like of shape (n_source,) and (n_target,), optional
        The group of each row, such as its patient. The rows of the default's fit keep the groups that it was
        given. Otherwise only near-copies are taken as related.
    feature_names : sequence of str, optional
        Names for the columns, when the input is not a data frame.
    max_rows : int or None, default=50_000
        A larger target is checked on a sample of this size. None checks every row.
    random_state : int or None, default=0
        The seed of the samples. The default's reference models keep the seed of its fit.

    Returns
    -------
    Diagnosis or RegressionDiagnosis
        The second is for a regressor. Print either for a summary.

    Examples
    --------
    >>> from unshift import AutoAdapter, datasets, diagnose
    >>> task = datasets.load_demo()
    >>> model = AutoAdapter().adapt(task.X_source, task.y_source, task.X_target)
    >>> diagnosis = diagnose(model, task.X_source, task.y_source, task.X_target)
    >>> diagnosis.accuracy > diagnosis.plain_accuracy  # adapting seems to have helped
    True
    """
    if max_rows is not None and not (isinstance(max_rows, Integral) and max_rows > 0):
        raise ValueError(f"max_rows must be a positive integer or None, not {max_rows!r}.")
    inspected = InspectedModel(model, X_source, X_target, source_domain, target_domain)
    labels = as_labels(y_source, "y_source", inspected.source.shape[0])
    seed = draw_seed(None) if random_state is None else random_state
    if inspected.is_regressor:
        training = inspected.training(seed, values=as_quantities(labels, "y_source"))
    else:
        classes, y = encode_labels(labels, "y_source")
        training = inspected.training(seed, classes=classes, y=y)
    training = with_groups(training, inspected.last, groups, target_groups)
    names = training.source.columns if feature_names is None else list(feature_names)
    encoder = training.source.encoder
    if feature_names is not None and encoder and len(feature_names) == len(encoder.names) > encoder.width:
        own = dict(zip(encoder.names, feature_names, strict=True))  # some columns were left out
        names = [own.get(name, name) for name in encoder.feature_names]
    if names is not None and len(names) != training.source.width:
        raise ValueError(f"feature_names has {len(names):,} names for {training.source.width:,} columns.")

    comparison, checked = Comparison(training), training.target_positions(max_rows)
    source, target = comparison.source, comparison.target
    shifts = shifted_columns(source.matrix, target.matrix, names, source.encoder)
    if inspected.front and not any(shift.name.startswith("gaps ") for shift in shifts):
        shifts = with_missing_shares(
            shifts, take(inspected.source, source.origin), take(inspected.target, target.origin)
        )
    shared = comparison.views(inspected) | {"shifted_columns": shifts}
    shared |= {"n_source": len(labels), "n_target": len(training.target), "n_checked": len(checked)}
    if inspected.is_regressor:
        return diagnose_quantity(inspected, training, checked, y_target, seed, shared)
    return _diagnose_classes(
        inspected, training, checked, y_target, seed, shared, comparison.unfamiliar_rows(checked)
    )


def _diagnose_classes(
    inspected: InspectedModel,
    training: Training,
    checked: Array,
    y_target: Any,
    seed: int,
    shared: dict[str, Any],
    far: Array,
) -> Diagnosis:
    classes, n_classes = with_unknown(training.classes, inspected.unknown_label), len(training.classes)
    truth, is_given = inspected.true_labels(y_target, classes), inspected.is_given
    scored = np.flatnonzero(~pd.isna(truth) & ~is_given)
    scored = scored[np.argsort(training.target_keys[scored], kind="stable")]
    known = training.known.copy()
    if is_given.any() and not is_given.all():  # with every label given, nothing else is left to judge
        known[is_given] = _indices(inspected.predictions(np.flatnonzero(is_given)), classes)
    targets = reference_candidates(inspected.model, replace(training, known=known), seed)
    reference = references(targets)
    rows = reduce(np.union1d, (checked, reference.rows, scored))
    answers = inspected.predictions(rows)
    of_checked, of_judged, of_scored = (
        answers.at(np.searchsorted(rows, own)) for own in (checked, reference.rows, scored)
    )

    # What is known without any true label that the fit was not given.
    labels, (n_right, n_validated) = (
        _indices(of_judged, classes),
        inspected.cross_validation(of_checked.confidence),
    )
    # Each trial fit had half the labels and differs from the final one, so its score counts by half.
    estimate = Estimate.of(reference, labels, targets[0][1].n_unrelated).given(n_right / 2, n_validated / 2)
    unadapted = labels if inspected.is_source_only else reference.source_only.argmax(axis=1)
    unadapted_accuracy = estimate.accuracy if inspected.is_source_only else reference.accuracy(unadapted)
    lead = unadapted_accuracy - estimate.accuracy
    predicted = _indices(of_checked, classes)
    expected = (reference.consensus * (1 - reference.newness[:, None])).mean(axis=0).clip(0, 1)
    given = np.bincount(predicted[of_checked.is_given], minlength=len(classes))[:n_classes]
    shares = (given + expected * np.sum(~of_checked.is_given)) / len(checked)
    standing: Standing = (
        estimate,
        shares,
        lead * (lead > _CLEAR_LEAD),
        None,
    )

    # What the other true labels add.
    measured, unadapted_measured, doubts = None, None, tuple[str, ...]()
    if len(scored) and (measured := Measured.of(truth[scored], replace(of_scored, classes=classes))):
        actual, own = class_positions(truth[scored], classes), _indices(of_scored, classes)
        wins = (
            np.zeros(1)
            if inspected.is_source_only
            else _source_only_wins(targets[0][1], training.target, scored, actual, own)
        )
        unadapted_measured = float(np.clip(measured.accuracy + wins.mean(), 0, 1))
        effect = design_effect(groups_of_targets(training, targets), scored, ~is_given)
        doubts = sampling_doubts(of_scored.confidence, of_judged.confidence, effect)
        updated = _with_true_labels(
            estimate, shares, measured, wins, training.classes, int(np.sum(~is_given)), effect
        )
        # Rows that were picked, perhaps for being easy, can lower the verdict but not raise it.
        standing = standing if doubts and updated[0].low > estimate.low else updated

    trouble = signs_of_trouble(labels, reference, training.y, classes)
    verdict, warnings = judge(*standing, training.classes, bool(trouble))
    is_open = inspected.is_unsettled and not measured
    n_disputed = round(reference.is_disputed.mean() * np.sum(~is_given)) if is_open else 0
    width = [] if verdict == "good" or standing[-1] or n_disputed else reasons_for_width(reference)
    new, totals = reference.rows[reference.newness > 0.5], np.bincount(predicted, minlength=len(classes))
    probabilities = of_checked.probabilities
    if (
        isinstance(inspected.last, AutoAdapter)
        and probabilities is not None
        and probabilities.shape[1] == len(classes)
    ):
        totals = probabilities.sum(axis=0)
    return Diagnosis(
        verdict=verdict,
        warnings=(*trouble, *warnings, *doubts, *width),
        accuracy=estimate.accuracy,
        accuracy_interval=(estimate.low, estimate.high),
        plain_accuracy=unadapted_accuracy,
        majority_share=float(standing[1].max()),
        new_class_share=float(reference.newness.mean()),
        measured=measured,
        plain_measured_accuracy=unadapted_measured,
        classes=classes,
        source_shares=np.bincount(training.y, minlength=len(classes)) / len(training.y),
        target_shares=totals / totals.sum(),
        changed=float(np.mean(labels != unadapted)),
        unfamiliar_rows=np.concatenate([far, new[~np.isin(new, far)]]),
        rows_to_label=reference.rows[_rows_to_label(targets[0][1], training.target, reference, labels)],
        n_disputed=n_disputed,
        **shared,
    )


def _source_only_wins(
    candidates: Candidates, target: Rows, rows: Array, actual: Array, labels: Array
) -> Array:
    """For some of the rows: 1 where only the source-only model is right, and -1 where only `labels` are."""
    some, model = (
        evenly_spaced(len(rows), SAMPLE_ROWS),
        candidates.source_only_after(candidates.source_fill)[0],
    )
    others = model.class_indices(to_numpy(target.unfilled(rows[some])), TARGET)
    return (others == actual[some]).astype(int) - (labels == actual)[some]


def _with_true_labels(
    estimate: Estimate,
    shares: Array,
    measured: Measured,
    wins: Array,
    classes: Array,
    n_rows: int,
    effect: float,
) -> Standing:
    """Weigh labels of some of `n_rows` rows with what was known without them. `effect` count as one."""
    seen = np.array([measured.shares.get(name, 0.0) for name in as_objects(classes)])
    prior = effect * _PRIOR_LABELS * (1 - measured.rows / n_rows)
    shares = (measured.rows * seen + prior * shares) / (measured.rows + prior)
    # McNemar's test, at two standard errors.
    is_clear = wins.mean() >= 0.01 and wins.sum() > 2 * (effect * np.count_nonzero(wins)) ** 0.5
    n_scored = measured.rows / effect
    accuracy = estimate.given(measured.accuracy * n_scored, n_scored, n_rows / effect)
    return accuracy, shares, float(wins.mean() * is_clear), measured


def _indices(predictions: Predictions, classes: Array) -> Array:
    indices = class_positions(predictions.values, classes)
    if (indices < 0).any():
        raise ValueError(
            f"The model predicts {predictions.values[indices < 0][:1].tolist()[0]!r}, which is not a source "
            "label. Pass the labels that it was fitted on."
        )
    return indices


def _rows_to_label(candidates: Candidates, target: Rows, reference: References, labels: Array) -> Array:
    """Return typical rows, each of the cluster that holds most of the doubt that the earlier ones leave.

    The most doubtful rows are odd ones, whose labels say little about any other.
    """
    doubt, pool = 1 - reference.support(labels), evenly_spaced(len(labels), _POOL)
    if distinct_rows(candidates) < FEWEST_ROWS:
        return np.argsort(-doubt, kind="stable")[:_TO_LABEL]
    rows = double(to_numpy(target.unfilled(reference.rows[pool])))
    places = single(apply_steps(candidates.on_metric_axes()[0], rows, TARGET))
    places -= places.mean(axis=0)
    weights, gaps = (
        single(doubt[pool] + doubt.mean() + 1e-6),
        squared_distances(places, places).clip(0) ** 0.5,
    )
    nearest, chosen = gaps.max(axis=0), list[int]()
    for _ in range(min(_TO_LABEL, len(pool))):
        left = np.minimum(gaps, nearest) @ weights
        if chosen and nearest.max() <= 0.01 * gaps.max():
            break  # only copies are left
        left[chosen] = np.inf
        chosen.append(int(left.argmin()))
        nearest = np.minimum(nearest, gaps[chosen[-1]])
    return pool[chosen]
