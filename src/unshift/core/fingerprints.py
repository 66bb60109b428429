"""One integer a row that depends on its values alone, whatever its position, layout or float type."""

import numpy as np
from pandas.util import hash_array

from .backend import Array, is_sparse

_GAP = -1.2345e300


def fingerprints(X: Array) -> Array:
    """Return a 64-bit hash of each row of an array or CSR array."""
    # Adding 0 makes -0 into 0. That hashes to 0, so a stored zero counts as an absent one.
    values = np.nan_to_num(np.asarray(X.data if is_sparse(X) else X, np.float64) + 0.0, nan=_GAP)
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
