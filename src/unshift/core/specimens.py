"""Specimens: rows that are one thing, measured several times. All is on the host."""

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, dense, single
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.rows import class_means, squared_distances, squared_norms
from unshift.core.sampling import evenly_spaced

# These rows tell whether there is anything to find, before all are searched.
_PROBES = 200
# Wider rows are folded onto this many columns, which keeps their distances to within a tenth or so.
_WIDTH = 256
# In squared distances: unrelated rows are over twice as far apart as a specimen's.
_GAP = 4.1
# Of rows that are strewn at random, at most this share has a neighbour within any one distance and none in
# the gap beyond it, whatever their density and dimension.
_BY_CHANCE = 0.25
# Fewer and larger clusters than this are the shape of the data, and one row of each could not show it.
_FEW, _LARGEST = 20, 64
# Small specimens may be fewer.
_FEWEST = 10


def probes(X: Array) -> Array:
    return evenly_spaced(X.shape[0], _PROBES)


def sketch(X: Array, factors: Array) -> Array:
    """Return narrow, dense rows, whose distances are about those of X's with each column times its factor."""
    width = X.shape[1]
    if width <= _WIDTH:
        return dense(X) * factors
    rng = np.random.default_rng(0)
    entries = factors * rng.choice([-1.0, 1.0], width), rng.permutation(width) % _WIDTH, np.arange(width + 1)
    return dense(X @ scipy.sparse.csr_array(entries, (width, _WIDTH)))


def class_spread(rows: Array, y: Array) -> float:
    """Return the usual squared distance between two rows of a class, or 0 if no class has two."""
    means, counts = class_means(rows, y, int(y.max()) + 1)
    sizes = counts[y]
    squares = (2 * squared_norms(rows - means[y]) * sizes / (sizes - 1).clip(min=1))[sizes > 1]
    return float(np.median(squares)) if len(squares) else 0.0


def near_copies(rows: Array, spread: float, others: Array | None = None) -> Array | None:
    """Number the specimens, if the rows' distances to their neighbours jump at one place. Otherwise None.

    Clusters that are about as wide as a class, whose `spread` is given, are classes. Those that some
    rows of the other domain, `others`, fall into too are values that recur.
    """
    keys = np.vecdot(rows, np.random.default_rng(0).standard_normal(rows.shape[1], np.float32))
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    centre = rows.mean(axis=0)
    rows, copies = single(rows - centre)[firsts[order]], np.argsort(order)[copies]
    largest = min(max(len(rows) // _FEW, min(len(rows) // _FEWEST, _FEWEST)), _LARGEST)
    if largest < 2:
        return None
    # Below this, a distance is rounding.
    floor = 1e-5 * float(squared_norms(rows).mean())
    distances = nearest(rows[probes(rows)], rows, largest + 1)[0][:, 1:].clip(min=floor)
    tried = np.quantile(distances[:, :-1], np.linspace(0, 1, 2 * _LARGEST) ** 2)
    tried = np.append(tried, np.geomspace(tried[0], tried[-1], _LARGEST))
    sizes = np.array([_set_apart(distances, radius) for radius in tried])
    best = np.count_nonzero(sizes, axis=1).argmax()
    radius, is_apart = tried[best], sizes[best] > 0
    # Rows stand apart in pairs at least, so only half of the probes are independent.
    if is_apart.mean() <= _BY_CHANCE + 3 * (2 * _BY_CHANCE * (1 - _BY_CHANCE) / len(distances)) ** 0.5:
        return None
    if _GAP * np.median(distances[is_apart][distances[is_apart] <= radius]) >= spread:
        return None
    if others is not None and np.median(nearest(others - centre, rows)[0]) <= radius:
        return None
    return _gathered(rows, radius, sizes[best][is_apart])[copies]


def _set_apart(distances: Array, radius: float) -> Array:
    """Count each row's neighbours within the radius, where a gap follows them. Elsewhere it is 0."""
    within, reached = ((distances <= limit).sum(axis=1) for limit in (radius, _GAP * radius))
    return within * ((within == reached) & (within < distances.shape[1]))


def _gathered(rows: Array, radius: float, sizes: Array) -> Array:
    """Let each row in turn gather its near-copies. `sizes` are some rows' counts of those."""
    distances, neighbors = nearest_others(rows, int(sizes.max()) + 1, exact=len(rows) <= 10_000)
    counts, numbers = _set_apart(distances, radius), np.full(len(rows), -1)
    # Where specimens touch, each takes the usual number of rows. Else a crowded class would count as one.
    blurred = np.minimum((distances <= _GAP**0.5 * radius).sum(axis=1), int(np.median(sizes)))
    for row in np.argsort(counts == 0, kind="stable"):
        if numbers[row] < 0:
            own = np.append(neighbors[row, : counts[row] or blurred[row]], row)
            numbers[own[numbers[own] < 0]] = row
    return numbers


def are_specimens(rows: Array, groups: Array, may_vary: bool) -> bool:
    """Tell whether one row of each group can stand for it, as it cannot for a subject with many states.

    Large groups, and those whose labels `may_vary`, must be as tight as near-copies.
    """
    sizes = np.bincount(groups)
    n_groups, shared = np.count_nonzero(sizes), np.flatnonzero(sizes[groups] > 1)
    is_large = len(rows) > _FEW * n_groups
    if n_groups < (_FEW if is_large else 2) or not len(shared):
        return False
    some, rows = shared[probes(shared)], rows - rows.mean(axis=0)
    distances, is_own = squared_distances(rows[some], rows), groups[some, None] == groups
    own = (distances * is_own).sum(axis=1) / (is_own.sum(axis=1) - 1)
    closest = np.where(is_own, np.inf, distances).min(axis=1)
    # Other groups need only be each other's nearest rows or, with few columns, more alike than unlike.
    limit = closest / _GAP if is_large or may_vary else np.maximum(closest, distances.mean(axis=1) / 2)
    return bool(np.mean(own < limit) > 0.5)


def one_of_each(specimens: Array) -> Array:
    """Mark each specimen's middle row. Rows are sorted by a projection, so its first would be an extreme."""
    counts = np.unique(specimens, return_counts=True)[1]
    is_chosen = np.zeros(len(specimens), bool)
    middles = (counts - np.arange(len(counts)) % 2) // 2
    is_chosen[np.argsort(specimens, kind="stable")[counts.cumsum() - counts + middles]] = True
    return is_chosen


def in_order_of_rows(numbers: Array) -> Array:
    """Renumber from 0 by first appearance, so that what the groups were called cannot sway a fit."""
    _, firsts, numbers = np.unique(numbers, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def design_effect(groups: Array | None, sample: Array, among: Array) -> float:
    """Return how many of the rows `sample` are worth one that was drawn at random from the rows `among`.

    It is the variance of their mean, if a group's rows all agree, over that of a plain random sample. So it
    is the groups' size where they were drawn whole, and about 1 where single rows were.
    """
    if groups is None:
        return 1.0
    drawn, sizes = (np.bincount(groups[rows], minlength=groups.max() + 1) for rows in (sample, among))
    if not 0 < (count := drawn.sum()) < sizes.sum():
        return 1.0
    excess = drawn - (share := count / sizes.sum()) * sizes
    return float(np.clip(excess @ excess / (count * (1 - share)), 1, count))
