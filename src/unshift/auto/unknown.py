"""Finding target rows of classes that the source lacks.

A row of a known class shows what an unknown one looks like: take its own class away, and the next
nearest is as far as a new class would be. Rows that are about that far from every class are clustered,
and the clusters count as new classes if they stand apart from the rest.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from sklearn.cluster import kmeans_plusplus

from unshift.auto.candidates import Candidates
from unshift.auto.self_training import FEW_CLASSES
from unshift.core.backend import Array, single
from unshift.core.discriminant import discriminant
from unshift.core.graphs import separate_clusters
from unshift.core.neighbors import nearest_others
from unshift.core.rows import class_means, squared_distances, unit_rows
from unshift.core.search import k_means
from unshift.estimator.rows import repeated
from unshift.model.predictors import Model
from unshift.model.rules import KnownOrNew, NeighborScores
from unshift.model.steps import TARGET, Linear, UnitRows, apply_steps

# Later axes are mostly noise, which makes every row look far from every class.
_AXES = 64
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
# In squared distances: a stray cluster is half as far from its class's main cluster as classes are from
# each other, twice as far as any in the source, and clearly farther than the main one from the source's.
_OF_CLASS_GAP, _OF_SOURCE_GAP, _OF_MAIN_CLUSTER = 0.5, 2.0, 1.5


def find_new_classes(candidates: Candidates, given: Array, among: Array) -> tuple[Model, Array, Array]:
    """Search the landmarks at the ascending positions `among`, whose labels are `given` or -1.

    Return a model with the classes known and new, and those rows' newness and strangeness. Newness is the
    share of a row's neighbourhood that is new. A strange row may be new too, but on too little evidence.
    """
    (steps, source, y, gap), n_classes = candidates.on_metric_axes(), len(candidates.training.classes)
    by_angle = not candidates.fit_metric()[0].keeps_length
    # Copies of a row would be each other's only neighbours.
    is_first = ~repeated(candidates.landmarks.target.filled[among])
    target, given = single(apply_steps(steps, candidates.target[among], TARGET)), given[is_first]
    axes = np.eye(source.shape[1], min(source.shape[1], _AXES), dtype=np.float32)
    if not by_angle:
        axes = axes @ discriminant(source @ axes, y, n_classes)[0]
    search = _Search(source @ axes, y, class_means(source @ axes, y, n_classes)[0], by_angle)
    offset = search.offset(target @ axes, gap @ axes)
    rows = search.placed(moved := target[is_first] @ axes - offset)
    clusters, newness, is_strange = search.clusters(moved, given, candidates.settings.seed)

    # Two or three classes are often made of several clusters, such as "faulty" for many kinds of fault.
    if FEW_CLASSES < n_classes < len(rows) / 2 and search.are_separated and not clusters.is_new.any():
        labels = candidates.self_train().model.class_indices(candidates.target[among[is_first]], TARGET)
        for stray in stray_clusters(search.source, y, (target[is_first] - gap) @ axes, labels, by_angle):
            if not np.isin(given[stray], y).any():
                centres = np.vstack([clusters.centres, rows[stray].mean(axis=0)])
                clusters, newness[stray] = (
                    KnownOrNew(centres, np.append(clusters.is_new, True), clusters.limit),
                    1.0,
                )

    is_far = replace(clusters, is_new=np.zeros_like(clusters.is_new))(rows)[:, 1]
    scores = np.maximum(newness, is_far)
    rule = NeighborScores(rows, np.column_stack([1 - scores, scores]), clusters)
    firsts = is_first.cumsum() - 1
    return (
        Model((*steps, Linear(axes, -offset), *[UnitRows()] * by_angle), rule),
        newness[firsts],
        is_strange[firsts],
    )


@dataclass(frozen=True, eq=False)
class _Search:
    """The source's rows and classes. With `by_angle`, only the direction of a row counts."""

    source: Array
    y: Array
    means: Array
    by_angle: bool

    @cached_property
    def are_separated(self) -> bool:
        """Whether the source's classes gather around their means. If not, a new one cannot stand out."""
        labels, counts = self._to_classes(self.placed(self.source)).argmin(axis=1), np.bincount(self.y)
        recalls = np.bincount(self.y, labels == self.y)[counts > 0] / counts[counts > 0]
        # The mean recall, on a scale where guessing scores 0.
        return bool((recalls.sum() - 1) / max(len(recalls) - 1, 1) >= _SEPARATED)

    def offset(self, target: Array, gap: Array) -> Array:
        """Return the shift of the known classes. New ones move the mean too, so `gap` is only a start."""

        def refined(offset: Array) -> tuple[float, Array]:
            for _ in range(3):
                distances = self._to_classes(self.placed(target - offset))
                typical = float(np.median(nearest := distances.min(axis=1)))
                offset = (target - self.means[distances.argmin(axis=1)])[nearest <= typical].mean(axis=0)
            return typical, offset

        return min(map(refined, (0 * gap, gap)), key=lambda found: found[0])[1]

    def clusters(self, target: Array, given: Array, seed: int) -> tuple[KnownOrNew, Array, Array]:
        """Cluster a target without its offset. `given` is -1, a class, or one past the classes for new.

        Return the clusters, the source's classes first, and each row's newness and strangeness.
        """
        rows, n_classes = self.placed(target), len(self.means)
        neighbors = _with_own(rows)
        distances = _smoothed(self._to_classes(rows), neighbors)
        nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
        sure = nearest <= np.quantile(nearest, _NEAREST_SHARE)
        known, unknown = float(np.median(nearest[sure])), self._unknown_distance(second[sure])
        own = self._to_classes(self.placed(self.source)).min(axis=1)
        # How far the source's own rows reach from their classes, and the shift adds.
        reach = np.quantile(own, 0.99) + max(known - np.quantile(own, _NEAREST_SHARE / 2), 0.0)
        farthest = min(known ** (1 - _MOST_OF_THE_WAY) * unknown**_MOST_OF_THE_WAY, 2 * reach)
        limit = float(max(farthest, reach))
        is_far = np.where(given < 0, nearest > farthest, given == n_classes)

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
        return KnownOrNew(centres, is_new, limit), _smoothed(is_new[labels], neighbors), is_strange

    def _clustered(
        self, rows: Array, neighbors: Array, labels: Array, is_far: Array, seed: int
    ) -> tuple[Array, Array]:
        """Give the far rows centres of their own, then let all the centres compete for every row."""
        anchors = self.placed(self.means)
        centres: Array = anchors
        if count := min(_CLUSTERS, int(is_far.sum()) // (_NEIGHBORS - 2)):
            far, starts = rows[is_far], np.random.RandomState(seed)
            found = (
                k_means(far, kmeans_plusplus(far, count, random_state=starts)[0])[0] for _ in range(_STARTS)
            )
            extra = min(found, key=lambda centres: squared_distances(far, centres).min(axis=1).sum())
            centres = np.concatenate([anchors, self.placed(extra)])
            nearest = _smoothed(squared_distances(rows, centres[len(anchors) :]), neighbors).argmin(axis=1)
            labels = np.where(is_far, len(anchors) + nearest, labels)
        for _ in range(_ROUNDS):
            means, counts = class_means(rows, labels, len(centres))
            centres = np.where(counts[:, None] > 0, self.placed(means), centres)
            known = centres[: len(anchors)]
            known[:] = self.placed((1 - _ANCHOR) * known + _ANCHOR * anchors)
            labels = _smoothed(squared_distances(rows, centres), neighbors).argmin(axis=1)
        return centres, labels

    def _is_unlike_source_rows(self, centres: Array, labels: Array) -> Array:
        """A class of several clusters has its mean in none of them, so its rows must be far off too."""
        n_classes, source = len(self.means), self.placed(self.source)
        distances = squared_distances(centres, self.placed(_smoothed(source, _with_own(source))))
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
        return squared_distances(rows, self.placed(self.means))

    def placed(self, rows: Array) -> Array:
        return unit_rows(rows) if self.by_angle else rows


def _with_own(rows: Array) -> Array:
    """Return each row's position, then those of its nearest neighbours."""
    return np.column_stack([np.arange(len(rows)), nearest_others(rows, _NEIGHBORS)[1]])


def _smoothed(values: Array, neighbors: Array) -> Array:
    return reduce(np.add, (values[column] / neighbors.shape[1] for column in neighbors.T))


def stray_clusters(source: Array, y: Array, target: Array, labels: Array, by_angle: bool) -> list[Array]:
    """Return the positions of each cluster that has a class's label, but lies apart from that class.

    On sensors, a new class often lies no farther from the source than the shift has put the known ones.
    """
    n_classes = int(y.max()) + 1
    whiten = discriminant(source, y, n_classes)[0]
    source, target = (unit_rows(Z @ whiten) if by_angle else Z @ whiten for Z in (source, target))
    used = np.unique(labels)
    if len(used) < 2:
        return []
    means = class_means(target, labels, n_classes)[0][used]
    class_gap, found = np.median(np.sort(squared_distances(means, means), axis=1)[:, 1]), []
    for label in used:
        rows = np.flatnonzero(labels == label)
        clusters, centres = _clustered(target[rows])
        if len(centres) > 1:
            in_source = _clustered(source[y == label])[1]
            to_source = squared_distances(centres, in_source).min(axis=1)
            gaps = squared_distances(centres, centres)[to_source.argmin()]
            least = max(
                _OF_CLASS_GAP * class_gap, _OF_SOURCE_GAP * squared_distances(in_source, in_source).max()
            )
            is_stray = (gaps > least) & (to_source > _OF_MAIN_CLUSTER * to_source.min())
            found += [rows[clusters == cluster] for cluster in np.flatnonzero(is_stray)]
    return found


def _clustered(rows: Array) -> tuple[Array, Array]:
    clusters = separate_clusters(rows)
    return clusters, class_means(rows, clusters, clusters.max() + 1)[0]
