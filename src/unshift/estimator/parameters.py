"""What each parameter may be. One idea has one name in every estimator, so one table serves all."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state


@dataclass(frozen=True)
class Allowed:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            f"{self.description} or {other.description}", lambda v: self.accepts(v) or other.accepts(v)
        )


def _number(description: str, within: Callable[[Any], bool], kind: type = Real) -> Allowed:
    def accepts(value: Any) -> bool:
        return isinstance(value, kind) and not isinstance(value, bool) and bool(within(value))

    return Allowed(description, accepts)


def _one_of(*options: str | None) -> Allowed:
    return Allowed(" or ".join(map(repr, options)), lambda v: isinstance(v, str | None) and v in options)


def _is_regressor(value: Any) -> bool:
    is_learner = hasattr(value, "predict") and not isinstance(value, type)
    return is_learner and not (hasattr(value, "__sklearn_tags__") and is_classifier(value))


_COUNT = _number("an integer of at least 1", lambda v: v >= 1, Integral)
_NATURAL = _number("an integer of at least 0", lambda v: v >= 0, Integral)
_POSITIVE = _number("a number above 0", lambda v: 0 < v < math.inf)
_WEIGHT = _number("a number of at least 0", lambda v: 0 <= v < math.inf)
_SHARE = _number("a number from 0 to 1", lambda v: 0 <= v <= 1)
_BELOW_ONE = _number("a number of at least 0 and below 1", lambda v: 0 <= v < 1)
_FLAG = Allowed("True or False", lambda v: isinstance(v, bool | np.bool_))
_NONE = _one_of(None)

_ALLOWED = {
    "align_means": _FLAG,
    "alpha": _BELOW_ONE,
    "balance": _SHARE,
    "bandwidth": _POSITIVE,
    "batch_size": _number("an integer of at least 2", lambda v: v >= 2, Integral),
    "class_reg": _WEIGHT,
    "class_shares": _one_of("estimate", "source", None),
    "classifier": Allowed(
        "a scikit-learn classifier", lambda v: hasattr(v, "predict") and not isinstance(v, type)
    )
    | _NONE,
    "device": Allowed("'cpu', 'cuda', 'cuda:N'", lambda v: str(v).split(":")[0] in ("cpu", "cuda")) | _NONE,
    "discrepancy_weight": _WEIGHT,
    "distort": _FLAG,
    "gamma": _POSITIVE,
    "gradient": _one_of("exact", "printed"),
    "graph_weight": _WEIGHT,
    "init": _one_of("class_means", "gaussian"),
    "kernel": _one_of("linear", "rbf", None),
    "label_weight": _WEIGHT,
    "labeler": _one_of("propagation", "nearest"),
    "labeling": _one_of("fuzzy", "selective"),
    "learning_rate": _POSITIVE,
    "max_rows": _COUNT,
    "max_weight": _number("a number above 1", lambda v: 1 < v < math.inf),
    "n_anchors": _COUNT,
    "n_axes": _COUNT,
    "n_components": _COUNT,
    "n_iter": _COUNT,
    "n_neighbors": _COUNT,
    "n_steps": _COUNT,
    "normalize": _FLAG,
    "normalize_graph": _FLAG,
    "normalize_output": _FLAG,
    "random_state": _NATURAL
    | Allowed("a RandomState", lambda v: isinstance(v, np.random.RandomState))
    | _NONE,
    "reg": _POSITIVE,
    "regressor": Allowed("a scikit-learn regressor", _is_regressor) | _NONE,
    "repulsion": _WEIGHT,
    "scale": _one_of("auto", "standard", None),
    "seed_by_degree": _FLAG,
    "shift": _one_of("auto", "measurement", "population"),
    "share_tolerance": _number("a number of at least 1", lambda v: 1 <= v < math.inf),
    "temperature": _POSITIVE,
    "verbose": _FLAG | _NATURAL,
    "weighted": _FLAG,
}


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31))


def check_parameters(estimator: Any) -> None:
    annotations = {field.name: str(field.type) for field in fields(estimator)}
    for name, value in estimator.get_params(deep=False).items():
        allowed = getattr(estimator, "_allowed", {}).get(name, _ALLOWED.get(name))
        # Where a method gives "auto" or None a meaning of its own, its annotation says so.
        for option in ("auto", None):
            if (
                allowed is not None
                and repr(option) in annotations.get(name, "")
                and not allowed.accepts(option)
            ):
                allowed |= _one_of(option)
        if allowed is not None and not allowed.accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {allowed.description}. "
                f"Got {value!r} instead."
            )
