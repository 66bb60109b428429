"""The linear member, which goes on sensibly where the target leaves the source's range."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from unshift.auto.plain.examples import Examples
from unshift.auto.plain.member import Member, calibrating_power, likelihoods
from unshift.core.backend import Array, double, group_counts, is_sparse
from unshift.core.discriminant import discriminant
from unshift.core.parallel import only_numpy_threads
from unshift.core.principal import principal_axes
from unshift.core.rows import softmax, squared_norms
from unshift.model.rules import Softmax, temper
from unshift.model.steps import Linear

# scikit-learn's C. The usual value stands unless held-out rows favour another beyond chance.
_USUAL_C, _OTHER_CS = 0.1, ((1.0, 10.0), (0.01,))
# One fold of this size can tell two penalties apart, which saves fitting the others.
_ROWS_TO_CHOOSE_C = 300
# A linear model gains little from more rows, or from more steps of L-BFGS.
_MOST_ROWS = 200_000
_TRIAL_STEPS, _FINAL_STEPS = 40, 100
# With more classes each step of logistic regression is slow, and the discriminant needs no steps.
_LOGISTIC_UP_TO = 100
_ABSENT = -1e3


def fit_linear(examples: Examples) -> tuple[Member, Array]:
    """Return the member, and its probabilities of the checked rows when it has trained on them."""
    X = examples.X
    if not is_sparse(X) and X.shape[1] > 2 * X.shape[0]:
        # The weights lie in the span of the rows, so the same fit can be had on far fewer columns.
        span = principal_axes(X, centre=False)
        return _fit(replace(examples, X=span.coordinates()), span.lift)
    return _fit(examples, lambda weights: weights)


def _fit(examples: Examples, lift: Callable[[Array], Array]) -> tuple[Member, Array]:
    X, checked = examples.X, examples.checked
    trials = [(examples.at(examples.without(held, _MOST_ROWS)), held) for held in examples.held_out]
    everything = examples.at(examples.without(checked[:0], _MOST_ROWS))
    if examples.n_classes > _LOGISTIC_UP_TO and not is_sparse(X):
        name, scores = "linear discriminant analysis", _discriminant(everything)
        held_out = [softmax(_discriminant(kept)(X[held])) for kept, held in trials]
    else:
        enough = 1 if len(trials[0][1]) >= _ROWS_TO_CHOOSE_C else len(trials)
        C, held_out = _choose_strength(examples, trials[:enough])
        held_out += [softmax(_logistic(kept, C, _TRIAL_STEPS)(X[held])) for kept, held in trials[enough:]]
        name, scores = "logistic regression", _logistic(everything, C, _FINAL_STEPS)
    rule = Softmax((Linear(lift(double(scores.matrix)), scores.offset),))
    member = Member.calibrated(name, rule, np.concatenate(held_out), examples.y[checked])
    return member, softmax(scores(X[checked]))


def _choose_strength(examples: Examples, trials: list[tuple[Examples, Array]]) -> tuple[float, list[Array]]:
    y = np.concatenate([examples.y[held] for _, held in trials])

    def tried(C: float) -> tuple[list[Array], Array]:
        probabilities = [softmax(_logistic(kept, C, _TRIAL_STEPS)(examples.X[held])) for kept, held in trials]
        # Calibrated first, or the weakest penalty would win by its confidence alone.
        joined = double(np.concatenate(probabilities))
        return probabilities, -np.log(likelihoods(temper(joined, calibrating_power(joined, y)), y))

    best, (probabilities, losses) = _USUAL_C, tried(_USUAL_C)
    for direction in _OTHER_CS:
        for C in direction:
            others, other_losses = tried(C)
            gains = losses - other_losses
            if gains.mean() <= 2 * gains.std() / len(y) ** 0.5:
                break
            best, probabilities, losses = C, others, other_losses
        if best != _USUAL_C:
            break
    return best, probabilities


def _logistic(examples: Examples, C: float, n_steps: int) -> Linear:
    present = np.unique(examples.y)
    weights, offsets = (
        np.zeros((examples.X.shape[1], examples.n_classes)),
        np.full(examples.n_classes, _ABSENT),
    )
    offsets[present] = 0.0
    if len(present) > 1:
        with only_numpy_threads(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = LogisticRegression(C=C, max_iter=n_steps).fit(examples.X, examples.y, examples.weights)
        # With two classes there is one set of weights, the second class's.
        scored = present[-len(model.coef_) :]
        weights[:, scored], offsets[scored] = model.coef_.T, model.intercept_
    return Linear(weights, offsets)


def _discriminant(examples: Examples) -> Linear:
    whiten, means, _ = discriminant(examples.X, examples.y, examples.n_classes)
    centres, counts = means @ whiten, group_counts(examples.y, examples.n_classes)
    offsets = np.where(counts > 0, np.log(counts.clip(min=1)) - squared_norms(centres) / 2, _ABSENT)
    return Linear(whiten @ centres.T, offsets)
