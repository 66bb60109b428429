"""One labelling of the target, with what it takes to label new rows in the same way."""

from dataclasses import dataclass

from ..core.backend import Array, namespace, one_hot
from ..estimator.model import Model
from ..estimator.rounds import Rounds
from ..estimator.rules import NeighborScores, Rule
from ..estimator.steps import Steps


@dataclass(frozen=True)
class Candidate:
    """`rows` is the target after `steps`. `elsewhere` scores rows that are near none of them."""

    steps: Steps
    rows: Array
    scores: Array
    elsewhere: Rule | None
    rounds: Rounds

    @classmethod
    def from_propagation(cls, model: Model, n_target: int, rounds: Rounds) -> "Candidate":
        assert isinstance(model.rule, NeighborScores)
        return cls(model.steps, model.rule.rows[-n_target:], model.rule.scores[-n_target:], None, rounds)

    @property
    def labels(self) -> Array:
        return self.scores.argmax(axis=1)

    def model(self, known: Array) -> Model:
        """Return the model, in which a row whose label was given keeps it."""
        given = one_hot(known, self.scores.shape[1], self.scores.dtype)
        scores = namespace(known).where(known[:, None] >= 0, given, self.scores)
        return Model(self.steps, NeighborScores(self.rows, scores, self.elsewhere))
