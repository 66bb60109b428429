"""The values that a parameter may take. Each estimator declares them in its fields' annotations.

`bool`, `None`, `Literal` and unions mean what they say, and `Annotated[kind, Allowed(...)]` adds any other
limit. A plain `int`, `float` or `Any` is not checked.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import reduce
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state


@dataclass(frozen=True, repr=False)
class Allowed:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            f"{self.description} or {other.description}", lambda v: self.accepts(v) or other.accepts(v)
        )

    def __repr__(self) -> str:
        return repr(self.description)


def number(description: str, within: Callable[[Any], bool], kind: type = Real) -> Allowed:
    def accepts(value: Any) -> bool:
        return isinstance(value, kind) and not isinstance(value, bool) and bool(within(value))

    return Allowed(description, accepts)


def _one_of(*options: str | None) -> Allowed:
    return Allowed(" or ".join(map(repr, options)), lambda v: isinstance(v, str | None) and v in options)


def _is_learner(value: Any) -> bool:
    return hasattr(value, "predict") and not isinstance(value, type)


def _is_regressor(value: Any) -> bool:
    return _is_learner(value) and not (hasattr(value, "__sklearn_tags__") and is_classifier(value))


_FLAG = Allowed("True or False", lambda v: isinstance(v, bool | np.bool_))
_NATURAL = number("an integer of at least 0", lambda v: v >= 0, Integral)
_GENERATOR = Allowed("a RandomState", lambda v: isinstance(v, np.random.RandomState))

Count = Annotated[int, number("an integer of at least 1", lambda v: v >= 1, Integral)]
BatchSize = Annotated[int, number("an integer of at least 2", lambda v: v >= 2, Integral)]
Positive = Annotated[float, number("a number above 0", lambda v: 0 < v < math.inf)]
Weight = Annotated[float, number("a number of at least 0", lambda v: 0 <= v < math.inf)]
Share = Annotated[float, number("a number from 0 to 1", lambda v: 0 <= v <= 1)]
Seed = Annotated[int | np.random.RandomState, _NATURAL | _GENERATOR]
Verbosity = Annotated[bool, _FLAG | _NATURAL]
Device = Annotated[str, Allowed("'cpu', 'cuda', 'cuda:N'", lambda v: str(v).split(":")[0] in ("cpu", "cuda"))]
Classifier = Annotated[Any, Allowed("a scikit-learn classifier", _is_learner) | _one_of(None)]
Regressor = Annotated[Any, Allowed("a scikit-learn regressor", _is_regressor) | _one_of(None)]


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31))


def check_parameters(estimator: Any) -> None:
    for field in fields(estimator):
        allowed, value = _allowed_by(field.type), getattr(estimator, field.name)
        if allowed is not None and not allowed.accepts(value):
            raise ValueError(
                f"The {field.name!r} parameter of {type(estimator).__name__} must be {allowed.description}. "
                f"Got {value!r} instead."
            )


def _allowed_by(annotation: Any) -> Allowed | None:
    """Return the limit that an annotation states, or None if it states none."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return next((part for part in parts if isinstance(part, Allowed)), None)
    if origin is Literal:
        return _one_of(*parts)
    if origin in (Union, UnionType):
        limits = [limit for part in parts if (limit := _allowed_by(part))]
        return reduce(operator.or_, limits) if len(limits) == len(parts) else None
    return _FLAG if annotation is bool else _one_of(None) if annotation is NoneType else None
