"""Samples of the two domains in one small, dense space that does not depend on the model."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from unshift.auto.related import Related
from unshift.core.backend import Array, dense, double, is_sparse, single, stack_rows, to_numpy
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.rows import at_least, column_means, squared_norms, unit_rows
from unshift.core.sampling import evenly_spaced
from unshift.diagnostics.diagnosis import Picture
from unshift.diagnostics.inspected_model import SAMPLE_ROWS, InspectedModel, in_blocks
from unshift.encoding.missing import with_fills
from unshift.estimator.scaling import DENSE_FROM, column_scaling
from unshift.estimator.training import Training
from unshift.model.steps import Layout

# More axes keep more of wide data's detail, and slow every neighbour search.
_AXES = 128
# Target rows that decide whether to align the means. More steady that choice, and take longer.
_PROBED_ROWS = 500
# Rows per domain, and neighbours per row, in `domain_distance`. More of either steady it, and take longer.
_DISTANCE_ROWS, _DISTANCE_NEIGHBORS = 1000, 10
_PICTURED_ROWS = 500


class Comparison:
    """Its axes are the leading principal ones: of a table's standardised columns, or else of unit rows.

    `source` and `target` are the samples, `y` the source's classes, and `coordinates` both on those axes.
    """

    def __init__(self, training: Training) -> None:
        sample = training.sample_source(SAMPLE_ROWS).sample_target(SAMPLE_ROWS)
        self.source, self.target = with_fills(sample.source, sample.target, hide_in_target=True)
        self.y, self._whole_target = sample.y, replace(training.target, fill=self.target.fill)
        self._stand = Related.of(sample).standing(sample)
        source, target = (double(to_numpy(rows.filled)) for rows in (self.source, self.target))
        X = stack_rows([source[evenly_spaced(source.shape[0], SAMPLE_ROWS)], target])
        self._layout = Layout(is_sparse(X) and X.count_nonzero() < DENSE_FROM * X.shape[0] * X.shape[1])
        X = self._layout(X)
        lengths, rescale = squared_norms(X) ** 0.5, column_scaling(X, "auto")
        # Here the layout alone decides on centring.
        self._rescale = rescale and replace(rescale, centre=None if self._layout.sparse else column_means(X))
        self._mean, self._axes = _leading_axes(self._rescale(X) if self._rescale else unit_rows(X))
        self._typical_length = float(lengths.mean()) or 1.0
        self._placed = self._place(source), self._place(target)
        self.coordinates = self._placed[0][:, :-2], self._placed[1][:, :-2]

    def views(self, inspected: InspectedModel) -> dict[str, Any]:
        """Return a diagnosis's pictures and distances, before and after adaptation."""
        found = {
            "before": self._picture(*self.coordinates),
            "distance_before": self._distance(*self.coordinates),
        }
        if (features := inspected.features(self.source.origin, self.target.origin)) is None:
            return found | {"after": None, "distance_after": None}
        X = stack_rows(list(features))
        X = X / (abs(X).max() or 1.0)
        after = np.split(dense(_on_axes(X, *_leading_axes(X))), [len(self.source)])
        return found | {"after": self._picture(*after), "distance_after": self._distance(*after)}

    def unfamiliar_rows(self, rows: Array) -> Array:
        """Return those target rows that are much farther from the source than its own are, farthest first."""
        source, target = self._placed
        if not np.array_equal(rows, self.target.origin):
            # Ascending positions read each chunk of a Dask array once.
            blocks = map(self._whole_target.at, in_blocks(self._whole_target.matrix, np.sort(rows)))
            target = np.concatenate([self._place(double(to_numpy(X))) for X in blocks])[
                np.argsort(np.argsort(rows))
            ]
        source, target = aligned(source, target)
        # A specimen's rows would make the source look denser than it is.
        source = source[self._stand[0]]
        within = nearest_others(source, 3)[0]
        across = nearest(target, source)[0][:, 0]
        # A shift moves every row away from the source. The nearest quarter shows by how much.
        shift = max(np.quantile(across, 0.25) - np.quantile(within[:, 0], 0.25), 0.0)
        # The third neighbour, because sources often hold near copies of a row.
        limit = np.quantile(within[:, -1], 0.99) + shift
        rounding = 1e-5 * squared_norms(source).max()
        return rows[np.argsort(-across, kind="stable")[: (across > max(limit, rounding)).sum()]]

    def _distance(self, source: Array, target: Array) -> float:
        return domain_distance(source[self._stand[0]], target[self._stand[1]])

    def _place(self, X: Array) -> Array:
        """Return each row's coordinates, then two columns for what those lose: its remainder and length."""
        X, mean = self._layout(X), self._mean
        if self._rescale:
            X, size = self._rescale(X), np.zeros(X.shape[0])
        else:
            X, size = unit_rows(X), np.log(0.1 + squared_norms(X) ** 0.5 / self._typical_length) / 2
        Z = _on_axes(X, mean, self._axes)
        remainder = squared_norms(X) - 2 * (X @ mean) + mean @ mean - squared_norms(Z)
        return single(np.column_stack([Z, at_least(remainder, 0.0) ** 0.5, size]))

    def _picture(self, source: Array, target: Array) -> Picture:
        shown = [evenly_spaced(len(Z), _PICTURED_ROWS) for Z in (source, target)]
        # Data with one column lies on a line.
        source, target = (np.pad(Z[:, :2], [(0, 0), (0, max(2 - Z.shape[1], 0))]) for Z in (source, target))
        return Picture(
            source[shown[0]], target[shown[1]], self.source.origin[shown[0]], self.target.origin[shown[1]]
        )


