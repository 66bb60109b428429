import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist

from unshift.diagnostics.opinions import Opinions, discriminant
from unshift.diagnostics.space import domain_distance


@pytest.mark.parametrize(("width", "metric"), [(4, "euclidean"), (20, "cosine")])
def test_the_discriminant_matches_its_literal_form(width, metric):
    rng = np.random.default_rng(0)
    y = rng.choice([0, 2, 3], 200)
    rows, queries = (rng.normal(size=(2, 200, width)) @ rng.normal(size=(width, width))).astype(np.float32)
    means = np.array([rows[y == c].mean(axis=0) for c in (0, 2, 3)])
    within = np.cov((rows - means[np.searchsorted([0, 2, 3], y)]).T)
    whiten = fractional_matrix_power(within + 0.5 * np.trace(within) / width * np.eye(width), -0.5)
    expected = np.array([0, 2, 3])[cdist(queries @ whiten, means @ whiten, metric).argmin(axis=1)]
    np.testing.assert_array_equal(discriminant(rows, y, queries, 4), expected)


def test_domain_distance_matches_its_literal_form():
    source, target = np.random.default_rng(0).normal(size=(2, 80, 5)) + np.array([0, 0.7])[:, None, None]
    rows, domain = np.vstack([source, target]), np.repeat([0, 1], 80)
    own = (domain[cdist(rows, rows).argsort(axis=1)[:, 1:11]] == domain[:, None]).mean()
    assert domain_distance(source, target) == pytest.approx((own - 79 / 159) / (80 / 159))


def test_a_class_with_one_source_row_can_be_fully_backed():
    source, y = 10 * np.eye(12, dtype=np.float32), np.arange(12)
    opinions = Opinions(source, y, source + 0.1, 12)
    np.testing.assert_array_equal(opinions.support(y), 1)
    assert opinions.support(np.roll(y, 1)).mean() < 0.5
