"""The estimator that needs no tuning."""

from dataclasses import dataclass
from typing import Any, Self

from ..core.backend import to_numpy
from ..core.shares import class_shares
from ..estimator.base import Adapter
from ..estimator.model import Model
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from .planner import Planner


@dataclass(repr=False, eq=False, kw_only=True)
class AutoAdapter(Adapter):
    """Label the target, choosing the scaling, representation and labeler from the data.

    With no sign of a shift it keeps the best source-only classifier. Otherwise it self-trains a
    discriminant metric, tries label propagation where neighbours are reliable, and keeps the labelling
    that fits the target's own structure. `predict_proba` is calibrated to the accuracy it expects.

    After a fit, `choices_` lists each "decision" with its "choice" and "reason", `evidence_` has the
    numbers behind them, and `target_shares_` the estimated share of each class in the target.

    Parameters
    ----------
    """

    def adapt(
        self, X_source: Any, y_source: Any, X_target: Any, y_target: Any = None, *, source_domain: Any = None
    ) -> Self:
        """Fit on a labelled source and a target whose labels are mostly or wholly unknown.

        `y_target` has one entry a target row, None or NaN where the label is unknown.
        `source_domain` has one id a source row, when there are several sources.
        """
        return self._adapt(X_source, y_source, X_target, source_domain, y_target)

    def _scaled(self, problem: Problem) -> Problem:
        # Row profiles start from the uncentred columns, so the planner scales them itself.
        return problem

    def _fit(self, problem: Problem, rounds: Rounds) -> Model:
        planner = Planner(problem, self.scale, rounds)
        model = planner.fit()
        self.choices_, self.evidence_ = planner.choices, planner.evidence
        self.target_shares_ = to_numpy(class_shares(planner.labels, problem.n_classes))
        return model
