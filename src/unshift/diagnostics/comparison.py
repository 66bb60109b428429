"""Samples of the two domains, side by side in one space."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..core.backend import Array
from ..estimator.inputs import check_same_columns, column_names
from .samples import SAMPLE_ROWS, in_blocks, random_rows, rows_of_every_class, take_numbers
from .space import Space


@dataclass(frozen=True, eq=False)
class DomainSample:
    """Some rows of a domain: their positions, their values, and their place in the space."""

    rows: Array
    values: Array
    placed: Array


@dataclass(frozen=True, eq=False)
class Comparison:
    space: Space
    source: DomainSample
    target: DomainSample

    @classmethod
    def of(cls, X_source: Any, y: Array, X_target: Any, rng: np.random.Generator) -> Self:
        """`y` has the source's class indices, so that every class is in the sample."""
        check_same_columns(column_names(X_source), column_names(X_target), ("X_source", "X_target"))
        if X_source.shape[1] != X_target.shape[1]:
            raise ValueError(
                f"X_source has {X_source.shape[1]:,} columns and X_target has {X_target.shape[1]:,}. "
                "Both domains need the same columns."
            )
        source_rows, target_rows = (
            rows_of_every_class(y, SAMPLE_ROWS, rng),
            random_rows(X_target.shape[0], SAMPLE_ROWS, rng),
        )
        source = take_numbers(X_source, source_rows, "X_source")
        target = take_numbers(X_target, target_rows, "X_target")
        space = Space.of(source[random_rows(len(source_rows), SAMPLE_ROWS, rng)], target)
        return cls(
            space,
            DomainSample(source_rows, source, space.place(source)),
            DomainSample(target_rows, target, space.place(target)),
        )

    def place_target(self, X_target: Any, rows: Array) -> Array:
        if np.array_equal(rows, self.target.rows):
            return self.target.placed
        blocks = (take_numbers(X_target, block, "X_target") for block in in_blocks(X_target, rows))
        return np.concatenate([self.space.place(block) for block in blocks])
