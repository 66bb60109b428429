"""Large inputs made from real features, by mixing two rows of a class and adding noise."""

import numpy as np
import scipy.sparse
from harness import size, suite

from unshift.datasets import Task

_NOISE = 0.5
_BLOCK = 20_000


def same_class_pairs(y, labels, rng):
    """Return two random row numbers of each label's class."""
    order, counts = np.argsort(y, kind="stable"), np.bincount(y)
    starts = np.cumsum(counts) - counts
    return order[starts[labels] + rng.integers(counts[labels], size=(2, len(labels)))]


def mixed_rows(X, y, labels, rng):
    rows, spread = np.empty((len(labels), X.shape[1]), np.float32), _NOISE * X.std(axis=0)
    for start in range(0, len(labels), _BLOCK):
        first, second = same_class_pairs(y, labels[start : start + _BLOCK], rng)
        share = rng.random((len(first), 1), dtype=np.float32)
        noise = spread * rng.standard_normal((len(first), X.shape[1]), dtype=np.float32)
        rows[start : start + _BLOCK] = (share * X[first] + (1 - share) * X[second] + noise).clip(min=0)
    return rows


def office_domains(n_columns):
    """Amazon and webcam: ResNet-50 features, cut or repeated to `n_columns`, and class indices."""
    task = suite("office31-resnet50")[0]
    return [
        (X[:, np.arange(n_columns) % X.shape[1]].astype(np.float32), np.unique(y, return_inverse=True)[1])
        for X, y in ((task.X_source, task.y_source), (task.X_target, task.y_target))
    ]


def dense(n_rows, n_columns, seed=0):
    """`n_rows` in all, half in each domain, in 31 classes."""
    n_rows, n_columns = size((n_rows, n_columns), (240, 64))
    rng, parts = np.random.default_rng(seed), []
    for X, y in office_domains(n_columns):
        labels = rng.choice(y, n_rows // 2)
        parts += [mixed_rows(X, y, labels, rng), labels]
    return Task(f"{n_rows:,} x {n_columns:,}", *parts)


def many_classes(seed=0):
    """1,000 classes: a row has three blocks of 128 columns, each from one of ten real classes."""
    rng, n_rows, parts = np.random.default_rng(seed), size(20_000, 100), []
    for X, y in office_domains(384):
        labels = np.arange(n_rows // 2) % 1000
        blocks = zip(np.split(X, 3, axis=1), np.unravel_index(labels, (10, 10, 10)), strict=True)
        parts += [np.hstack([mixed_rows(block, y, digit, rng) for block, digit in blocks]), labels]
    return Task(f"{n_rows:,} x 384, 1,000 classes", *parts)


def sparse(seed=0):
    """Pairs of Reuters documents, with stray words from a larger vocabulary."""
    n_rows, n_columns = size(6000, 100), 30_000
    rng, task, parts = np.random.default_rng(seed), suite("reuters")[0], []
    for X, y in ((task.X_source, task.y_source), (task.X_target, task.y_target)):
        X, y = scipy.sparse.csr_array(X), (y > 0).astype(int)
        labels = rng.choice(y, n_rows // 2)
        first, second = same_class_pairs(y, labels, rng)
        shape = (len(labels), n_columns - X.shape[1])
        stray = 3 * scipy.sparse.random_array(shape, density=1e-3, rng=rng)
        parts += [scipy.sparse.hstack([X[first] + X[second], stray], format="csr"), labels]
    return Task(f"{n_rows:,} x {n_columns:,}, sparse", *parts)
