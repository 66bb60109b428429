"""A discriminant metric, and its self-training: the labeler for classes that gather around their means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unshift.auto.examples import GIVEN_WEIGHT
from unshift.core.backend import (
    Array,
    arange,
    double,
    full,
    group_counts,
    group_sums,
    like,
    namespace,
    one_hot,
    single,
)
from unshift.core.discriminant import denoised_means, discriminant, whitening, within_class_scatter
from unshift.core.graphs import Graph, local_affinities, neighbor_graph, propagate
from unshift.core.neighbors import nearest, nearest_others
from unshift.core.parallel import moments, product
from unshift.core.principal import orthonormal_basis, principal_axes
from unshift.core.rows import (
    at_least,
    class_means,
    rank_within_class,
    reciprocal,
    softmax,
    squared_norms,
    to_shares,
    unit_rows,
)
from unshift.core.sampling import other_rows
from unshift.core.shares import MeanGap, class_shares, split_mean_gap
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.rules import NeighborScores, Rule, Softmax, Tempered, temper
from unshift.model.steps import Linear, Steps, UnitRows

# More folds train each trial on more rows, at the cost of a fit and a search each.
_FOLDS = 3
# More rounds admit pseudo-labels more slowly, and so more safely. Each costs a fit of the metric.
_ROUNDS = 10
# The neighbour searches take most of the time, and the metric changes little between rounds.
_ROUNDS_A_SEARCH = 3
# More neighbours, and more weight on their votes, mend more stray labels and blur small classes.
_NEIGHBORS = 5
_SMOOTHING = 0.6
# As a share of the mean lead of a row's best class over its average one.
_TEMPERATURE = 0.2
# The nearest source rows help where a class is not one cloud about its mean. More of them reach more classes,
# and more weight on them brings more of a single row's noise.
_EXEMPLARS = 30
_EXEMPLAR_WEIGHT = 0.35
# The source's class shares need not be the target's, so they count for half.
_TRUST_IN_SHARES = 0.5
_PRIOR_ROWS = 20
# Every row to come is compared with all the fitted ones. For a large fit that is done on fewer axes: one a
# class, and this many more. More axes cost time on every row, and mostly add noise.
_COMPACT_FROM, _COMPACT_AXES = 5000, 32
# These find a calibrating power to about 1%, from a sample of this many scores. More would only take longer.
_BISECTIONS, _ELEMENTS = 12, 100_000


@dataclass(frozen=True, eq=False)
class Metric:
    """The metric that the source teaches on one representation, and how it does on held-out source rows.

    `prior_weight` is what a unit of log class share is worth in cosine. With `keeps_length`, a
    row's distance from the centre counts too, as it must when there are few columns.
    """

    problem: Problem
    keeps_length: bool
    held_out_cosines: Array
    held_out_to_means: Array
    prior_weight: float

    @classmethod
    def on(cls, problem: Problem, keeps_length: bool) -> "Metric":
        xp, rows, y, n_classes = namespace(problem.y), problem.source, problem.y, problem.n_classes
        parts, each_fold = [], problem.held_out_rows(_FOLDS)
        for held in each_fold:
            kept = like(other_rows(len(y), held), y)
            parts.append(_scorer(problem, keeps_length, rows[kept], y[kept])(rows[like(held, y)]))
        both = xp.concat(parts)[like(np.argsort(np.concatenate(each_fold)), y)]
        to_means, cosines, log_shares = both[:, :n_classes], both[:, n_classes:], _log_shares(problem)
        some = slice(None, None, max(len(y) * n_classes // 50_000, 1))

        def log_loss(weight: float) -> float:
            probabilities = softmax(cosines[some] / weight + log_shares)
            return -float(xp.log(probabilities[arange(len(y[some]), y), y[some]] + 1e-4).mean())

        weight = min((0.005 * 1.5**power for power in range(14)), key=log_loss)
        return cls(problem, keeps_length, cosines, to_means, weight)

    @cached_property
    def source_accuracy(self) -> float:
        return share_equal(self.probabilities(self.held_out_cosines).argmax(axis=1), self.problem.y)

    def probabilities(self, cosines: Array) -> Array:
        return softmax(cosines / self.prior_weight + _log_shares(self.problem))

    def cosines(self) -> tuple[Array, Array]:
        """Return the source's cosines to the class means, and the target's blended ones, before adapting."""
        problem, source = self.problem, self.problem.source
        score = _scorer(problem, self.keeps_length, source, problem.y)
        return score(source, False), score(problem.target)[:, problem.n_classes :]

    @cached_property
    def _gap(self) -> MeanGap:
        # Copies of a row are no further evidence, and would pass for near neighbours.
        rows = self.problem.distinct()
        return split_mean_gap(rows.source, rows.y, rows.n_classes, rows.target)

    def mean_gap(self, shares: Array | None) -> MeanGap:
        """Return the gap between the domains' means, given the target's class shares if they are known."""
        if shares is None:
            return self._gap
        rows, shares = self.problem.distinct(), like(shares, self.problem.y)
        expected = single(shares) @ class_means(rows.source, rows.y, rows.n_classes)[0]
        return MeanGap(shares, rows.target.mean(axis=0) - expected, self._gap.significance)


def self_train_metric(
    metric: Metric, problem: Problem, shares: Array | None, rounds: Rounds
) -> tuple[Steps, NeighborScores]:
    """Alternate between a metric learnt from the labelled rows and admitting more target rows to them.

    `problem` is the metric's with its target moved onto the source. `shares` are the target's, if known.
    Return the steps into the last metric, and the target's rows and class scores there.
    """
    xp, n_classes, target = namespace(problem.y), problem.n_classes, problem.target
    is_known, given = problem.known >= 0, one_hot(problem.known, n_classes, target.dtype)
    exemplars = problem.with_known_as_source()
    source_moments = moments(problem.source)
    source_sums = group_sums(problem.source, problem.y, n_classes)
    source_counts = group_counts(problem.y, n_classes)
    log_shares = _TRUST_IN_SHARES * _log_shares(problem) if shares is None else single(xp.log(shares + 1e-6))
    prior = metric.prior_weight * log_shares

    labels, weights = problem.known.clip(min=0), GIVEN_WEIGHT * single(is_known)
    for number in rounds(_ROUNDS):
        is_admitted = weights > 0
        roots = weights[is_admitted][:, None] ** 0.5
        admitted = target[is_admitted] * roots
        sums = source_sums + group_sums(admitted * roots, labels[is_admitted], n_classes)
        counts = source_counts + double(group_sums(weights[:, None], labels, n_classes))[:, 0]
        whiten = whitening(
            within_class_scatter(source_moments + moments(admitted), sums, counts), counts.sum()
        )
        sphere = _to_sphere(whitened := product(target, whiten), metric.keeps_length)
        means = sums * single(reciprocal(counts))[:, None] @ whiten
        means = denoised_means(means, counts)
        Z, centres = sphere(whitened), sphere(means)
        if number % _ROUNDS_A_SEARCH == 1 and number < _ROUNDS:
            labelled = sphere(product(exemplars.source, whiten))
            to_exemplars = _to_exemplars(Z, labelled, exemplars.y, problem)
            distances, neighbors = nearest_others(Z, _NEIGHBORS, problem.exact)
            graph = neighbor_graph(neighbors, local_affinities(distances))

        cosines = _blend(Z @ centres.T, to_exemplars) + prior
        temperature = _TEMPERATURE * (xp.max(cosines, axis=1) - cosines.mean(axis=1)).mean() + 1e-6
        seeds = xp.where(is_known[:, None], GIVEN_WEIGHT * given, softmax(cosines / temperature))
        scores = _smoothed(seeds, graph)
        labels = xp.where(is_known, problem.known, scores.argmax(axis=1))
        rounds.record(labels)

        ranks, sizes = rank_within_class(xp.max(scores, axis=1), labels, n_classes)
        admit = ranks + 1 > (1 - number / (_ROUNDS - 1)) * sizes
        weights = xp.where(is_known, GIVEN_WEIGHT, single(admit))
    if not problem.exact and len(Z) >= _COMPACT_FROM and whiten.shape[1] > 2 * (n_classes + _COMPACT_AXES):
        axes = _compact_axes(whitened, means)
        whiten, sphere = whiten @ axes, _to_sphere(whitened := product(whitened, axes), metric.keeps_length)
        Z, centres = sphere(whitened), sphere(means @ axes)
    by_means = Softmax((Linear(centres.T / temperature, prior / temperature),))
    # Smoothing softened the fitted rows' scores, and new rows should be no surer than those.
    elsewhere = with_confidence(by_means, by_means(Z), _mean_confidence(scores))
    return (*problem.steps, Linear(whiten), sphere), NeighborScores(Z, scores, elsewhere)


def share_equal(labels: Array, others: Array) -> float:
    return float(double(labels == others).mean())


def _mean_confidence(scores: Array) -> float:
    return float(namespace(scores).max(scores, axis=1).mean())


def with_confidence(rule: Rule, scores: Array, wanted: float) -> Tempered:
    """Soften or sharpen a rule so that its mean confidence on rows with these scores is as wanted."""
    scores = double(scores[:: max(scores.shape[0] * scores.shape[1] // _ELEMENTS, 1)])
    low, high = 0.02, 8.0
    for _ in range(_BISECTIONS):
        power = (low * high) ** 0.5
        low, high = (low, power) if _mean_confidence(temper(scores, power)) > wanted else (power, high)
    return Tempered(rule, power)


def _compact_axes(whitened: Array, means: Array) -> Array:
    """Return orthonormal axes that span the class means and the rows' leading principal axes."""
    leading = principal_axes(whitened, _COMPACT_AXES, rough=True).axes()
    return single(orthonormal_basis(namespace(means).concat([double(unit_rows(means).T), leading], axis=1)))


