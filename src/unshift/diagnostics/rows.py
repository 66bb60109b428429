"""Target rows that deserve a person's look."""

import numpy as np
from scipy.stats import rankdata

from unshift.core.backend import Array
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.rows import rank_within_class, squared_norms
from unshift.diagnostics.comparison_space import aligned

_TO_LABEL = 20
# A larger pool spreads the rows to label over more classes, but admits less doubtful ones.
_CANDIDATES = 3 * _TO_LABEL


def unfamiliar_rows(source: Array, target: Array) -> Array:
    """Return the target rows that are much farther from the source than its own rows are, farthest first."""
    source, target = aligned(source, target)
    within = nearest_others(source, 3)[0]
    across = nearest(target, source)[0][:, 0]
    # A shift moves every row away from the source. The nearest quarter shows by how much.
    shift = max(np.quantile(across, 0.25) - np.quantile(within[:, 0], 0.25), 0.0)
    # The third neighbour, because sources often hold near copies of a row.
    limit = np.quantile(within[:, -1], 0.99) + shift
    rounding = 1e-5 * squared_norms(source).max()
    return np.argsort(-across, kind="stable")[: (across > max(limit, rounding)).sum()]


def rows_to_label(labels: Array, confidence: Array, support: Array, n_classes: int) -> Array:
    """Return the most doubtful rows, taking each predicted class in turn so that they are not all alike."""
    trust = rankdata(confidence.round(3)) / len(labels) + support.round(1)
    turns = rank_within_class(trust, labels, n_classes)[0]
    doubtful = np.lexsort((turns, trust))[: min(_CANDIDATES, max(len(labels) // 5, _TO_LABEL))]
    return doubtful[np.argsort(turns[doubtful], kind="stable")[:_TO_LABEL]]
