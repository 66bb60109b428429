"""Measure accuracy and class shares from the true labels of a random sample of the target."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from unshift.core.backend import Array
from unshift.diagnostics.inspected_model import InspectedModel
from unshift.diagnostics.intervals import sampling_doubts, share_interval
from unshift.diagnostics.quantity_audit import RegressionAudit, audit_values
from unshift.encoding.words import true_labels
from unshift.estimator.labels import (
    as_known_or_unknown,
    as_labels,
    as_objects,
    as_quantities,
    class_positions,
)
from unshift.estimator.regressor import COVERAGE, DomainRegressor
from unshift.estimator.rows import is_dask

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


def audit(model: Any, y_target: Any) -> Any:
    """Measure the fitted target's accuracy and class shares from the true labels of a random sample.

    Parameters
    ----------
    model : estimator
        A fitted unshift estimator, or a pipeline or search that ends in one.
    y_target : array-like of shape (n_target,)
        The true label on a random sample of the target's rows, and None or NaN elsewhere. Rows whose label
        the fit was given are not scored. A label that is not a class of the model counts as its
        `unknown_label` if it has one, and otherwise as wrong.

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
    fitted = InspectedModel(model).last
    if isinstance(fitted, DomainRegressor):
        return _audit_regressor(fitted, y_target)
    if not hasattr(fitted, "target_proba_"):
        raise ValueError(
            f"audit needs an unshift estimator, which keeps its target's predictions, not {fitted!r}."
        )
    if not len(fitted.target_labels_):
        raise ValueError("The model was fitted without target rows, so it has no predictions to audit.")
    truth = as_labels(y_target, "y_target", len(fitted.target_labels_))
    return audit_predictions(
        fitted.classes_,
        class_positions(fitted.target_labels_, fitted.classes_),
        true_labels(truth, len(truth), fitted.classes_),
        probabilities=fitted.target_proba_,
        given_rows=getattr(fitted, "given_rows_", None),
        unknown_label=getattr(fitted, "unknown_label", None),
    )


def _audit_regressor(model: DomainRegressor, y_target: Any) -> RegressionAudit:
    predictions = model.target_predictions_
    truth = as_quantities(as_labels(y_target, "y_target", len(predictions)), "y_target", gaps=True)
    is_given = np.isin(np.arange(len(truth)), getattr(model, "given_rows_", ()))
    intervals = model._intervals(predictions, COVERAGE, getattr(model, "target_ids_", None))
    return audit_values(predictions, intervals, truth, is_given)


def audit_predictions(
    classes: Array,
    predicted: Array,
    truth: Array,
    *,
    probabilities: Array,
    given_rows: Array | None = None,
    unknown_label: Any = None,
) -> Audit:
    """Audit predictions without their model. `predicted` has indices into `classes`, and `truth` labels.

    `probabilities` is rows x classes or, where only that is known, the confidence in each prediction.
    """
    n_classes, is_open = len(classes), np.ones(len(predicted), dtype=bool)
    if given_rows is not None:
        is_open[given_rows] = False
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

    confidence, sampled, means = _summaries(probabilities, predicted, n_classes, is_open, sample)
    right = actual == predicted[sample]
    accuracy, low, high = share_interval(right, confidence[sample], confidence[is_open].mean(), n_open)

    # One more class stands for all other labels. Nothing predicts it.
    outcomes = actual == np.append(np.arange(n_classes), -1)[:, None]
    by_class = zip(outcomes, [*sampled.T, np.zeros(len(sample))], [*means, 0.0], strict=True)
    counts = n_open * np.array([share_interval(*own, n_open) for own in by_class])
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
        warnings=sampling_doubts(confidence[sample], confidence[is_open]),
    )


def _summaries(
    probabilities: Array, predicted: Array, n_classes: int, is_open: Array, sample: Array
) -> tuple[Array, Array, Array]:
    """Return each row's confidence, the sample's class probabilities, and their mean over the open rows."""
    weights = is_open / is_open.sum()
    if probabilities.ndim == 1:  # the other classes share the remainder evenly
        others = (1 - probabilities) / max(n_classes - 1, 1)
        is_predicted = predicted[sample, None] == np.arange(n_classes)
        sampled = np.where(is_predicted, probabilities[sample, None], others[sample, None])
        means = np.bincount(predicted, weights * (probabilities - others), n_classes) + weights @ others
        return probabilities, sampled, means
    summaries = probabilities.max(axis=1), probabilities[sample], probabilities.T @ weights
    if is_dask(probabilities):
        import dask

        return dask.compute(*summaries)
    return summaries


def _adding_up(counts: Array, seen: Array, n_rows: int) -> Array:
    """Rescale the classes' (estimate, low, high) counts of rows, so that the estimates add up to `n_rows`."""
    unseen = (counts[:, 0] - seen).clip(min=0)
    estimates = seen + unseen * (n_rows - seen.sum()) / (unseen.sum() or 1)
    return np.column_stack(
        [estimates, np.minimum(counts[:, 1], estimates), np.maximum(counts[:, 2], estimates)]
    )


def _span(interval: Any) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"