def _scorer(problem: Problem, keeps_length: bool, rows: Array, labels: Array) -> Callable[..., Array]:
    whiten, means, _ = discriminant(rows, labels, problem.n_classes)
    sphere = _to_sphere(whitened := product(rows, whiten), keeps_length)
    centres = sphere(denoised_means(means @ whiten, group_counts(labels, problem.n_classes)))

    def cosines(queries: Array, with_blend: bool = True) -> Array:
        """Return the cosines to the class means, and beside them their blend with the nearest rows'."""
        Z = sphere(whitened if queries is rows else product(queries, whiten))
        if not with_blend:
            return Z @ centres.T
        blended = _blend(to_means := Z @ centres.T, _to_exemplars(Z, sphere(whitened), labels, problem))
        return namespace(Z).concat([to_means, blended], axis=1)

    return cosines


def _smoothed(seeds: Array, graph: Graph) -> Array:
    """Blend each row's scores with its neighbours' votes.

    Where classes touch, a large one has most of the neighbours, and would absorb a small one round by
    round. So a class that is larger than the average row's class votes as if it were that size.
    """
    xp = namespace(seeds)
    votes = at_least(propagate(graph, seeds, _SMOOTHING) - (1 - _SMOOTHING) * seeds, 0.0)
    shares = class_shares(seeds.argmax(axis=1), seeds.shape[1])
    typical = shares @ shares
    votes = to_shares(votes / single(xp.maximum(shares, typical)))
    return to_shares((1 - _SMOOTHING) * seeds + _SMOOTHING * votes)


