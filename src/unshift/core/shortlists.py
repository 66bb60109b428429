"""Approximate search: queries that lie together share a shortlist, the rows nearest to their centre."""

import numpy as np

from .backend import Array, row_blocks
from .clustering import k_means
from .parallel import map_blocks
from .rows import squared_norms
from .top_k import best_scores, padded

# A smaller search takes less time than choosing its shortlists.
_FROM_ROWS, _FROM_PAIRS = 3000, 20_000_000
# Larger groups, and fewer passes of k-means, are quicker to form and need longer lists.
_QUERIES_A_GROUP = 128
_PASSES = 3
# The queries farthest from their centres, such as those of a rare class, are searched exactly.
_STRAGGLERS = 0.04
# Covering more of these exact searches misses fewer neighbours, with longer lists.
_PROBES = 200
_PROBES_COVERED = 0.98
_SHORTEST = 512


def shortlisted_scores(queries: Array, table: Array, k: int) -> tuple[Array, Array]:
    """Stand in for `best_scores`. It is exact for few rows, on tensors, and where lists would be long."""
    if (
        not isinstance(table, np.ndarray)
        or min(len(queries), len(table)) < _FROM_ROWS
        or len(queries) * len(table) < _FROM_PAIRS
    ):
        return best_scores(queries, table, k)
    centres, groups = k_means(queries, queries[::_QUERIES_A_GROUP], _PASSES)
    by_gap = np.argsort(-squared_norms(queries - centres[groups]), kind="stable")
    groups[by_gap[: int(_STRAGGLERS * len(queries))]] = -1
    length = max(_needed_length(queries, groups, centres, table, k), _SHORTEST, 4 * k)
    if length > len(table) // 2:
        return best_scores(queries, table, k)

    scores, indices = np.empty((len(queries), k), table.dtype), np.empty((len(queries), k), np.int64)
    scores[groups < 0], indices[groups < 0] = best_scores(queries[groups < 0], table, k)

    def search(block: slice) -> None:
        for group, closeness in enumerate(padded(centres[block]) @ table.T, block.start):
            if len(members := np.flatnonzero(groups == group)):
                shortlist = np.sort(np.argpartition(closeness, -length)[-length:])
                scores[members], best = best_scores(queries[members], table[shortlist], k)
                indices[members] = shortlist[best]

    map_blocks(search, row_blocks(len(centres), 8 * len(table), table, at_least=16), table)
    return scores, indices


def _needed_length(queries: Array, groups: Array, centres: Array, table: Array, k: int) -> int:
    """Search exactly for some queries, and see how long a list holds the last neighbour of nearly all."""
    listed = np.flatnonzero(groups >= 0)
    probes = listed[:: len(listed) // _PROBES]
    last = best_scores(queries[probes], table, k)[1][:, -1]
    closeness = padded(centres[groups[probes]]) @ table.T
    places = np.count_nonzero(closeness >= closeness[np.arange(len(probes)), last, None], axis=1)
    return int(np.quantile(places, _PROBES_COVERED))
