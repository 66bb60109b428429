"""The candidate that follows the target's clusters, in the steps that docs/decision.md numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from unshift.auto.metric import Metric, self_train_metric, share_equal, with_confidence
from unshift.core.backend import Array, full, is_sparse, like, one_hot, to_numpy
from unshift.core.graphs import separate_clusters
from unshift.core.neighbors import RecurringSearch, nearest_in_both_domains, nearest_others
from unshift.core.parallel import own_threads
from unshift.core.principal import Principal, principal_axes, with_mean_axis
from unshift.core.rows import class_means, merge_repeats, reciprocal, squared_norms, to_shares
from unshift.core.shares import class_shares, split_mean_gap
from unshift.estimator.base import Fit, choice
from unshift.estimator.parameters import Count
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.estimator.scaling import NARROW_UP_TO, column_moments, scaled
from unshift.methods._mean_matching import Subspace
from unshift.methods.cdda import CDDA, Tolerance
from unshift.model.predictors import Model, on_host
from unshift.model.rules import NeighborScores, Votes
from unshift.model.steps import ByDomain, Linear, Rescale, SignedRoot, Steps, UnitRows

# Up to this many classes, a moved mean is hard to tell from other class priors.
FEW_CLASSES = 3
# Trying both representations doubles that stage. On wider data in one unit, profiles are taken untried.
_CHEAP_TO_COMPARE = 256
# Profiles carry over better, so the raw columns must beat them by this much on the source.
_CLEAR_LEAD = 0.02
# Propagation must cut fewer links than this share of self-training's, and that ratio moves by the
# second number times the lead that nearest neighbours have on the source.
_CUT_RATIO, _CUT_RATIO_SLOPE = 0.8, 10.0
# Below this ratio propagation is not tried. A lower one spends more time on trials that lose.
_HOPELESS_CUT_RATIO = 0.5
# Propagation's cuts wander by about a tenth from round to round, so a trial this near the ratio goes on.
_LEEWAY = 1.1
# Added to each column's variance, as a share of the mean, so that nearly empty columns stay small.
_VARIANCE_FLOOR = 0.1
# More axes keep finer differences between many classes. They add noise, and a round's cost grows with their
# square.
_AXES, _AXES_A_CLASS, _MOST_AXES = 256, 16, 512
# A few rows on a boundary can swap labels for ever. Stopping at this share saves the rounds left.
_SETTLED = 0.002
# The rounds to come remove fewer cuts than this share of the labels that the last one changed. On the
# development suites they removed a third of that at most. A larger share runs more rounds that then lose.
_REMOVABLE_CUTS = 1 / 8
# Averaging earlier would hold the labels back while they still improve.
_AVERAGED_AFTER = 8
# More neighbours give steadier counts of cut links, and reach across more of the classes' real boundaries.
_NEIGHBORS = 3
# Added to both counts of cut links, so that a difference of a few links decides nothing.
_PRIOR_CUTS = 10


@dataclass(frozen=True)
class Neighborhoods:
    """Each domain's neighbours among its own rows, before any metric is learnt."""

    source_accuracy: float
    of_target: Array
    is_distinct: Array

    @classmethod
    def of(cls, problem: Problem) -> "Neighborhoods":
        distinct = problem.distinct()
        nearest_source = nearest_others(distinct.source, 1, problem.exact)[1]
        accuracy = (
            share_equal(distinct.y[nearest_source], distinct.y[:, None]) if distinct.n_source > 1 else 0.0
        )
        of_target = nearest_others(distinct.target, _NEIGHBORS, problem.exact)[1]
        return cls(accuracy, of_target, ~problem.repeats[problem.n_source :])

    def cuts(self, labels: Array) -> float:
        """Return how often target neighbours differ in label, over how often rows drawn at random do."""
        labels = labels[self.is_distinct]
        differ = labels[self.of_target] != labels[:, None]
        if (labels == labels[0]).all():
            return 1.0
        cut = float(differ.sum()) / (1 - chance_agreement(labels))
        return (cut + _PRIOR_CUTS) / (differ.shape[0] * differ.shape[1] + _PRIOR_CUTS)


