"""A regressor's held-out errors, and the conformal intervals that they give."""

import math
from dataclasses import dataclass, field

import numpy as np

from unshift.core.backend import Array


@dataclass(frozen=True, eq=False)
class Errors:
    """The sorted sizes of a model's errors on rows that it was not fitted on.

    `source` has those of source rows, and `expected` the same widened for a target. `target` has those
    of the target rows whose label was given.
    """

    source: Array
    expected: Array
    target: Array = field(default_factory=lambda: np.zeros(0))

    def is_guaranteed(self, coverage: float) -> bool:
        return bool(np.isfinite(conformal_radius(self.target, coverage)))

    def radius(self, coverage: float) -> float:
        if self.is_guaranteed(coverage):
            return conformal_radius(self.target, coverage)
        expected = min(conformal_radius(self.expected, coverage), self.expected[-1])
        return float(max(expected, self.target.max(initial=0.0)))


def conformal_radius(errors: Array, coverage: float) -> float:
    """Return the size that a further error stays within, with that chance. `errors` are sorted sizes.

    It is infinite where they are too few to tell.
    """
    rank = math.ceil(coverage * (len(errors) + 1) - 1e-9)
    return float(errors[rank - 1]) if 0 < rank <= len(errors) else math.inf
