"""Joint Distribution Optimal Transport (Courty et al., 2017)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from unshift.core.backend import Array, double, like, one_hot, stack_rows, to_numpy
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Count, Weight
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods._transport import exact_plan, relative_costs

# Rounds end when they lower the objective by less than this share.
_TOLERANCE = 0.01


@dataclass(repr=False, eq=False, kw_only=True)
class JDOT(Aligner):
    """Transport the source's labels onto the target, at a cost that also counts the learner's errors.

    Minimises `sum_ij plan_ij (d(x_i, x_j) + label_weight L(y_i, f(x_j)))`, over the plan and the learner f
    in turns. d is the squared distance over its mean. L is the cross-entropy or, under `AdaptedRegressor`,
    the squared error over twice the labels' variance. The first plan goes by d alone. The target is taken
    to have the source's distribution of labels.

    Parameters
    ----------
    label_weight : float, default=1.0
    n_iter : int, default=10
        The most rounds.
    classifier : scikit-learn classifier or None, default=None
        f, which is fitted on the target's rows. None is logistic regression.

    References
    ----------
    N. Courty, R. Flamary, A. Habrard and A. Rakotomamonjy, "Joint Distribution Optimal Transportation for
    Domain Adaptation", NIPS 30, 2017.

    Examples
    --------
    >>> from unshift import JDOT, datasets
    >>> task = datasets.load_demo()
    >>> model = JDOT().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.9
    True
    """

    label_weight: Weight = 1.0
    n_iter: Count = 10
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 2000
    _ends_linearly: ClassVar[bool] = True

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        assert problem.learner is not None
        costs = distances = relative_costs(problem)
        objective = np.inf
        for number in rounds(self.n_iter):
            plan = exact_plan(costs)
            previous, objective = objective, float(plan.multiply(costs).sum())
            rounds.record(None, objective=objective)
            labelled = _with_transported_labels(problem, plan)
            if number == self.n_iter or (number > 2 and objective > (1 - _TOLERANCE) * previous):
                break
            answers = to_numpy(problem.learner(labelled).rule(double(problem.target)))
            costs = distances + self.label_weight * _losses(problem, answers)
        return labelled


def _with_transported_labels(problem: Problem, plan: Array) -> Problem:
    """Return the problem whose source is the target: a weighted copy of a row for each class that it gets."""
    received, values = problem.n_target * plan.T, problem.values
    shares = received @ one_hot(to_numpy(problem.y), problem.n_classes, float)
    rows, y = np.nonzero(shares > 1e-9)
    X = problem.X
    return replace(
        problem,
        X=stack_rows([problem.target[like(rows, X)], problem.target]),
        y=like(y, X),
        weights=like(shares[rows, y], X),
        values=None if values is None else received @ values,
        source_ids=np.full(len(rows), -1),
        repeats=like(np.zeros(len(rows) + problem.n_target, bool), X),
    )


def _losses(problem: Problem, answers: Array) -> Array:
    """Return the loss of each source label against the learner's answer for each target row."""
    if problem.values is None:
        return -np.log(answers.T + 1e-6)[to_numpy(problem.y)]
    return (problem.values[:, None] - answers.T) ** 2 / (2 * problem.values.var() or 1.0)
