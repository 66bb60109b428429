"""Setting a model's target labels against the second opinions, and against any true labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.backend import Array
from ..core.kernels import evenly_spaced
from ..estimator.labels import as_objects, class_positions
from .accuracy import Estimate
from .measured import Measured
from .opinions import Opinions, Panel
from .samples import SAMPLE_ROWS, Sampler, at_hand
from .subject import Answers, Subject
from .verdict import Standing

# Without true labels, a smaller lead of the plain model is within the estimate's error.
_CLEAR_LEAD = 0.05
# The estimated class shares count as much as this many true labels.
_PRIOR_LABELS = 10


@dataclass(frozen=True)
class Assessment:
    """`answers` are for all the checked rows, and the next five fields for `rows`.

    Those are a sample of the checked rows whose label the fit was not given, `n_open` in the whole target.
    `plain_score` says, for some rows with a true label, whether the plain model and the model are right.
    """

    answers: Answers
    rows: Array
    labels: Array
    confidence: Array
    plain_labels: Array
    opinions: Opinions
    estimate: Estimate
    plain_accuracy: float
    n_open: int
    measured: Measured | None
    plain_score: tuple[Array, Array]

    @classmethod
    def of(
        cls,
        subject: Subject,
        X_target: Any,
        sampler: Sampler,
        checked: Array,
        classes: Array,
        truth: Array,
        ids: tuple[Array, Array],
    ) -> Self:
        """`truth` has a label or None for every target row. `ids` are the source's and target's domains."""
        answers = subject.answers(X_target, checked, classes, ids[1])
        # With every label given, nothing else is left to judge.
        is_given = answers.is_given & ~answers.is_given.all()
        open_rows, given = (_some(np.flatnonzero(kind)) for kind in (~is_given, is_given))
        given = given[answers.labels[given] < sampler.n_classes]
        rows, labels = checked[open_rows], answers.labels[open_rows]
        judged = checked[np.concatenate([open_rows, given])]
        known = np.concatenate([np.full(len(rows), -1), answers.labels[given]])
        training = sampler.training(judged, known, None if ids[1] is None else ids[1][judged], ids[0])
        panel = Panel(training, sampler.seed)
        opinions = panel.opinions.at(np.arange(len(rows)))
        plain_labels = labels if subject.is_plain else opinions.plain.argmax(axis=1)
        estimate = Estimate.of(opinions, labels, len(sampler.y))
        # Each trial fit had half the labels and differs from the final one, so its score counts by half.
        n_right, n_scored = subject.cross_validation(len(truth), answers.confidence)
        estimate = estimate.given(n_right / 2, n_scored / 2)
        plain_accuracy = (
            estimate.accuracy if subject.is_plain else float(opinions.support(plain_labels).mean())
        )

        measured, plain_score = None, (np.zeros(0, bool),) * 2
        if len(labelled := np.flatnonzero(~pd.isna(truth))):
            labelled = sampler.target_rows(None, labelled)
            own = (
                answers
                if np.array_equal(labelled, checked)
                else subject.answers(X_target, labelled, classes, ids[1])
            )
            scored = np.flatnonzero(~own.is_given)
            confidence = own.confidence[scored] if hasattr(subject.last, "predict_proba") else None
            measured = Measured.of(truth[labelled[scored]], classes[own.labels[scored]], confidence, classes)
            scored = scored if subject.is_plain else _some(scored)
            actual, found = class_positions(truth[labelled[scored]], classes), own.labels[scored]
            if len(scored):
                plain = (
                    found
                    if subject.is_plain
                    else panel.plain_labels(at_hand(sampler.target, labelled[scored]))
                )
                plain_score = plain == actual, found == actual
        n_open = max(len(truth) - int(is_given.sum()), measured.rows if measured else 1)
        confidence = answers.confidence[open_rows]
        return cls(
            answers,
            rows,
            labels,
            confidence,
            plain_labels,
            opinions,
            estimate,
            plain_accuracy,
            n_open,
            measured,
            plain_score,
        )

    @property
    def plain_measured_accuracy(self) -> float | None:
        """The model's measured accuracy, plus the plain model's lead on the rows where both were scored."""
        plain, own = self.plain_score
        if self.measured is None:
            return None
        return float(np.clip(self.measured.accuracy + plain.mean() - own.mean(), 0, 1))

    def standing(self, classes: Array) -> Standing:
        opinions, measured = self.opinions, self.measured
        shares = (opinions.consensus * (1 - opinions.newness[:, None])).mean(axis=0)
        accuracy, lead = self.estimate, self.plain_accuracy - self.estimate.accuracy
        is_clear = lead > _CLEAR_LEAD
        if measured:
            accuracy = accuracy.given(measured.accuracy * measured.rows, measured.rows, self.n_open)
            seen = np.array([measured.shares.get(name, 0.0) for name in as_objects(classes)[: len(shares)]])
            prior = _PRIOR_LABELS * (1 - measured.rows / self.n_open)
            shares = (measured.rows * seen + prior * shares) / (measured.rows + prior)
            plain, own = self.plain_score
            lead = float(plain.mean() - own.mean())
            # McNemar's test, at two standard errors.
            is_clear = lead >= 0.01 and lead * len(own) > 2 * np.sum(plain != own) ** 0.5
        largest, n_measured = int(shares.argmax()), measured.rows if measured else 0
        return Standing(
            accuracy, len(shares), classes[largest], float(shares[largest]), lead * is_clear, n_measured
        )


def _some(rows: Array) -> Array:
    return rows[evenly_spaced(len(rows), SAMPLE_ROWS)] if len(rows) else rows
