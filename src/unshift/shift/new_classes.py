"""Finding target rows of classes that the source lacks.

A row of a known class shows what an unknown one looks like: take its own class away, and the next
nearest is as far as a new class would be. Rows that are about that far from every class are clustered,
and the clusters count as new classes if they stand apart from the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from sklearn.cluster import kmeans_plusplus

from unshift.core.backend import Array
from unshift.core.neighbors import nearest_others
from unshift.core.rows import class_means, squared_distances, unit_rows
from unshift.core.search import k_means

# A row's distances are smoothed over its neighbours. More remove more noise, but blur small new classes.
_NEIGHBORS = 7
# More rounds and random starts make the clusters depend less on chance, and take longer.
_ROUNDS, _STARTS = 5, 3
# More clusters find smaller new classes, and also take more odd rows from the known ones.
_CLUSTERS = 10
# The nearest rows set the scale, so up to the rest of the target may be new.
_NEAREST_SHARE = 0.3
# How far from a known row's distance to an unknown one's a row must be to count as unknown.
_MOST_OF_THE_WAY = 0.6
# A class's centre in the target is held this much to its mean in the source, or it would wander off.
_ANCHOR = 1 / 3
# Rows that have more of their neighbours among the known ones are the fringes of known classes.
_MOST_MIXING = 0.15
# A class with less than this share of the rows that its source share would give it is missing.
_MISSING_BELOW = 0.2
# Missing classes may be the new clusters, moved. They may account for no more than this share of them.
_MOST_MISSING = 1 / 3
# Known rows must be clearly nearer their class than another, or nothing can be called far.
_RECOGNISED_WITHIN = 0.6
# Source classes that are recognised less well than this overlap, so distance from them says little.
_SEPARATED = 0.8
# Twice as far as nearly any source row is from its class. Such a cluster needs no other evidence.
_PLAINLY_FAR = 2.0**2


@dataclass(frozen=True, eq=False)
class Clusters:
    """The target's `rows`, clustered around `centres`. The first centres are the source's classes.

    `is_new` marks the centres of new classes, and `newness` is the share of a row's neighbourhood that
    lies in them. `is_strange` marks other rows that may be new, on too little evidence. A row beyond the
    squared distance `limit` from every centre resembles none.
    """

    rows: Array
    centres: Array
    is_new: Array
    newness: Array
    is_strange: Array
    limit: float

    def with_new(self, clusters: list[Array]) -> Self:
        """Return these clusters and further new ones, given as positions of rows."""
        if not clusters:
            return self
        centres = np.vstack([self.centres, *(self.rows[rows].mean(axis=0) for rows in clusters)])
        newness = np.where(np.isin(np.arange(len(self.rows)), np.concatenate(clusters)), 1.0, self.newness)
        is_new = np.append(self.is_new, [True] * len(clusters))
        return replace(self, centres=centres, is_new=is_new, newness=newness)


@dataclass(frozen=True, eq=False)
class NewClassSearch:
    """The source's rows and classes. With `by_angle`, only the direction of a row counts."""

    source: Array
    y: Array
    means: Array
    by_angle: bool

    @classmethod
    def of(cls, source: Array, y: Array, n_classes: int, by_angle: bool) -> Self:
        return cls(source, y, class_means(source, y, n_classes)[0], by_angle)

    @cached_property
    def are_separated(self) -> bool:
        """Whether the source's classes gather around their means. If not, a new one cannot stand out."""
        labels, counts = self._to_classes(self._placed(self.source)).argmin(axis=1), np.bincount(self.y)
        recalls = np.bincount(self.y, labels == self.y)[counts > 0] / counts[counts > 0]
        # The mean recall, on a scale where guessing scores 0.
        return bool((recalls.sum() - 1) / max(len(recalls) - 1, 1) >= _SEPARATED)

    def offset(self, target: Array, gap: Array) -> Array:
        """Return the shift of the known classes. New ones move the mean too, so `gap` is only a start."""

        def refined(offset: Array) -> tuple[float, Array]:
            for _ in range(3):
                distances = self._to_classes(self._placed(target - offset))
                typical = float(np.median(nearest := distances.min(axis=1)))
                offset = (target - self.means[distances.argmin(axis=1)])[nearest <= typical].mean(axis=0)
            return typical, offset

        return min(map(refined, (0 * gap, gap)), key=lambda found: found[0])[1]

    def clusters(self, target: Array, given: Array, seed: int) -> Clusters:
        """Cluster a target without its offset. `given` is -1, a class, or one past the classes for new."""
        rows, n_classes = self._placed(target), len(self.means)
        neighbors = _with_own(rows)
        distances = _smoothed(self._to_classes(rows), neighbors)
        nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
        sure = nearest <= np.quantile(nearest, _NEAREST_SHARE)
        known, unknown = float(np.median(nearest[sure])), self._unknown_distance(second[sure])
        own = self._to_classes(self._placed(self.source)).min(axis=1)
        # How far the source's own rows reach from their classes, and the shift adds.
        reach = np.quantile(own, 0.99) + max(known - np.quantile(own, _NEAREST_SHARE / 2), 0.0)
        bar = min(known ** (1 - _MOST_OF_THE_WAY) * unknown**_MOST_OF_THE_WAY, 2 * reach)
        limit = float(max(bar, reach))
        is_far = np.where(given < 0, nearest > bar, given == n_classes)

        centres, labels = self._clustered(rows, neighbors, distances.argmin(axis=1), is_far, seed)
        is_new = 2 * np.bincount(labels, is_far, len(centres)) > np.bincount(labels, minlength=len(centres))
        is_new[:n_classes] = False
        is_new &= self.are_separated
        if is_new.any():
            is_new &= self._is_unlike_source_rows(centres, labels)
        mixing = self._mixing(is_new[labels], distances, neighbors)
        is_strange = is_new[labels] & (mixing < 2 * _MOST_MIXING)
        is_new &= mixing < _MOST_MIXING
        is_new |= self._to_classes(centres).min(axis=1) > _PLAINLY_FAR * limit
        votes = np.bincount(labels, np.where(given == n_classes, 1, -1) * (given >= 0), len(centres))
        is_new[n_classes:] = np.where(votes == 0, is_new, votes > 0)[n_classes:]
        is_strange = (is_strange | (nearest > reach) & self.are_separated) & ~is_new[labels]
        return Clusters(rows, centres, is_new, _smoothed(is_new[labels], neighbors), is_strange, limit)

    def _clustered(
        self, rows: Array, neighbors: Array, labels: Array, is_far: Array, seed: int
    ) -> tuple[Array, Array]:
        """Give the far rows centres of their own, then let all the centres compete for every row."""
        anchors = self._placed(self.means)
        centres: Array = anchors
        if count := min(_CLUSTERS, int(is_far.sum()) // (_NEIGHBORS - 2)):
            far, starts = rows[is_far], np.random.RandomState(seed)
            found = (
                k_means(far, kmeans_plusplus(far, count, random_state=starts)[0])[0] for _ in range(_STARTS)
            )
            extra = min(found, key=lambda centres: squared_distances(far, centres).min(axis=1).sum())
            centres = np.concatenate([anchors, self._placed(extra)])
            nearest = _smoothed(squared_distances(rows, centres[len(anchors) :]), neighbors).argmin(axis=1)
            labels = np.where(is_far, len(anchors) + nearest, labels)
        for _ in range(_ROUNDS):
            means, counts = class_means(rows, labels, len(centres))
            centres = np.where(counts[:, None] > 0, self._placed(means), centres)
            known = centres[: len(anchors)]
            known[:] = self._placed((1 - _ANCHOR) * known + _ANCHOR * anchors)
            labels = _smoothed(squared_distances(rows, centres), neighbors).argmin(axis=1)
        return centres, labels

    def _is_unlike_source_rows(self, centres: Array, labels: Array) -> Array:
        """A class of several clusters has its mean in none of them, so its rows must be far off too."""
        n_classes, source = len(self.means), self._placed(self.source)
        distances = squared_distances(centres, self._placed(_smoothed(source, _with_own(source))))
        by_class = np.stack([distances[:, self.y == k].min(axis=1, initial=np.inf) for k in range(n_classes)])
        used = np.unique(labels[labels < n_classes])
        if not len(used):
            return np.zeros(len(centres), bool)
        known, unknown = np.median(np.sort(by_class[:, used], axis=0)[:2], axis=1)
        return by_class.min(axis=0) > (known * unknown) ** 0.5

    def _mixing(self, is_new: Array, distances: Array, neighbors: Array) -> float:
        """Return how far the new rows mix with the rest. It is infinite if a shift could explain them."""
        if is_new.all() or not is_new.any():
            return np.inf
        nearest, second = np.partition(distances[~is_new], 1, axis=1)[:, :2].T
        unknown = self._unknown_distance(second)
        are_recognised = np.median(nearest) < _RECOGNISED_WITHIN * unknown
        # Rows that are not quite as far as another class would be must stand apart all the more.
        farness = min(np.median(distances[is_new].min(axis=1)) / (unknown or 1.0), 1.0)

        shares = np.bincount(self.y, minlength=len(self.means)) / len(self.y)
        found = np.bincount(distances[~is_new].argmin(axis=1), minlength=len(shares)) / len(nearest)
        missing, new = shares[found < _MISSING_BELOW * shares].sum(), is_new.mean()

        mixing = (is_new[neighbors[:, 1:]] != is_new[:, None]).mean() / (2 * new * (1 - new))
        return (
            float(mixing / farness**2)
            if are_recognised and missing < _MOST_MISSING * new and farness
            else np.inf
        )

    def _unknown_distance(self, to_other_classes: Array) -> float:
        # Two classes lie opposite each other, but an unrelated direction is only at a right angle.
        return min(float(np.median(to_other_classes)), 2.0 if self.by_angle else np.inf)

    def _to_classes(self, rows: Array) -> Array:
        return squared_distances(rows, self._placed(self.means))

    def _placed(self, rows: Array) -> Array:
        return unit_rows(rows) if self.by_angle else rows


def _with_own(rows: Array) -> Array:
    """Return each row's position, then those of its nearest neighbours."""
    return np.column_stack([np.arange(len(rows)), nearest_others(rows, _NEIGHBORS)[1]])


def _smoothed(values: Array, neighbors: Array) -> Array:
    return reduce(np.add, (values[column] / neighbors.shape[1] for column in neighbors.T))
