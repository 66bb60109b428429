"""Target rows that deserve a person's look."""

import numpy as np
from scipy.stats import rankdata

from ..core.backend import Array
from ..core.neighbors import nearest, nearest_others
from ..core.rows import rank_within_class
from .opinions import aligned

_TO_LABEL = 20
_CANDIDATES = 3 * _TO_LABEL
_MARGIN = 1.1


def unfamiliar_rows(source: Array, target: Array) -> Array:
    """Return the target rows that are much farther from the source than its own rows are, farthest first."""
    source, target = aligned(source, target)
    within = nearest_others(source, 1)[0][:, 0] ** 0.5
    across = nearest(target, source)[0][:, 0] ** 0.5
    # A shift moves every row away from the source. The nearest quarter shows by how much.
    shift = max(np.quantile(across, 0.25) ** 2 - np.quantile(within, 0.25) ** 2, 0.0)
    limit = _MARGIN * (np.quantile(within, 0.99) ** 2 + shift) ** 0.5
    rounding = 2e-3 * np.linalg.norm(source, axis=1).max()
    return np.argsort(-across, kind="stable")[: (across > max(limit, rounding)).sum()]


def rows_to_label(labels: Array, confidence: Array, support: Array, n_classes: int) -> Array:
    """Return the most doubtful rows, taking each predicted class in turn so that they are not all alike."""
    trust = rankdata(confidence) / len(labels) + support
    doubtful = np.argsort(trust, kind="stable")[: min(_CANDIDATES, max(len(labels) // 5, _TO_LABEL))]
    turns = rank_within_class(trust[doubtful], labels[doubtful], n_classes)[0]
    return doubtful[np.argsort(turns, kind="stable")[:_TO_LABEL]]
