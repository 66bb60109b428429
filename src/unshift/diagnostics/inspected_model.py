"""One way to question any fitted model: bare, at the end of a pipeline, or the winner of a search."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from unshift.auto.tables import encoded_domains
from unshift.core.backend import Array, double, is_sparse, to_numpy
from unshift.core.rows import column_means
from unshift.diagnostics.samples import in_blocks, indexable, random_rows, take
from unshift.encoding import Encoded, Encoder
from unshift.encoding.encoder import is_frame
from unshift.estimator.base import DomainEstimator
from unshift.estimator.classifier import DomainClassifier
from unshift.estimator.domains import as_sample_domain
from unshift.estimator.labels import class_positions
from unshift.estimator.regressor import DomainRegressor
from unshift.estimator.rows import Rows, as_matrix, check_paired_columns, is_dask, paired_rows
from unshift.model.steps import ANY_TARGET, FillGaps

# Rows predicted again to recognise the fitted target. More cost time, and notice smaller edits to it.
_PROBED_ROWS = 64


@dataclass(frozen=True)
class Answers:
    """Rows' labels as class indices, and whether the fit was given each. `shares` are of all these rows."""

    labels: Array
    confidence: Array
    is_given: Array
    shares: Array


class InspectedModel:
    """The model under diagnosis. `last` is the estimator that predicts, after any steps of a pipeline."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise ValueError(f"model should be a fitted classifier or regressor, but is {model!r}.")
        if hasattr(model, "__sklearn_tags__"):
            check_is_fitted(model)
        self.model = model = getattr(model, "best_estimator_", model)
        *self._front, self.last = _steps(model)

    @property
    def is_regressor(self) -> bool:
        return hasattr(self.last, "__sklearn_tags__") and is_regressor(self.last)

    @property
    def _fitted_answers(self) -> Array:
        """What one of unshift's estimators gave for the rows of its target."""
        return self.last.target_predictions_ if self.is_regressor else self.last.target_proba_

    @property
    def is_plain(self) -> bool:
        """Whether the model is source-only: an AutoAdapter that adapted to no target."""
        actions = [
            item["choice"] for item in getattr(self.last, "choices_", ()) if item["decision"] == "adaptation"
        ]
        return set(actions) == {"none"}

    def indexable(self, X: Any, name: str) -> Any:
        """Return X in a form whose rows can be picked and given to the model."""
        if not self._front and isinstance(self.last, DomainEstimator):
            X = self.last._as_rows_of_numbers(X)
        if self._front or getattr(self.last, "encoder_", None) is None:
            return indexable(X, name)
        return replace(self.last._new_rows(X), name=name, repair=None)

    @property
    def unknown_label(self) -> Any:
        return getattr(self.last, "unknown_label", None)

    def measurable(self, source: Any, target: Any) -> tuple[Rows, Rows]:
        """Return the domains as numbers: as given, as a pipeline makes them, or encoded here."""
        if isinstance(source, Rows):
            fill = FillGaps(np.zeros(source.width))
            return replace(source, repair=fill), replace(target, repair=fill)
        # unshift's own estimators refuse gaps in arrays. Another model answers for itself.
        takes_gaps = not isinstance(self.last, DomainEstimator) and not (is_dask(source) or is_dask(target))
        may_be_raw = bool(self._front) or is_frame(source) or takes_gaps
        if not may_be_raw or _are_complete_numbers(source, target):
            return paired_rows(source, target)
        names = None
        if self._front:
            source, target, names = self._prepared(source), self._prepared(target), self._prepared_names()
        if not (is_frame(source) and is_frame(target)):
            if not takes_gaps or _are_complete_numbers(source, target):
                source, target = paired_rows(source, target)
                return replace(source, columns=names), target
            source, target = _for_encoding(source, target, names)
        source, target = encoded_domains(source, target)
        return source, target

    @property
    def has_earlier_steps(self) -> bool:
        return bool(self._front)

    def _prepared_names(self) -> Array | None:
        try:
            return self.model[:-1].get_feature_names_out()
        except (AttributeError, TypeError):
            return None

    def features(self, X: Any, domain: Any) -> Array | None:
        """Return the adapted features, or None for a model that makes none."""
        if not isinstance(self.last, DomainEstimator):
            return None
        # Not `transform`, whose container follows scikit-learn's settings, and may refuse sparse rows.
        return double(as_matrix(self.last._for_new_rows("features", self._prepared(X), domain), "features"))

    def target_ids(self, X: Any, target_domain: Any = None) -> Array | None:
        """Return each row's target, if the model has several and they are named or X is the fitted target."""
        if not getattr(self.last, "target_domains_", None):
            return None
        if target_domain is None:
            return self.last.target_ids_ if self.was_adapted_to(X) else None
        return as_sample_domain(self.last._ids(None, target_domain), X.shape[0], ANY_TARGET)

    def probabilities(self, X: Any, ids: Array) -> Array:
        """Return the probabilities of target rows, each by its own target's model if there are several."""
        if getattr(self.last, "target_domains_", None):
            return np.asarray(self.last.predict_proba(self._prepared(X), ids))
        return np.asarray(self.model.predict_proba(X))

    def answers(self, X: Any, rows: Array, classes: Array, ids: Array | None = None) -> Answers:
        """Return the model's answers for those target rows. `ids` has the target of every row of X."""
        is_fitted, ascending = (
            ids is getattr(self.last, "target_ids_", None) and self.was_adapted_to(X),
            np.sort(rows),
        )
        parts: list[tuple[Array, ...]] = []
        totals: Array | float = 0.0
        for block in in_blocks(X, ascending):
            labels, scores = self._predict(X, block, ids, is_fitted)
            parts.append((labels, scores.max(axis=1)))
            totals = totals + scores.sum(axis=0)
        order = np.argsort(np.argsort(rows))
        labels, confidence = (np.concatenate(values)[order] for values in zip(*parts, strict=True))
        labels = _indices(labels, classes)
        if not hasattr(self.last, "target_shares_") or np.shape(totals) != classes.shape:
            totals = np.bincount(labels, minlength=len(classes))
        return Answers(labels, confidence, self.given(X, ascending)[order], np.divide(totals, np.sum(totals)))

    def values(self, X: Any, rows: Array, ids: Array | None = None) -> Array:
        """Return a regressor's predictions for those target rows. `ids` has the target of every row of X."""

        def predict(block: Array) -> Array:
            if ids is None:
                return np.ravel(self.model.predict(take(X, block)))
            return np.asarray(self.last.predict(self._prepared(take(X, block)), ids[block]))

        if (
            isinstance(self.last, DomainRegressor)
            and ids is getattr(self.last, "target_ids_", None)
            and self.was_adapted_to(X)
        ):
            return self.last.target_predictions_[rows]
        return np.concatenate([*map(predict, in_blocks(X, np.sort(rows)))])[np.argsort(np.argsort(rows))]

    def given(self, X: Any, rows: Array) -> Array:
        """Mark the rows whose label the fit was given. Out of their fitted order, so are their copies."""
        if not len(positions := np.asarray(getattr(self.last, "given_rows_", ()))):
            return np.zeros(len(rows), bool)

        def by_value(rows: Array) -> Array:
            return np.concatenate(
                [self.last._is_given(self._prepared(take(X, b))) for b in in_blocks(X, rows)]
            )

        has_fitted_length = X.shape[0] == len(self._fitted_answers)
        if has_fitted_length and by_value(positions).all():
            return np.isin(rows, positions)
        # The fitted rows may also come back rounded, and then only their places tell.
        found = by_value(rows)
        return np.isin(rows, positions) if has_fitted_length and not found.any() else found

    def _predict(self, X: Any, rows: Array, ids: Array | None, is_fitted: bool) -> tuple[Array, Array]:
        if is_fitted:
            return self.last.target_labels_[rows], np.asarray(self.last.target_proba_[rows])
        X = take(X, rows)
        if isinstance(self.last, DomainClassifier):
            scores = np.asarray(
                self.last.predict_proba(self._prepared(X), None if ids is None else ids[rows])
            )
            return self.last.classes_[self.last._predicted_indices(scores)], scores
        labels = np.asarray(self.model.predict(X))
        if hasattr(self.model, "predict_proba"):
            return labels, np.asarray(self.model.predict_proba(X))
        return labels, np.ones((len(labels), 1))

    def cross_validation(self, X: Any, confidence: Array) -> tuple[float, float]:
        """Return how many of the fit's given labels it got right without them, and of how many.

        They speak only for the fitted target, which is known in any order by its rows' confidence.
        """
        evidence = getattr(self.last, "evidence_", {})
        if "labels_checked" not in evidence or len(self.last.target_labels_) != X.shape[0]:
            return 0.0, 0.0
        fitted = np.asarray(self.last.target_proba_.max(axis=1))
        if np.isin(confidence.round(6), fitted.round(6)).mean() < 0.9:
            return 0.0, 0.0
        return evidence["labels_right"], evidence["labels_checked"]

    def was_adapted_to(self, X: Any) -> bool:
        """Whether X is the fitted target, in its order, so that its labels need not be computed again."""
        if not isinstance(self.last, DomainEstimator) or len(self._fitted_answers) != X.shape[0]:
            return False
        rows = random_rows(X.shape[0], _PROBED_ROWS, np.random.default_rng(0))
        ids = getattr(self.last, "target_ids_", None)
        answer = getattr(self.last, "predict" if self.is_regressor else "predict_proba")
        found = answer(self._prepared(take(X, rows)), None if ids is None else ids[rows])
        return bool(np.allclose(found, self._fitted_answers[rows], atol=0 if self.is_regressor else 1e-8))

    def _prepared(self, X: Any) -> Any:
        for step in self._front:
            X = step.transform(X)
        return X


def _steps(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)]


def _are_complete_numbers(*domains: Any) -> bool:
    try:
        return all(math.isfinite(column_means(as_matrix(X, "X")).sum()) for X in domains)
    except (ValueError, TypeError):
        return False


def _for_encoding(source: Any, target: Any, names: Array | None) -> tuple[Any, Any]:
    """Return matrices that hold gaps or words in a form that `encoded_domains` takes."""
    check_paired_columns(source, target, (source.shape[1], target.shape[1]))
    columns = tuple(f"column {j}" for j in range(source.shape[1])) if names is None else tuple(names)
    if is_sparse(source) or is_sparse(target):
        return Encoded(source, Encoder(columns, numeric=columns)), target
    source, target = (
        pd.DataFrame(np.asarray(to_numpy(X)), columns=columns, copy=False) for X in (source, target)
    )
    return source, target


def _indices(labels: Array, classes: Array) -> Array:
    indices = class_positions(labels, classes)
    if (indices < 0).any():
        raise ValueError(
            f"The model predicts {labels[indices < 0][:1].tolist()[0]!r}, which is not a source label. "
            "Pass the labels that it was fitted on."
        )
    return indices
