"""The numeric specialist: it undoes a change of measurement, by self-training or label propagation."""

from dataclasses import dataclass, replace
from functools import cached_property

from unshift.auto.calibration import calibrated, wanted_confidence
from unshift.auto.choices import Choices
from unshift.auto.labelling import Labelling
from unshift.auto.propagation import Propagation
from unshift.auto.representation import moved_back, on_principal_axes, profiles, with_sources_aligned
from unshift.auto.self_training import Discriminant
from unshift.auto.subclasses import Subclasses
from unshift.auto.validation import Neighborhoods, agreement
from unshift.core.backend import Array, like, single, to_numpy
from unshift.core.parallel import own_threads
from unshift.core.rows import class_means
from unshift.core.shares import MeanGap, split_mean_gap
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.estimator.scaling import NARROW_UP_TO, scaled
from unshift.methods._mean_matching import Subspace
from unshift.model.predictors import Model
from unshift.model.steps import ByDomain
from unshift.shift.neighbors import Mixing

# Up to this many classes, a moved mean is hard to tell from other class priors.
FEW_CLASSES = 3
# Trying both representations doubles that stage. On wider data in one unit, profiles are taken untried.
_CHEAP_TO_COMPARE = 256
# Profiles carry over better, so the raw columns must beat them by this much on the source.
_CLEAR_LEAD = 0.02
# Propagation must cut fewer links than this share of self-training's, and the bar moves by the
# second number times the lead that nearest neighbours have on the source.
_CUT_RATIO, _CUT_RATIO_SLOPE = 0.8, 10.0
# Below this bar propagation is not tried. A lower one spends more time on trials that lose.
_HOPELESS_CUT_RATIO = 0.5
# Propagation's cuts wander by about a tenth from round to round, so a trial this near the bar goes on.
_LEEWAY = 1.1
# Of the gap that sampling alone would give. A higher bar takes more chance agreement for centring.
_TOO_CLOSE = 0.2


@dataclass(frozen=True)
class Adapted:
    """A model and its `labels` for the problem's target. `source_error` is on held-out rows."""

    model: Model
    labels: Array
    source_error: float
    neighborhoods: Neighborhoods
    rounds: Rounds


