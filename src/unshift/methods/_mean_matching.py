"""The loop that TCA, JDA, BDA and CDDA share. They differ in `_discrepancy`, a matrix over class means."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from unshift.core import mmd
from unshift.core.backend import Array, double, full, namespace, single
from unshift.core.kernels import nystrom_map
from unshift.core.mmd import matching_directions
from unshift.core.parallel import own_threads, product
from unshift.core.principal import Principal, principal_axes, with_mean_axis
from unshift.core.rows import class_means, unit_rows
from unshift.core.shares import MeanGap, split_mean_gap
from unshift.estimator.adapter import Adapter
from unshift.estimator.parameters import Count, Positive
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.predictors import Model
from unshift.model.rules import Rule
from unshift.model.steps import Linear, Steps, UnitRows

# More axes estimate the class priors from more evidence, at a cost that grows with their cube.
_AXES_FOR_SHARES = 256


@dataclass(repr=False, eq=False, kw_only=True)
class MeanMatching(Adapter):
    n_components: Count = 100
    reg: Positive = 0.1
    kernel: Literal["linear", "rbf"] | None = None
    gamma: Positive = 1.0
    n_anchors: Count | None = 2000
    n_axes: Count | Literal["auto"] | None = "auto"
    normalize: bool = True

    def _space(self, problem: Problem) -> "Subspace":
        problem = problem.normalized(self.normalize)
        if self.kernel == "rbf":
            problem, step = problem.kernel_rows(self.gamma, self.n_anchors)
            if step.anchors.shape[0] == problem.X.shape[0]:
                return Subspace(problem, with_mean_axis(principal_axes(problem.X, self.n_axes)))
            # The linear kernel of these features is close to the Gaussian kernel of the rows.
            problem = problem.mapped(Linear(nystrom_map(step.anchors, self.gamma)))
        if self.kernel is None:
            return Subspace(problem, with_mean_axis(principal_axes(problem.X, self.n_axes)))
        return Subspace(problem, _linear_kernel_axes(problem.X, self.n_axes))


def _linear_kernel_axes(X: Array, n_axes: int | Literal["auto"] | None) -> Principal:
    """With X = U s V', the kernel XX' has the geometry of the rows X V s, which are no wider than X."""
    singular = principal_axes(X, n_axes, centre=False)
    lengths = singular.values**0.5
    inner = with_mean_axis(principal_axes(singular.coordinates() * lengths))

    def lift(coefficients: Array) -> Array:
        return singular.lift(lengths[:, None] * inner.lift(coefficients))

    return Principal(inner.values, inner.mean, lift, inner.coordinates, inner.mean_coordinates)


class Subspace:
    """Both domains on their principal axes, where the scatter is diagonal. Decomposed once for all rounds."""

    def __init__(self, problem: Problem, principal: Principal) -> None:
        self.problem, self.principal = problem, principal
        self.rows = principal.coordinates()
        self._source = self._means(self.rows[: problem.n_source], problem.y)

    def _means(self, rows: Array, labels: Array) -> tuple[Array, Array]:
        means, counts = class_means(rows, labels, self.problem.n_classes)
        return (double(means) + self.principal.mean_coordinates) * (counts > 0)[:, None], counts

    def class_means(self, target_labels: Array) -> tuple[Array, Array]:
        """Return the 2C class means, source first, and their counts."""
        xp = namespace(self.rows)
        target = self._means(self.rows[self.problem.n_source :], target_labels)
        return xp.concat([self._source[0], target[0]]), xp.concat([self._source[1], target[1]])

    def directions(
        self, labels: Array | None, discrepancy: Callable[[Array], Array], reg: float, count: int
    ) -> Array:
        """Return the projection that keeps the scatter and removes the discrepancy, given target labels."""
        means, counts = self.class_means(
            full(self.problem.n_target, 0, self.problem.y) if labels is None else labels
        )
        Q = mmd.with_unit_norm(discrepancy(counts), counts)
        return matching_directions(self.principal.values, means, Q, reg, count)

    @cached_property
    def mean_gap(self) -> MeanGap:
        leading = self.problem.mapped(result=self.rows[:, :_AXES_FOR_SHARES])
        return split_mean_gap(leading.source, leading.y, leading.n_classes, leading.target)

    def project(self, directions: Array) -> Array:
        Z = product(self.rows, single(directions))
        Z += single(self.principal.mean_coordinates @ directions)
        return Z

    def steps(self, directions: Array) -> Steps:
        """Return all the steps from the input to the projection."""
        *earlier, last = self.problem.steps
        projection = self.principal.lift(directions)
        # Nystrom's map is square and large. Folded into the projection, it costs nothing on later rows.
        if isinstance(last, Linear) and last.offset is None:
            return (*earlier, Linear(last.matrix @ projection))
        return (*earlier, last, Linear(projection))


@dataclass(frozen=True)
class Round:
    """One round's projection, and the target's labels by `rule` in it."""

    space: Subspace
    directions: Array
    labels: Array
    rule: Rule

    def model(self) -> Model:
        return Model((*self.space.steps(self.directions), UnitRows()), self.rule)


@dataclass(repr=False, eq=False, kw_only=True)
class IteratedMeanMatching(MeanMatching):
    n_iter: Count = 10

    @abstractmethod
    def _discrepancy(self, counts: Array) -> Array:
        """Return Q, given the sizes of the source classes and then of the target classes."""

    def _reg(self, space: Subspace) -> float:
        return self.reg

    def _first_discrepancy(self, space: Subspace, counts: Array) -> Array:
        """Return Q for the first round, in which all target rows count as one class."""
        return mmd.marginal(counts)

    def _label(self, space: Subspace, projected: Problem) -> tuple[Array, Rule]:
        """Return the target's labels in the projected space, and the rule that gives them."""
        return projected.nearest_labels(), projected.classified().rule

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        steps = self._rounds_in(self._space(problem))
        with own_threads():
            for _ in rounds.until_settled(self.n_iter):
                rounds.record((last := next(steps)).labels)
        return last.model()

    def _rounds_in(self, space: Subspace) -> Iterator[Round]:
        """Alternate between a projection that matches the means, and pseudo-labels in that projection."""
        labels = None
        while True:
            discrepancy = partial(self._first_discrepancy, space) if labels is None else self._discrepancy
            directions = space.directions(labels, discrepancy, self._reg(space), self.n_components)
            projected = space.problem.mapped(result=unit_rows(space.project(directions)))
            labels, rule = self._label(space, projected)
            yield Round(space, directions, labels, rule)
