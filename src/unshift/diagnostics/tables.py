"""Frames with categories, gaps or text, as numbers that the checks can compare."""

from dataclasses import replace
from typing import Any

from ..auto.tables import gap_samples
from ..core.backend import Array, double
from ..encoding.gaps import HideValues, medians
from ..estimator.inputs import Rows
from .comparison import DomainSample


def comparable(source: Rows, target: Rows) -> tuple[Rows, Rows]:
    """Give each domain the other's gaps too, and its own medians, so that no fill looks like a shift."""
    encoder, (before, after) = source.encoder, gap_samples(source, target)
    fills = medians(before, len(encoder.numeric))
    own = medians(after, len(encoder.numeric), otherwise=fills)
    return (
        replace(source, repair=HideValues.to_match(before, after, encoder, fills)),
        replace(target, repair=HideValues.to_match(after, before, encoder, own)),
    )


def with_gaps(X: Any, sample: DomainSample) -> Array:
    """Return the sampled rows' values as they were given."""
    return double(X.with_gaps(sample.rows)) if isinstance(X, Rows) else sample.values