def _log_shares(problem: Problem) -> Array:
    # A difference of a few rows between small classes is chance.
    counts = group_counts(problem.y, problem.n_classes) + _PRIOR_ROWS
    return single(namespace(counts).log(counts / counts.sum()))


def _to_sphere(whitened: Array, keeps_length: bool) -> UnitRows:
    return UnitRows(float(squared_norms(whitened).mean()) ** 0.5 if keeps_length else 0.0)


def _to_exemplars(queries: Array, rows: Array, y: Array, problem: Problem) -> Array:
    """Return each query's cosine to the nearest row of each class, floored at that of its last neighbour."""
    if problem.n_classes == 2:  # `_blend` gives them no weight
        return full((1, 1), 0.0, queries)
    distances, neighbors = nearest(queries, rows, _EXEMPLARS, problem.exact)
    cosines, own = 1 - distances / 2, arange(len(queries), y)
    scores = full((len(queries), problem.n_classes), 0.0, cosines) + cosines[:, -1:]
    for rank in reversed(range(neighbors.shape[1])):
        scores[own, y[neighbors[:, rank]]] = cosines[:, rank]
    return scores


def _blend(to_means: Array, to_exemplars: Array) -> Array:
    # The fewer the classes, the more the nearest rows of each are equally near, and add only noise.
    weight = _EXEMPLAR_WEIGHT * (1 - 2 / to_means.shape[1])
    return (1 - weight) * to_means + weight * to_exemplars
