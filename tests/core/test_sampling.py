import numpy as np
import pytest

from unshift.core.sampling import folds


@pytest.mark.parametrize("seed", range(20))
def test_folds_keep_groups_together_and_share_out_each_class(seed):
    rng = np.random.default_rng(seed)
    count, of_groups = rng.integers(2, 6), 2 * rng.integers(rng.integers(1, 9), size=40)
    groups = rng.permutation(np.append(np.arange(40), rng.integers(40, size=60)))
    numbers = folds(7 * groups, of_groups[groups], count)
    own = np.zeros(40, int)
    own[groups] = numbers
    assert (own[groups] == numbers).all()
    for label in np.unique(of_groups):
        assert np.ptp(np.bincount(own[of_groups == label], minlength=count)) <= 1


def test_classes_of_one_row_are_spread_over_the_folds():
    assert folds(np.arange(4), np.array([0, 2, 4, 6]), 2).tolist() == [0, 1, 0, 1]
