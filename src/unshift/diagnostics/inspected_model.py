"""One way to question any fitted model: bare, at the end of a pipeline, or the winner of a search."""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import is_torch_array
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from unshift.auto.estimators import Automatic, encoded_domains, ids_of_targets
from unshift.core.backend import Array, double, is_sparse, row_blocks, to_numpy
from unshift.core.rows import column_means
from unshift.core.sampling import evenly_spaced
from unshift.encoding.encoder import Encoded, Encoder, is_frame
from unshift.encoding.words import true_labels
from unshift.estimator.base import DomainEstimator
from unshift.estimator.domains import as_sample_domain, as_source_ids
from unshift.estimator.labels import as_labels, as_quantities
from unshift.estimator.predictions import Predictions
from unshift.estimator.rows import Rows, as_matrix, check_paired_columns, is_dask, not_a_matrix, paired_rows
from unshift.estimator.training import Training
from unshift.model.steps import ANY_TARGET

# Rows of a domain that the checks use. More reduce their sampling error, and take longer.
SAMPLE_ROWS = 2000
# Rows predicted again to recognise the fitted target. More cost time, and notice smaller edits to it.
_PROBED_ROWS = 64
_LABELS_TO_SETTLE = 10


class InspectedModel:
    """A model with the rows that it is examined on. `last` is the estimator that predicts, after any `front`.

    `source` and `target` are in the form that the model takes. `target_ids` say which of the model's several
    targets each row is from, and are `ANY_TARGET` otherwise.
    """

    def __init__(
        self, model: Any, X_source: Any, X_target: Any, source_domain: Any = None, target_domain: Any = None
    ) -> None:
        self.model, (*self.front, self.last) = getattr(model, "best_estimator_", model), fitted_steps(model)
        self.is_regressor = hasattr(self.last, "__sklearn_tags__") and is_regressor(self.last)
        self.source, self.target = (
            self._indexable(X_source, "X_source"),
            self._indexable(X_target, "X_target"),
        )
        self.source_ids, n_rows = as_source_ids(source_domain, self.source.shape[0]), self.target.shape[0]
        self._fitted = self.last.predictions() if isinstance(self.last, DomainEstimator) else None
        names, ids = getattr(self.last, "target_domains_", None), None
        if names and target_domain is not None:
            ids = ids_of_targets(target_domain, names)
        elif names and self._repeats_fit(self.last.target_ids_):
            ids = self.last.target_ids_
        self.target_ids = as_sample_domain(ids, n_rows, ANY_TARGET)

    @property
    def is_source_only(self) -> bool:
        return not getattr(self.last, "adapted_", True)

    @property
    def is_unsettled(self) -> bool:
        """Whether the default had to judge the shift itself, with neither the user's word nor ten labels."""
        if not isinstance(self.last, Automatic) or self.last.get_params()["shift"] != "auto":
            return False
        return len(self.last.given_rows_) < _LABELS_TO_SETTLE

    @property
    def unknown_label(self) -> Any:
        return getattr(self.last, "unknown_label", None)

    @cached_property
    def is_fitted_target(self) -> bool:
        """Whether the target is the fit's, in its order, so that its predictions need not be made again."""
        ids = getattr(self.last, "target_ids_", None)
        return (ids is None or np.array_equal(ids, self.target_ids)) and self._repeats_fit(self.target_ids)

    @cached_property
    def is_given(self) -> Array:
        """Which rows' labels the fit was given. Out of their fitted order, their copies count too."""
        everywhere, fitted = np.arange(self.target.shape[0]), self._fitted
        if fitted is None or not fitted.is_given.any():
            return np.zeros(len(everywhere), bool)
        has_fitted_length = len(everywhere) == len(fitted.values)
        if (
            has_fitted_length
            and self._predict(np.flatnonzero(fitted.is_given), self.target_ids).is_given.all()
        ):
            return fitted.is_given
        # The fitted rows may also come back rounded, and then only their places tell.
        found = self._predict(everywhere, self.target_ids).is_given
        return fitted.is_given if has_fitted_length and not found.any() else found

    def predictions(self, rows: Array) -> Predictions:
        """Return the model's answers for the target rows at these ascending positions."""
        if self._fitted and self.is_fitted_target:
            return self._fitted.at(rows)
        return replace(self._predict(rows, self.target_ids), is_given=self.is_given[rows])

    def true_labels(self, y_target: Any, classes: Array | None) -> Array:
        """Return each target row's class or None, or without `classes` its value or NaN."""
        n_rows = self.target.shape[0]
        if classes is not None:
            return true_labels(y_target, n_rows, classes, self.unknown_label)
        labels = np.full(n_rows, np.nan) if y_target is None else as_labels(y_target, "y_target", n_rows)
        return as_quantities(labels, "y_target", with_missing=True)

    def cross_validation(self, confidence: Array) -> tuple[float, float]:
        """Return how many of the fit's given labels it got right without them, and of how many.

        They speak only for the fitted target, which is known in any order by its rows' confidence.
        """
        evidence, fitted = getattr(self.last, "evidence_", {}), self._fitted
        if not fitted or "labels_checked" not in evidence or len(fitted.values) != self.target.shape[0]:
            return 0.0, 0.0
        is_same = np.isin(confidence.round(6), np.asarray(fitted.confidence).round(6)).mean() >= 0.9
        return (evidence["labels_right"], evidence["labels_checked"]) if is_same else (0.0, 0.0)

    def features(self, source_rows: Array, target_rows: Array) -> tuple[Array, Array] | None:
        """Return those rows' adapted features, or None for a model that makes none."""
        if not isinstance(self.last, DomainEstimator):
            return None
        # Not `transform`, whose container follows scikit-learn's settings, and may refuse sparse rows.
        source, target = (
            double(
                as_matrix(
                    self.last._for_new_rows("features", self._prepared(take(X, rows)), ids[rows]), "features"
                )
            )
            for X, rows, ids in (
                (self.source, source_rows, self.source_ids),
                (self.target, target_rows, self.target_ids),
            )
        )
        return source, target

    def training(self, seed: int = 0, **labels: Any) -> Training:
        """Return the domains as a task that can be sampled. Without `labels` the source has one class."""
        labels = {"classes": np.zeros(1, int), "y": np.zeros(self.source.shape[0], int)} | labels
        return Training.of(*self._as_numbers(), self.source_ids, self.target_ids, **labels).with_keys(
            np.random.default_rng(seed)
        )

    def _indexable(self, X: Any, name: str) -> Any:
        if not self.front and isinstance(self.last, DomainEstimator):
            X = self.last._as_rows_of_numbers(X)
        if self.front or getattr(self.last, "encoder_", None) is None:
            return indexable(X, name)
        return replace(self.last._new_rows(X), name=name)

    def _as_numbers(self) -> tuple[Rows, Rows]:
        """Return the domains as given, as a pipeline makes them, or encoded here."""
        source, target, names = self.source, self.target, None
        if isinstance(source, Rows):
            return source, target
        # unshift's own estimators refuse missing values in arrays. Another model answers for itself.
        takes_missing = not isinstance(self.last, DomainEstimator) and not (
            is_dask(source) or is_dask(target)
        )
        if not (self.front or is_frame(source) or takes_missing) or _are_complete_numbers(source, target):
            return paired_rows(source, target)
        if self.front:
            source, target = self._prepared(source), self._prepared(target)
            with suppress(AttributeError, TypeError):
                names = self.model[:-1].get_feature_names_out()
        if not (is_frame(source) and is_frame(target)):
            if not takes_missing or _are_complete_numbers(source, target):
                source, target = paired_rows(source, target)
                return replace(source, columns=names), target
            source, target = _for_encoding(source, target, names)
        with warnings.catch_warnings(action="ignore"):  # they are about what unshift would learn from
            source, target = encoded_domains(source, target, as_given=not isinstance(self.last, Automatic))
        return source, target

    def _predict(self, rows: Array, ids: Array) -> Predictions:
        parts = []
        for block in in_blocks(self.target, rows):
            X = take(self.target, block)
            if self._fitted:
                parts.append(self.last.predictions(self._prepared(X), ids[block]))
                continue
            values = np.asarray(self.model.predict(X))
            scores = np.asarray(self.model.predict_proba(X)) if hasattr(self.model, "predict_proba") else None
            confidence = np.ones(len(block)) if scores is None else scores.max(axis=1)
            parts.append(Predictions(values.ravel(), np.zeros(len(block), bool), None, confidence, scores))
        return Predictions.joined(parts)

    def _repeats_fit(self, ids: Array) -> bool:
        """Saved models hold no trace of the target's rows, so only their predictions can show this."""
        if not self._fitted or len(self._fitted.values) != self.target.shape[0]:
            return False
        rows = evenly_spaced(self.target.shape[0], _PROBED_ROWS)
        now, then = self._predict(rows, ids), self._fitted.at(rows)
        if now.probabilities is None or then.probabilities is None:
            return np.allclose(now.values, then.values, atol=0)
        return np.allclose(now.probabilities[~then.is_given], then.probabilities[~then.is_given]) and bool(
            now.is_given[then.is_given].all()
        )

    def _prepared(self, X: Any) -> Any:
        for step in self.front:
            X = step.transform(X)
        return X


