import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import binom, t
from synthetic import blobs

from unshift.core.discriminant import discriminant
from unshift.diagnostics.accuracy import Estimate, References, nearest_votes
from unshift.diagnostics.comparison import domain_distance


def test_the_votes_match_their_literal_form():
    Xs, ys, Xt, yt = (a.astype(np.float32) if a.ndim == 2 else a for a in blobs(120, 6, noise=1.5))
    votes, on_source = nearest_votes(Xs, ys, Xt, np.eye(3)[yt], by_angle=True)
    backed = []
    for half in (0, 1):
        whiten = discriminant(np.vstack([Xs, Xt[1 - half :: 2]]), np.append(ys, yt[1 - half :: 2]), 3)[0]
        voters = ys[cdist(Xt[half::2] @ whiten, Xs @ whiten, "cosine").argsort(axis=1)[:, :3]]
        np.testing.assert_allclose(votes[half::2], np.eye(3)[voters].mean(axis=1))
        backed.append(ys[cdist(Xs @ whiten, Xs @ whiten, "cosine").argsort(axis=1)[:, 1:4]] == ys[:, None])
    assert on_source == pytest.approx(np.mean(backed))


def test_domain_distance_matches_its_literal_form():
    source, target = np.random.default_rng(0).normal(size=(2, 80, 5)) + np.array([0, 0.7])[:, None, None]
    rows, domain = np.vstack([source, target]), np.repeat([0, 1], 80)
    own = (domain[cdist(rows, rows).argsort(axis=1)[:, 1:11]] == domain[:, None]).mean()
    assert domain_distance(source, target) == pytest.approx((own - 79 / 159) / (80 / 159))


SURE = np.tile([0.8, 0.2], (500, 1))
AGREED = {
    "rows": np.arange(500),
    "consensus": SURE,
    "source_only": SURE,
    "adapted": SURE,
    "rival": SURE,
    "is_disputed": np.zeros(500, bool),
    "narrowness": np.zeros(500),
    "newness": np.zeros(500),
    "strangeness": np.zeros(500),
}


def estimate(labels=0, **changes):
    return Estimate.of(References(**AGREED | changes), np.full(500, labels), n_source=500)


def test_the_estimate_is_the_mean_probability_of_the_labels_and_new_rows_are_wrong():
    assert (estimate().accuracy, estimate(1).accuracy) == pytest.approx((0.8, 0.2))
    newness = np.arange(500) < 100
    assert estimate(newness=newness).accuracy == pytest.approx(0.8 * 0.8)
    assert estimate(2, newness=newness).accuracy == pytest.approx(0.2)


def test_the_interval_widens_with_disagreement_and_covers_a_rival():
    usual, disputed, in_doubt = estimate(), estimate(adapted=1 - SURE), estimate(rival=1 - SURE)
    assert disputed.low < usual.low - 0.05
    assert estimate(strangeness=np.arange(500) < 250).low == pytest.approx(0.4)
    assert 0.15 < in_doubt.low < 0.2
    assert estimate(adapted=1 - SURE, is_disputed=np.ones(500, bool)).low == in_doubt.low
    assert estimate(narrowness=np.full(500, 0.5)).low == pytest.approx(0.4)
    assert usual.accuracy == disputed.accuracy == in_doubt.accuracy


def test_labels_update_the_estimate_by_bayes_rule():
    prior, grid = Estimate(0.9, 0.82, 0.98), np.linspace(0, 1, 20_001)
    weights = t.pdf(grid, 3, 0.9, 0.08 / t.ppf(0.9, 3)) * binom.pmf(12, 30, grid)
    found = prior.given(12, 30)
    assert found.accuracy == pytest.approx(np.average(grid, weights=weights), abs=1e-3)
    assert weights[(grid >= found.low) & (grid <= found.high)].sum() / weights.sum() == pytest.approx(
        0.82, abs=0.03
    )
    assert found.high < 0.65
    assert prior.given(12, 30, n_rows=30).accuracy == pytest.approx(0.4)
