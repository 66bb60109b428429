"""Small seeded tasks, and checks that several test files share."""

import importlib.util

import numpy as np
import pytest

from unshift.catalog import METHODS, make_method

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs the torch extra")
EVERY_METHOD = [pytest.param(name, marks=[needs_torch] if name in ("dan", "jan") else []) for name in METHODS]
_QUICK = {"dan": {"n_steps": 30, "n_iter": 2}, "jan": {"n_steps": 30, "n_iter": 2}}
_QUICK |= {"masf": {"n_iter": 2, "n_steps": 8}, "fglsf": {"n_iter": 3, "n_steps": 8}}


def quick(name, **params):
    """A method with its defaults, but few training steps."""
    return make_method(name, **_QUICK.get(name, {}) | params)


def blobs(n_rows=90, n_columns=40, n_classes=3, shift=0.4, noise=0.6, seed=0):
    """Gaussian classes, and a target that is moved by `shift` a column: Xs, ys, Xt, yt."""
    rng = np.random.default_rng(seed)
    centres, offset = rng.normal(size=(n_classes, n_columns)), shift * rng.normal(size=n_columns)
    ys, yt = (rng.permutation(np.arange(n_rows) % n_classes) for _ in range(2))
    Xs, Xt = (centres[y] + noise * rng.normal(size=(n_rows, n_columns)) for y in (ys, yt))
    return Xs, ys, Xt + offset, yt


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def assert_gradient(function, x, gradient, step=1e-6, rtol=1e-5):
    """Compare with central differences along a few random directions."""
    for direction in np.random.default_rng(0).normal(size=(4, *x.shape)):
        slope = (function(x + step * direction) - function(x - step * direction)) / (2 * step)
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=rtol, abs=1e-9)
