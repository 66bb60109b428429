"""`diagnose`: run every check on a fitted model."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from unshift.diagnostics.assessment import Assessment
from unshift.diagnostics.columns import shifted_columns, with_shifted_gaps
from unshift.diagnostics.comparison import Comparison
from unshift.diagnostics.diagnosis import Diagnosis
from unshift.diagnostics.inspected_model import InspectedModel
from unshift.diagnostics.pictures import picture, views
from unshift.diagnostics.quantity import diagnose_quantity
from unshift.diagnostics.rows import rows_to_label, unfamiliar_rows
from unshift.diagnostics.samples import Sampler, take
from unshift.diagnostics.scoring import Score
from unshift.diagnostics.verdict import reasons_for_width, signs_of_trouble
from unshift.encoding.words import true_labels
from unshift.estimator.domains import as_source_ids
from unshift.estimator.labels import as_labels, encode_labels, with_unknown
from unshift.shift.neighbors import domain_distance


def diagnose(
    model: Any,
    X_source: Any,
    y_source: Any,
    X_target: Any,
    *,
    y_target: Any = None,
    source_domain: Any = None,
    target_domain: Any = None,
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
    feature_names : sequence of str, optional
        Names for the columns, when the input is not a data frame.
    max_rows : int or None, default=50_000
        A larger target is checked on a sample of this size. None checks every row.
    random_state : int or None, default=0
        The seed of the samples.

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
    inspected = InspectedModel(model)
    X_source, X_target = inspected.indexable(X_source, "X_source"), inspected.indexable(X_target, "X_target")
    labels = as_labels(y_source, "y_source", X_source.shape[0])
    source, target = inspected.measurable(X_source, X_target)
    names = source.columns if feature_names is None else list(feature_names)
    if names is not None and len(names) != source.width:
        raise ValueError(f"feature_names has {len(names):,} names for {source.width:,} columns.")
    ids = as_source_ids(source_domain, len(labels)), inspected.target_ids(X_target, target_domain)
    if inspected.is_regressor:
        sampler = Sampler(source, np.zeros(len(source), int), 1, target, random_state)
        return diagnose_quantity(
            inspected, X_source, labels, X_target, y_target, sampler, ids, names, max_rows
        )

    source_classes, y = encode_labels(labels, "y_source")
    classes = with_unknown(source_classes, inspected.unknown_label)
    truth = true_labels(y_target, len(target), classes, inspected.unknown_label)
    sampler = Sampler(source, y, len(source_classes), target, random_state)
    comparison, checked = Comparison.of(sampler), sampler.target_rows(max_rows)
    before, after = views(comparison, inspected, X_source, X_target, *ids)
    found = Assessment(inspected, X_target, sampler, checked, classes, ids)
    far = checked[unfamiliar_rows(comparison.source.placed, comparison.place_target(checked))]
    new = found.rows[found.reference.newness > 0.5]
    score, standing = Score.of(found, truth), found.standing()
    standing = score.updated(standing, found.n_not_given) if score else standing
    trouble = signs_of_trouble(found.labels, found.reference, y, classes)
    verdict = standing.verdict(has_signs_of_trouble=bool(trouble))
    doubts = [] if verdict == "good" or standing.measured else reasons_for_width(found.reference)
    shifts = shifted_columns(comparison.source.values, comparison.target.values, names, source.encoder)
    if inspected.has_earlier_steps and not any(shift.name.startswith("gaps ") for shift in shifts):
        given = take(X_source, comparison.source.rows), take(X_target, comparison.target.rows)
        shifts = with_shifted_gaps(shifts, *given)
    return Diagnosis(
        verdict=verdict,
        warnings=(*trouble, *standing.warnings(), *(score.doubts if score else ()), *doubts),
        accuracy=found.estimate.accuracy,
        accuracy_interval=(found.estimate.low, found.estimate.high),
        accuracy_error=found.estimate.mean_error,
        plain_accuracy=found.plain_accuracy,
        majority_share=standing.majority_share,
        new_class_share=float(found.reference.newness.mean()),
        measured=score.measured if score else None,
        plain_measured_accuracy=score.plain_accuracy if score else None,
        distance_before=domain_distance(*before),
        distance_after=after and domain_distance(*after),
        shifted_columns=shifts,
        classes=classes,
        source_shares=np.bincount(y, minlength=len(classes)) / len(y),
        target_shares=found.answers.shares,
        changed=float(np.mean(found.labels != found.plain_labels)),
        unfamiliar_rows=np.concatenate([far, new[~np.isin(new, far)]]),
        rows_to_label=found.rows[
            rows_to_label(found.labels, found.confidence, found.reference.support(found.labels), len(classes))
        ],
        n_source=len(y),
        n_target=len(target),
        n_checked=len(checked),
        before=picture(comparison, *before),
        after=after and picture(comparison, *after),
    )