def fitted_steps(model: Any) -> list[Any]:
    """Return a fitted model's steps, the last of which predicts."""
    if isinstance(model, type) or not hasattr(model, "predict"):
        raise ValueError(f"model should be a fitted classifier or regressor, but is {model!r}.")
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    return _steps(getattr(model, "best_estimator_", model))


def indexable(X: Any, name: str) -> Any:
    """Return X in a form whose rows can be picked. Frames stay frames, since a model may want their names."""
    if is_dask(X) and hasattr(X, "columns"):
        return X.to_dask_array(lengths=True)
    if is_sparse(X):
        X = X.tocsr()
    elif not hasattr(X, "shape"):
        X = np.asarray(X)
    if len(X.shape) != 2 or not X.shape[0]:
        raise not_a_matrix(name, X.shape)
    return X


def take(X: Any, rows: Array) -> Any:
    if isinstance(X, Rows):
        return X.unfilled(rows)
    if is_dask(X):
        return X[np.sort(rows)].compute()[np.argsort(np.argsort(rows))]
    return to_numpy(X[rows]) if is_torch_array(X) else _safe_indexing(X, rows)


def in_blocks(X: Any, rows: Array) -> Iterator[Array]:
    width = 256 if is_sparse(X) or is_dask(X) else X.shape[1]
    return (rows[block] for block in row_blocks(len(rows), width // 4, rows))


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
    """Return matrices that hold missing values or words in a form that `encoded_domains` takes."""
    check_paired_columns(source, target, (source.shape[1], target.shape[1]))
    columns = tuple(f"column {j}" for j in range(source.shape[1])) if names is None else tuple(names)
    if is_sparse(source) or is_sparse(target):
        return Encoded(source, Encoder(columns, numeric=columns)), target
    source, target = (
        pd.DataFrame(np.asarray(to_numpy(X)), columns=columns, copy=False) for X in (source, target)
    )
    return source, target
