"""One way to question any fitted classifier: bare, at the end of a pipeline, or the winner of a search."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..auto.tables import encoded_domains
from ..core.backend import Array, double
from ..encoding.frames import is_frame
from ..estimator.contract import DomainClassifier
from ..estimator.inputs import Rows, as_matrix, column_names
from .samples import in_blocks, indexable, random_rows, take
from .tables import comparable

_PROBED_ROWS = 64


class Subject:
    def __init__(self, model: Any) -> None:
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise ValueError(f"model should be a fitted classifier, but is {model!r}.")
        if hasattr(model, "__sklearn_tags__"):
            check_is_fitted(model)
        self.model = model = getattr(model, "best_estimator_", model)
        *self._front, self.last = _steps(model)

    @property
    def is_plain(self) -> bool:
        """Whether the model is an AutoAdapter that adapted to no target."""
        actions = [
            item["choice"] for item in getattr(self.last, "choices_", ()) if item["decision"] == "adaptation"
        ]
        return set(actions) == {"none"}

    def indexable(self, X: Any, name: str) -> Any:
        """Return X in a form whose rows can be picked and given to the model."""
        if self._front or getattr(self.last, "encoder_", None) is None:
            return indexable(X, name)
        return replace(self.last._new_rows(X), name=name, repair=None)

    def measurable(self, source: Any, target: Any) -> tuple[Any, Any]:
        """Return the domains as numbers without gaps: as given, as a pipeline makes them, or encoded here."""
        if self._front and not all(map(_is_complete_numbers, (source, target))):
            source, target = self._prepared(source), self._prepared(target)
        if isinstance(source, Rows):
            return comparable(source, target)
        if is_frame(source) and is_frame(target) and not all(map(_is_complete_numbers, (source, target))):
            return comparable(*encoded_domains(source, target))
        return source, target

    def column_names(self, given: Any, measured: Any) -> Array | None:
        if measured is given or isinstance(measured, Rows):
            return column_names(measured)
        try:
            return self.model[:-1].get_feature_names_out()
        except AttributeError:
            return None

    def features(self, X: Any, domain: Any) -> Array | None:
        """Return the adapted features, or None for a model that makes none."""
        if not isinstance(self.last, DomainClassifier):
            return None
        return double(as_matrix(self.last.transform(self._prepared(X), sample_domain=domain), "features"))

    def target_ids(self, X: Any, rows: Array) -> Array | None:
        """Return those rows' targets, if the model has several and X is what it was fitted to."""
        ids = getattr(self.last, "target_ids_", None)
        return ids[rows] if ids is not None and self.was_adapted_to(X) else None

    def probabilities(self, X: Any, ids: Array) -> Array:
        """Return the probabilities of target rows, each by its own target's model if there are several."""
        if getattr(self.last, "target_domains_", None):
            return np.asarray(self.last.predict_proba(self._prepared(X), ids))
        return np.asarray(self.model.predict_proba(X))

    def labels(self, X: Any, rows: Array, classes: Array) -> tuple[Array, Array]:
        """Return those target rows' labels, as indices into `classes`, and the confidence in each."""
        if self.was_adapted_to(X):
            fitted = self.last.target_proba_
            largest = [fitted[block].max(axis=1) for block in in_blocks(fitted, rows)]
            return _indices(self.last.target_labels_[rows], classes), np.asarray(np.concatenate(largest))
        labels, confidence = zip(
            *(self._predict(take(X, block)) for block in in_blocks(X, rows)), strict=True
        )
        return _indices(np.concatenate(labels), classes), np.concatenate(confidence)

    def _predict(self, X: Any) -> tuple[Array, Array]:
        if isinstance(self.last, DomainClassifier):
            probabilities = np.asarray(self.last.predict_proba(self._prepared(X)))
            return self.last.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)
        labels = np.asarray(self.model.predict(X))
        if hasattr(self.model, "predict_proba"):
            return labels, np.asarray(self.model.predict_proba(X)).max(axis=1)
        return labels, np.ones(len(labels))

    def was_adapted_to(self, X: Any) -> bool:
        """Whether X is the fitted target, in its order, so that its labels need not be computed again."""
        if not isinstance(self.last, DomainClassifier) or len(self.last.target_labels_) != X.shape[0]:
            return False
        rows = random_rows(X.shape[0], _PROBED_ROWS, np.random.default_rng(0))
        ids = getattr(self.last, "target_ids_", None)
        probabilities = self.last.predict_proba(
            self._prepared(take(X, rows)), None if ids is None else ids[rows]
        )
        return bool(np.allclose(probabilities, self.last.target_proba_[rows]))

    def _prepared(self, X: Any) -> Any:
        for step in self._front:
            X = step.transform(X)
        return X


def _steps(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps if step not in (None, "passthrough") for inner in _steps(step)]


def _is_complete_numbers(X: Any) -> bool:
    try:
        numbers = as_matrix(X, "X")
    except (ValueError, TypeError):
        return False
    return bool(np.isfinite(numbers.sum(dtype=np.float64)))


def _indices(labels: Array, classes: Array) -> Array:
    indices = pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    if (indices < 0).any():
        raise ValueError(
            f"The model predicts {labels[indices < 0][:1].tolist()[0]!r}, which is not a source label. "
            "Pass the labels that it was fitted on."
        )
    return indices
