"""The model to stay with when there is nothing to adapt to."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core.backend import Array, group_counts, namespace
from ..core.discriminant import discriminant
from ..core.logistic import fit_logistic
from ..core.rows import reciprocal, squared_norms
from ..estimator.model import Model
from ..estimator.problem import Problem
from ..estimator.rules import NearestLabel, Softmax
from ..estimator.scaling import column_moments
from ..estimator.steps import Linear, Rescale, UnitRows
from .evidence import Scorer, agreement, cross_validated

_LOGISTIC_REG = 10.0

Fit = Callable[[Array, Array, int], Model]


@dataclass(frozen=True)
class SourceOnly:
    name: str
    model: Model
    held_out_scores: Array
    accuracy: float


def _logistic(rows: Array, y: Array, n_classes: int) -> Model:
    return Model((), Softmax((Linear(*fit_logistic(rows, y, n_classes, _LOGISTIC_REG)),)))


def _nearest(rows: Array, y: Array, n_classes: int) -> Model:
    return Model((), NearestLabel(rows, y, n_classes))


def _nearest_in_metric(rows: Array, y: Array, n_classes: int) -> Model:
    whiten = discriminant(rows, y, n_classes)[0]
    return Model((Linear(whiten), UnitRows()), NearestLabel(UnitRows()(rows @ whiten), y, n_classes))


def _gaussian(rows: Array, y: Array, n_classes: int) -> Model:
    whiten, means, _ = discriminant(rows, y, n_classes)
    centres = means @ whiten
    log_counts = namespace(y).log(group_counts(y, n_classes) + 1e-9)
    return Model((), Softmax((Linear(whiten @ centres.T, log_counts - squared_norms(centres) / 2),)))


def best_source_only(scaled: Problem, reduced: Problem) -> SourceOnly:
    """Return the most accurate of four plain classifiers, by cross-validation on the source."""
    standardised = scaled.mapped(Rescale(None, reciprocal(column_moments(scaled.source).variance ** 0.5)))
    options = [
        _tried("logistic regression", standardised, _logistic),
        _tried("linear discriminant analysis", reduced, _gaussian),
        _tried("the nearest row", scaled.normalized(), _nearest),
        _tried("the nearest row in a discriminant metric", reduced, _nearest_in_metric),
    ]
    accuracy, name, scores, problem, fit = max(options, key=lambda option: option[0])
    model = fit(problem.source, problem.y, problem.n_classes)
    return SourceOnly(name, Model(problem.steps + model.steps, model.rule), scores, accuracy)


def _tried(name: str, problem: Problem, fit: Fit) -> tuple[float, str, Array, Problem, Fit]:
    problem = problem.with_known_as_source()

    def scorer(rows: Array, y: Array) -> Scorer:
        model = fit(rows, y, problem.n_classes)
        return lambda queries: model.probabilities(queries, 1)

    scores = cross_validated(problem, scorer)
    return agreement(scores.argmax(axis=1), problem.y), name, scores, problem, fit
