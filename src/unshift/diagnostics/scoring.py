"""Scoring a model and the source-only model against the true labels that the fit never saw."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from unshift.core.backend import Array
from unshift.diagnostics.assessment import Assessment
from unshift.diagnostics.intervals import sampling_doubts
from unshift.diagnostics.measured import Measured
from unshift.diagnostics.samples import at_hand, some_of
from unshift.diagnostics.verdict import Standing
from unshift.estimator.labels import as_objects, class_positions

# The estimated class shares count as much as this many true labels.
_PRIOR_LABELS = 10


@dataclass(frozen=True)
class Score:
    """`plain_lead` is in accuracy. `doubts` say if the labelled rows are not like a random sample."""

    measured: Measured
    plain_lead: float
    is_lead_clear: bool
    doubts: tuple[str, ...]

    @classmethod
    def of(cls, found: Assessment, truth: Array) -> Self | None:
        """`truth` has a label or None for every target row. Return None if none is left to score."""
        if not len(labelled := np.flatnonzero(~pd.isna(truth))):
            return None
        rows, inspected = found.sampler.target_rows(None, labelled), found.inspected
        answers = found.answers_for(rows)
        is_scored, classes = ~answers.is_given, found.classes
        rows, labels, confidence = rows[is_scored], answers.labels[is_scored], answers.confidence[is_scored]
        has_probabilities = hasattr(inspected.last, "predict_proba")
        measured = Measured.of(
            truth[rows], classes[labels], confidence if has_probabilities else None, classes
        )
        if measured is None:
            return None
        some = some_of(np.arange(len(rows)))
        actual, own = class_positions(truth[rows[some]], classes), labels[some]
        plain = (
            own
            if inspected.is_plain
            else found.reference_models.plain_labels(at_hand(found.sampler.target, rows[some]))
        )
        wins = (plain == actual).astype(int) - (own == actual)
        # McNemar's test, at two standard errors.
        is_clear = wins.mean() >= 0.01 and wins.sum() > 2 * np.count_nonzero(wins) ** 0.5
        return cls(
            measured, float(wins.mean()), bool(is_clear), sampling_doubts(confidence, found.confidence)
        )

    @property
    def plain_accuracy(self) -> float:
        return float(np.clip(self.measured.accuracy + self.plain_lead, 0, 1))

    def updated(self, standing: Standing, n_rows: int) -> Standing:
        """Weigh these labels, which are of some of `n_rows` rows, with what was known without them."""
        measured, n_rows = self.measured, max(n_rows, self.measured.rows)
        accuracy = standing.accuracy.given(measured.accuracy * measured.rows, measured.rows, n_rows)
        # Rows that were picked, perhaps for being easy, can lower the verdict but not raise it.
        if self.doubts and accuracy.low > standing.accuracy.low:
            return standing
        seen = np.array([measured.shares.get(name, 0.0) for name in as_objects(standing.classes)])
        prior = _PRIOR_LABELS * (1 - measured.rows / n_rows)
        shares = (measured.rows * seen + prior * standing.shares) / (measured.rows + prior)
        lead = self.plain_lead * self.is_lead_clear
        return replace(standing, accuracy=accuracy, shares=shares, plain_lead=lead, measured=measured)
