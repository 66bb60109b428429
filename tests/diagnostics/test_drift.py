import dataclasses

import numpy as np
import pytest
import scipy.sparse

from unshift.datasets import load_demo, load_suite
from unshift.diagnostics import DriftMonitor, DriftReference

KINDS = {
    "normal": lambda rng, n: rng.normal(size=(n, 20)),
    "heavy tails": lambda rng, n: rng.standard_cauchy((n, 20)),
    "correlated": lambda rng, n: rng.normal(size=(n, 1)) + 0.01 * rng.normal(size=(n, 40)),
    "categories": lambda rng, n: np.eye(5)[rng.integers(5, size=n)],
    "wide": lambda rng, n: rng.exponential(size=(n, 400)),
    "rare words": lambda rng, n: scipy.sparse.random_array((n, 5000), density=0.004, rng=rng, format="csr"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_reference", [30, 1000])
def test_rows_from_the_same_distribution_raise_no_alarm(kind, n_reference):
    rng = np.random.default_rng(0)
    reference = DriftReference.from_rows(KINDS[kind](rng, n_reference))
    sizes = [1, 2, 5, 20, 100, 1000] * 4
    assert not any(reference.check(KINDS[kind](rng, n)).drifted for n in sizes)


@pytest.mark.parametrize(
    ("change", "direction"),
    [
        (lambda x: x + 1, "higher"),
        (lambda x: x - 1, "lower"),
        (lambda x: x * 4, "more spread out"),
        (lambda x: 0 * x, "less spread out"),
    ],
)
@pytest.mark.parametrize("column", range(4))
def test_a_drifted_column_is_found_and_named(change, direction, column):
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(2, 500, 4))
    new[:, column] = change(new[:, column])
    units = [1e6, 1, 1e-6, 1]
    drift = DriftReference.from_rows(old * units).check(new * units)
    assert (drift.drifted, drift.column) == (True, column)
    assert f": column {'abcd'[column]!r} is {direction}. Drift need not" in drift.describe(list("abcd"))


def test_the_columns_that_moved_most_are_named_first():
    old, new = np.random.default_rng(0).normal(size=(2, 2000, 6))
    drift = DriftReference.from_rows(old).check(new + np.array([0.8, -2.2, 0, 1.2, -1.6, 0.8]))
    assert "column 1 is lower, column 4 is lower, column 3 is higher, and 2 more moved." in drift.describe()


def test_a_constant_column_drifts_when_it_changes_but_not_when_it_is_rounded():
    X = np.column_stack([np.random.default_rng(0).normal(size=200), np.full(200, 0.1)])
    reference = DriftReference.from_rows(X)
    assert not reference.check(X.astype(np.float32)).drifted
    assert reference.check(X - [0, 0.1]).column == 1


def test_a_slight_shift_is_not_worth_telling_however_many_rows_show_it():
    rng = np.random.default_rng(0)
    drift = DriftReference.from_rows(rng.normal(size=(5000, 5))).check(rng.normal(0.1, size=(50_000, 5)))
    assert not drift.drifted
    assert "No drift" in drift.describe() and "does not show that accuracy has held" in drift.describe()


def test_wide_data_drifts_without_a_named_column():
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(2, 300, 1000))
    drift = DriftReference.from_rows(old).check(new + rng.normal(0, 0.4, 1000))
    assert (drift.drifted, drift.column) == (True, None)


def test_blocks_and_layouts_give_the_result_of_the_whole():
    task = load_demo()
    reference = DriftReference.from_rows(task.X_source)
    monitor = DriftMonitor(reference)
    assert not monitor.result().drifted
    for block in np.split(task.X_target, [0, 1, 400]):
        monitor.update(scipy.sparse.csr_array(block))
    whole = reference.check(task.X_target)
    assert whole.drifted
    result = monitor.result()
    assert (result.size, result.threshold) == pytest.approx((whole.size, whole.threshold))
    assert dataclasses.replace(result, size=whole.size, threshold=whole.threshold) == whole


def test_a_sampled_block_keeps_its_weight():
    X = np.sort(np.random.default_rng(0).normal(size=(40_000, 1)), axis=0)
    monitor = DriftMonitor(DriftReference.from_rows(X))
    for block in np.split(X, [38_000]):
        monitor.update(block)
    assert monitor.result().size < 0.06


def test_the_reference_is_small_plain_arrays():
    reference = DriftReference.from_rows(np.random.default_rng(0).normal(size=(3000, 600)))
    values = dataclasses.astuple(reference)
    assert all(isinstance(value, np.ndarray | int) for value in values)
    assert sum(np.asarray(value).nbytes for value in values) < 100_000
    with pytest.raises(ValueError, match="3 columns"):
        reference.check(np.ones((5, 3)))


@pytest.mark.parametrize("suite", ["digits", "gas-drift", "amazon-reviews"])
def test_real_domains_drift_and_their_halves_do_not(data_folder, suite):
    task = load_suite(suite, download=False)[0]
    first, second = np.array_split(np.random.default_rng(0).permutation(len(task.y_target)), 2)
    reference = DriftReference.from_rows(task.X_target[first])
    assert not reference.check(task.X_target[second]).drifted
    assert reference.check(task.X_source).drifted
