"""Frames as AutoAdapter takes them: encoded, and with a rule for their gaps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from unshift.core.backend import Array, dense, to_numpy
from unshift.encoding import Encoded, Encoder
from unshift.encoding.encoder import is_frame
from unshift.encoding.missing import HideValues, medians, spaced_positions
from unshift.estimator.rows import Rows, as_rows, check_paired_columns, column_labels, paired_rows
from unshift.estimator.training import Training
from unshift.model.steps import FillGaps


def encoded_domains(*domains: Any) -> tuple[Rows, ...]:
    """Return the source and the target as rows, or the one matrix that holds both. Frames are encoded."""
    first, names = domains[0], ("X_source", "X_target") if len(domains) == 2 else ("X",)
    if not (is_frame(first) or isinstance(first, Encoded)):
        return paired_rows(*domains) if len(domains) == 2 else (as_rows(first, "X"),)
    frames = [X for X in domains if is_frame(X)]
    if len(frames) == 2:
        check_paired_columns(
            frames[0], frames[1], (len(column_labels(frames[0])), len(column_labels(frames[1])))
        )
    encoder = first.encoder if isinstance(first, Encoded) else Encoder.of(*frames, name=names[0])
    rows = tuple(encoded_rows(encoder, X, name) for X, name in zip(domains, names, strict=True))
    check_paired_columns(None, None, (rows[0].width, rows[-1].width))
    return rows


def encoded_rows(encoder: Encoder, X: Any, name: str) -> Rows:
    """Return a frame's rows, or those of a matrix that was encoded before. They may have gaps."""
    if not is_frame(X) and getattr(X, "shape", ())[1:] == (len(encoder.names),) > (encoder.width,):
        X = pd.DataFrame(dense(to_numpy(X)))  # an array that still has the columns that are not used
    rows = as_rows(
        encoder(X, name) if is_frame(X) else X.matrix if isinstance(X, Encoded) else to_numpy(X), name
    )
    columns = np.array(encoder.feature_names, object) if rows.width == encoder.width else None
    return replace(rows, columns=columns, repair=FillGaps(np.zeros(rows.width)), encoder=encoder)


@dataclass(frozen=True)
class Gaps:
    """How a fit treats gaps. The plain learner fills them as in the source, where they mean "unknown".

    Only a model that moves the target onto the source fills the target's with its own medians, which
    have moved with it. So a fill can neither bring a shift of its own nor dilute one.
    """

    in_source: tuple[FillGaps, ...]
    in_target: tuple[FillGaps, ...]
    hidden: tuple[str, ...]

    @classmethod
    def repairing(cls, training: Training) -> tuple["Gaps", Training]:
        """Return the rules, and the training data as a fit should see it."""
        encoder = training.source.encoder
        if encoder is None:
            return cls((), (), ()), training
        source, target = gap_samples(training.source, training.target or training.source)
        fills = medians(source, len(encoder.numeric))
        own = FillGaps(medians(target, len(encoder.numeric), otherwise=fills))
        hide = HideValues.to_match(source, target, encoder, fills)
        return cls((FillGaps(fills),), (own,), hide.names), replace(
            training,
            source=replace(training.source, repair=hide),
            target=training.target and replace(training.target, repair=own),
        )


def gap_samples(*domains: Rows) -> list[Array]:
    return [rows.with_gaps(spaced_positions(len(rows), rows.encoder)) for rows in domains]
