"""Label propagation: CDDA as the default runs it, for classes that follow chains of neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from ..core.backend import Array
from ..core.neighbors import RecurringSearch
from ..core.principal import principal_axes, with_mean_axis
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ..estimator.rules import NeighborScores
from ..methods._mean_matching import Subspace
from ..methods.cdda import CDDA
from .labelling import Labelling

# A few rows on a boundary can swap labels for ever. Stopping at this share saves the rounds left.
_SETTLED = 0.002
# The rounds to come remove fewer cuts than this share of the labels that the last one changed. On the
# development suites they removed a third of that at most. A larger share runs more rounds that then lose.
_REMOVABLE_CUTS = 1 / 8


@dataclass(repr=False, eq=False, kw_only=True)
class Propagation(CDDA):
    """One trial of CDDA, on approximate principal axes, that stops once it cannot beat its rival."""

    n_iter: int = 16
    n_neighbors: int = 2
    share_tolerance: float = 2.5

    def subspace(self, problem: Problem) -> Subspace:
        problem = problem.normalized()
        rough = isinstance(self.n_axes, int) and problem.X.shape[1] > self.n_axes
        return Subspace(problem, with_mean_axis(principal_axes(problem.X, self.n_axes, rough=rough)))

    def label(self, space: Subspace, rounds: Rounds, excess: Callable[[Array], float]) -> Labelling:
        """`excess` is the share of neighbouring rows that some labels separate, beyond what would win."""
        rounds, steps = rounds.sibling("propagation", _SETTLED), self._rounds_in(space)
        for number in rounds(self.n_iter):
            if rounds.settled:
                rounds.repeat_last()
                continue
            last = next(steps)
            rounds.record(last.labels)
            if number > 1 and excess(last.labels) > _REMOVABLE_CUTS * rounds.changed:
                break
        model, n_target = last.model(), space.problem.n_target
        assert isinstance(model.rule, NeighborScores)
        return Labelling(
            model.steps, model.rule.rows[-n_target:], model.rule.scores[-n_target:], None, rounds
        )

    @cached_property
    def _search(self) -> RecurringSearch:
        return RecurringSearch()

    def _neighbors(self, projected: Problem, count: int) -> tuple[Array, Array, Array]:
        return self._search(projected.X, projected.n_source, count, projected.exact)
