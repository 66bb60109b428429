"""The few operations that the array API standard lacks, for NumPy, SciPy sparse and PyTorch."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
from array_api_compat import array_namespace, is_torch_array

Array: TypeAlias = Any

_CPU_BLOCK_ELEMENTS = 2**20
_GPU_BLOCK_ELEMENTS = 2**27
_ROWS_A_GROUP = 16
_ROWS_A_TILE = 32
_QUERIES_A_TILE = 64
_TILED_UP_TO = 128


def namespace(array: Array) -> Any:
    return array_namespace(array) if is_torch_array(array) else np


def is_sparse(array: Array) -> bool:
    return bool(scipy.sparse.issparse(array))


def on_gpu(array: Array) -> bool:
    return is_torch_array(array) and array.device.type != "cpu"


def device_of(array: Array) -> Any:
    return array.device if is_torch_array(array) else "cpu"


def to_numpy(array: Array) -> Array:
    return array.detach().cpu().numpy() if is_torch_array(array) else array


def like(values: Any, reference: Array, dtype: Any = None) -> Array:
    """Return `values` in the library and on the device of `reference`."""
    return namespace(reference).asarray(values, dtype=dtype, device=device_of(reference))


def cast(array: Array, dtype: Any) -> Array:
    return array.to(dtype) if is_torch_array(array) else array.astype(dtype, copy=False)


def single(array: Array) -> Array:
    return cast(array, namespace(array).float32)


def double(array: Array) -> Array:
    return cast(array, namespace(array).float64)


def dense(array: Array) -> Array:
    return array.toarray() if is_sparse(array) else array


def arange(count: int, reference: Array) -> Array:
    return namespace(reference).arange(count, device=device_of(reference))


def identity(size: int, reference: Array) -> Array:
    return namespace(reference).eye(size, dtype=reference.dtype, device=device_of(reference))


def full(shape: int | tuple[int, ...], value: float, reference: Array) -> Array:
    return namespace(reference).full(shape, value, dtype=reference.dtype, device=device_of(reference))


def stack_rows(parts: list[Array]) -> Array:
    if len(parts) == 1:
        return parts[0]
    if any(is_sparse(part) for part in parts):
        return scipy.sparse.vstack([scipy.sparse.csr_array(part) for part in parts], format="csr")
    return namespace(parts[0]).concat(parts, axis=0)


def row_blocks(n_rows: int, width: int, reference: Array, at_least: int = 256) -> Iterator[slice]:
    """Yield row ranges sized to stay in a CPU's cache, or to keep a GPU busy."""
    elements = _GPU_BLOCK_ELEMENTS if on_gpu(reference) else _CPU_BLOCK_ELEMENTS
    size = max(elements // max(width, 1), at_least)
    for start in range(0, n_rows, size):
        yield slice(start, min(start + size, n_rows))


def sparse_matrix(values: Array, rows: Array, columns: Array, size: int) -> Array:
    """Return a square sparse matrix that supports `@`. Repeated entries add up."""
    if not is_torch_array(values):
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(size, size))
    import torch

    entries = torch.stack([rows, columns])
    return torch.sparse_coo_tensor(
        entries, values, (size, size), device=values.device, check_invariants=False
    ).coalesce()


def one_hot(labels: Array, n_classes: int, dtype: Any) -> Array:
    """Return the indicator matrix. A negative label gives a row of zeros."""
    return cast(labels[:, None] == arange(n_classes, labels), dtype)


def group_sums(X: Array, labels: Array, n_groups: int) -> Array:
    """Return the sum of the rows that have each label."""
    if is_torch_array(X):
        # A product, because scattered additions on a GPU land in a different order each time.
        return one_hot(labels, n_groups, X.dtype).T @ X
    n_rows = X.shape[0]
    members = (np.ones(n_rows, X.dtype), labels, np.arange(n_rows + 1))
    return dense(scipy.sparse.csc_array(members, shape=(n_groups, n_rows)) @ X)


def group_counts(labels: Array, n_groups: int) -> Array:
    return double(namespace(labels).bincount(labels, minlength=n_groups))


def take_columns(matrix: Array, columns: Array) -> Array:
    """Return `matrix[i, columns[i, j]]`."""
    return matrix[arange(matrix.shape[0], columns)[:, None], columns]


def top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Return each row's `k` largest scores, descending, and their columns. May overwrite `scores`."""
    return _peel_maxima(scores, k) if isinstance(scores, np.ndarray) else scores.topk(k, dim=1)


def query_blocks(n_queries: int, rows: Array, k: int) -> Iterator[slice]:
    """Yield the ranges of queries that suit `top_k_products`."""
    n_rows, width = rows.shape
    if isinstance(rows, np.ndarray) and k > 2 and width <= _TILED_UP_TO and n_rows > 1000:
        return (slice(start, start + _QUERIES_A_TILE) for start in range(0, n_queries, _QUERIES_A_TILE))
    # Each block reads all the rows and writes its own scores, so wider rows want more queries.
    return row_blocks(n_queries, n_rows, rows, min(max(width, 64), 256))


def top_k_products(queries: Array, rows: Array, k: int) -> tuple[Array, Array]:
    """Return `top_k(queries @ rows.T, k)`."""
    n_queries, n_rows = queries.shape[0], rows.shape[0]
    n_groups = n_rows // _ROWS_A_GROUP
    if is_torch_array(rows) or k <= 2 or n_groups < 2 * k or n_queries < 16:
        return top_k(queries @ rows.T, k)
    # The k best rows lie in the k groups with the best maxima. With the scores transposed, finding
    # those takes one vectorised pass, a tenth of the time of `argpartition`.
    scores, grouped = _tiled_products(rows, queries), n_groups * _ROWS_A_GROUP
    maxima = scores[:grouped].reshape(_ROWS_A_GROUP, n_groups, n_queries).max(axis=0)
    groups = _peel_maxima(maxima.T.copy(), k)[1]
    candidates = (groups[:, :, None] + np.arange(0, grouped, n_groups)).reshape(n_queries, -1)
    leftover = np.broadcast_to(np.arange(grouped, n_rows), (n_queries, n_rows - grouped))
    candidates = np.concatenate([candidates, leftover], axis=1)
    values, best = _peel_maxima(scores.take(n_queries * candidates + np.arange(n_queries)[:, None]), k)
    return values, take_columns(candidates, best)


def _tiled_products(rows: Array, queries: Array) -> Array:
    """Return `rows @ queries.T`. BLAS writes a small tile once, but clears a large one and adds to it."""
    (n_rows, width), n_queries = rows.shape, queries.shape[0]
    if n_queries > _QUERIES_A_TILE:
        return rows @ queries.T
    scores, columns = np.empty((n_rows, n_queries), rows.dtype), queries.T.copy()
    whole = n_rows - n_rows % _ROWS_A_TILE
    tiles = rows[:whole].reshape(-1, _ROWS_A_TILE, width)
    np.matmul(tiles, columns, out=scores[:whole].reshape(-1, _ROWS_A_TILE, n_queries))
    scores[whole:] = rows[whole:] @ columns
    return scores


def _peel_maxima(scores: Array, k: int) -> tuple[Array, Array]:
    rows = np.arange(scores.shape[0])
    values = np.empty((len(rows), k), scores.dtype)
    columns = np.empty((len(rows), k), np.int64)
    for rank in range(k):
        columns[:, rank] = best = scores.argmax(axis=1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf
    return values, columns
