"""Fitted feature maps. Each takes a block of rows and treats every row on its own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, cast, dense, double, full, is_sparse, namespace, with_values
from unshift.core.kernels import rbf_kernel
from unshift.core.neighbors import NeighborIndex
from unshift.core.rows import unit_rows
from unshift.core.sparse_filtering import filter_rows

TARGET = -1
# Target rows that name none of several targets. -1 cannot stand for them: it may be one of the several.
ANY_TARGET = -(2**62)


class Step(Protocol):
    def __call__(self, X: Array, /) -> Array: ...


@dataclass(frozen=True, eq=False)
class ByDomain:
    """Steps that differ by domain. `sources` pairs ids with steps; other rows take `source` or `target`."""

    source: tuple[Step, ...]
    target: tuple[Step, ...]
    sources: tuple[tuple[int, tuple[Step, ...]], ...] = ()

    def steps_for(self, domain: int) -> tuple[Step, ...]:
        return dict(self.sources).get(domain, self.target if domain < 0 else self.source)


Steps = tuple[Step | ByDomain, ...]


def apply_steps(steps: Steps, X: Array, domain: int) -> Array:
    for step in steps:
        X = apply_steps(step.steps_for(domain), X, domain) if isinstance(step, ByDomain) else step(X)
    return X


@dataclass(frozen=True, eq=False)
class Chain:
    """Several steps as one."""

    steps: tuple[Step, ...]

    def __call__(self, X: Array) -> Array:
        return apply_steps(self.steps, X, TARGET)


@dataclass(frozen=True, eq=False)
class Rescale:
    """(X - centre) * factors, column by column. Without a centre, sparse rows stay sparse."""

    centre: Array | None
    factors: Array

    def __call__(self, X: Array) -> Array:
        factors = cast(self.factors, X.dtype)
        if self.centre is not None:
            return (dense(X) - cast(self.centre, X.dtype)) * factors
        if is_sparse(X):
            return with_values(X, X.data * factors[X.indices])
        return X * factors


@dataclass(frozen=True, eq=False)
class FillGaps:
    """Put each column's entry of `values` in place of NaN."""

    values: Array

    def __call__(self, X: Array) -> Array:
        values = cast(self.values, X.dtype)
        if is_sparse(X):
            data = np.where(np.isnan(X.data), values[X.indices], X.data)
            return with_values(X, data)
        gaps = namespace(X).isnan(X)
        return namespace(X).where(gaps, values, X) if gaps.any() else X


@dataclass(frozen=True, eq=False)
class Recentre:
    """X - centre. Sparse rows stay sparse, so the centre should be 0 in their mostly empty columns."""

    centre: Array

    def __call__(self, X: Array) -> Array:
        centre = cast(self.centre, X.dtype)
        if not is_sparse(X):
            return X - centre
        ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1), X.dtype))
        return X - ones @ scipy.sparse.csr_array(centre[None, :])


@dataclass(frozen=True, eq=False)
class Clip:
    """Keep each value within `limit` of zero."""

    limit: float

    def __call__(self, X: Array) -> Array:
        if is_sparse(X):
            return with_values(X, self(X.data))
        return X.clip(min=-self.limit, max=self.limit)


@dataclass(frozen=True, eq=False)
class KeepColumns:
    """Keep the columns at `indices`."""

    indices: Array

    def __call__(self, X: Array) -> Array:
        return X[:, self.indices]


@dataclass(frozen=True, eq=False)
class UnitRows:
    """Scale rows to length 1, after appending a column of value `height` unless that is 0."""

    height: float = 0.0

    def __call__(self, X: Array) -> Array:
        if self.height:
            X = namespace(X).concat([dense(X), full((X.shape[0], 1), self.height, X)], axis=1)
        return unit_rows(X)


@dataclass(frozen=True, eq=False)
class SignedRoot:
    """The square root of each value's size, with its sign."""

    def __call__(self, X: Array) -> Array:
        if is_sparse(X):
            return with_values(X, self(X.data))
        xp = namespace(X)
        return xp.copysign(xp.sqrt(abs(X)), X)


@dataclass(frozen=True, eq=False)
class Linear:
    """X @ matrix + offset."""

    matrix: Array
    offset: Array | None = None

    @classmethod
    def about(cls, centre: Array, matrix: Array) -> "Linear":
        """Return the map (X - centre) @ matrix."""
        return cls(matrix, -(double(centre) @ double(matrix)))

    def __call__(self, X: Array) -> Array:
        product = X @ cast(self.matrix, X.dtype)
        return product if self.offset is None else product + cast(self.offset, X.dtype)


@dataclass(frozen=True, eq=False)
class LowRankUpdate:
    """X (I + axes diag(gains) axes'), without the square matrix."""

    axes: Array
    gains: Array

    def __call__(self, X: Array) -> Array:
        axes = cast(self.axes, X.dtype)
        return X + (X @ axes * cast(self.gains, X.dtype)) @ axes.T


@dataclass(frozen=True, eq=False)
class Rectify:
    def __call__(self, X: Array) -> Array:
        return X.clip(min=0)


@dataclass(frozen=True, eq=False)
class KernelRows:
    """Each row's Gaussian kernel values against `anchors`, which are training rows."""

    anchors: Array
    gamma: float

    def __call__(self, X: Array) -> Array:
        return rbf_kernel(double(X), double(self.anchors), self.gamma)


@dataclass(frozen=True, eq=False)
class SparseFilter:
    """Soft absolute values, divided by one domain's column norms, then scaled to unit rows."""

    column_norms: Array

    def __call__(self, X: Array) -> Array:
        return filter_rows(X, cast(self.column_norms, X.dtype))


@dataclass(frozen=True, eq=False)
class NearestMove:
    """Move each row as the nearest of `rows` moves: by its entry of `moves`."""

    rows: Array
    moves: Array

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.rows)

    def __call__(self, X: Array) -> Array:
        return X + cast(self.moves, X.dtype)[self._index.closest(X)]


@dataclass(frozen=True, eq=False)
class Layout:
    """Give rows the layout that the fit had, sparse or dense. With `host`, they may not be tensors."""

    sparse: bool
    host: bool = False

    def __call__(self, X: Array) -> Array:
        return scipy.sparse.csr_array(X) if self.sparse else dense(X)
