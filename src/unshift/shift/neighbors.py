"""How far the target's rows lie among the source's."""

from dataclasses import dataclass

import numpy as np

from unshift.core.backend import Array, double, group_counts
from unshift.core.neighbors import nearest, nearest_in_both_domains, nearest_others
from unshift.core.rows import reciprocal
from unshift.core.sampling import evenly_spaced

# More neighbours steady the measures, but blur a shift that is small beside the distance between rows.
_NEIGHBORS = 3
# Rows that `overlap` tests, and source rows that it searches. Its time grows with their product.
_PROBES, _REFERENCES = 500, 4000
# A row is near if it is within this quantile of the source's own distances. Higher lets outliers set it.
_USUAL = 0.9
# Rows per domain, and neighbours per row, in `domain_distance`. More of either steady it, and take longer.
_DISTANCE_ROWS, _DISTANCE_NEIGHBORS = 1000, 10


@dataclass(frozen=True)
class Mixing:
    """How many of the target rows' neighbours are source rows, against a random split of each class."""

    ratio: float
    shortfall_in_deviations: float

    @classmethod
    def of(cls, rows: Array, y: Array, n_classes: int, exact: bool = True) -> "Mixing":
        """`rows` are the source's, of the classes `y`, and then the target's. None is a copy of another."""
        n_source = len(y)
        _, neighbors, nearest_source = nearest_in_both_domains(rows, n_source, _NEIGHBORS, exact)
        labels = y[nearest_source]
        source, target = group_counts(y, n_classes), group_counts(labels, n_classes)
        expected = (source * reciprocal(source + target - 1))[labels]
        observed = double(neighbors[n_source:] < n_source).mean(axis=1)
        deviation = float((expected * (1 - expected)).sum() / 2) ** 0.5 + 1e-9
        return cls(float(observed.sum() / expected.sum()), float((expected - observed).sum()) / deviation)

    @property
    def is_shift(self) -> bool:
        return not self.is_even and self.shortfall_in_deviations > 3

    @property
    def is_even(self) -> bool:
        return self.ratio >= 0.92


def domain_distance(source: Array, target: Array) -> float:
    """Return how often a row's neighbours are of its own domain: 0 is as by chance, 1 is always."""
    count = min(len(source), len(target), _DISTANCE_ROWS)
    rows = np.concatenate([Z[evenly_spaced(len(Z), count)] for Z in (source, target)])
    neighbors = nearest_others(rows, min(_DISTANCE_NEIGHBORS, max(count - 1, 1)))[1]
    own = ((neighbors < count) == (np.arange(2 * count) < count)[:, None]).mean()
    chance = (count - 1) / (2 * count - 1)
    return max(float((own - chance) / (1 - chance)), 0.0)


def overlap(source: Array, target: Array) -> float:
    """Return the share of target rows that lie as near to the source's rows as those do to each other.

    It is 1 for a random split, and 0 for a target that lies wholly outside the source.
    """
    source = source[evenly_spaced(len(source), _REFERENCES)]
    count = min(_NEIGHBORS + 2, len(source) - 1)
    within = nearest(source[evenly_spaced(len(source), _PROBES)], source, count + 1)[0][:, -1]
    across = nearest(target[evenly_spaced(len(target), _PROBES)], source, count)[0][:, -1]
    return min(float(np.mean(across <= np.quantile(within, _USUAL) + 1e-6)) / _USUAL, 1.0)
