"""Running blocks of rows side by side."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, reduce
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from unshift.core.backend import Array, is_sparse, ranges

Result = TypeVar("Result")

# Smaller blocks are shared out more evenly. Each costs a call and a pass over the other matrix.
_COLUMNS_A_BLOCK = 64
_ROWS_A_BLOCK = 1024
# In multiplications. Handing out a smaller product takes as long as it saves.
_LEAST_SHARED_WORK = 20_000_000

# Each thread has its own value, so the pool's workers see None and do not share their blocks out again.
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _is_only_working_thread() -> bool:
    """Daemon threads, such as those of a notebook or a progress bar, are taken to do no linear algebra."""
    return [thread for thread in threading.enumerate() if not thread.daemon] == [threading.current_thread()]


@contextmanager
def own_threads() -> Iterator[ThreadPoolExecutor | None]:
    """Keep BLAS to one thread meanwhile, and yield a pool with as many as it had; None if that is one.

    BLAS's threads spin for a while after each product, and take the cores from ours. So a loop that
    alternates between products and `map_blocks` runs faster inside this block as a whole.

    The limit belongs to the process. Another thread's `threadpool_limits` would take it for the usual
    one, and restore it for good. So beside other threads, nothing is changed.
    """
    libraries = _blas().info() if _pool.get() is None and _is_only_working_thread() else []
    n_threads = min((library["num_threads"] for library in libraries), default=1)
    if n_threads == 1:
        yield _pool.get()
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
        token = _pool.set(pool)
        try:
            yield pool
        finally:
            _pool.reset(token)


@cache
def _other_pools() -> Any:
    """SciPy's wheels bring a BLAS of their own, and scikit-learn's an OpenMP."""
    pools = ThreadpoolController()
    paths = [
        pool["filepath"]
        for pool in pools.info()
        if pool["user_api"] == "openmp" or "scipy" in Path(pool["filepath"]).parent.name
    ]
    return pools.select(filepath=paths)


def only_numpy_threads() -> AbstractContextManager[Any]:
    """For scikit-learn's L-BFGS. It alternates between thread pools, which then slow each other tenfold."""
    return _other_pools().limit(limits=1) if _is_only_working_thread() else nullcontext()


def map_blocks(
    function: Callable[[slice], Result], blocks: Iterable[slice], reference: Array
) -> list[Result]:
    """Apply `function` to each block, on as many threads as BLAS would use.

    NumPy runs everything but products on one core. With a block on each core, and BLAS on one thread
    meanwhile, the work between the products is shared out too.
    """
    blocks = list(blocks)
    on_numpy = isinstance(reference, np.ndarray) or is_sparse(reference)
    if on_numpy and len(blocks) > 1:
        with own_threads() as pool:
            if pool:
                return list(pool.map(function, blocks))
    return [function(block) for block in blocks]


def product(X: Array, matrix: Array) -> Array:
    """Return X @ matrix, on all threads."""
    if not (is_sparse(X) or _is_worth_sharing(X, matrix.shape[1])):
        return X @ matrix
    result = np.empty((X.shape[0], matrix.shape[1]), np.result_type(X.dtype, matrix.dtype))

    def by_columns(block: slice) -> None:
        # SciPy reads `matrix` in a scattered order, so a few columns at a time stay in the cache.
        result[:, block] = X @ matrix[:, block]

    def by_rows(block: slice) -> None:
        np.matmul(X[block], matrix, out=result[block])

    if is_sparse(X):
        map_blocks(by_columns, ranges(matrix.shape[1], _COLUMNS_A_BLOCK), X)
    else:
        map_blocks(by_rows, _at_least_halves(X, _ROWS_A_BLOCK), X)
    return result


def moments(X: Array) -> Array:
    """Return X'X for dense rows, on all threads."""
    if not _is_worth_sharing(X, X.shape[1]):
        return X.T @ X
    parts = map_blocks(lambda block: X[block].T @ X[block], _at_least_halves(X, 4 * _ROWS_A_BLOCK), X)
    return reduce(np.add, parts)


def _is_worth_sharing(X: Array, n_columns: int) -> bool:
    """Outside `own_threads`, BLAS shares a product out by itself."""
    is_large = isinstance(X, np.ndarray) and len(X) > 1 and X.size * n_columns > _LEAST_SHARED_WORK
    return is_large and _pool.get() is not None


def _at_least_halves(X: Array, longest: int) -> list[slice]:
    return ranges(len(X), min(len(X) - 1, longest))
