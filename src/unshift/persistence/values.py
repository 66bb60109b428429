"""The values that a model file can hold, as JSON and a list of arrays.

Beside JSON's own values there are {"tuple": [...]}, {"dict": [[key, value], ...]}, {"array": number},
{"objects": [...]}, {"sparse": ...}, {"random": ...}, {"classifier": ...}, {"method": ...}
and {"type": name, "fields": {...}}. "classifier" is any of scikit-learn's linear learners, unfitted.
A type is named without its module, so that code can move, and must be one of `STORABLE`.
"""

import dataclasses
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import is_regressor

import unshift
from unshift.catalog import METHODS, make_method
from unshift.deep.fitted import Network
from unshift.diagnostics.drift import DriftReference
from unshift.encoding import Encoder
from unshift.encoding.embedding import Embedding
from unshift.encoding.text import Vocabulary
from unshift.estimator.external import ExternalClassifier, ExternalRegressor
from unshift.io.columns import Columns
from unshift.model import predictors, rules, steps
from unshift.model.errors import Errors
from unshift.model.predictors import Model, Predictor, Regression
from unshift.model.rules import Softmax
from unshift.model.steps import Linear
from unshift.model.trees import Trees

STORABLE: dict[str, Any] = {
    kind.__name__: kind
    for kinds in (
        (
            Model,
            predictors.Averaged,
            predictors.ByTarget,
            predictors.Pooled,
            predictors.WithGivenLabels,
            predictors.WithPriors,
            predictors.WithUnknown,
        ),
        (rules.Mixture, rules.NearestLabel, rules.NeighborScores, rules.Prototypes, rules.Softmax),
        (rules.KnownOrNew, rules.Tempered, rules.Votes, Trees),
        (steps.ByDomain, steps.Clip, steps.FillGaps, steps.KeepColumns, steps.KernelRows, steps.Layout),
        (steps.Linear, steps.LowRankUpdate, steps.Recentre, steps.Rectify, steps.Rescale, steps.SignedRoot),
        (steps.Chain, steps.NearestMove, steps.SparseFilter, steps.UnitRows),
        (Regression, Errors, Network),
        (Columns, DriftReference, Embedding, Encoder, Vocabulary),
    )
    for kind in kinds
}
_LINEAR_CLASSIFIERS = {
    "LinearDiscriminantAnalysis": "sklearn.discriminant_analysis",
    "LinearSVC": "sklearn.svm",
    "LogisticRegression": "sklearn.linear_model",
    "LogisticRegressionCV": "sklearn.linear_model",
    "Perceptron": "sklearn.linear_model",
    "RidgeClassifier": "sklearn.linear_model",
    "RidgeClassifierCV": "sklearn.linear_model",
}
_LINEAR_REGRESSORS = {"LinearSVR": "sklearn.svm", "PLSRegression": "sklearn.cross_decomposition"}
_LINEAR_REGRESSORS |= dict.fromkeys(
    ("BayesianRidge", "ElasticNet", "ElasticNetCV", "HuberRegressor", "Lasso", "LassoCV"),
    "sklearn.linear_model",
) | dict.fromkeys(("LinearRegression", "Ridge", "RidgeCV"), "sklearn.linear_model")


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return `value` as JSON data, appending its arrays to `arrays`."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, Mapping | pd.Series):
        return {"dict": [encode([key, item], arrays) for key, item in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT":
        return {"objects": encode(value.ravel().tolist(), arrays), "shape": value.shape}
    if isinstance(value, np.ndarray) or hasattr(value, "__dask_graph__"):
        number = next((number for number, array in enumerate(arrays) if array is value), len(arrays))
        if number == len(arrays):
            arrays.append(value if isinstance(value, np.ndarray) else value.compute())
        return {"array": number}
    if scipy.sparse.issparse(value):
        matrix = scipy.sparse.csr_array(value)
        return {"sparse": encode([matrix.data, matrix.indices, matrix.indptr], arrays), "shape": matrix.shape}
    if isinstance(value, np.random.RandomState):
        return {"random": encode(value.get_state(), arrays)}
    if isinstance(value, ExternalClassifier):
        return encode(_linear_rule(value), arrays)
    if isinstance(value, ExternalRegressor):
        return encode(_linear_step(value), arrays)
    if method := method_name(value):
        return {"method": method, "parameters": encode(value.get_params(deep=False), arrays)}
    name = type(value).__name__
    if STORABLE.get(name) is type(value):
        fields = {
            field.name: encode(getattr(value, field.name), arrays) for field in dataclasses.fields(value)
        }
        return {"type": name, "fields": fields}
    if hasattr(value, "state_dict"):
        raise ValueError(
            "A model with your own network cannot be saved without pickle. Use torch.save on it."
        )
    if hasattr(value, "predict"):
        _check_learner(value)
        return {"classifier": name, "parameters": encode(value.get_params(deep=False), arrays)}
    if type(value).__module__ == "torch" and name == "device":
        return str(value)
    raise ValueError(
        f"This model cannot be saved: it holds a {name}, which is not text, a number or an array."
    )


def decode(data: Any, array: Callable[[int], np.ndarray]) -> Any:
    """Undo `encode`. `array` returns the array of a given number."""
    match data:
        case list():
            return [decode(item, array) for item in data]
        case {"tuple": items}:
            return tuple(decode(items, array))
        case {"dict": pairs}:
            return dict(decode(pairs, array))
        case {"array": int(number)}:
            return array(number)
        case {"objects": items, "shape": shape}:
            return np.fromiter(decode(items, array), dtype=object).reshape(shape)
        case {"sparse": parts, "shape": shape}:
            matrix = scipy.sparse.csr_array(tuple(decode(parts, array)), tuple(shape))
            matrix.check_format(full_check=True)
            return matrix
        case {"random": state}:
            generator = np.random.RandomState()
            generator.set_state(decode(state, array))
            return generator
        case {"classifier": name, "parameters": parameters}:
            classifier = _learner_type(name)()
            known = classifier.get_params()  # another scikit-learn may have other parameters
            return classifier.set_params(
                **{key: item for key, item in decode(parameters, array).items() if key in known}
            )
        case {"method": name, "parameters": parameters}:
            return make_method(name, **decode(parameters, array))
        case {"type": "Regression", "fields": {"targets": _} as fields}:
            return _regression_of_format_2(**{key: decode(item, array) for key, item in fields.items()})
        case {"type": name, "fields": fields} if kind := STORABLE.get(name):
            return kind(**{key: decode(item, array) for key, item in fields.items()})
        case dict():
            raise ValueError(f"it holds an unknown kind of value, {data.get('type', list(data))}")
    return data


def _regression_of_format_2(
    steps: Any, head: Any, targets: Any, given_keys: Any, given_values: Any
) -> Predictor:
    """It held its targets and given labels itself. Later formats use the same types as for classes."""
    model: Predictor = Regression(steps, head)
    if targets:
        model = predictors.ByTarget(model, tuple((target, model) for target in targets), ())
    return (
        model if given_keys is None else predictors.WithGivenLabels(model, given_keys, given_values[:, None])
    )


def method_name(estimator: Any) -> str | None:
    """Return the short name of one of unshift's classifiers. A subclass has none."""
    name = type(estimator).__name__
    found = (
        short for short, own in METHODS.items() if own == name and type(estimator) is getattr(unshift, own)
    )
    return next(found, None)


def _learner_type(name: str) -> Any:
    return getattr(importlib.import_module((_LINEAR_CLASSIFIERS | _LINEAR_REGRESSORS)[name]), name)


def _check_learner(learner: Any) -> None:
    name, is_quantity = type(learner).__name__, hasattr(learner, "__sklearn_tags__") and is_regressor(learner)
    kind, linear = ("regressor", _LINEAR_REGRESSORS) if is_quantity else ("classifier", _LINEAR_CLASSIFIERS)
    if name not in linear or type(learner) is not _learner_type(name):
        raise ValueError(
            f"A model whose {kind} is a {name} cannot be saved without pickle. Leave `{kind}` at its "
            f"default or use one of {', '.join(linear)}; or pickle the model yourself."
        )


def _linear_step(rule: ExternalRegressor) -> Linear:
    _check_learner(rule.regressor)
    slopes = np.asarray(rule.regressor.coef_, float).reshape(-1, 1)
    return Linear(slopes, rule(np.zeros((1, len(slopes))))[0])


def _linear_rule(rule: ExternalClassifier) -> Softmax:
    """Restate a fitted linear classifier as plain arrays, and check that it answers alike."""
    classifier = rule.classifier
    _check_learner(classifier)
    weights = np.atleast_2d(classifier.coef_).astype(float)
    offsets = np.zeros(len(weights)) + classifier.intercept_
    if len(weights) == 1:
        weights, offsets = np.vstack([0 * weights, weights]), np.array([0.0, offsets[0]])
    plain = Softmax((Linear(np.ascontiguousarray(weights.T), offsets),))
    probe = np.random.default_rng(0).normal(size=(20, weights.shape[1])) / (np.linalg.norm(weights) or 1)
    if not np.allclose(plain(probe), rule(probe), atol=1e-6):
        raise ValueError(
            f"With these settings, a {type(classifier).__name__} cannot be saved without pickle."
        )
    return plain
