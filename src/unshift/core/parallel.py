"""Running blocks of rows side by side."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from .backend import Array, is_sparse

Result = TypeVar("Result")

_COLUMNS_A_BLOCK = 128


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _is_only_working_thread() -> bool:
    """Daemon threads, such as those of a notebook or a progress bar, are taken to do no linear algebra."""
    return [thread for thread in threading.enumerate() if not thread.daemon] == [threading.current_thread()]


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Keep BLAS to one thread meanwhile, and yield how many it had. Beside other threads, only yield 1.

    The limit belongs to the process. Another thread's `threadpool_limits` would take it for the usual
    one, and restore it for good.
    """
    libraries = _blas().info() if _is_only_working_thread() else []
    n_threads = min((library["num_threads"] for library in libraries), default=1)
    with _blas().limit(limits=1) if n_threads > 1 else nullcontext():
        yield n_threads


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
    if on_numpy and len(blocks) > 2:
        with one_blas_thread() as n_threads:
            if n_threads > 1:
                with ThreadPoolExecutor(n_threads) as pool:
                    return list(pool.map(function, blocks))
    return [function(block) for block in blocks]


def product(X: Array, matrix: Array) -> Array:
    """Return X @ matrix. A sparse X takes a few columns at a time, which stay in the cache."""
    if not is_sparse(X):
        return X @ matrix
    result = np.empty((X.shape[0], matrix.shape[1]), np.result_type(X.dtype, matrix.dtype))
    blocks = (slice(start, start + _COLUMNS_A_BLOCK) for start in range(0, matrix.shape[1], _COLUMNS_A_BLOCK))
    map_blocks(lambda block: result.__setitem__((..., block), X @ matrix[:, block]), blocks, X)
    return result