def chance_agreement(labels: Array) -> float:
    return float((class_shares(labels, 1) ** 2).sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class SelfTrained(Fit):
    """With its `labels` for the rows that it was fitted on, and its error rate on held-out source rows."""

    labels: Array
    source_error: float
    neighborhoods: Neighborhoods


@own_threads()
def represent(problem: Problem, scale: str | None, is_mixed: bool) -> tuple[Metric, list[dict[str, str]]]:
    """Choose between the scaled columns as they are and the rows' profiles, and say why.

    `is_mixed` marks a table with text beside other columns, which come scaled already.
    """
    columns, width = scaled(problem, scale), problem.X.shape[1]
    rescaled = columns.steps != problem.steps
    found = "are few or in mixed units" if rescaled else "are in one unit"
    scaling = choice("scaling", "standardise the columns" if rescaled else "none", f"the columns {found}")

    def tried(rows: Problem, keeps_length: bool) -> Metric:
        return Metric.on(_with_sources_aligned(_on_principal_axes(rows)), keeps_length)

    if (is_narrow := width <= NARROW_UP_TO) or is_mixed:
        metric = tried(columns, True)
        reason = f"there are only {width}" if is_narrow else "text and numbers have no common profile"
    else:
        metric = tried(_profiles(problem, rescaled), False)
        reason = "a row's pattern carries over to a new domain better than its strength"
        as_given = tried(columns, True) if rescaled or width <= _CHEAP_TO_COMPARE else metric
        if as_given.source_accuracy > metric.source_accuracy + _CLEAR_LEAD:
            scores = f"{as_given.source_accuracy:.0%}, and row profiles {metric.source_accuracy:.0%}"
            metric, reason = as_given, f"on held-out source rows they score {scores}"
    name = "the columns as they are" if metric.keeps_length else "row profiles"
    return metric, [*[scaling] * (scale == "auto"), choice("representation", name, reason)]


@own_threads()
def self_train(
    problem: Problem, metric: Metric, scale: str | None, is_mixed: bool, shares: Array | None, verbose: bool
) -> SelfTrained:
    """Label the target of `problem`, for which `represent` gave the metric. `shares` are the target's."""
    choices, finer, parents = [], metric, None
    # What the user says about the target is about whole classes.
    if shares is None and not (problem.known >= 0).any() and (found := _subclasses(metric.problem)):
        y, parents = found
        problem = replace(problem, y=y, classes=np.arange(len(parents)))
        finer = represent(problem, scale, is_mixed)[0]
        reason = "the source's classes consist of separate clusters, each with a mean of its own"
        choices.append(choice("subclasses", f"{len(parents)} clusters", reason))

    gap, rounds = finer.mean_gap(shares), Rounds("AutoAdapter: self-training", verbose)
    moved = finer.problem.mapped(ByDomain((), (_moved_back(gap.offset),)))
    # With few columns CDDA has no spare direction in which to absorb the offset itself.
    for_graph = moved if problem.X.shape[1] <= NARROW_UP_TO else scaled(problem, scale)
    space = Propagation().subspace(for_graph.with_known_as_source())
    near = Neighborhoods.of(space.problem.mapped(result=space.rows))
    steps, rule = self_train_metric(finer, moved, None if shares is None else gap.shares, rounds)

    # These labels stand, unless propagation's follow the target's neighbours clearly better.
    labeler, accuracy = "self-training of a discriminant metric", finer.source_accuracy
    reason = f"on held-out source rows, class means score {accuracy:.0%} and the nearest row "
    reason += f"{near.source_accuracy:.0%}"
    if (ratio := _CUT_RATIO + _CUT_RATIO_SLOPE * (near.source_accuracy - accuracy)) > _HOPELESS_CUT_RATIO:
        cuts, trial = (
            near.cuts(rule.scores.argmax(axis=1)),
            Rounds("AutoAdapter: propagation", verbose, _SETTLED),
        )
        spread = Propagation().label(space, trial, lambda labels: near.cuts(labels) - _LEEWAY * ratio * cuts)
        own_cuts = near.cuts(spread[1].scores.argmax(axis=1))
        reason += f"; self-training separates {cuts:.1%} of target neighbours and propagation {own_cuts:.1%}"
        if own_cuts < ratio * cuts:
            (steps, rule), rounds = spread, trial
            labeler, accuracy = "label propagation (CDDA)", near.source_accuracy

    if parents is not None:
        merging, rounds = (
            one_hot(parents, metric.problem.n_classes, rule.scores.dtype),
            rounds.relabelled(parents),
        )
        rule = NeighborScores(
            rule.rows, rule.scores @ merging, rule.elsewhere and Votes((rule.elsewhere, Linear(merging)))
        )
    labels, chance = rule.scores.argmax(axis=1), 1 / metric.problem.n_classes
    best, kept = max(metric.source_accuracy, near.source_accuracy), share_equal(labels, rounds.first_labels)
    rows, scores = merge_repeats(rule.rows, rule.scores, problem.repeats[problem.n_source :])
    # A label that lasts from the first round is as good as one on the source. The others are guesses.
    calibrated = with_confidence(
        NeighborScores(rows, to_shares(scores), rule.elsewhere),
        rule.scores,
        chance + kept * max(best - chance, 0.0),
    )
    return SelfTrained(
        on_host(Model(steps, calibrated)),
        rounds,
        choices=(*choices, choice("labeler", labeler, reason)),
        evidence={"source_accuracy": best, "labels_kept": kept},
        labels=to_numpy(labels),
        source_error=1 - accuracy,
        neighborhoods=on_host(near),
    )


@dataclass(repr=False, eq=False, kw_only=True)
class Propagation(CDDA):
    """One trial of CDDA, on approximate principal axes, that stops once it cannot beat its rival."""

    n_axes: Count = 256
    n_iter: Count = 16
    n_neighbors: Count = 2
    share_tolerance: Tolerance = 2.5

    def subspace(self, problem: Problem) -> Subspace:
        problem = problem.normalized()
        return Subspace(problem, with_mean_axis(_leading_axes(problem.X, self.n_axes)))

    def label(
        self, space: Subspace, rounds: Rounds, excess: Callable[[Array], float]
    ) -> tuple[Steps, NeighborScores]:
        """`excess` is the share of neighbouring rows that some labels separate, beyond what would win."""
        steps, n_target = self._rounds_in(space), space.problem.n_target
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
        return last.model().steps, NeighborScores(rule.rows[-n_target:], scores)

    @cached_property
    def _searches(self) -> list[RecurringSearch]:
        return [RecurringSearch() for _ in range(3)]

    def _neighbors(self, projected: Problem, count: int) -> tuple[Array, Array, Array]:
        return nearest_in_both_domains(
            projected.X, projected.n_source, count, projected.exact, self._searches
        )


def _subclasses(problem: Problem) -> tuple[Array, Array] | None:
    """Split classes such as "faulty", whose mean lies in none of their clusters. None if no class splits.

    Return each source row's subclass, and each subclass's class.
    """
    if problem.n_classes > FEW_CLASSES:  # each row's nearest source rows then count, which does the same job
        return None
    rows, y = to_numpy(problem.source), to_numpy(problem.y)
    is_first = ~to_numpy(problem.repeats[: len(y)])
    subclasses, parents = np.zeros_like(y), list[int]()
    for label in range(problem.n_classes):
        clusters = separate_clusters(rows[y == label], is_first[y == label])
        subclasses[y == label] = len(parents) + clusters
        parents += [label] * (clusters.max(initial=0) + 1)
    return (
        None if len(parents) == problem.n_classes else (like(subclasses, problem.y), like(parents, problem.y))
    )


def _profiles(problem: Problem, mixed_units: bool) -> Problem:
    """Keep each row's pattern and drop its strength, which cameras, sensors and authors change most."""
    if mixed_units:
        problem = problem.mapped(Rescale(None, reciprocal(column_moments(problem.X).spread)))
    if mixed_units or problem.X.min() >= 0:
        problem = problem.mapped(SignedRoot())
    problem = problem.mapped(UnitRows())
    variance = column_moments(problem.X).variance
    return problem.mapped(Rescale(None, reciprocal((variance + _VARIANCE_FLOOR * variance.mean()) ** 0.5)))


def _leading_axes(X: Array, count: int) -> Principal:
    """Approximate axes will do, except on text: its spectrum is flat, so they miss some that matter."""
    return principal_axes(X, count, rough=X.shape[1] > count and not is_sparse(X))


def _on_principal_axes(problem: Problem) -> Problem:
    """Return float32 rows of length about 1 on the leading axes, about the middle of the class means."""
    principal = _leading_axes(problem.X, min(max(_AXES, _AXES_A_CLASS * problem.n_classes), _MOST_AXES))
    rows = principal.coordinates()
    factor = 1 / (float(squared_norms(rows).mean()) ** 0.5 or 1.0)
    # The mean row would lie inside a dominant class, which angles about it would then cut in two.
    middle = class_means(rows[: problem.n_source], problem.y, problem.n_classes)[0].mean(axis=0)
    step = Linear(factor * principal.axes(), -factor * (principal.mean_coordinates + middle))
    return problem.mapped(step, result=factor * (rows - middle))


def _with_sources_aligned(problem: Problem) -> Problem:
    """Move each of several sources onto all of them together."""
    parts = problem.source_parts()
    if len(parts) == 1:
        return problem
    offsets = (split_mean_gap(problem.source, problem.y, problem.n_classes, rows).offset for _, rows in parts)
    moves = tuple(
        (domain, (_moved_back(offset),)) for (domain, _), offset in zip(parts, offsets, strict=True)
    )
    return problem.mapped(ByDomain((), (), moves))


def _moved_back(offset: Array) -> Rescale:
    return Rescale(offset, full(len(offset), 1.0, offset))
