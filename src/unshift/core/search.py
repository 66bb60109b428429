"""The rows whose products with each query are largest, found exactly or from shortlists."""

import numpy as np
from array_api_compat import is_torch_array

from unshift.core.backend import Array, full, namespace, row_blocks, single, stack_rows, take_columns
from unshift.core.parallel import map_blocks
from unshift.core.rows import class_means, squared_norms

# Larger groups leave fewer maxima to rank, and more candidates within the best groups.
_ROWS_A_GROUP = 16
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


def top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Return each row's `k` largest scores, descending, and their columns. May overwrite `scores`."""
    return _peel_maxima(scores, k) if isinstance(scores, np.ndarray) else scores.topk(k, dim=1)


def search_table(rows: Array) -> Array:
    """Append -|row|^2 / 2, so that one product with `padded` queries ranks the rows by distance."""
    return namespace(rows).concat([rows, -0.5 * squared_norms(rows)[:, None]], axis=1)


def padded(queries: Array) -> Array:
    return namespace(queries).concat([queries, full((queries.shape[0], 1), 1.0, queries)], axis=1)


def best_scores(queries: Array, table: Array, k: int) -> tuple[Array, Array]:
    """Return each query's `k` best scores against a `search_table`, and the rows that have them."""
    # Each block reads all the rows and writes its own scores, so wider rows want more queries.
    blocks = row_blocks(len(queries), len(table), table, min(max(table.shape[1], 128), 256))
    queries = padded(queries)
    scores, columns = zip(
        *map_blocks(lambda block: top_k_products(queries[block], table, k), blocks, table), strict=True
    )
    return stack_rows(list(scores)), stack_rows(list(columns))


def top_k_products(queries: Array, rows: Array, k: int) -> tuple[Array, Array]:
    """Return `top_k(queries @ rows.T, k)`."""
    n_queries, n_rows = queries.shape[0], rows.shape[0]
    n_groups = n_rows // _ROWS_A_GROUP
    if is_torch_array(rows) or k <= 2 or n_groups < 2 * k or n_queries < 16:
        return top_k(queries @ rows.T, k)
    # The k best rows lie in the k groups with the best maxima. With the scores transposed, finding
    # those takes one vectorised pass, a tenth of the time of `argpartition`.
    scores, grouped = rows @ queries.T, n_groups * _ROWS_A_GROUP
    maxima = scores[:grouped].reshape(_ROWS_A_GROUP, n_groups, n_queries).max(axis=0)
    groups = _peel_maxima(maxima.T.copy(), k)[1]
    candidates = (groups[:, :, None] + np.arange(0, grouped, n_groups)).reshape(n_queries, -1)
    leftover = np.broadcast_to(np.arange(grouped, n_rows), (n_queries, n_rows - grouped))
    candidates = np.concatenate([candidates, leftover], axis=1)
    values, best = _peel_maxima(scores.take(n_queries * candidates + np.arange(n_queries)[:, None]), k)
    return values, take_columns(candidates, best)


def _peel_maxima(scores: Array, k: int) -> tuple[Array, Array]:
    rows = np.arange(scores.shape[0])
    values = np.empty((len(rows), k), scores.dtype)
    columns = np.empty((len(rows), k), np.int64)
    for rank in range(k):
        columns[:, rank] = best = scores.argmax(axis=1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf
    return values, columns


def k_means(X: Array, centres: Array, most_passes: int = 100) -> tuple[Array, Array]:
    """Lloyd's algorithm. Return the centres, and each row's cluster. An empty cluster keeps its centre."""
    xp, rows, previous = namespace(X), single(X), None
    for _ in range(most_passes):
        labels = best_scores(rows, search_table(single(centres)), 1)[1][:, 0]
        if previous is not None and xp.all(labels == previous):
            break
        means, counts = class_means(X, labels, centres.shape[0])
        centres, previous = xp.where(counts[:, None] > 0, means, centres), labels
    return centres, labels


def shortlisted_scores(queries: Array, table: Array, k: int) -> tuple[Array, Array]:
    """Stand in for `best_scores`: queries that lie together share a list of the rows nearest their centre.

    It is exact for few rows, on tensors, and where lists would be long.
    """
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
