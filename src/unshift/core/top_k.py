"""Exact search: the rows whose products with each query are largest."""

import numpy as np
from array_api_compat import is_torch_array

from .backend import Array, full, namespace, row_blocks, stack_rows, take_columns
from .parallel import map_blocks
from .rows import squared_norms

# Larger groups leave fewer maxima to rank, and more candidates within the best groups.
_ROWS_A_GROUP = 16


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
