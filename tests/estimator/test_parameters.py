"""Limits on parameters come from each class's own annotations."""

from dataclasses import dataclass
from typing import Literal

import pytest
from synthetic import blobs

import unshift
from unshift.catalog import METHODS
from unshift.estimator.parameters import Count, check_parameters


@pytest.mark.parametrize("name", [*METHODS.values(), "AutoAdapterRegressor"])
def test_every_parameter_has_a_limit(name):
    kind = getattr(unshift, name)
    check_parameters(kind())
    for parameter in kind().get_params():
        with pytest.raises(ValueError, match=f"{parameter!r} parameter of {name} must be"):
            check_parameters(kind(**{parameter: object()}))


@dataclass(repr=False, eq=False, kw_only=True)
class Own(unshift.NearestNeighbor):
    alpha: float = 1.0
    depth: Count | Literal["auto"] | None = "auto"


def test_a_subclass_has_the_limits_that_it_declares():
    for depth in (3, "auto", None):
        Own(depth=depth).adapt(*blobs()[:3])
    with pytest.raises(ValueError, match="an integer of at least 1 or 'auto' or None"):
        Own(depth=0).adapt(*blobs()[:3])
    with pytest.raises(ValueError, match="below 1"):
        unshift.CDDA(alpha=1.0).adapt(*blobs()[:3])
