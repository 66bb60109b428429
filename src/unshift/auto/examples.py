"""The labelled rows that a source-only model trains on, and how they are held out and standardised."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unshift.core.backend import Array, dense, is_sparse, single, stack_rows, to_numpy
from unshift.core.rows import reciprocal
from unshift.core.sampling import evenly_spaced, fingerprints, folds, held_out_rows, other_rows
from unshift.core.specimens import one_of_each
from unshift.estimator.scaling import DENSE_FROM, column_moments
from unshift.estimator.training import Training, stack_on
from unshift.model.steps import Clip, Recentre, Rescale, Step

# A target row whose label was given counts as this many. More trusts a few labels over the whole source.
GIVEN_WEIGHT = 5.0
# More folds train each trial on more rows, at the cost of a fit each.
_FOLDS = 3
# From here on, one held-out part measures well enough, at a third of the cost of cross-validation.
_ONE_FOLD_FROM, _HELD_OUT_SHARE, _MOST_HELD_OUT = 3000, 0.2, 20_000
_ROWS_FOR_MEDIANS = 2000
# A value of a quantity is rare if it would take more than this many such to fill the table.
_FEWEST_LEVELS = 10
# Trimming more resists more wild values, and understates the spread of a skewed column.
_EXTREME_SHARE = 0.01
# In deviations. Far enough for any real trend, and near enough that a -9999 does little harm.
_LIMIT = 10.0
# TF-IDF rows have length 1. This gives them about the length of a hundred standardised columns.
_TEXT_LENGTH = 10.0


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows on the host, with their indices into `classes` and their weights.

    The first `n_numeric` columns are numbers, then come the one-hot `categories`, and the rest is TF-IDF.
    Rows with the same number in `groups` are held out together. A quantity has one class, and `values`.
    Where a specimen has several rows, they share one row's weight, and `stands` marks the one that counts.
    """

    X: Array
    y: Array
    weights: Array
    groups: Array
    classes: Array
    n_numeric: int
    categories: tuple[slice, ...]
    values: Array | None = None
    stands: Array | None = None

    @classmethod
    def of(cls, sample: Training, target: Array, specimens: Array | None = None) -> "Examples":
        """Return a sample's source rows, and those of its filled `target` rows whose class was given."""
        # A quantity's given labels are kept out, to correct the fit and measure its errors.
        is_given = (sample.known >= 0) & (sample.known < len(sample.classes)) & (not sample.is_quantity)
        rows, encoder = to_numpy(sample.source.filled), sample.source.encoder
        X = stack_on("cpu", stack_rows([rows, target[is_given]]) if is_given.any() else rows)
        y = np.concatenate([sample.y, sample.known[is_given]])
        weights = np.where(np.arange(len(y)) < len(sample.y), 1.0, GIVEN_WEIGHT)
        groups = copy_groups(X, target[~is_given if sample.has_target else slice(0)])
        if (own := sample.source_groups) is not None:
            groups = np.unique(np.append(own, own.max() + 1 + groups[len(own) :]), return_inverse=True)[1]
        stands = None
        if specimens is not None:
            weights[: len(specimens)] /= np.bincount(specimens)[specimens]
            stands = np.append(one_of_each(specimens), np.ones(len(y) - len(specimens), bool))
        groups = groups if sample.values is None else _replicate_groups(groups, sample.values)
        n_numeric, categories = (
            (len(encoder.numeric), tuple(encoder.category_columns)) if encoder else (X.shape[1], ())
        )
        return cls(X, y, weights, groups, sample.classes, n_numeric, categories, sample.values, stands)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def labels(self) -> Array:
        return self.y if self.values is None else self.values

    def at(self, rows: Array) -> "Examples":
        if len(rows) == len(self.y):
            return self
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        values, stands = (None if own is None else own[rows] for own in (self.values, self.stands))
        X, y, weights = self.X[rows], self.y[rows], self.weights[rows]
        return replace(self, X=X, y=y, weights=weights, groups=groups, values=values, stands=stands)

    def counted(self, rows: Array) -> Array:
        """Mark those of the rows that stand for their specimens, or all if none does."""
        if self.stands is None or not self.stands[rows].any():
            return np.ones(len(rows), bool)
        return self.stands[rows]

    @cached_property
    def held_out(self) -> list[Array]:
        """The positions of the rows that each trial fit leaves out."""
        n_rows = len(self.y)
        if n_rows < _ONE_FOLD_FROM:
            return held_out_rows(self.groups, self.y, _FOLDS)
        numbers = folds(self.groups, self.y, round(1 / min(_HELD_OUT_SHARE, _MOST_HELD_OUT / n_rows)))
        return [np.flatnonzero(numbers == numbers[n_rows // 2])]

    @cached_property
    def checked(self) -> Array:
        """The positions of all held-out rows, fold after fold."""
        return np.concatenate(self.held_out)

    def without(self, held: Array, at_most: int | None = None) -> "Examples":
        return self.at(other_rows(len(self.y), held, at_most))

    def standardiser(self, text_length: float = _TEXT_LENGTH) -> tuple[Step, ...]:
        """Return the steps that put the columns on one scale, which a few wild values do not set."""
        numbers = self.X[:, : self.n_numeric]
        moments = column_moments(numbers)
        is_flag = np.isclose(moments.mean, moments.filled)
        is_full = (moments.filled >= DENSE_FROM) & ~is_flag
        # Scaled by its deviation, a rare category or word would count for as much as a common one.
        are_counts = (~is_flag).any() and moments.filled[~is_flag].mean() < DENSE_FROM
        sizes = np.where(is_flag | are_counts, moments.spread, moments.variance**0.5)

        sample = np.sort(dense(numbers[evenly_spaced(len(self.y), _ROWS_FOR_MEDIANS)][:, is_full]), axis=0)
        trimmed = sample.clip(*usual_range(sample, _EXTREME_SHARE)).astype(np.float64)
        varies = trimmed[-1] > trimmed[0]
        sizes[is_full] = np.where(varies, trimmed.std(axis=0), sizes[is_full])

        centre, factors = np.zeros(self.X.shape[1]), np.full(self.X.shape[1], text_length)
        centre[np.flatnonzero(is_full)] = sample[len(sample) // 2]
        factors[: self.n_numeric] = reciprocal(sizes)
        for columns in self.categories:
            factors[columns] = 1.0
        return Recentre(centre), Rescale(None, factors), Clip(_LIMIT)


def usual_range(ranked: Array, share: float) -> tuple[Array, Array]:
    """Return the ends of each sorted column without that share of extremes. A short column has none."""
    extreme = int(np.ceil(share * len(ranked))) * (len(ranked) >= 20)
    return ranked[extreme], ranked[-1 - extreme]


def copy_groups(X: Array, target: Array) -> Array:
    """Give copies of a row one number, or each would vouch for the other when held out.

    A row that the target has too is no such accident: in a table of a few categories, all rows recur.
    """
    keys = fingerprints(X)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    numbers = np.where(np.isin(keys, fingerprints(target)), np.arange(len(keys)), firsts[groups])
    return np.unique(numbers, return_inverse=True)[1]


def as_single(X: Array) -> Array:
    return single(X) if is_sparse(X) else np.ascontiguousarray(X, np.float32)


def _replicate_groups(groups: Array, values: Array) -> Array:
    """Also join rows that share a rare value of a quantity. They are often one sample, measured again."""
    lowest = np.full(groups.max() + 1, np.inf)
    np.minimum.at(lowest, groups, values)
    _, levels, counts = np.unique(lowest[groups], return_inverse=True, return_counts=True)
    # Holding out a common value whole, such as one of five ratings, would ask for extrapolation.
    is_rare = counts[levels] <= len(values) / _FEWEST_LEVELS
    return np.unique(np.where(is_rare, levels, len(counts) + groups), return_inverse=True)[1]
