"""Has new data moved away from the target that a model was adapted to?

Each row is reduced to a few hundred readings, and each reading's distribution is compared with the
reference's at the deciles, as in a Kolmogorov-Smirnov test. Ranks make no assumption about
distributions, so heavy tails, counts and correlated columns raise no false alarms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, dense, double, is_sparse, to_numpy
from unshift.core.rows import squared_norms
from unshift.estimator.rows import Rows, as_rows
from unshift.estimator.scaling import column_moments

# Wider data is summed into this many readings. That bounds the cost, but then no column can be named.
_READINGS = 256
# Rows sampled from the target, and from each new block. More lower the gap that chance explains, and take
# longer.
_REFERENCE_ROWS = 5000
_ROWS_PER_BLOCK = 2000
# The bound on the chance of reporting drift where there is none. Lower needs more rows to show real drift.
_FALSE_ALARMS = 0.001
# What moving a normal distribution by half a standard deviation gives.
_WORTH_TELLING = 0.2
_COLUMNS_NAMED = 3
# Values that moved both ways, the lesser by this share of the greater, changed in spread more than in level.
_BOTH_WAYS = 0.5


@dataclass(frozen=True)
class Drift:
    """Whether new rows have drifted from the target that a model was adapted to.

    Attributes
    ----------
    drifted : bool
        Whether `size` is above `threshold`.
    size : float
        The largest gap between two cumulative distributions, from 0 to 1.
    threshold : float
        The size above which a gap is both beyond chance and large enough to matter.
    n_rows : int
        The number of new rows.
    column : int or None
        The position of the column that drifted most, if one can be named.
    moved : tuple of (int, str)
        The position and direction of up to three columns that drifted, the largest gap first.
    n_moved : int
        The number of columns that drifted, or 0 if the data is too wide to name any.
    """

    drifted: bool
    size: float
    threshold: float
    n_rows: int
    column: int | None
    moved: tuple[tuple[int, str], ...] = ()
    n_moved: int = 0

    def describe(self, feature_names: Sequence[str] | None = None) -> str:
        figures = f"(drift {self.size:.2f}, where over {self.threshold:.2f} counts)"
        if not self.drifted:
            return (
                f"No drift shows in these {self.n_rows:,} rows {figures}. "
                "That does not show that accuracy has held."
            )
        moves = [
            f"column {column if feature_names is None else repr(str(feature_names[column]))} {direction}"
            for column, direction in self.moved
        ]
        if more := self.n_moved - len(moves):
            moves.append(f"and {more:,} more moved")
        return (
            f"The new data has drifted from the target that the model was adapted to {figures}: "
            f"{', '.join(moves) or 'no single column can be named'}. Drift need not lower accuracy."
        )


@dataclass(frozen=True, eq=False)
class DriftReference:
    """A summary of the target. Its fields are what a saved model holds, so changing one changes the format.

    `shares[i, j]` of the `n_rows` sampled rows had reading j at or below `edges[i, j]`.
    """

    centre: Array
    weights: Array
    edges: Array
    shares: Array
    n_rows: int

    @classmethod
    def from_rows(cls, X: Any) -> Self:
        X, rng = as_rows(X, "X"), np.random.default_rng(0)
        rows = rng.permutation(_random_rows(X.shape[0], _REFERENCE_ROWS, rng))
        # Rows look more ordinary on a scale that they helped to set, so other rows set it.
        setting, measured = np.split(rows, [len(rows) // 3]) if len(rows) > 2 else (rows, rows)
        centre, spread = _scale(_numbers(X, setting))
        weights = rng.choice([-1.0, 1.0], len(spread)) / spread
        readings = _readings(_numbers(X, measured), centre, weights)
        deciles = np.quantile(readings, np.arange(1, 10) / 10, axis=0)
        # An edge on either side, so that tied values fall the same way however they are rounded.
        margin = 1e-3
        edges = np.concatenate([deciles - margin, deciles + margin])
        return cls(centre, weights, edges, _shares_below(readings, edges), len(readings))

    def check(self, X: Any) -> Drift:
        monitor = DriftMonitor(self)
        monitor.update(X)
        return monitor.result()


class DriftMonitor:
    """Compares blocks of new rows with a reference, in constant memory and bounded time per block."""

    def __init__(self, reference: DriftReference) -> None:
        self._reference = reference
        self._rng = np.random.default_rng(0)
        self._counts = np.zeros(reference.edges.shape)
        self._n_rows = 0
        self._squared_weights = 0.0

    def update(self, block: Any) -> None:
        if not (block.shape[0] if hasattr(block, "shape") else len(block)):
            return
        block, reference = as_rows(block, "X"), self._reference
        n_rows, width = block.shape
        if width != len(reference.centre):
            raise ValueError(f"X has {width:,} columns, but the reference has {len(reference.centre):,}.")
        sample = _numbers(block, _random_rows(n_rows, _ROWS_PER_BLOCK, self._rng))
        readings = _readings(sample, reference.centre, reference.weights)
        self._counts += n_rows * _shares_below(readings, reference.edges)
        self._n_rows += n_rows
        self._squared_weights += n_rows**2 / len(readings)

    def result(self) -> Drift:
        if not self._n_rows:
            return Drift(False, 0.0, 1.0, 0, None)
        reference = self._reference
        excess = self._counts / self._n_rows - reference.shares
        gaps = abs(excess).max(axis=0)
        variance = 1 / reference.n_rows + self._squared_weights / self._n_rows**2
        by_chance = (np.log(2 * len(gaps) / _FALSE_ALARMS) / 2 * variance) ** 0.5
        threshold = float(np.clip(by_chance, _WORTH_TELLING, 1.0))
        n_moved = int((gaps[:-1] > threshold).sum()) if len(reference.centre) <= _READINGS else 0
        worst = np.argsort(-gaps[:-1], kind="stable")[: min(n_moved, _COLUMNS_NAMED)].tolist()
        # A reading is its column times a weight of either sign.
        moved = tuple(
            (j, _direction(excess[:, j], reference.edges[:, j], reference.weights[j])) for j in worst
        )
        size, column = float(gaps.max()), worst[0] if worst else None
        return Drift(size > threshold, size, threshold, int(self._n_rows), column, moved, n_moved)


def _random_rows(n_rows: int, count: int, rng: np.random.Generator) -> Array:
    return np.arange(n_rows) if n_rows <= count else np.sort(rng.choice(n_rows, count, replace=False))


def _numbers(rows: Rows, positions: Array) -> Array:
    """Return those rows in float64, sparse if they are."""
    X = double(to_numpy(rows.at(np.sort(positions))))
    if not np.isfinite(X.sum()):
        rows.keys(np.ones(rows.width))  # which names the cell
    return X


def _direction(excess: Array, edges: Array, weight: float) -> str:
    """Say how a column moved. `excess` is the new share of its readings below each edge, less the old."""
    down, up = excess.max(), -excess.min()
    if min(down, up) > _BOTH_WAYS * max(down, up):
        return (
            "is more spread out" if edges[excess.argmax()] < edges[excess.argmin()] else "is less spread out"
        )
    return "is higher" if (up > down) == (weight > 0) else "is lower"


def _scale(X: Array) -> tuple[Array, Array]:
    """Return each column's centre, and a size that is never 0."""
    moments = column_moments(X)
    varying = moments.spread > 0
    usual = np.median(moments.spread[varying]) if varying.any() else 1.0
    return moments.mean, np.where(varying, moments.spread, np.maximum(usual, abs(moments.mean)))


def _readings(X: Array, centre: Array, weights: Array) -> Array:
    """Return the standardised columns, or signed sums of them when they are many, then the row's length."""
    width = len(weights)
    columns = np.arange(width)
    sums = scipy.sparse.csr_array((weights, (columns, columns % _READINGS)))
    if is_sparse(X):
        offset = centre * weights
        squares = squared_norms(X.multiply(weights).tocsr()) - 2 * (X @ (offset * weights)) + offset @ offset
        return np.column_stack([dense(X @ sums) - centre @ sums, squares.clip(min=0) ** 0.5])
    X = X - centre
    return np.column_stack([X @ sums, squared_norms(X * weights) ** 0.5])


def _shares_below(readings: Array, edges: Array) -> Array:
    return np.array([np.count_nonzero(readings <= edge, axis=0) for edge in edges]) / len(readings)
