"""The estimators that a benchmark can name: the package's, source-only baselines, and a user's own."""

import pkgutil
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from unshift.auto import AutoAdapter, AutoAdapterRegressor
from unshift.catalog import METHODS, make_method, short_name
from unshift.estimator.adapted_regressor import AdaptedRegressor
from unshift.estimator.adapter import Adapter


def _as_float64(X: Any) -> Any:
    # Half-precision features would otherwise be scaled in half precision.
    return X.astype(np.float64)


def _as_dense_float64(X: Any) -> Any:
    return _as_float64(X.toarray() if sparse.issparse(X) else X)


def _source_nn() -> Any:
    pipeline = make_pipeline(FunctionTransformer(_as_float64), Normalizer(), KNeighborsClassifier(1))
    # Sparse rows cannot become the frames that scikit-learn may be set to give.
    return pipeline.set_output(transform="default")


def _source_logistic() -> Any:
    classifier = LogisticRegression(C=0.1, max_iter=1000)
    return make_pipeline(FunctionTransformer(_as_dense_float64), StandardScaler(), classifier)


def _source_text() -> Any:
    return LogisticRegression(C=10, max_iter=1000)


def _source_boosting() -> Any:
    return make_pipeline(
        FunctionTransformer(_as_dense_float64), HistGradientBoostingClassifier(random_state=0)
    )


def _source_ridge() -> Any:
    ridge = RidgeCV(np.logspace(-3, 4, 15))
    return make_pipeline(FunctionTransformer(_as_dense_float64), StandardScaler(), ridge)


BASELINES: dict[str, Callable[[], Any]] = {
    "plain": partial(make_method, "auto", shift="population"),
    "source-nn": _source_nn,
    "source-logistic": _source_logistic,
    "source-forest": partial(RandomForestClassifier, random_state=0),
    "source-boosting": _source_boosting,
    "source-text": _source_text,
    "source-ridge": _source_ridge,
    "source-forest-regressor": partial(RandomForestRegressor, random_state=0),
}


def make_contender(name: str) -> Any:
    """Return the estimator for a method's name, a baseline's name or ``"module:object"``.

    The object is an estimator, or a class or function that makes one when called without arguments.
    """
    if ":" in name:
        try:
            found = pkgutil.resolve_name(name.replace(".py:", ":"))
        except (ValueError, ImportError, AttributeError) as error:
            raise ValueError(f"Cannot load {name!r} as module:object: {error}.") from error
        return found if hasattr(found, "predict") and not isinstance(found, type) else _call(found, name)
    if name.lower() in BASELINES:
        return BASELINES[name.lower()]()
    try:
        method = short_name(name)
    except ValueError:
        choices = ", ".join([*METHODS, *BASELINES])
        raise ValueError(f"Unknown method {name!r}. Choose from: {choices}, or give module:object.") from None
    return make_method(method)


def as_regressor(model: Any) -> Any:
    """Return the counterpart, for a quantity, of one of the package's methods."""
    if isinstance(model, AutoAdapter):
        shared = AutoAdapterRegressor().get_params().keys() & model.get_params().keys()
        return AutoAdapterRegressor(**{name: getattr(model, name) for name in shared})
    if isinstance(model, Adapter):
        return AdaptedRegressor(model)
    if hasattr(model, "__sklearn_tags__") and is_classifier(model):
        raise ValueError("this suite has a quantity to predict, so it needs a regressor")
    return model


def _call(factory: Any, name: str) -> Any:
    try:
        return factory()
    except TypeError as error:
        raise ValueError(f"Cannot make an estimator by calling {name} without arguments: {error}.") from error


def check_contender(label: str, estimator: Any) -> None:
    """Refuse an object that no task could be run with."""
    if isinstance(estimator, type):
        raise ValueError(f"{label} is a class. Pass an instance: {estimator.__name__}().")
    if not (hasattr(estimator, "predict") and (hasattr(estimator, "adapt") or hasattr(estimator, "fit"))):
        raise ValueError(f"{label} is not an estimator: it needs predict, and either adapt or fit.")


def parameters(estimator: Any) -> dict[str, Any]:
    """Return an estimator's parameters, nested ones included; none if it does not declare them."""
    return estimator.get_params() if hasattr(estimator, "get_params") else {}
