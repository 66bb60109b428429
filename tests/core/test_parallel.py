import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from unshift.core.parallel import map_blocks, moments, own_threads, product


@pytest.fixture(autouse=True)
def without_threads_of_earlier_tests(monkeypatch):
    every_thread = threading.enumerate
    earlier = set(every_thread()) - {threading.main_thread()}
    monkeypatch.setattr(threading, "enumerate", lambda: [t for t in every_thread() if t not in earlier])


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blocks_take_over_the_threads_of_blas_and_give_them_back():
    blocks = [slice(start, start + 1) for start in range(9)]
    with threadpool_limits(2):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no thread setting")
        results = map_blocks(lambda b: (b, threading.current_thread(), blas_threads()), blocks, np.ones(1))
        assert blas_threads() == {2}
    seen, threads, limits = zip(*results, strict=True)
    assert list(seen) == blocks
    assert threading.current_thread() not in threads
    assert set().union(*limits) == {1}


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("n_columns", [1, 128, 500])
def test_sparse_product_in_column_blocks(n_columns, n_threads):
    rng = np.random.default_rng(0)
    X, matrix = scipy.sparse.random_array((30, 40), density=0.2, rng=rng), rng.normal(size=(40, n_columns))
    with threadpool_limits(n_threads):
        assert_allclose(product(X.tocsr(), matrix), X.toarray() @ matrix, atol=1e-12)


def test_nested_blocks():
    with threadpool_limits(2):
        before = threadpool_info()
        blocks = [slice(start, start + 1) for start in range(9)]
        nested = map_blocks(
            lambda outer: map_blocks(lambda inner: outer.start, blocks, np.ones(1)), blocks, np.ones(1)
        )
        assert nested == [[start] * 9 for start in range(9)] and threadpool_info() == before


OVERLAP = """
import sys
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
from unshift.core.parallel import own_threads

def run(side, function, *arguments):
    return worker.submit(function, *arguments).result() if side == sys.argv[1] else function(*arguments)

with ThreadPoolExecutor(1) as worker:
    before, ours = worker.submit(threadpool_info).result(), own_threads()
    run("ours", ours.__enter__)
    callers = run("callers", lambda: threadpool_limits(1, "blas").__enter__())
    run("ours", ours.__exit__, None, None, None)
    run("callers", callers.__exit__, None, None, None)
assert threadpool_info() == before
"""


@pytest.mark.parametrize("in_worker", ["ours", "callers"])
def test_a_callers_limit_that_overlaps_ours_is_undone(in_worker):
    # In a new process, since a limit set here to give BLAS two threads would shut out the worker's.
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", OVERLAP, in_worker], env=environment, check=True)


@pytest.mark.parametrize("n_rows", [1, 301, 5000])
def test_dense_products_in_row_blocks(n_rows):
    X, matrix = (np.random.default_rng(0).normal(size=(size, 300)) for size in (n_rows, 300))
    with threadpool_limits(2), own_threads():
        assert blas_threads() == {1}
        assert_allclose(product(X, matrix), X @ matrix, atol=1e-10)
        assert_allclose(moments(X), X.T @ X, atol=1e-9)
