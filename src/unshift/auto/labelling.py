"""One labelling of the target, with what it takes to label new rows in the same way."""

from dataclasses import dataclass

from unshift.auto.subclasses import Subclasses
from unshift.core.backend import Array
from unshift.core.rows import merge_repeats, to_shares
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.predictors import Model
from unshift.model.rules import NeighborScores, Rule, Votes
from unshift.model.steps import Linear, Steps


@dataclass(frozen=True)
class Labelling:
    """`rows` is the target after `steps`. `elsewhere` scores rows that are near none of them."""

    steps: Steps
    rows: Array
    scores: Array
    elsewhere: Rule | None
    rounds: Rounds

    @property
    def labels(self) -> Array:
        return self.scores.argmax(axis=1)

    def merged(self, subclasses: Subclasses) -> "Labelling":
        """Return the labelling in whole classes, given one in subclasses."""
        merging = subclasses.merging(self.scores.dtype)
        elsewhere = self.elsewhere and Votes((self.elsewhere, Linear(merging)))
        rounds = self.rounds.relabelled(subclasses.parents)
        return Labelling(self.steps, self.rows, self.scores @ merging, elsewhere, rounds)

    def model(self, problem: Problem) -> Model:
        rows, scores = merge_repeats(self.rows, self.scores, problem.repeats[problem.n_source :])
        return Model(self.steps, NeighborScores(rows, to_shares(scores), self.elsewhere))
