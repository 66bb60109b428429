"""What a model's predictions for block after block of a file add up to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unshift.diagnostics.drift import Drift
from unshift.diagnostics.measured import Measured
from unshift.diagnostics.quantity_audit import MeasuredErrors
from unshift.estimator.predictions import Predictions


@dataclass
class Predicted:
    """What `predict_file` did. Classes have `counts` and `confidence`, a quantity `mean` and `span`."""

    rows: int = 0
    counts: Counter[Any] = field(default_factory=Counter)
    confidence: float = 0.0  # the mean
    measured: Measured | MeasuredErrors | None = None  # on the rows that came with their label
    notes: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    drift: Drift | None = None  # None for a model saved from Python, which holds no summary of its target
    mean: float = 0.0
    span: tuple[float, float] | None = None

    def add(self, found: Predictions) -> None:
        if not len(values := found.values):
            return
        self.rows += len(values)
        if found.classes is not None:
            self.counts.update(values.tolist())
            self.confidence += float((found.confidence - self.confidence).sum()) / self.rows
            return
        self.mean += float((values - self.mean).sum()) / self.rows
        ends = np.append(values, self.span or [])
        self.span = float(ends.min()), float(ends.max())
        if not found.is_guaranteed:
            self.notes.append(
                "low and high are meant to hold 90% of the true values, but rest on the errors of source "
                "rows: a shift voids the guarantee. Some 30 labels from unshift sample, given to adapt "
                "--target-labels, restore it."
            )


def check_no_probabilities(wanted: bool) -> None:
    if wanted:
        raise ValueError("--probabilities is for classes. A quantity has the columns low and high instead.")