class Specialist:
    """One fit, in steps that run only when asked for. `choices` collects what it decides on the way."""

    @own_threads()
    def __init__(
        self, problem: Problem, scale: str | None, shares: Array | None, is_mixed: bool = False
    ) -> None:
        """`is_mixed` marks a table with text beside other columns, which come scaled already."""
        self._is_mixed = is_mixed
        self.problem, self.scale, self.choices = problem, scale, Choices()
        self._shares = None if shares is None else like(shares, problem.y)
        self._scaled = scaled(problem, scale)
        self.discriminant = self._represent(self._scaled)

    @cached_property
    def gap(self) -> MeanGap:
        # Copies of a row are no further evidence, and would pass for near neighbours.
        rows = self.discriminant.problem.distinct()
        gap = split_mean_gap(rows.source, rows.y, rows.n_classes, rows.target)
        if self._shares is None:
            return gap
        expected = single(self._shares) @ class_means(rows.source, rows.y, rows.n_classes)[0]
        return MeanGap(self._shares, rows.target.mean(axis=0) - expected, gap.significance)

    def finds_shift(self) -> bool:
        """Whether the domains differ by more than chance and other class shares explain."""
        rows, significance = self.discriminant.problem.distinct(), self.gap.significance
        # Means far closer than chance allows were centred apart, by someone who knew of a shift.
        centred_apart = rows.X.shape[1] > NARROW_UP_TO and 0 < significance < _TOO_CLOSE
        return (
            self.gap.is_shift
            or centred_apart
            or Mixing.of(rows.X, rows.y, rows.n_classes, rows.exact).is_shift
        )

    @own_threads()
    def adapt(self, rounds: Rounds) -> Adapted:
        reduced, subclasses = self.discriminant.problem, self._subclasses()
        if subclasses is None:
            chosen, near, accuracy = self._label(rounds)
        else:
            reason = "the source's classes consist of separate clusters, each with a mean of its own"
            self.choices.add("subclasses", f"{len(subclasses.parents)} clusters", reason)
            finer = Specialist(subclasses.relabelled(self.problem), self.scale, None, self._is_mixed)
            chosen, near, accuracy = finer._label(rounds)
            chosen, near = chosen.merged(subclasses), replace(near, n_classes=reduced.n_classes)
            self.choices.items.append(finer.choices.items[-1])
        evidence = {
            "source_accuracy": max(self.discriminant.source_accuracy, near.source_accuracy),
            "labels_kept": agreement(chosen.labels, chosen.rounds.first_labels),
        }
        self.choices.evidence |= evidence
        expected = wanted_confidence(**evidence, n_classes=reduced.n_classes)
        model = calibrated(chosen.model(reduced), chosen.scores, expected)
        return Adapted(model.on_host(), to_numpy(chosen.labels), 1 - accuracy, near.on_host(), chosen.rounds)

    def _subclasses(self) -> Subclasses | None:
        """With more classes, each row's nearest source rows count too, which does the same job."""
        problem = self.discriminant.problem
        # What the user says about the target is about whole classes.
        if problem.n_classes > FEW_CLASSES or self._shares is not None or (problem.known >= 0).any():
            return None
        return Subclasses.of(problem)

    def _label(self, rounds: Rounds) -> tuple[Labelling, Neighborhoods, float]:
        """Return the better labelling, the rows' neighbours, and its labeler's accuracy on the source."""
        discriminant = self.discriminant
        moved = discriminant.problem.mapped(ByDomain((), (moved_back(self.gap.offset),)))
        # With few columns CDDA has no spare direction in which to absorb the offset itself.
        for_graph = moved if self.problem.X.shape[1] <= NARROW_UP_TO else self._scaled
        space = Propagation().subspace(for_graph.with_known_as_source())
        near = Neighborhoods.of(space.problem.mapped(result=space.rows))
        trained = discriminant.self_train(moved, self._shares, rounds.sibling("self-training"))
        chosen = self._better_labelling(trained, space, near, rounds)
        return chosen, near, discriminant.source_accuracy if chosen is trained else near.source_accuracy

    def _better_labelling(
        self, trained: Labelling, space: Subspace, near: Neighborhoods, rounds: Rounds
    ) -> Labelling:
        """Keep self-training's labels, unless propagation's follow the target's neighbours clearly better."""
        accuracy = self.discriminant.source_accuracy
        reason = f"on held-out source rows, class means score {accuracy:.0%} and the nearest row "
        reason += f"{near.source_accuracy:.0%}"
        bar = _CUT_RATIO + _CUT_RATIO_SLOPE * (near.source_accuracy - accuracy)
        chosen, choice = trained, "self-training of a discriminant metric"
        if bar > _HOPELESS_CUT_RATIO:
            cuts = near.cuts(trained.labels)
            spread = Propagation().label(
                space, rounds, lambda labels: near.cuts(labels) - _LEEWAY * bar * cuts
            )
            own_cuts = near.cuts(spread.labels)
            reason += (
                f"; self-training separates {cuts:.1%} of target neighbours and propagation {own_cuts:.1%}"
            )
            if own_cuts < bar * cuts:
                chosen, choice = spread, "label propagation (CDDA)"
        self.choices.add("labeler", choice, reason)
        return chosen

    def _represent(self, columns: Problem) -> Discriminant:
        """Choose between the scaled columns as they are and the rows' profiles."""
        width = self.problem.X.shape[1]
        rescaled = columns.steps != self.problem.steps
        if self.scale == "auto":
            found = "are few or in mixed units" if rescaled else "are in one unit"
            self.choices.add(
                "scaling", "standardise the columns" if rescaled else "none", f"the columns {found}"
            )

        def tried(problem: Problem, keeps_length: bool) -> Discriminant:
            return Discriminant.on(with_sources_aligned(on_principal_axes(problem)), keeps_length)

        if (is_narrow := width <= NARROW_UP_TO) or self._is_mixed:
            reason = f"there are only {width}" if is_narrow else "text and numbers have no common profile"
            self.choices.add("representation", "the columns as they are", reason)
            return tried(columns, True)
        by_profile = tried(profiles(self.problem, rescaled), False)
        if rescaled or width <= _CHEAP_TO_COMPARE:
            as_given = tried(columns, True)
            if as_given.source_accuracy > by_profile.source_accuracy + _CLEAR_LEAD:
                scores = f"{as_given.source_accuracy:.0%}, and row profiles {by_profile.source_accuracy:.0%}"
                self.choices.add(
                    "representation",
                    "the columns as they are",
                    f"on held-out source rows they score {scores}",
                )
                return as_given
        self.choices.add(
            "representation",
            "row profiles",
            "a row's pattern carries over to a new domain better than its strength",
        )
        return by_profile
