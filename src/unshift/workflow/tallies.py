"""A model's answers to block after block of a file, and what they add up to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unshift.diagnostics.drift import Drift
from unshift.diagnostics.measured import Measured
from unshift.diagnostics.quantity_audit import MeasuredErrors
from unshift.estimator.labels import as_known_or_unknown
from unshift.estimator.regressor import COVERAGE
from unshift.io.table import Table
from unshift.io.writers import class_results, quantity_results
from unshift.model.predictors import are_certain
from unshift.workflow.labels import known_labels


@dataclass
class Predicted:
    """What `predict_file` did. Classes have `counts` and `confidence`, a quantity `mean` and `span`."""

    rows: int = 0
    counts: Counter[Any] = field(default_factory=Counter)
    confidence: float = 0.0  # the mean
    measured: Measured | MeasuredErrors | None = None  # on the rows that came with their label
    notes: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    drift: Drift | None = None  # None for a model saved from Python, which holds no summary of its target
    mean: float = 0.0
    span: tuple[float, float] | None = None

    def add_classes(self, labels: np.ndarray, confidence: np.ndarray) -> None:
        self.counts.update(labels.tolist())
        self.rows += len(labels)
        self.confidence += float((confidence - self.confidence).sum()) / max(self.rows, 1)

    def add_values(self, values: np.ndarray) -> None:
        self.rows += len(values)
        self.mean += float((values - self.mean).sum()) / max(self.rows, 1)
        ends = np.append(values, self.span or [])
        self.span = (float(ends.min()), float(ends.max())) if len(ends) else None


@dataclass
class ClassTally:
    estimator: Any
    result: Predicted
    label: str | None
    probabilities: bool
    scored: list[tuple[np.ndarray, ...]] = field(default_factory=list)

    def results(self, X: Any, table: Table, domains: Any) -> dict[str, Any]:
        """Return the output's columns for the rows `X`, which were read from `table`."""
        estimator, classes = self.estimator, self.estimator.classes_
        proba = estimator.predict_proba(X, domains) if len(table) else np.empty((0, len(classes)))
        is_given = _given(estimator, X)
        if is_given is not None:
            is_given &= are_certain(proba)
        predicted = estimator._predicted_indices(proba)
        labels, confidence = classes[predicted], proba.max(axis=1)
        self.result.add_classes(labels, confidence)
        if (truth := known_labels(table, self.label, classes.tolist())) is not None:
            truth = as_known_or_unknown(truth, classes, getattr(estimator, "unknown_label", None))
            if is_given is not None:
                truth[is_given] = None
            self.scored.append((truth, labels, confidence))
        return class_results(classes, predicted, proba, self.probabilities, is_given)

    def measured(self) -> Measured | None:
        truth, labels, confidence = map(np.concatenate, zip(*self.scored, strict=True))
        return Measured.of(truth, labels, confidence, self.estimator.classes_)


@dataclass
class QuantityTally:
    estimator: Any
    result: Predicted
    label: str | None
    scored: list[tuple[np.ndarray, ...]] = field(default_factory=list)

    def results(self, X: Any, table: Table, domains: Any) -> dict[str, Any]:
        values = self.estimator.predict(X, domains) if len(table) else np.zeros(0)
        intervals, is_given = self.estimator._intervals(values, COVERAGE, domains), _given(self.estimator, X)
        self.result.add_values(values)
        self.result.notes += filter(None, [interval_note(self.estimator, domains)])
        if (truth := known_labels(table, self.label, None)) is not None:
            truth = truth if is_given is None else np.where(is_given, np.nan, truth)
            self.scored.append((truth, values) if intervals is None else (truth, values, intervals))
        return quantity_results(values, intervals, is_given)

    def measured(self) -> MeasuredErrors | None:
        return MeasuredErrors.of(*map(np.concatenate, zip(*self.scored, strict=True)))


def interval_note(regressor: Any, domains: Any) -> str | None:
    if regressor._are_intervals_guaranteed(COVERAGE, domains):
        return None
    return (
        "low and high are meant to hold 90% of the true values, but rest on the errors of source rows: a "
        "shift voids the guarantee. Some 30 labels from unshift sample, given to adapt "
        "--target-labels, restore it."
    )


def check_no_probabilities(wanted: bool) -> None:
    if wanted:
        raise ValueError("--probabilities is for classes. A quantity has the columns low and high instead.")


def _given(estimator: Any, X: Any) -> np.ndarray | None:
    """Mark the rows whose label the fit was given. None if it was given none."""
    if not len(getattr(estimator, "given_rows_", ())):
        return None
    return estimator._is_given(X) if X.shape[0] else np.zeros(0, bool)
