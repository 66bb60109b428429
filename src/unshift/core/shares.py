"""The shares that classes have of the target."""

from .backend import Array, cast, group_counts
from .rows import reciprocal, to_shares


def estimate_shares(y: Array, target_labels: Array, n_classes: int, as_source: bool) -> Array:
    labels = y if as_source else target_labels
    return group_counts(labels, n_classes) / len(labels)


def rescale_to_shares(scores: Array, shares: Array) -> Array:
    """Scale each class's column so that its total is in proportion to its share."""
    return to_shares(scores * (cast(shares, scores.dtype) * reciprocal(scores.sum(axis=0))))
