"""Related rows, such as a patient's visits, which would vouch for each other.

One row of each specimen stands for it among the landmarks, so all that is counted or fitted there sees
unrelated rows. Only the source-only model learns from the others too, and it holds each group out whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, to_numpy
from unshift.core.rows import reciprocal
from unshift.core.specimens import (
    are_specimens,
    class_spread,
    in_order_of_rows,
    near_copies,
    one_of_each,
    probes,
    sketch,
)
from unshift.encoding.missing import medians
from unshift.estimator.base import Fit, choice
from unshift.estimator.rows import Rows
from unshift.estimator.scaling import column_moments
from unshift.estimator.training import Training
from unshift.model.steps import FillGaps


@dataclass(frozen=True, eq=False)
class Specimens:
    """The number of each row's specimen, in one domain of a sample. `are_found` tells near-copies."""

    numbers: Array
    are_found: bool

    @property
    def count(self) -> int:
        return int(self.numbers.max()) + 1


@dataclass(frozen=True, eq=False)
class Related:
    """The specimens of a sample's domains. None means that each row is one."""

    source: Specimens | None
    target: Specimens | None

    @classmethod
    def of(cls, sample: Training) -> Self:
        source, target = _complete(sample.source), _complete(sample.target)
        scales, may_vary = (_factors(source), _factors(target)), _labels_vary_within_groups(sample)
        spread = class_spread(sketch(source, scales[0]), sample.y)

        def specimens(rows: Array, groups: Array | None, others: Array | None) -> Specimens | None:
            if groups is not None and len(np.unique(groups)) == len(groups):  # the user says: none is related
                return None
            if groups is not None and are_specimens(rows, groups, may_vary):
                return Specimens(in_order_of_rows(groups), are_found=False)
            numbers = near_copies(rows, spread, others)
            return None if numbers is None else Specimens(in_order_of_rows(numbers), are_found=True)

        if not sample.has_target:
            return cls(specimens(sketch(source, scales[0]), sample.source_groups, None), None)
        # Each domain is searched on its own scale, as its gains may differ.
        return cls(
            specimens(
                sketch(source, scales[0]), sample.source_groups, sketch(target[probes(target)], scales[0])
            ),
            specimens(
                sketch(target, scales[1]), sample.target_groups, sketch(source[probes(source)], scales[1])
            ),
        )

    def in_larger(self, sample: Training) -> Self:
        """Return the specimens of a larger sample of the source, which are of the kind found in this one."""
        if self.source is None or len(self.source.numbers) == len(sample.y):
            return self
        numbers = sample.source_groups
        if self.source.are_found:
            X = _complete(sample.source)
            numbers = near_copies(sketch(X, _factors(X)), np.inf)
        source = None if numbers is None else replace(self.source, numbers=in_order_of_rows(numbers))
        return replace(self, source=source)

    def standing(self, sample: Training) -> tuple[Array, Array]:
        """Mark the rows that stand for their specimens, in the source and in the target."""
        source, target = np.ones(len(sample.y), bool), np.ones(len(sample.known), bool)
        if self.source:
            source = one_of_each(self.source.numbers)
            is_lost = ~np.isin(sample.y, sample.y[source])
            source[is_lost] = one_of_each((self.source.numbers * len(sample.classes) + sample.y)[is_lost])
        if self.target:  # a given label is not to be lost, nor the rows beside it that have none
            target = one_of_each(2 * self.target.numbers + (sample.known >= 0))
        return source, target

    def held_together(self, sample: Training) -> Array | None:
        """Number the source rows that are held out together, or return None if no rows are related."""
        if sample.source_groups is None:
            return self.source.numbers if self.source else None
        own = self.source.numbers if self.source else np.cumsum(~sample.source.repeats)
        groups = in_order_of_rows(sample.source_groups)
        _, cells, counts = np.unique(
            groups * len(sample.classes) + sample.y, return_inverse=True, return_counts=True
        )
        # Without a group that is half of a class, too little is left to learn that class from.
        is_needed = 2 * counts[cells] >= np.bincount(sample.y)[sample.y]
        if is_needed.all() and not self.source:
            return None
        return in_order_of_rows(np.where(is_needed, len(groups) + own, groups))

    def for_landmarks(self, sample: Training) -> Array | None:
        """As `held_together`, but not by groups that hold all kinds of labels, such as a wearer's.

        Holding those out measures the shift between them, and would hide that the classes are separated.
        """
        are_subjects = _labels_vary_within_groups(sample) and (self.source is None or self.source.are_found)
        return self.held_together(replace(sample, source_groups=None) if are_subjects else sample)

    def noted(self, fit: Fit, sample: Training, n_target: int) -> Fit:
        """Return the fit with what was taken as related in its choices, and the target's specimens."""
        attributes = {"target_specimens_": self.of_whole_target(sample, n_target)} if self.target else {}
        return replace(
            fit, choices=(*fit.choices, *self._choices(sample)), attributes=fit.attributes | attributes
        )

    def _choices(self, sample: Training) -> Iterator[dict[str, str]]:
        near = "they come in sets of near-copies, and each set counts as one row"
        if sample.source_groups is None or sample.target_groups is None:
            near += ". If you know which rows belong together, say so with --group (in Python, groups=)"
        for are_found, reason in ((False, "a group's rows are alike, so they count as one"), (True, near)):
            parts = [
                f"{len(own.numbers):,} {name} rows as {own.count:,} specimens"
                for name, own in (("source", self.source), ("target", self.target))
                if own and own.are_found == are_found
            ]
            if parts:
                yield choice("related rows", f"took {' and '.join(parts)}", reason)
        groups = sample.source_groups
        if groups is None or (self.source and not self.source.are_found):
            return
        if (count := len(np.unique(groups))) < len(groups):
            reason = "a group's rows are too many or too varied to count as one"
            if count > 1 and self.held_together(sample) is not None:
                yield choice("related rows", f"held the source's {count:,} groups out whole", reason)
            else:
                reason = "without any one group, too little of a class would be left to learn from"
                yield choice("related rows", "did not use the source's groups", reason)

    def of_whole_target(self, sample: Training, n_target: int) -> Array:
        """Number the specimens of all target rows. A row outside the sample is one of its own."""
        numbers = n_target + np.arange(n_target)
        if self.target:
            numbers[sample.target.origin] = self.target.numbers
        return numbers


def _labels_vary_within_groups(sample: Training) -> bool:
    """Whether knowing a source row's group removes less than half of the errors in guessing its label."""
    if (groups := sample.source_groups) is None:
        return False
    if (values := sample.values) is not None:
        means = np.bincount(groups, values) / np.bincount(groups).clip(min=1)
        return bool(2 * np.var(values - means[groups]) > values.var())
    counts = scipy.sparse.coo_array((np.ones(len(groups)), (groups, sample.y))).tocsr()
    return bool(2 * (len(groups) - counts.max(axis=1).sum()) > len(groups) - np.bincount(sample.y).max())


def _complete(rows: Rows) -> Array:
    """Not the fit's own fill, which hides other values in each of a specimen's rows."""
    X = to_numpy(rows.matrix)
    return X if rows.encoder is None else FillGaps(medians(X, len(rows.encoder.numeric)))(X)


def _factors(X: Array) -> Array:
    moments = column_moments(X)
    # A rare category, scaled by its deviation, would set its rows apart from all others.
    return np.where(np.isclose(moments.mean, moments.filled), 1.0, reciprocal(moments.spread))
