"""Choosing the rows that stand in for a large domain."""

import numpy as np

from .backend import Array


def sampling_fractions(strata: Array, budget: int | None, at_least: int) -> Array:
    """Return the fraction of each stratum to keep: about `budget` rows in all, and some of each."""
    counts = np.maximum(np.bincount(strata), 1)
    if budget is None or len(strata) <= budget:
        return np.ones(len(counts))
    return np.minimum(np.maximum(budget / len(strata), at_least / counts), 1.0)


def choose_landmarks(keys: Array, strata: Array, fractions: Array) -> Array:
    """Return evenly spaced rows of each stratum, in the order of their keys.

    The keys come from the rows' values, so neither the sample nor its order depends on the order of
    the input. Even spacing along the key also covers the data better than a random draw.
    """
    order = np.lexsort((keys, strata))
    sorted_strata = strata[order]
    counts = np.bincount(strata, minlength=len(fractions))
    ranks = np.arange(len(keys)) - (np.cumsum(counts) - counts)[sorted_strata]
    fraction = (np.ceil(fractions * counts - 1e-9) / np.maximum(counts, 1))[sorted_strata]
    chosen = order[np.floor((ranks + 1) * fraction + 0.5) > np.floor(ranks * fraction + 0.5)]
    return chosen[np.argsort(keys[chosen], kind="stable")]
