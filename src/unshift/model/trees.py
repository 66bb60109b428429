"""Fitted decision trees as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, dense, row_blocks
from unshift.core.parallel import map_blocks

# Rows that have reached a leaf are set aside this often. Doing so costs about as much as a step.
_STEPS_A_SWEEP = 4


@dataclass(frozen=True)
class Tree:
    """One tree, as its library numbers the nodes. A leaf's `left` is negative; `values` is sparse."""

    left: Array
    right: Array
    column: Array
    threshold: Array
    values: Array


@dataclass(frozen=True, eq=False)
class Trees:
    """A step that gives each row the sum, over the trees, of the `values` of its leaf.

    From node i a row goes to `children[2 i]` if its value in `columns[i]` is at most `thresholds[i]`,
    and else to `children[2 i + 1]`. A leaf is its own child. `values` is sparse, with a row a node.
    """

    roots: Array
    children: Array
    columns: Array
    thresholds: Array
    values: Array
    depth: int

    @classmethod
    def of(cls, trees: Sequence[Tree], depth: int) -> "Trees":
        sizes = np.array([len(tree.left) for tree in trees])
        roots = np.cumsum(sizes) - sizes
        left, right, columns, thresholds = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("left", "right", "column", "threshold")
        )
        is_leaf = left < 0
        children = np.stack([left, right], axis=1) + np.repeat(roots, sizes)[:, None]
        children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
        # Rows are float32, so the largest float32 at or below a threshold splits them alike.
        rounded = thresholds.astype(np.float32)
        rounded = np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        return cls(
            roots.astype(np.int32),
            children.astype(np.int32).ravel(),
            np.where(is_leaf, 0, columns).astype(np.int32),
            rounded,
            scipy.sparse.vstack([tree.values for tree in trees], "csr", np.float32),
            depth,
        )

    def __call__(self, X: Array) -> Array:
        rows = np.ascontiguousarray(dense(X), np.float32)
        blocks = row_blocks(len(rows), 16 * len(self.roots), rows, at_least=16)
        return np.concatenate(map_blocks(lambda block: self._sums(rows[block]), blocks, rows))

    def _sums(self, rows: Array) -> Array:
        leaves, count = self.leaves(rows).T.ravel(), len(self.roots)
        reached = (np.ones(len(leaves)), leaves, np.arange(0, len(leaves) + 1, count))
        return (scipy.sparse.csr_array(reached, (len(rows), len(self.columns))) @ self.values).toarray()

    def leaves(self, rows: Array) -> Array:
        """Return the leaf of each row in each tree, as trees x rows. All take their steps together."""
        cells = rows.ravel()
        nodes = np.repeat(self.roots, len(rows))
        starts = np.tile(np.arange(len(rows)) * rows.shape[1], len(self.roots))
        leaves, walking = nodes.copy(), np.arange(len(nodes))
        for _ in range(0, self.depth, _STEPS_A_SWEEP):
            for _ in range(_STEPS_A_SWEEP):
                goes_right = cells.take(starts + self.columns.take(nodes)) > self.thresholds.take(nodes)
                nodes = self.children.take(2 * nodes + goes_right)
            leaves[walking] = nodes
            inner = np.flatnonzero(self.children.take(2 * nodes) != nodes)
            nodes, starts, walking = nodes.take(inner), starts.take(inner), walking.take(inner)
        return leaves.reshape(len(self.roots), -1)
