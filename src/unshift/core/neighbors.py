"""Nearest neighbours."""

from collections.abc import Callable, Sequence

import scipy.sparse

from unshift.core.backend import (
    Array,
    arange,
    cast,
    dense,
    double,
    is_sparse,
    namespace,
    row_blocks,
    single,
    stack_rows,
    take_columns,
)
from unshift.core.parallel import map_blocks
from unshift.core.rows import at_least, column_means, squared_norms
from unshift.core.search import best_scores, search_table, shortlisted_scores, top_k

Search = Callable[[Array, Array, int, bool], tuple[Array, Array]]

# With fewer rows, a new search costs no more than ranking candidates does.
_REUSED_FROM = 1000
# More candidates follow the rows further as they move, and make each round slower.
_SPARE = 6


def nearest(queries: Array, rows: Array, k: int = 1, exact: bool = True) -> tuple[Array, Array]:
    """Return the squared distances to each query's `k` nearest rows, and their indices.

    Works in float32, which suits rows near the origin. `NeighborIndex` suits any rows.
    Without `exact`, a large search may miss a neighbour or two in a hundred.
    """
    if is_sparse(rows):
        return NeighborIndex(rows).search(queries, k)
    queries, search = single(queries), best_scores if exact else shortlisted_scores
    scores, indices = search(queries, search_table(single(rows)), min(k, rows.shape[0]))
    return at_least(squared_norms(queries)[:, None] - 2 * scores, 0.0), indices


def without_self(distances: Array, indices: Array) -> tuple[Array, Array]:
    """Drop each row from its own neighbours; where duplicates crowded it out, drop the farthest."""
    xp = namespace(indices)
    is_self = indices == arange(indices.shape[0], indices)[:, None]
    past_self = xp.cumulative_sum(cast(is_self, xp.int64), axis=1)[:, :-1] > 0
    return (
        xp.where(past_self, distances[:, 1:], distances[:, :-1]),
        xp.where(past_self, indices[:, 1:], indices[:, :-1]),
    )


def nearest_others(rows: Array, k: int, exact: bool = True) -> tuple[Array, Array]:
    """Return each row's `k` nearest other rows, or all of them if there are fewer."""
    return without_self(*nearest(rows, rows, k + 1, exact))


def nearest_in_both_domains(
    rows: Array, n_source: int, k: int, exact: bool = True, searches: Sequence[Search] = (nearest,) * 3
) -> tuple[Array, Array, Array]:
    """Return `nearest_others(rows, k)` and each target row's nearest source row, from one product."""
    xp = namespace(rows)
    source, target = rows[:n_source], rows[n_source:]
    to_source, in_source = searches[0](target, source, k + 1, exact)
    to_target, in_target = searches[1](target, target, k + 1, exact)
    closeness, best = top_k(-xp.concat([to_source, to_target], axis=1), min(k + 1, rows.shape[0]))
    merged = take_columns(xp.concat([in_source, in_target + n_source], axis=1), best)
    distances, indices = searches[2](source, rows, k + 1, exact)
    return *without_self(stack_rows([distances, -closeness]), stack_rows([indices, merged])), in_source[:, 0]


class RecurringSearch:
    """`nearest` for the rounds of a fit, in which the same rows move less and less.

    Calls 1, 2, 4, 8 and so on search all rows. The others rank the candidates that the last search kept.
    """

    def __init__(self) -> None:
        self._calls = 0
        self._candidates: Array

    def __call__(self, queries: Array, rows: Array, k: int, exact: bool) -> tuple[Array, Array]:
        self._calls += 1
        if exact or self._calls == 1 or min(len(queries), len(rows)) < _REUSED_FROM:
            return nearest(queries, rows, k, exact)
        if self._calls.bit_count() == 1:
            distances, self._candidates = nearest(queries, rows, k + _SPARE, exact)
            return distances[:, :k], self._candidates[:, :k]

        def products(block: slice) -> Array:
            return (rows[self._candidates[block]] @ queries[block, :, None])[:, :, 0]

        blocks = row_blocks(len(queries), 2 * self._candidates.shape[1] * rows.shape[1], rows, at_least=16)
        halves = squared_norms(rows)[self._candidates] / 2
        scores, best = top_k(stack_rows(map_blocks(products, blocks, rows)) - halves, k)
        return at_least(squared_norms(queries)[:, None] - 2 * scores, 0.0), take_columns(
            self._candidates, best
        )


class NeighborIndex:
    """Fixed rows to search: float32 finds the candidates and float64 orders them.

    A query's result therefore does not depend on the other queries in the call.
    """

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        if not is_sparse(rows):
            self.centre = column_means(rows)
            centred = rows - cast(self.centre, rows.dtype)
            self.unit = float(max(centred.max(), -centred.min())) or 1.0
            centred /= self.unit
            self.table = search_table(single(centred))

    def search(self, queries: Array, k: int) -> tuple[Array, Array]:
        """Return squared distances in float64, ascending, and indices. Ties go to the lower index."""
        k = min(k, self.rows.shape[0])
        if is_sparse(self.rows):
            return self._search_sparse(queries, k)
        xp, centred = namespace(queries), (queries - self.centre) / self.unit
        scores, candidates = best_scores(single(centred), self.table, k)
        # Where float32 cannot tell even the first candidate from the last, it may have missed nearer rows.
        sizes = squared_norms(centred) - 2 * self.table[candidates[:, 0], -1]
        unsure = scores[:, 0] - scores[:, -1] < 1e-6 * sizes
        if k < self.rows.shape[0] and unsure.any():
            candidates[unsure] = self._scan(centred[unsure], sizes[unsure], k)

        candidates, parts = xp.sort(candidates, axis=1), []
        for block in row_blocks(queries.shape[0], 8 * k * queries.shape[1], queries, at_least=8):
            gaps = double(self.rows[candidates[block]])
            gaps -= queries[block, None, :]
            parts.append(xp.vecdot(gaps, gaps))
        distances = stack_rows(parts)
        least = xp.min(distances, axis=1, keepdims=True)
        distances = xp.where(distances <= least * (1 + 1e-10), least, distances)
        order = xp.argsort(distances, axis=1, stable=True)
        return take_columns(distances, order), take_columns(candidates, order)

    def closest(self, queries: Array) -> Array:
        """Return the index of each query's nearest row. Three candidates are enough to spot a near tie."""
        return self.search(queries, 3)[1][:, 0]

    def _scan(self, centred: Array, sizes: Array, k: int) -> Array:
        """Find the candidates in float64, with ties for the nearest going to the lowest indices."""
        xp, rows, parts = namespace(centred), (self.rows - self.centre) / self.unit, []
        halves, by_index = 0.5 * squared_norms(rows), double(len(rows) - arange(len(rows), rows))
        for block in row_blocks(len(centred), len(rows), rows, at_least=32):
            scores = centred[block] @ rows.T - halves
            scores -= xp.max(scores, axis=1, keepdims=True)
            parts.append(top_k(xp.where(scores >= -1e-13 * sizes[block, None], by_index, scores), k)[1])
        return stack_rows(parts)

    def _search_sparse(self, queries: Array, k: int) -> tuple[Array, Array]:
        rows = double(self.rows)
        columns, halves = scipy.sparse.csr_array(rows.T), 0.5 * squared_norms(rows)
        blocks = row_blocks(queries.shape[0], rows.shape[0], queries)
        scores, indices = zip(*(top_k(dense(queries[b] @ columns) - halves, k) for b in blocks), strict=True)
        distances = squared_norms(queries)[:, None] - 2 * stack_rows(list(scores))
        return at_least(distances, 0.0), stack_rows(list(indices))
