"""The user's own classifier in the plain learner's place. Its probabilities are left as they are."""

import numpy as np

from unshift.auto.plain.examples import Examples
from unshift.core.backend import Array, is_sparse
from unshift.estimator.external import ExternalClassifier
from unshift.estimator.scaling import column_scaling
from unshift.model.predictors import Model
from unshift.model.steps import TARGET, Layout, Steps, apply_steps


def fit_own(classifier: object, examples: Examples, scale: str | None, seed: int) -> Model:
    steps: Steps = (
        Layout(is_sparse(examples.X), host=True),
        *filter(None, [column_scaling(examples.X, scale)]),
    )
    rows: Array = apply_steps(steps, examples.X, TARGET)
    return Model(steps, ExternalClassifier.fitted(classifier, rows, examples.y, examples.classes, seed))


def held_out_error(classifier: object, examples: Examples, scale: str | None, seed: int) -> float:
    wrong = []
    for held in examples.held_out:
        model = fit_own(classifier, examples.at(examples.without(held)), scale, seed)
        wrong.append(model.class_indices(examples.X[held], TARGET) != examples.y[held])
    return float(np.concatenate(wrong).mean())
