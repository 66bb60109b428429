"""Row-wise arithmetic and class means."""

import numpy as np

from unshift.core.backend import (
    Array,
    cast,
    double,
    group_counts,
    group_sums,
    is_sparse,
    namespace,
    with_values,
)


def at_least(values: Array, floor: float) -> Array:
    return values.clip(min=floor)


def reciprocal(values: Array) -> Array:
    """Return 1 / values, and 0 where a value is 0: empty classes and zero rows are ordinary."""
    is_zero = values == 0
    return cast(~is_zero, values.dtype) / (values + is_zero)


def squared_norms(X: Array) -> Array:
    if is_sparse(X):
        return X.multiply(X).sum(axis=1)
    return np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=1)


def scale_rows(X: Array, factors: Array) -> Array:
    if not is_sparse(X):
        return X * factors[:, None]
    return with_values(X, X.data * np.repeat(factors, np.diff(X.indptr)))


def unit_rows(X: Array) -> Array:
    """Scale each row to Euclidean length 1. Zero rows stay zero."""
    return scale_rows(X, reciprocal(squared_norms(X) ** 0.5))


def to_shares(scores: Array) -> Array:
    """Scale each non-negative row to sum to 1. Zero rows become uniform."""
    totals = scores.sum(axis=1, keepdims=True)
    empty = cast(totals == 0, scores.dtype)
    shares = scores + empty
    shares /= totals + empty * scores.shape[1]
    return shares


def softmax(logits: Array) -> Array:
    xp = namespace(logits)
    # The floor keeps the results out of the subnormal range, where a CPU is many times slower.
    powers = xp.exp(at_least(logits - xp.max(logits, axis=1, keepdims=True), -40.0))
    return powers / powers.sum(axis=1, keepdims=True)


def squared_distances(A: Array, B: Array) -> Array:
    products = A @ B.T
    products = products.toarray() if is_sparse(products) else products
    return at_least(squared_norms(A)[:, None] + squared_norms(B) - 2 * products, 0.0)


def column_means(X: Array) -> Array:
    """Return the mean row, summed in float64."""
    if is_sparse(X):
        return double(X).sum(axis=0) / X.shape[0]
    return X.sum(axis=0, dtype=namespace(X).float64) / X.shape[0]


def class_means(X: Array, labels: Array, n_classes: int) -> tuple[Array, Array]:
    """Return each class's mean row, zero for an empty class, and its number of rows."""
    counts = group_counts(labels, n_classes)
    return scale_rows(group_sums(X, labels, n_classes), cast(reciprocal(counts), X.dtype)), counts


def rank_within_class(confidence: Array, labels: Array, n_classes: int) -> tuple[Array, Array]:
    """Return each row's place in its class, 0 for the least confident, and that class's size."""
    xp = namespace(labels)
    order = xp.argsort(confidence, stable=True)
    order = order[xp.argsort(labels[order], stable=True)]
    counts = group_counts(labels, n_classes)
    starts = xp.cumulative_sum(counts) - counts
    return xp.argsort(order) - starts[labels], counts[labels]


def merge_repeats(rows: Array, scores: Array, repeats: Array) -> tuple[Array, Array]:
    """Keep the first of each run of repeated rows, with the run's scores pooled into shares."""
    if not repeats.any():
        return rows, scores
    xp = namespace(scores)
    runs = xp.cumulative_sum(cast(~repeats, xp.int64)) - 1
    return rows[~repeats], to_shares(group_sums(scores, runs, int(runs[-1]) + 1))
