"""Measure accuracy and class shares from the true labels of a random sample of the target."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from unshift.core.backend import Array
from unshift.core.specimens import design_effect
from unshift.diagnostics.inspected_model import fitted_steps
from unshift.diagnostics.intervals import sampling_doubts, share_interval
from unshift.diagnostics.quantity_audit import audit_values
from unshift.encoding.words import true_labels
from unshift.estimator.base import DomainEstimator
from unshift.estimator.domains import as_groups
from unshift.estimator.labels import (
    as_known_or_unknown,
    as_labels,
    as_objects,
    as_quantities,
    class_positions,
)
from unshift.estimator.predictions import Predictions
from unshift.estimator.rows import computed

_CLASSES_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` measured for a classifier. Print it for a summary.

    Each interval is a 95% interval, as (low, high).

    Attributes
    ----------
    accuracy : float
        The accuracy on the rows whose label the fit was not given.
    accuracy_interval : tuple of float
        Its interval.
    classes : ndarray of shape (n_classes,)
        The model's classes.
    shares : ndarray of shape (n_classes,)
        Each class's share of the whole target. With `other_share` they add up to 1.
    share_intervals : ndarray of shape (n_classes, 2)
        Their intervals.
    predicted_shares : ndarray of shape (n_classes,)
        Each class's share of the predictions.
    other_share : float
        The share of the target whose label is none of the classes.
    other_interval : tuple of float
        Its interval.
    other_labels : dict
        How often each such label occurs in the sample.
    n_rows, n_given : int
        The number of target rows, and of those whose label the fit was given.
    n_scored, n_right : int
        The number of rows that were scored, and of those that were predicted correctly.
    warnings : tuple of str
        Reasons to doubt that the sample is random.
    """

    accuracy: float
    accuracy_interval: tuple[float, float]
    classes: Array
    shares: Array
    share_intervals: Array
    predicted_shares: Array
    other_share: float
    other_interval: tuple[float, float]
    other_labels: dict[Any, int]
    n_rows: int
    n_given: int
    n_scored: int
    n_right: int
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain numbers, text and lists."""
        plain = {
            name: np.asarray(value).tolist() if isinstance(value, np.ndarray | tuple) else value
            for name, value in vars(self).items()
        }
        return plain | {
            "classes": [name if isinstance(name, int | float) else str(name) for name in plain["classes"]],
            "other_labels": {str(label): count for label, count in self.other_labels.items()},
        }

    def __repr__(self) -> str:
        lines = [
            f"Accuracy: {self.accuracy:.1%} (95% interval: {_span(self.accuracy_interval)}).",
            f"The sample has {self.n_scored:,} of {self.n_rows - self.n_given:,} rows, "
            f"and {self.n_right:,} of its predictions are right.",
        ]
        if self.n_given:
            lines.append(f"Rows whose label the fit was given count in the shares only: {self.n_given:,}.")
        if self.other_labels:
            found = list(self.other_labels.items())[:_CLASSES_SHOWN]
            names = ", ".join(f"{label!r} ({count:,})" for label, count in found)
            lines.append(f"Labels that are never predicted count as wrong: {names}.")
            lines.append("If the predictions have a label for such rows, name it with --unknown.")
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return "\n".join([*lines, "", self._share_table()])

    def _share_table(self) -> str:
        shown = np.sort(np.argsort(-self.shares, kind="stable")[:_CLASSES_SHOWN])
        rows = [
            (self.classes[i], self.shares[i], self.share_intervals[i], self.predicted_shares[i])
            for i in shown
        ]
        if self.other_labels:
            rows.append(("(other labels)", self.other_share, self.other_interval, 0.0))
        table = tabulate(
            [(str(name), f"{share:.1%}", _span(span), f"{own:.1%}") for name, share, span, own in rows],
            ["Class", "Share", "95% interval", "Predicted"],
            disable_numparse=True,
            colalign=("left", "right", "right", "right"),
        )
        hidden = len(self.classes) - len(shown)
        return table + (f"\nRarer classes not shown: {hidden:,}." if hidden else "")


def audit(model: Any, y_target: Any, *, groups: Any = None) -> Any:
    """Measure the fitted target's accuracy and class shares from the true labels of a random sample.

    Parameters
    ----------
    model : estimator
        A fitted unshift estimator, or a pipeline or search that ends in one.
    y_target : array-like of shape (n_target,)
        The true label on a random sample of the target's rows, and None or NaN elsewhere. Rows whose label
        the fit was given are not scored. A label that is not a class of the model counts as its
        `unknown_label` if it has one, and otherwise as wrong.
    groups : array-like of shape (n_target,), optional
        The group of each target row, such as its patient. The intervals widen as far as the sample is of
        whole groups. The default is the fit's `target_groups`, or else the near-copies that it found.

    Returns
    -------
    Audit or RegressionAudit
        Estimates with 95% intervals. The second is for a regressor, and has its errors and the quantity's
        mean.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import AutoAdapter, audit, datasets
    >>> task = datasets.load_demo()
    >>> model = AutoAdapter().adapt(task.X_source, task.y_source, task.X_target)
    >>> sample = np.random.default_rng(0).choice(len(task.y_target), 100, replace=False)
    >>> labels = np.full(len(task.y_target), None)
    >>> labels[sample] = task.y_target[sample]
    >>> result = audit(model, labels)
    >>> result.n_scored, result.accuracy > 0.8
    (100, True)
    """
    if not isinstance(fitted := fitted_steps(model)[-1], DomainEstimator):
        raise ValueError(
            f"audit needs an unshift estimator, which keeps its target's predictions, not {fitted!r}."
        )
    found = fitted.predictions()
    if not len(found.values):
        raise ValueError("The model was fitted without target rows, so it has no predictions to audit.")
    truth = as_labels(y_target, "y_target", len(found.values))
    fitted_groups = (getattr(fitted, name, None) for name in ("target_groups_", "target_specimens_"))
    groups = as_groups(groups, "groups", len(truth))
    groups = next((own for own in (groups, *fitted_groups) if own is not None), None)
    if found.classes is None:
        return audit_values(found, as_quantities(truth, "y_target", with_missing=True), groups)
    truth = true_labels(truth, len(truth), found.classes)
    return audit_classes(found, truth, getattr(fitted, "unknown_label", None), groups)


def audit_classes(
    found: Predictions, truth: Array, unknown_label: Any = None, groups: Array | None = None
) -> Audit:
    """Audit predictions without their model. `truth` is None outside the sample."""
    classes, is_open = np.asarray(found.classes), ~found.is_given
    n_classes, predicted = len(classes), class_positions(found.values, classes)
    n_open, is_labelled = int(is_open.sum()), ~pd.isna(truth)
    sample = np.flatnonzero(is_labelled & is_open)
    if not is_labelled.any():
        raise ValueError("No row has a true label. Label a random sample of the target's rows.")
    if not len(sample):
        raise ValueError(
            "The fit was given every one of these labels, so they cannot measure its accuracy. Label a new "
            "random sample, or audit the predictions that were made without them."
        )
    labels = as_objects(truth[sample])
    actual = class_positions(as_known_or_unknown(labels, classes, unknown_label), classes)

    confidence, sampled, means = _summaries(found, predicted, n_classes, sample)
    right, effect = actual == predicted[sample], design_effect(groups, sample, is_open)
    accuracy, low, high = share_interval(
        right, confidence[sample], confidence[is_open].mean(), n_open, effect=effect
    )

    # One more class stands for all other labels. Nothing predicts it.
    outcomes = actual == np.append(np.arange(n_classes), -1)[:, None]
    by_class = zip(outcomes, [*sampled.T, np.zeros(len(sample))], [*means, 0.0], strict=True)
    counts = n_open * np.array([share_interval(*own, n_open, effect=effect) for own in by_class])
    given = np.bincount(predicted[~is_open], minlength=n_classes + 1)
    shares = (_adding_up(counts, outcomes.sum(axis=1), n_open) + given[:, None]) / len(predicted)
    return Audit(
        accuracy=accuracy,
        accuracy_interval=(low, high),
        classes=classes,
        shares=shares[:-1, 0],
        share_intervals=shares[:-1, 1:],
        predicted_shares=np.bincount(predicted, minlength=n_classes) / len(predicted),
        other_share=float(shares[-1, 0]),
        other_interval=(float(shares[-1, 1]), float(shares[-1, 2])),
        other_labels=dict(Counter(labels[actual < 0].tolist()).most_common()),
        n_rows=len(predicted),
        n_given=len(predicted) - n_open,
        n_scored=len(sample),
        n_right=int(right.sum()),
        warnings=sampling_doubts(confidence[sample], confidence[is_open], effect),
    )


def _summaries(found: Predictions, predicted: Array, n_classes: int, sample: Array) -> tuple[Array, ...]:
    """Return each row's confidence, the sample's class probabilities, and their mean over the open rows."""
    confidence, weights = found.confidence, ~found.is_given / np.sum(~found.is_given)
    if found.probabilities is not None:
        return computed(confidence, found.probabilities[sample], found.probabilities.T @ weights)
    others = (1 - confidence) / max(n_classes - 1, 1)  # the other classes share the remainder evenly
    is_predicted = predicted[sample, None] == np.arange(n_classes)
    sampled = np.where(is_predicted, confidence[sample, None], others[sample, None])
    return (
        confidence,
        sampled,
        np.bincount(predicted, weights * (confidence - others), n_classes) + weights @ others,
    )


def _adding_up(counts: Array, seen: Array, n_rows: int) -> Array:
    """Rescale the classes' (estimate, low, high) counts of rows, so that the estimates add up to `n_rows`."""
    unseen = (counts[:, 0] - seen).clip(min=0)
    estimates = seen + unseen * (n_rows - seen.sum()) / (unseen.sum() or 1)
    return np.column_stack(
        [estimates, np.minimum(counts[:, 1], estimates), np.maximum(counts[:, 2], estimates)]
    )


def _span(interval: Any) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"
