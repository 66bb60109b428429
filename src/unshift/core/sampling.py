"""Choosing rows: by their values, so that neither their order nor their copies can sway a fit."""

from collections.abc import Iterator

import numpy as np
from pandas.util import hash_array

from unshift.core.backend import Array, is_sparse
from unshift.core.rows import rank_within_class

_MISSING = -1.2345e300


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


def fingerprints(X: Array) -> Array:
    """Return a 64-bit hash of each row, which depends on its values alone, in any layout or float type."""
    # Adding 0 makes -0 into 0. That hashes to 0, so a stored zero counts as an absent one.
    values = np.nan_to_num(np.asarray(X.data if is_sparse(X) else X, np.float64) + 0.0, nan=_MISSING)
    hashes = hash_array(values.ravel()).reshape(values.shape)
    factors = hash_array(np.arange(1, X.shape[1] + 1)) | np.uint64(1)
    if not is_sparse(X):
        return hashes @ factors
    totals = np.cumulative_sum(hashes * factors[X.indices], include_initial=True)
    return np.diff(totals[X.indptr])


def uniform_noise(X: Array, count: int) -> Array:
    """Return `count` numbers from 0 to 1 for each row: random from row to row, but equal for equal rows."""
    seeds = fingerprints(X)[:, None] + hash_array(np.arange(1, count + 1))
    return hash_array(seeds.ravel()).reshape(seeds.shape) / 2.0**64


def shuffled_batches(n_rows: int, batch_size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Yield full batches of row numbers without end, from one shuffled pass after another."""
    waiting = np.empty(0, np.int64)
    while True:
        while len(waiting) < batch_size:
            waiting = np.concatenate([waiting, rng.permutation(n_rows)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]


def evenly_spaced(n_rows: int, count: int) -> Array:
    """Return the middles of `count` equal parts of range(n_rows), or all of it if it is shorter."""
    count = min(count, n_rows)
    return (2 * np.arange(count) + 1) * n_rows // max(2 * count, 1)


def folds(groups: Array, classes: Array, count: int) -> Array:
    """Number each row's fold, so that a fold has its share of every class.

    Rows with one number in `groups`, such as copies, share a fold, or each would vouch for the other.
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    present, labels = np.unique(classes[firsts], return_inverse=True)
    ranks = rank_within_class(np.arange(len(labels)), labels, len(present))[0]
    return ((ranks + labels) % count)[groups]


def held_out_rows(groups: Array, classes: Array, count: int) -> list[Array]:
    """Return the positions of each fold's rows. No fold is empty."""
    numbers = folds(groups, classes, count)
    return [np.flatnonzero(numbers == fold) for fold in np.unique(numbers)]


def other_rows(n_rows: int, held: Array, at_most: int | None = None) -> Array:
    """Return the positions that are not `held` out; all, where no other is left."""
    rows = np.delete(np.arange(n_rows), held if len(held) < n_rows else [])
    return rows[evenly_spaced(len(rows), at_most or len(rows))]
