"""The training loop that FGLSF and MASF share. They differ in `_penalty`, one term of the loss."""

from abc import abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from unshift.core.backend import Array, is_sparse, single
from unshift.core.lbfgs import LBFGS, follow_gradient
from unshift.core.parallel import own_threads
from unshift.core.rows import column_means
from unshift.core.sparse_filtering import Penalty, SparseFiltering, column_norms
from unshift.estimator.adapter import Adapter
from unshift.estimator.parameters import Count
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.predictors import Model
from unshift.model.steps import ByDomain, Linear, SparseFilter, UnitRows


@dataclass(repr=False, eq=False, kw_only=True)
class FilterLearning(Adapter):
    n_components: Count = 100
    n_iter: Count = 4
    n_steps: Count = 20

    @abstractmethod
    def _penalty(self, current: Problem, number: int) -> Penalty:
        """Return the penalty for round `number`, given the features that the last round ended with."""

    def _start(self, problem: Problem) -> Array:
        return problem.gaussian(problem.X.shape[1], self.n_components)

    def _exact_gradient(self) -> bool:
        return True

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        return self._filtered(problem, rounds).classified()

    def _filtered(self, problem: Problem, rounds: Rounds) -> Problem:
        problem = _off_centre(problem.normalized())
        X, n_source = single(problem.X), problem.n_source
        objective = SparseFiltering(X, n_source, self._exact_gradient())
        current = problem.mapped(result=X)
        W = self._start(current)
        # A line search would refuse nearly every step along a direction that is not the gradient.
        minimize = LBFGS().minimize if self._exact_gradient() else follow_gradient
        # Sparse products run on our threads, which BLAS's would disturb. Dense ones are BLAS's own.
        with own_threads() if is_sparse(X) else nullcontext():
            for number in rounds(self.n_iter):
                loss = partial(objective, penalty=self._penalty(current, number))
                W, value = minimize(loss, W, self.n_steps)
                current = problem.mapped(result=objective.features(W))
                rounds.record(current.nearest_labels(), objective=value)
        linear = objective.linear(W)
        source, target = (SparseFilter(column_norms(rows)) for rows in (linear[:n_source], linear[n_source:]))
        return current.mapped(Linear(W), ByDomain((source,), (target,)), result=current.X)


def _off_centre(problem: Problem) -> Problem:
    """Move unit rows that surround the origin to one side: an absolute value cannot tell x from -x."""
    mean: Array = column_means(problem.X)
    surrounds = problem.X.min() < 0 and mean @ mean < 0.25
    return problem.mapped(UnitRows(height=1.0)) if surrounds else problem
