"""Samples of the two domains, side by side in one space."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unshift.auto.tables import gap_samples
from unshift.core.backend import Array, double
from unshift.core.sampling import evenly_spaced
from unshift.diagnostics.comparison_space import ComparisonSpace
from unshift.diagnostics.samples import SAMPLE_ROWS, Sampler, at_hand, in_blocks
from unshift.encoding.missing import HideValues, medians
from unshift.estimator.rows import Rows


@dataclass(frozen=True, eq=False)
class DomainSample:
    """Some rows of a domain: their positions, their values with any gaps, and their place in the space."""

    rows: Array
    values: Array
    placed: Array


@dataclass(frozen=True, eq=False)
class Comparison:
    space: ComparisonSpace
    source: DomainSample
    target: DomainSample
    all_target: Rows

    @classmethod
    def of(cls, sampler: Sampler) -> Self:
        positions = sampler.source_rows(SAMPLE_ROWS), sampler.target_rows(SAMPLE_ROWS)
        domains = _comparable(at_hand(sampler.source, positions[0]), at_hand(sampler.target, positions[1]))
        source, target = (double(rows.at(slice(None))) for rows in domains)
        space = ComparisonSpace.of(source[evenly_spaced(source.shape[0], SAMPLE_ROWS)], target)
        return cls(
            space,
            DomainSample(positions[0], double(domains[0].matrix), space.place(source)),
            DomainSample(positions[1], double(domains[1].matrix), space.place(target)),
            replace(sampler.target, repair=domains[1].repair),
        )

    def place_target(self, rows: Array) -> Array:
        if np.array_equal(rows, self.target.rows):
            return self.target.placed
        # Ascending positions read each chunk of a Dask array once.
        blocks = (
            at_hand(self.all_target, block) for block in in_blocks(self.all_target.matrix, np.sort(rows))
        )
        placed = np.concatenate([self.space.place(double(block.at(slice(None)))) for block in blocks])
        return placed[np.argsort(np.argsort(rows))]


def _comparable(source: Rows, target: Rows) -> tuple[Rows, Rows]:
    """Give each domain the other's gaps too, and its own medians, so that no fill looks like a shift."""
    if (encoder := source.encoder) is None:
        return source, target
    before, after = gap_samples(source, target)
    fills = medians(before, len(encoder.numeric))
    own = medians(after, len(encoder.numeric), otherwise=fills)
    return (
        replace(source, repair=HideValues.to_match(before, after, encoder, fills)),
        replace(target, repair=HideValues.to_match(after, before, encoder, own)),
    )
