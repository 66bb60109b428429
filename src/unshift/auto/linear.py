"""The source-only model's linear member, which goes on sensibly outside the source's range."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from unshift.auto.examples import Examples
from unshift.core.backend import Array, double, group_counts, is_sparse, one_hot
from unshift.core.discriminant import discriminant
from unshift.core.parallel import only_numpy_threads
from unshift.core.principal import principal_axes
from unshift.core.ridge import fit_ridge
from unshift.core.rows import softmax, squared_norms
from unshift.core.sampling import evenly_spaced, other_rows
from unshift.model.rules import Softmax, temper
from unshift.model.steps import Linear, Step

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


def fit_linear(examples: Examples) -> tuple[str, Step, Array, int]:
    """Return its name, its rule, its outputs for held-out rows, and its errors on them once trained on."""
    X, checked = examples.X, examples.checked
    if examples.values is not None:
        rows = np.union1d(other_rows(len(examples.y), checked, _MOST_ROWS), checked)
        some, places = examples.at(rows), [np.searchsorted(rows, held) for held in examples.held_out]
        slopes, intercept, predictions = fit_ridge(some.X, some.labels, some.weights, places)
        return "ridge regression", Linear(slopes, intercept), predictions[:, None], 0

    # The weights lie in the span of the rows, so the same fit can be had on far fewer columns.
    span = principal_axes(X, centre=False) if not is_sparse(X) and X.shape[1] > 2 * X.shape[0] else None
    if span:
        examples = replace(examples, X=(X := span.coordinates()))
    trials = [(examples.without(held, _MOST_ROWS), held) for held in examples.held_out]
    everything = examples.without(checked[:0], _MOST_ROWS)
    if examples.n_classes > _LOGISTIC_UP_TO and not is_sparse(X):
        name, scores = "linear discriminant analysis", _discriminant(everything)
        held_out = [softmax(_discriminant(kept)(X[held])) for kept, held in trials]
    else:
        enough = 1 if examples.counted(trials[0][1]).sum() >= _ROWS_TO_CHOOSE_C else len(trials)
        C, held_out = _choose_strength(examples, trials[:enough])
        held_out += [softmax(_logistic(kept, C, _TRIAL_STEPS)(X[held])) for kept, held in trials[enough:]]
        name, scores = "logistic regression", _logistic(everything, C, _FINAL_STEPS)
    weights = span.lift(double(scores.matrix)) if span else double(scores.matrix)
    errors = int(
        np.sum((scores(X[checked]).argmax(axis=1) != examples.y[checked])[examples.counted(checked)])
    )
    return name, Softmax((Linear(weights, scores.offset),)), np.concatenate(held_out), errors


def _choose_strength(examples: Examples, trials: list[tuple[Examples, Array]]) -> tuple[float, list[Array]]:
    y = np.concatenate([examples.y[held] for _, held in trials])

    n_specimens = sum(int(examples.counted(held).sum()) for _, held in trials)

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
            if gains.mean() <= 2 * gains.std() / n_specimens**0.5:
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


def calibrating_power(probabilities: Array, y: Array) -> float:
    """Temperature scaling. As in Platt's method the labels are softened, so that no error is no certainty."""
    n_classes, softening = probabilities.shape[1], 1 / (len(y) + 2)
    rows = evenly_spaced(len(y), max(20_000 // n_classes, 500))
    wanted, sample = (
        (1 - softening) * one_hot(y[rows], n_classes, float) + softening / n_classes,
        double(probabilities[rows]),
    )

    def loss(log_power: float) -> float:
        return -float((wanted * np.log(temper(sample, np.exp(log_power)))).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-1.5, 1.5), options={"xatol": 0.02}).x))


def likelihoods(probabilities: Array, y: Array) -> Array:
    # The floor keeps one mislabelled row from deciding a choice.
    return probabilities[np.arange(len(y)), y] + 1e-3
