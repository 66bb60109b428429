"""Related rows, such as a patient's visits, which would vouch for each other.

One row of each specimen stands for it among the landmarks, so all that is counted or fitted there sees
unrelated rows. Only the source-only model learns from the others too, and it holds each group out whole.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from unshift.core.backend import Array, to_numpy
from unshift.core.rows import reciprocal
from unshift.core.specimens import (
    are_specimens,
    class_spread,
    in_order_of_rows,
    near_copies,
    one_of_each,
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
        factors = _factors(source)
        rows, others = sketch(source, factors), sketch(target, factors) if sample.has_target else None
        spread = class_spread(rows, sample.y)
        return cls(
            _specimens(rows, sample.source_groups, spread, others),
            # Each domain on its own scale, as its gains may differ.
            _specimens(sketch(target, _factors(target)), sample.target_groups, spread, rows)
            if sample.has_target
            else None,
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
        own = self.source.numbers if self.source else np.arange(len(sample.y))
        if sample.source_groups is None:
            return own if self.source else None
        groups = in_order_of_rows(sample.source_groups)
        _, cells, counts = np.unique(
            groups * len(sample.classes) + sample.y, return_inverse=True, return_counts=True
        )
        # Without a group that is half of a class, too little is left to learn that class from.
        is_needed = 2 * counts[cells] >= np.bincount(sample.y)[sample.y]
        if is_needed.all() and not self.source:
            return None
        return in_order_of_rows(np.where(is_needed, len(groups) + own, groups))

    def noted(self, fit: Fit, sample: Training, n_target: int) -> Fit:
        """Return the fit with what was taken as related in its choices, and the target's specimens."""
        domains = {
            "source": (self.source, sample.source_groups),
            "target": (self.target, sample.target_groups),
        }
        choices = [_choice(name, *own) for name, own in domains.items()]
        attributes: dict[str, Any] = {}
        if self.target:
            attributes["target_specimens_"] = self.of_whole_target(sample, n_target)
        return replace(
            fit, choices=(*fit.choices, *filter(None, choices)), attributes=fit.attributes | attributes
        )

    def of_whole_target(self, sample: Training, n_target: int) -> Array:
        """Number the specimens of all target rows. A row outside the sample is one of its own."""
        numbers = n_target + np.arange(n_target)
        if self.target:
            numbers[sample.target.origin] = self.target.numbers
        return numbers


def _specimens(rows: Array, groups: Array | None, spread: float, others: Array | None) -> Specimens | None:
    if groups is not None and are_specimens(rows, groups):
        return Specimens(in_order_of_rows(groups), are_found=False)
    if groups is not None and len(np.unique(groups)) == len(groups):  # the user says that none is related
        return None
    numbers = near_copies(rows, spread, others)
    return None if numbers is None else Specimens(in_order_of_rows(numbers), are_found=True)


def _choice(domain: str, specimens: Specimens | None, groups: Array | None) -> dict[str, str] | None:
    if specimens is None:
        if groups is None or domain == "target" or not 1 < (count := len(np.unique(groups))) < len(groups):
            return None
        reason = "a group's rows are held out together, but are too many or too varied to count as one"
        return choice("related rows", f"the source has {count:,} groups", reason)
    reason = "a group's rows are alike, so they count as one"
    if specimens.are_found:
        reason = "they come in sets of near-copies, and each set counts as one"
        if groups is None:
            argument = "groups" if domain == "source" else "target_groups"
            reason += f". If you know which belong together, pass --group, or {argument} in Python"
    found = f"{len(specimens.numbers):,} {domain} rows are taken as {specimens.count:,} specimens"
    return choice("related rows", found, reason)


def _complete(rows: Rows) -> Array:
    """Not the fit's own fill, which hides other values in each of a specimen's rows."""
    X = to_numpy(rows.matrix)
    return X if rows.encoder is None else FillGaps(medians(X, len(rows.encoder.numeric)))(X)


def _factors(X: Array) -> Array:
    moments = column_moments(X)
    # A rare category, scaled by its deviation, would set its rows apart from all others.
    return np.where(np.isclose(moments.mean, moments.filled), 1.0, reciprocal(moments.spread))
