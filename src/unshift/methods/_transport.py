"""Transport plans between two sets of equally heavy rows. The solvers are POT's, which is slow to import."""

import warnings

import numpy as np
import scipy.sparse

from unshift.core.backend import Array, double, group_sums, require_memory, to_numpy
from unshift.core.rows import squared_distances
from unshift.estimator.problem import Problem

# Higher limits let the solvers come closer on hard problems, and take longer before they stop.
_MOST_PIVOTS, _MOST_SCALINGS = 100_000_000, 1000
_CLASS_ROUNDS = 10
# Past this cost over `reg`, exp(-cost / reg) leaves float64 too little room.
_PLAIN_SINKHORN_UP_TO = 400


def relative_costs(problem: Problem) -> Array:
    """Return the squared distance from each source row to each target row, over its mean."""
    n_source, n_target = problem.n_source, problem.n_target
    what = f"A transport plan of {n_source:,} by {n_target:,} rows"
    require_memory(60 * n_source * n_target, what, "Lower max_rows.", np.zeros(0))
    costs = to_numpy(squared_distances(double(problem.source), double(problem.target)))
    costs /= costs.mean() or 1.0
    return costs


def exact_plan(costs: Array) -> scipy.sparse.csr_array:
    """Return the cheapest plan. It is sparse: it has fewer entries than the domains have rows."""
    import ot

    return scipy.sparse.csr_array(ot.emd(*_masses(costs), _reduced(costs), _MOST_PIVOTS, center_dual=False))


def entropic_plan(costs: Array, reg: float, tolerance: float = 1e-3) -> Array:
    """Minimise <plan, costs> - reg entropy(plan), until each row's mass is right to about `tolerance`."""
    costs = _reduced(costs)
    return _sinkhorn(costs, reg, tolerance, costs.max())


def class_plan(costs: Array, y: Array, reg: float, class_reg: float, tolerance: float = 1e-3) -> Array:
    """Add class_reg sum_j sum_c sqrt(plan[rows of class c, j].sum() + 0.001), by majorisation.

    A target row then draws from few classes. The constant is POT's.
    """
    plan, penalties = entropic_plan(costs, reg, tolerance), np.zeros(1)
    for _ in range(_CLASS_ROUNDS - 1):
        previous, penalties = penalties, class_reg / 2 / (group_sums(plan, y, y.max() + 1) + 1e-3) ** 0.5
        change = penalties - previous
        change -= change.min(axis=0)
        if change.max() < 10 * tolerance * reg:
            break
        # The last plan's logarithm is its costs but for row and column constants: a warm start.
        plan = _sinkhorn(change[y] - reg * np.log(plan + 1e-200), reg, tolerance, change.max())
    return plan


def _sinkhorn(costs: Array, reg: float, tolerance: float, largest_move: float) -> Array:
    import ot

    solver = "sinkhorn" if largest_move < _PLAIN_SINKHORN_UP_TO * reg else "sinkhorn_stabilized"
    threshold = tolerance / costs.shape[1] ** 0.5
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sinkhorn did not converge")  # the plan is then a little uneven
        return ot.sinkhorn(*_masses(costs), costs, reg, solver, _MOST_SCALINGS, threshold)


def _masses(costs: Array) -> list[Array]:
    return [np.full(count, 1 / count) for count in costs.shape]


def _reduced(costs: Array) -> Array:
    """A constant added to a row or a column changes no plan. Without any, the solvers need fewer steps."""
    costs = costs - costs.min(axis=1, keepdims=True)
    costs -= costs.min(axis=0)
    return costs
