"""One cell of a benchmark: fit one estimator on one task, and score it."""

import time
from dataclasses import dataclass, field
from statistics import fmean, harmonic_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import clone, config_context
from sklearn.base import is_regressor
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from unshift.auto.estimators import Automatic
from unshift.benchmark.contenders import as_regressor, parameters
from unshift.core.backend import is_sparse, with_short_indices
from unshift.datasets import SUITES, Task
from unshift.diagnostics.measured import Measured
from unshift.encoding import Encoder
from unshift.encoding.encoder import is_frame
from unshift.encoding.missing import medians
from unshift.estimator.base import DomainEstimator
from unshift.estimator.labels import as_known_or_unknown
from unshift.estimator.predictions import Predictions
from unshift.model.steps import FillGaps


@dataclass(frozen=True)
class Trial:
    """A fit to be made. With a `seed`, it replaces every `random_state` of the estimator."""

    suite: str
    task: Task
    method: str
    estimator: Any
    seed: int | None = None

    def new_model(self) -> Any:
        model = clone(self.estimator, safe=False)
        if self.seed is not None:
            for name in parameters(model):
                if name.split("__")[-1] == "random_state":
                    model.set_params(**{name: self.seed})
        return model


@dataclass(frozen=True)
class Outcome:
    """Accuracy in per cent, at the end and after each round, and the time taken; or why there is none.

    `auc` is in per cent too, for two classes and an estimator that gives probabilities. `hos` is for an
    estimator with an `unknown_label`, on a target with classes that the source lacks: the harmonic mean
    of the known classes' mean recall and the unknown rows' recall. A quantity has `rmse` alone.
    """

    accuracy: float = np.nan
    auc: float = np.nan
    hos: float = np.nan
    rmse: float = np.nan
    seconds: float = np.nan
    rounds: list[float] = field(default_factory=list)
    error: str = ""


def run_trial(trial: Trial) -> Outcome:
    task = trial.task
    try:
        model = trial.new_model()
        is_quantity = SUITES[trial.suite].is_quantity if trial.suite in SUITES else _is_regressor(model)
        model = as_regressor(model) if is_quantity else model
        # Copies, so that an estimator that writes to its input cannot change later cells.
        source, target = task.X_source.copy(), task.X_target.copy()
        if is_frame(source) and _takes_only_numbers(model, trial.suite):
            source, target = as_matrices(source, target)
        start = time.perf_counter()
        labels = _label_target(model, source, task.y_source.copy(), target)
        seconds = time.perf_counter() - start
        if is_quantity:
            return Outcome(rmse=float(root_mean_squared_error(task.y_target, labels)), seconds=seconds)
        unknown = getattr(model, "unknown_label", None)
        truth = as_known_or_unknown(np.asarray(task.y_target), np.unique(task.y_source), unknown)
        accuracy, rounds = _accuracy(labels, truth), _accuracy_by_round(model, truth)
        return Outcome(
            accuracy, _auc(model, target, task), _hos(labels, truth, unknown), np.nan, seconds, rounds
        )
    except Exception as error:  # Whatever an estimator raises, the other cells are still worth having.
        return Outcome(error=f"{type(error).__name__}: {error}")


def _is_regressor(model: Any) -> bool:
    return hasattr(model, "__sklearn_tags__") and is_regressor(model)


def _takes_only_numbers(model: Any, suite: str) -> bool:
    """A user's own frames go to their estimator as they are: it may be a pipeline that expects them."""
    return not isinstance(model, Automatic) and (suite in SUITES or isinstance(model, DomainEstimator))


def as_matrices(source: Any, target: Any) -> tuple[Any, Any]:
    """Encode frames for an estimator that takes only numbers. Gaps take the source's medians."""
    encoder = Encoder.of(source, target)
    matrices = [encoder(X) for X in (source, target)]
    fill = FillGaps(medians(matrices[0], len(encoder.numeric)))
    source, target = (with_short_indices(fill(X)) if is_sparse(X) else fill(X).copy() for X in matrices)
    return source, target


def _hos(labels: Any, truth: NDArray[Any], unknown_label: Any) -> float:
    measured = (
        None if unknown_label is None else Measured.of(truth, Predictions(labels, np.zeros(len(truth), bool)))
    )
    recalls = dict(measured.recalls) if measured else {}
    if unknown_label not in recalls or len(recalls) < 2:
        return np.nan
    return 100 * harmonic_mean([recalls.pop(unknown_label), fmean(recalls.values())])


def _auc(model: Any, X_target: Any, task: Task) -> float:
    classes = np.unique(task.y_source)
    if len(getattr(model, "classes_", classes)) != 2 or not hasattr(model, "predict_proba"):
        return np.nan
    probabilities = np.asarray(
        model.target_proba_ if hasattr(model, "target_proba_") else model.predict_proba(X_target)
    )
    measured = Measured.of(np.asarray(task.y_target), Predictions.of_classes(classes, probabilities))
    return np.nan if measured is None or measured.auc is None else 100 * measured.auc


def _label_target(model: Any, X_source: Any, y_source: NDArray[Any], X_target: Any) -> Any:
    if hasattr(model, "adapt"):
        model.adapt(X_source, y_source, X_target)
        kept = getattr(model, "target_labels_", getattr(model, "target_predictions_", None))
        return model.predict(X_target) if kept is None else kept
    if not _takes_domains(model):
        model.fit(X_source, y_source)
        return model.predict(X_target)
    counts = [len(y_source), X_target.shape[0]]
    X = (sparse.vstack if sparse.issparse(X_source) else np.vstack)([X_source, X_target])
    if _is_regressor(model):
        with config_context(enable_metadata_routing=True):
            model.fit(
                X, np.append(y_source, np.full(counts[1], np.nan)), sample_domain=np.repeat([1, -2], counts)
            )
            return model.predict(X_target)
    # skada's convention, in which -1 masks a target label; classes are numbered so that none is -1.
    classes, codes = np.unique(y_source, return_inverse=True)
    with config_context(enable_metadata_routing=True):
        model.fit(X, np.append(codes, np.full(counts[1], -1)), sample_domain=np.repeat([1, -2], counts))
        predicted = np.asarray(model.predict(X_target))
    if not np.isin(predicted, codes).all():
        raise ValueError("some predictions are not source classes; -1 marks a target row, not a class")
    return classes[predicted.astype(int)]


def _takes_domains(model: Any) -> bool:
    if has_fit_parameter(model, "sample_domain"):
        return True
    with config_context(enable_metadata_routing=True):
        return bool(get_routing_for_object(model).consumes("fit", ["sample_domain"]))


def _accuracy(labels: Any, truth: NDArray[Any]) -> float:
    if np.shape(labels) != np.shape(truth):
        raise ValueError(f"expected {len(truth)} predictions, one a target row, got shape {np.shape(labels)}")
    return 100 * float(np.mean(np.asarray(labels) == np.asarray(truth)))


def _accuracy_by_round(model: Any, truth: NDArray[Any]) -> list[float]:
    if not (hasattr(model, "adapt") and hasattr(model, "round_labels_")):
        return []
    known = np.asarray(truth)[model.target_rows_]
    return [_accuracy(model.classes_[labels], known) for labels in model.round_labels_]