def domain_pictures(
    model: Any, X_source: Any, X_target: Any, source_domain: Any = None
) -> tuple[Picture, Picture | None]:
    """Return pictures like a diagnosis's `before` and `after`, without the other checks."""
    inspected = InspectedModel(model, X_source, X_target, source_domain)
    views = Comparison(inspected.training()).views(inspected)
    return views["before"], views["after"]


def domain_distance(source: Array, target: Array) -> float:
    """Return how often a row's neighbours are of its own domain: 0 is as by chance, 1 is always."""
    count = min(len(source), len(target), _DISTANCE_ROWS)
    rows = np.concatenate([Z[evenly_spaced(len(Z), count)] for Z in (source, target)])
    neighbors = nearest_others(rows, min(_DISTANCE_NEIGHBORS, max(count - 1, 1)))[1]
    own = ((neighbors < count) == (np.arange(2 * count) < count)[:, None]).mean()
    chance = (count - 1) / (2 * count - 1)
    return max(float((own - chance) / (1 - chance)), 0.0)


def _leading_axes(X: Array) -> tuple[Array, Array]:
    """Return the mean row, and axes that roughly span the most variation about it, largest first."""
    mean = column_means(X)
    rows = X if is_sparse(X) else X - mean
    rows = single(rows / (abs(rows).max() or 1.0))
    span = randomized_svd(rows, min(_AXES, *X.shape), n_iter=1, random_state=0)[2].T
    # Sparse rows could not be centred before, so the axes are ordered now.
    Z = rows @ span
    return mean, span @ np.linalg.eigh(np.atleast_2d(np.cov(Z.T)))[1][:, ::-1].astype(np.float32)


def _on_axes(X: Array, mean: Array, axes: Array) -> Array:
    return single(X @ axes - mean @ axes) if is_sparse(X) else single(X - mean) @ axes


def aligned(source: Array, target: Array) -> tuple[Array, Array]:
    """Centre the source, and move the target's mean onto it if that brings their rows closer.

    It does not when the means differ because the class shares do.
    """
    centre = source.mean(axis=0)
    source, probe = source - centre, target[:: -(-len(target) // _PROBED_ROWS)]
    offset = min(centre, target.mean(axis=0), key=lambda at: (nearest(probe - at, source)[0] ** 0.5).mean())
    return source, target - offset
