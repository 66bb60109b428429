"""Missing values in an encoded table: what to fill them with, and how to give the source the target's."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, dense, is_sparse
from unshift.core.sampling import uniform_noise
from unshift.encoding.encoder import Encoder
from unshift.estimator.rows import Rows
from unshift.model.steps import FillGaps

# A median from fewer values is too uncertain to stand for a column's shift.
_FEWEST_VALUES = 10
# Hiding values costs the source information, which a few more missing in the target do not repay.
_WORTH_HIDING = 0.1
# The sample for medians and shares of missing values. More is more exact for mostly empty columns.
_SAMPLED_CELLS, _FEWEST_ROWS = 2_000_000, 1000


def spaced_positions(n_rows: int, encoder: Encoder) -> Array:
    """Return the rows that suffice to measure medians and shares of missing values."""
    return np.arange(0, n_rows, -(-n_rows // max(_SAMPLED_CELLS // len(encoder.used), _FEWEST_ROWS)))


def medians(X: Array, n_numeric: int, otherwise: Array | None = None) -> Array:
    """Return what to fill each column with. A column with too few values takes `otherwise`, or 0."""
    numbers, values = dense(X[:, :n_numeric]), np.zeros(X.shape[1])
    # NaN sorts last. This is many times faster than NumPy's nanmedian, which loops over the columns.
    ranked, counts = np.sort(numbers, axis=0), (~np.isnan(numbers)).sum(axis=0)
    middles = np.take_along_axis(ranked, np.stack([(counts - 1) // 2, counts // 2]), axis=0)
    values[:n_numeric] = np.nan_to_num(middles.mean(axis=0, dtype=np.float64))
    if otherwise is not None:
        too_few = np.flatnonzero(counts < min(_FEWEST_VALUES, len(numbers) / 2))
        values[too_few] = otherwise[too_few]
    return values


def missing_shares(X: Array, encoder: Encoder) -> Array:
    """Return the share of rows without a usable value, in each numeric and then each categorical column."""
    shares = np.isnan(dense(X[:, : len(encoder.numeric)])).mean(axis=0).tolist()
    counts = np.asarray(X.sum(axis=0, dtype=np.float64))
    for place, (_, words) in zip(encoder.category_columns, encoder.categorical, strict=True):
        shares.append(1 - counts[place] @ np.array([word != "" for word in words], float) / X.shape[0])
    return np.array(shares)


@dataclass(frozen=True, eq=False)
class HideValues:
    """Make some of the source's values missing, so that no model leans on what the target seldom has.

    A share `rates[k]` of the rows lose the columns `places[k]`, which then read as in `missing_row`.
    """

    names: tuple[str, ...]
    places: tuple[slice, ...]
    rates: Array
    missing_row: Array

    @classmethod
    def to_match(cls, source: Array, target: Array, encoder: Encoder, fills: Array) -> "HideValues":
        before, after = missing_shares(source, encoder), missing_shares(target, encoder)
        # A handful of target rows says little about the rows to come.
        margin = max(_WORTH_HIDING, 2 / target.shape[0] ** 0.5)
        chosen = np.flatnonzero(after - before > margin)
        places = [*(slice(j, j + 1) for j in range(len(encoder.numeric))), *encoder.category_columns]
        names = [*encoder.numeric, *(name for name, _ in encoder.categorical)]
        missing_row = fills.copy()
        for place, (_, words) in zip(encoder.category_columns, encoder.categorical, strict=True):
            missing_row[place] = [word == "" for word in words]
        rates = (after - before)[chosen] / (1 - before[chosen])
        return cls(tuple(names[k] for k in chosen), tuple(places[k] for k in chosen), rates, missing_row)

    def __call__(self, X: Array) -> Array:
        X = FillGaps(self.missing_row)(X)
        if not self.places:
            return X
        owners = scipy.sparse.lil_array((len(self.places), X.shape[1]), dtype=X.dtype)
        for k, place in enumerate(self.places):
            owners[k, place] = 1
        lost = uniform_noise(X, len(self.places)) < self.rates
        hidden = scipy.sparse.csr_array(lost, dtype=X.dtype) @ owners.tocsr()
        blanks = hidden.multiply(self.missing_row.astype(X.dtype))
        if is_sparse(X):
            return scipy.sparse.csr_array(X - X.multiply(hidden) + blanks)
        return np.where(hidden.toarray() > 0, blanks.toarray(), X)


def with_fills(source: Rows, target: Rows, hide_in_target: bool = False) -> tuple[Rows, Rows]:
    """Return the domains with each filled by its own medians, and the source as incomplete as the target.

    A domain's medians move with its other values, so a fill can neither bring a shift nor dilute one.
    """
    if (encoder := source.encoder) is None:
        return source, target
    before, after = (rows.unfilled(spaced_positions(len(rows), encoder)) for rows in (source, target))
    fills = medians(before, len(encoder.numeric))
    own = medians(after, len(encoder.numeric), otherwise=fills)
    in_target = HideValues.to_match(after, before, encoder, own) if hide_in_target else FillGaps(own)
    return replace(source, fill=HideValues.to_match(before, after, encoder, fills)), replace(
        target, fill=in_target
    )
