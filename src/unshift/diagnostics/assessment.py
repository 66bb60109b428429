"""Setting a model's target labels against the reference models."""

from typing import Any

import numpy as np

from unshift.core.backend import Array
from unshift.diagnostics.accuracy import Estimate
from unshift.diagnostics.inspected_model import Answers, InspectedModel
from unshift.diagnostics.reference_models import ReferenceModels
from unshift.diagnostics.samples import Sampler, some_of
from unshift.diagnostics.verdict import Standing

# A smaller lead of the source-only model is within the estimate's error.
_CLEAR_LEAD = 0.05


class Assessment:
    """`answers` are for the `checked` rows. `labels`, `confidence` and `reference` are for `rows`.

    Those are a sample of the checked rows whose label the fit was not given. `ids` are the domains of the
    source's and the target's rows.
    """

    def __init__(
        self,
        inspected: InspectedModel,
        X_target: Any,
        sampler: Sampler,
        checked: Array,
        classes: Array,
        ids: tuple[Array, Array | None],
    ) -> None:
        self.inspected, self.sampler, self.checked, self.classes = inspected, sampler, checked, classes
        self._X_target, self._target_ids = X_target, ids[1]
        self.answers = answers = inspected.answers(X_target, checked, classes, ids[1])
        # With every label given, nothing else is left to judge.
        is_given = answers.is_given & ~answers.is_given.all()
        is_taught = is_given & (answers.labels < sampler.n_classes)
        judged, taught = some_of(np.flatnonzero(~is_given)), some_of(np.flatnonzero(is_taught))
        self.rows, self.labels, self.confidence = (
            checked[judged],
            answers.labels[judged],
            answers.confidence[judged],
        )
        self.n_not_given = len(sampler.target) - int(is_given.sum())

        rows, known = (
            np.append(self.rows, checked[taught]),
            np.append(np.full(len(judged), -1), answers.labels[taught]),
        )
        self.reference_models = ReferenceModels(
            sampler.training(rows, known, None if ids[1] is None else ids[1][rows], ids[0]), sampler.seed
        )
        self.reference = self.reference_models.predictions.at(np.arange(len(judged)))
        self.estimate = Estimate.of(self.reference, self.labels, len(sampler.y))
        n_right, n_scored = inspected.cross_validation(X_target, answers.confidence)
        # Each trial fit had half the labels and differs from the final one, so its score counts by half.
        self.estimate = self.estimate.given(n_right / 2, n_scored / 2)

    def answers_for(self, rows: Array) -> Answers:
        if np.array_equal(rows, self.checked):
            return self.answers
        return self.inspected.answers(self._X_target, rows, self.classes, self._target_ids)

    @property
    def plain_labels(self) -> Array:
        return self.labels if self.inspected.is_plain else self.reference.plain.argmax(axis=1)

    @property
    def plain_accuracy(self) -> float:
        return (
            self.estimate.accuracy if self.inspected.is_plain else self.reference.accuracy(self.plain_labels)
        )

    def standing(self) -> Standing:
        """Return what is known without any true label that the fit was not given."""
        reference, lead = self.reference, self.plain_accuracy - self.estimate.accuracy
        classes = self.classes[: self.sampler.n_classes]
        given = np.bincount(self.answers.labels[self.answers.is_given], minlength=len(self.classes))[
            : len(classes)
        ]
        expected = (reference.consensus * (1 - reference.newness[:, None])).mean(axis=0).clip(0, 1)
        shares = (given + expected * np.sum(~self.answers.is_given)) / len(self.checked)
        return Standing(self.estimate, classes, shares, lead * (lead > _CLEAR_LEAD))
