"""Confidence-Aware Pseudo Label Selection (Wang, Bu and Breckon, 2019)."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from unshift.core.backend import group_counts, group_sums, namespace, single
from unshift.core.principal import principal_axes
from unshift.core.rows import class_means, column_means, rank_within_class, unit_rows
from unshift.core.subspaces import locality_preserving_directions
from unshift.estimator.adapter import Adapter
from unshift.estimator.parameters import Count, Positive
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.predictors import Model
from unshift.model.rules import Prototypes
from unshift.model.steps import Linear, UnitRows


@dataclass(repr=False, eq=False, kw_only=True)
class CAPLS(Adapter):
    """Learn a supervised locality-preserving projection, admitting ever more confident target rows.

    Each round solves `X'DX p = nu (X'LX + reg I) p` on the graph that links labelled rows of a class,
    labels the target by the nearest source prototype, and selects the most confident of each class.

    Parameters
    ----------
    n_components : int, default=128
        The dimension of the projection, d.
    n_iter : int, default=10
        The number of rounds, T.
    reg : float, default=1.0
    n_axes : int, "auto" or None, default="auto"
        How many principal axes to work on. "auto" is 16 per class, but from 128 to 512. None is all, as
        the authors have it.

    References
    ----------
    Q. Wang, P. Bu and T. P. Breckon, "Unifying Unsupervised Domain Adaptation and Zero-Shot Visual
    Recognition", IJCNN 2019.

    Examples
    --------
    >>> from unshift import CAPLS, datasets
    >>> task = datasets.load_demo()
    >>> model = CAPLS().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.8
    True
    """

    n_components: Count = 128
    n_iter: Count = 10
    reg: Positive = 1.0
    n_axes: Count | Literal["auto"] | None = "auto"

    _landmarks: ClassVar[int] = 50_000

    def _n_axes(self, problem: Problem) -> int | None:
        return min(max(16 * problem.n_classes, 128), 512) if self.n_axes == "auto" else self.n_axes

    def _front_end(self, problem: Problem) -> Problem:
        principal = principal_axes(problem.X, self._n_axes(problem), centre=False)
        return problem.mapped(Linear(principal.axes()), result=principal.coordinates())

    def _rule(self, projected: Problem) -> Prototypes:
        return Prototypes((unit_rows(class_means(projected.source, projected.y, projected.n_classes)[0]),))

    def _share_left_out(self, number: int) -> float:
        return 1 - number / self.n_iter

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        problem = self._front_end(problem.normalized())
        problem = problem.mapped(result=single(problem.X))
        xp, n_classes, mean = namespace(problem.y), problem.n_classes, column_means(problem.X)
        rows, classes = problem.source, problem.y
        for number in rounds(self.n_iter):
            sums, degrees = (
                group_sums(rows, classes, n_classes),
                single(group_counts(classes, n_classes))[classes],
            )
            directions = locality_preserving_directions(rows, sums, degrees, self.reg, self.n_components)
            projected = problem.mapped(Linear.about(mean, directions), UnitRows())
            rule = self._rule(projected)
            scores = rule.scores(projected.target)
            labels = scores.argmax(axis=1)
            rounds.record(labels)
            ranks, sizes = rank_within_class(xp.max(scores, axis=1), labels, n_classes)
            selected = ranks > xp.floor(self._share_left_out(number) * sizes)
            rows = xp.concat([problem.source, problem.target[selected]])
            classes = xp.concat([problem.y, labels[selected]])
        return projected.model(rule)
