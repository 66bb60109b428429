"""A user's own scikit-learn learner, as the last step of a model."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from unshift.core.backend import Array, dense, is_sparse, like, single, to_numpy, with_short_indices
from unshift.core.parallel import only_numpy_threads
from unshift.model.predictors import External


@dataclass(frozen=True, eq=False)
class ExternalClassifier(External):
    """Its scores follow the sorted classes; `seen` marks those that it has."""

    classifier: Any
    seen: Array

    @classmethod
    def fitted(
        cls, classifier: Any, rows: Array, y: Array, classes: Array, seed: int, weights: Array | None = None
    ) -> "ExternalClassifier":
        """Fit a copy on the user's own labels, which settings such as `class_weight` refer to."""
        copy = _seeded_copy(classifier, seed)
        # Otherwise a support vector machine scores pairs of classes. Its predictions are the same.
        pairwise = [key for key in copy.get_params() if key.endswith("decision_function_shape")]
        copy.set_params(**dict.fromkeys(pairwise, "ovr"))
        # scikit-learn takes no times as labels.
        labels = classes[y] if classes.dtype.kind in "biufU" or isinstance(classes[0], str) else y
        used = _fit(copy, rows, labels, weights)
        return cls(copy, np.bincount(y[used], minlength=len(classes)) > 0)

    def __call__(self, Z: Array) -> Array:
        rows = _as_taken_by(self.classifier, to_numpy(Z))
        scores = np.zeros((rows.shape[0], len(self.seen)))
        if hasattr(self.classifier, "predict_proba"):
            scores[:, self.seen] = self.classifier.predict_proba(rows)
        elif hasattr(self.classifier, "decision_function"):
            margins = self.classifier.decision_function(rows)
            margins = np.stack([0 * margins, margins], axis=1) if margins.ndim == 1 else margins
            scores[:, self.seen] = scipy.special.softmax(margins, axis=1)
        else:
            scores[:, self.seen] = self.classifier.predict(rows)[:, None] == self.classifier.classes_
        return like(scores, Z)


@dataclass(frozen=True, eq=False)
class ExternalRegressor(External):
    """Gives one column."""

    regressor: Any

    @classmethod
    def fitted(
        cls, regressor: Any, rows: Array, values: Array, seed: int, weights: Array | None = None
    ) -> "ExternalRegressor":
        copy = _seeded_copy(regressor, seed)
        _fit(copy, rows, values, weights)
        return cls(copy)

    def __call__(self, Z: Array) -> Array:
        values = self.regressor.predict(_as_taken_by(self.regressor, to_numpy(Z)))
        return like(np.asarray(values, np.float64).reshape(-1, 1), Z)


def _seeded_copy(learner: Any, seed: int) -> Any:
    copy = clone(learner)
    unseeded = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
    return copy.set_params(**dict.fromkeys(unseeded, seed))


def _fit(learner: Any, rows: Array, labels: Array, weights: Array | None) -> Array | slice:
    """Return the rows that were used. A learner that takes no weights gets rows repeated in proportion."""
    used: Array | slice = slice(None)
    keywords = {}
    if weights is not None and (name := _weight_keyword(learner)):
        used = np.flatnonzero(weights)
        keywords = {name: weights[used]}
    elif weights is not None:
        totals = np.cumsum(weights)
        used = np.searchsorted(totals, (np.arange(len(totals)) + 0.5) * totals[-1] / len(totals))
    rows = _as_taken_by(learner, rows if weights is None else rows[used])
    # With routing on, a pipeline would refuse weights that its last step has not asked for.
    routing = config_context(enable_metadata_routing=False if keywords else None)
    is_lbfgs = any(key.endswith("solver") and str(v) == "lbfgs" for key, v in learner.get_params().items())
    with routing, only_numpy_threads() if is_lbfgs else nullcontext():
        learner.fit(rows, labels[used], **keywords)
    return used


def _weight_keyword(learner: Any) -> str | None:
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return (inner := _weight_keyword(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(learner, "sample_weight") else None


def _as_taken_by(learner: Any, rows: Array) -> Array:
    if not is_sparse(rows):
        return rows
    if hasattr(learner, "__sklearn_tags__") and not get_tags(learner).input_tags.sparse:
        return dense(single(rows))
    return with_short_indices(rows)
