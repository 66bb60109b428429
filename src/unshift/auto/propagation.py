"""Label propagation: CDDA as the default runs it, for classes that follow chains of neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from unshift.auto.labelling import Labelling
from unshift.auto.representation import leading_axes
from unshift.core.backend import Array, full
from unshift.core.neighbors import RecurringSearch, nearest_in_both_domains
from unshift.core.principal import with_mean_axis
from unshift.estimator.parameters import Count
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods._mean_matching import Subspace
from unshift.methods.cdda import CDDA, Tolerance
from unshift.model.rules import NeighborScores

# A few rows on a boundary can swap labels for ever. Stopping at this share saves the rounds left.
_SETTLED = 0.002
# The rounds to come remove fewer cuts than this share of the labels that the last one changed. On the
# development suites they removed a third of that at most. A larger share runs more rounds that then lose.
_REMOVABLE_CUTS = 1 / 8
# Averaging earlier would hold the labels back while they still improve.
_AVERAGED_AFTER = 8


@dataclass(repr=False, eq=False, kw_only=True)
class Propagation(CDDA):
    """One trial of CDDA, on approximate principal axes, that stops once it cannot beat its rival."""

    n_axes: Count = 256
    n_iter: Count = 16
    n_neighbors: Count = 2
    share_tolerance: Tolerance = 2.5

    def subspace(self, problem: Problem) -> Subspace:
        problem = problem.normalized()
        return Subspace(problem, with_mean_axis(leading_axes(problem.X, self.n_axes)))

    def label(self, space: Subspace, rounds: Rounds, excess: Callable[[Array], float]) -> Labelling:
        """`excess` is the share of neighbouring rows that some labels separate, beyond what would win."""
        rounds, steps = rounds.sibling("propagation", _SETTLED), self._rounds_in(space)
        n_target = space.problem.n_target
        scores = full((1, 1), 0.0, space.rows)
        for number in rounds.until_settled(self.n_iter):
            last = next(steps)
            rule = cast(NeighborScores, last.rule)
            # Rows on a boundary swap labels between rounds. A running mean keeps any one from deciding.
            newest = rule.scores[-n_target:]
            scores = newest if number <= _AVERAGED_AFTER else (scores + newest) / 2
            rounds.record(labels := scores.argmax(axis=1))
            if number > 1 and excess(labels) > _REMOVABLE_CUTS * rounds.changed:
                break
        return Labelling(last.model().steps, rule.rows[-n_target:], scores, None, rounds)

    @cached_property
    def _searches(self) -> list[RecurringSearch]:
        return [RecurringSearch() for _ in range(3)]

    def _neighbors(self, projected: Problem, count: int) -> tuple[Array, Array, Array]:
        return nearest_in_both_domains(
            projected.X, projected.n_source, count, projected.exact, self._searches
        )
