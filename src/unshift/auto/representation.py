"""The features that AutoAdapter learns a metric on."""

from unshift.core.backend import Array, full, is_sparse
from unshift.core.principal import Principal, principal_axes
from unshift.core.rows import class_means, reciprocal, squared_norms
from unshift.core.shares import split_mean_gap
from unshift.estimator.problem import Problem
from unshift.estimator.scaling import column_moments
from unshift.model.steps import ByDomain, Linear, Rescale, SignedRoot, UnitRows

# Added to each column's variance, as a share of the mean, so that nearly empty columns stay small.
_VARIANCE_FLOOR = 0.1
# More axes keep finer differences between many classes. They add noise, and a round's cost grows with their
# square.
_AXES, _AXES_A_CLASS, _MOST_AXES = 256, 16, 512


def profiles(problem: Problem, mixed_units: bool) -> Problem:
    """Keep each row's pattern and drop its strength, which cameras, sensors and authors change most."""
    if mixed_units:
        problem = problem.mapped(Rescale(None, reciprocal(column_moments(problem.X).spread)))
    if mixed_units or problem.X.min() >= 0:
        problem = problem.mapped(SignedRoot())
    problem = problem.mapped(UnitRows())
    variance = column_moments(problem.X).variance
    return problem.mapped(Rescale(None, reciprocal((variance + _VARIANCE_FLOOR * variance.mean()) ** 0.5)))


def leading_axes(X: Array, count: int) -> Principal:
    """Approximate axes will do, except on text: its spectrum is flat, so they miss some that matter."""
    return principal_axes(X, count, rough=X.shape[1] > count and not is_sparse(X))


def on_principal_axes(problem: Problem) -> Problem:
    """Return float32 rows of length about 1 on the leading axes, about the middle of the class means."""
    principal = leading_axes(problem.X, min(max(_AXES, _AXES_A_CLASS * problem.n_classes), _MOST_AXES))
    rows = principal.coordinates()
    factor = 1 / (float(squared_norms(rows).mean()) ** 0.5 or 1.0)
    # The mean row would lie inside a dominant class, which angles about it would then cut in two.
    middle = class_means(rows[: problem.n_source], problem.y, problem.n_classes)[0].mean(axis=0)
    step = Linear(factor * principal.axes(), -factor * (principal.mean_coordinates + middle))
    return problem.mapped(step, result=factor * (rows - middle))


def with_sources_aligned(problem: Problem) -> Problem:
    """Move each of several sources onto all of them together."""
    parts = problem.source_parts()
    if len(parts) == 1:
        return problem
    offsets = (split_mean_gap(problem.source, problem.y, problem.n_classes, rows).offset for _, rows in parts)
    moves = tuple((domain, (moved_back(offset),)) for (domain, _), offset in zip(parts, offsets, strict=True))
    return problem.mapped(ByDomain((), (), moves))


def moved_back(offset: Array) -> Rescale:
    return Rescale(offset, full(len(offset), 1.0, offset))
