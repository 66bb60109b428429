"""The few operations that the array API standard lacks, for NumPy, SciPy sparse and PyTorch."""

import math
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
import psutil
import scipy.sparse
from array_api_compat import array_namespace, is_torch_array

# The code is written and checked against NumPy's interface. Tensors and sparse arrays share most of it.
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
ArrayOrNone = TypeVar("ArrayOrNone", bound=Array | None)

# Smaller blocks fit a CPU's cache, and larger ones spend less time in Python. A GPU needs far larger.
_CPU_BLOCK_ELEMENTS = 2**20
_GPU_BLOCK_ELEMENTS = 2**27


def namespace(array: Array) -> Any:
    return array_namespace(array) if is_torch_array(array) else np


def is_sparse(array: object) -> TypeGuard[scipy.sparse.csr_array]:
    return bool(scipy.sparse.issparse(array))


def on_gpu(array: Array) -> bool:
    return is_torch_array(array) and array.device.type != "cpu"


def device_of(array: Array) -> Any:
    return array.device if is_torch_array(array) else "cpu"


def to_numpy(array: ArrayOrNone) -> ArrayOrNone:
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


def with_values(matrix: scipy.sparse.csr_array, values: Array) -> Array:
    """Return a sparse matrix with the same entries filled, by these values."""
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def with_short_indices(matrix: scipy.sparse.csr_array) -> Array:
    """Return a CSR array with 32-bit indices, which scikit-learn's trees and support vector machines need."""
    parts = (matrix.data, *scipy.sparse.safely_cast_index_arrays(matrix))
    return scipy.sparse.csr_array(parts, shape=matrix.shape)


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


def row_blocks(n_rows: int, width: int, reference: Array, at_least: int = 256) -> list[slice]:
    """Return row ranges sized to stay in a CPU's cache, or to keep a GPU busy."""
    elements = _GPU_BLOCK_ELEMENTS if on_gpu(reference) else _CPU_BLOCK_ELEMENTS
    return ranges(n_rows, max(elements // max(width, 1), at_least))


def ranges(total: int, longest: int) -> list[slice]:
    """Cut range(total) into equal parts: one, or an even number, which threads can share."""
    count = 1 if total <= longest else 2 * math.ceil(total / (2 * longest))
    size = max(math.ceil(total / count), 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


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


def require_memory(n_bytes: float, what: str, alternative: str, reference: Array) -> None:
    """Raise MemoryError if `n_bytes` more would not fit where `reference` lives."""
    if on_gpu(reference):
        import torch

        free = torch.cuda.mem_get_info(reference.device)[0] + torch.cuda.memory_reserved(reference.device)
    else:
        free = psutil.virtual_memory().available
    if n_bytes > free:
        raise MemoryError(
            f"{what} needs about {n_bytes / 2**30:,.1f} GiB of memory and {free / 2**30:,.1f} GiB "
            f"is free. {alternative}"
        )
