"""Dask arrays and frames. Every pass over their rows runs on the workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np

from unshift.core.backend import Array, dense, stack_rows
from unshift.estimator.rows import ModelOutput, Rows, as_matrix, column_names, not_a_matrix
from unshift.model.predictors import Predictor


@dataclass(frozen=True, eq=False)
class DaskRows(Rows):
    """The client receives one key a row, and the landmarks. What `apply` returns is a lazy Dask array."""

    matrix: Any

    @classmethod
    def of(cls, X: Any, name: str) -> "DaskRows":
        matrix = X.to_dask_array() if hasattr(X, "columns") else X
        if matrix.ndim != 2:
            raise not_a_matrix(name, matrix.shape)
        if hasattr(X, "columns"):
            as_matrix(X._meta_nonempty, name)
        if np.isnan(matrix.shape).any():
            matrix = matrix.copy().compute_chunk_sizes()
        return cls(matrix.rechunk({1: -1}), name, column_names(X))

    def _parts(self) -> list[tuple[slice, Any]]:
        """Return each chunk's place among these rows, and the task that makes it `Rows` on a worker."""
        parts, start, first_row = [], 0, 0
        settings = dask.delayed(
            _Holder(Rows(np.empty((0, 0)), self.name, self.columns, fill=self.fill)), traverse=False
        )
        for chunk, size in zip(self.matrix.to_delayed().ravel(), self.matrix.chunks[0], strict=True):
            positions = None
            if self.positions is not None:
                low, high = np.searchsorted(self.positions, [first_row, first_row + size])
                positions = self.positions[low:high] - first_row
            count = size if positions is None else len(positions)
            if count:
                rows = dask.delayed(_as_rows)(chunk, settings, positions, first_row)
                parts.append((slice(start, start + count), rows))
            start, first_row = start + count, first_row + size
        return parts

    def keys(self, direction: Array) -> Array:
        return np.concatenate(dask.compute(*(rows.keys(direction) for _, rows in self._parts())))

    def at(self, indices: slice | Array) -> Array:
        indices = np.arange(len(self))[indices] if isinstance(indices, slice) else indices
        ascending, tasks = np.sort(indices), []
        for place, rows in self._parts():
            low, high = np.searchsorted(ascending, [place.start, place.stop])
            if low < high:
                tasks.append(rows.at(ascending[low:high] - place.start))
        return stack_rows(list(dask.compute(*tasks)))[np.searchsorted(ascending, indices)]

    def apply(self, model: Predictor, output: ModelOutput, place: Callable[[Array], Array]) -> Array:
        example = dense(output(model, np.zeros((1, self.width))))
        # One task holds the model, so it travels to each worker once.
        shared = dask.delayed(_Holder(model), traverse=False)
        chunks = [
            da.from_delayed(
                dask.delayed(_apply)(rows, shared, output, place),
                (part.stop - part.start, *example.shape[1:]),
                example.dtype,
            )
            for part, rows in self._parts()
        ]
        return da.concatenate(chunks)


class _Holder:
    """Keeps Dask from taking dataclasses apart."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _as_rows(chunk: Any, settings: _Holder, positions: Array | None, first_row: int) -> Rows:
    rows: Rows = settings.content
    return replace(rows, matrix=as_matrix(chunk, rows.name), positions=positions, first_row=first_row)


def _apply(rows: Rows, shared: _Holder, output: ModelOutput, place: Callable[[Array], Array]) -> Array:
    return rows.apply(shared.content, output, place)
