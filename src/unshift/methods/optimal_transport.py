"""Optimal transport for domain adaptation (Courty et al., 2017)."""

from dataclasses import dataclass
from typing import ClassVar

from unshift.core.backend import cast, like, stack_rows, to_numpy
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, Positive, Weight
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.methods._transport import class_plan, entropic_plan, exact_plan, relative_costs
from unshift.model.steps import ByDomain, NearestMove


@dataclass(repr=False, eq=False, kw_only=True)
class OptimalTransport(Aligner):
    """Move each source row to the mean of the target rows that the cheapest transport plan sends it to.

    The plan minimises `sum_ij plan_ij cost_ij - reg entropy(plan)`, plus a penalty with `class_reg`.

    The cost is the squared distance over its mean. All rows weigh alike, so the target is taken to have
    the source's class shares. A source row outside the fit moves as its nearest fitted row does. Sparse
    input is first projected on its 256 leading principal axes.

    Parameters
    ----------
    reg : float or None, default=0.02
        The weight of the plan's entropy, which spreads a row over several. None is exact transport.
    class_reg : float, default=0.0
        The weight of the penalty on target rows that draw from several classes, such as 0.1. It needs `reg`.
    classifier : scikit-learn classifier or None, default=None
        Fitted on the moved source. None is 1-NN.

    References
    ----------
    N. Courty, R. Flamary, D. Tuia and A. Rakotomamonjy, "Optimal Transport for Domain Adaptation", IEEE
    Transactions on Pattern Analysis and Machine Intelligence 39(9), 2017.

    Examples
    --------
    >>> from unshift import OptimalTransport, datasets
    >>> task = datasets.load_demo()
    >>> model = OptimalTransport().adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.9
    True
    """

    reg: Positive | None = 0.02
    class_reg: Weight = 0.0
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 3000

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        if self.class_reg and (self.reg is None or problem.values is not None):
            raise ValueError("class_reg needs classes, and an entropic plan: reg may not be None.")
        problem = problem.densified(256)
        costs, source, target = relative_costs(problem), problem.source, problem.target
        if self.reg is None:
            plan = exact_plan(costs)
        elif self.class_reg:
            plan = class_plan(costs, to_numpy(problem.y), self.reg, self.class_reg)
        else:
            plan = entropic_plan(costs, self.reg)
        moved = cast(like(plan @ to_numpy(target) / plan.sum(axis=1)[:, None], source), source.dtype)
        step = ByDomain((NearestMove(source, moved - source),), ())
        return problem.mapped(step, result=stack_rows([moved, target]))
