"""Conformal prediction."""

import math

from .backend import Array


def conformal_radius(errors: Array, coverage: float) -> float:
    """Return the size that a further error stays within, with that chance. `errors` are sorted sizes.

    It is infinite where they are too few to tell.
    """
    rank = math.ceil(coverage * (len(errors) + 1) - 1e-9)
    return float(errors[rank - 1]) if 0 < rank <= len(errors) else math.inf
