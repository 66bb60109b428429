"""AutoAdapter's decisions, in the order that it takes them."""

from dataclasses import dataclass, field

from ..core.backend import Array, double
from ..core.shares import MeanGap, split_mean_gap
from ..estimator.model import Model
from ..estimator.problem import Problem
from ..estimator.rounds import Rounds
from ..estimator.scaling import scaled
from ..estimator.steps import TARGET, ByDomain, apply_steps
from ..methods._mean_matching import Space
from ..methods.cdda import CDDA
from .calibration import calibrated, expected_accuracy
from .candidate import Candidate
from .evidence import Mixing, Neighborhoods, agreement, no_better_than_chance
from .representation import moved_back, on_principal_axes, profiles, with_sources_aligned
from .self_training import Discriminant
from .source_only import best_source_only

_FEW_COLUMNS = 32
_CHEAP_TO_COMPARE = 256
_CLEAR_LEAD = 0.02
_FEWEST_TARGET_ROWS = 10
# Propagation must cut fewer links than this share of self-training's, and the bar moves by the
# second number times the lead that nearest neighbours have on the source.
_CUT_RATIO, _CUT_RATIO_SLOPE = 0.8, 10.0
_HOPELESS_CUT_RATIO = 0.5
_TOO_CLOSE = 0.2
_PROPAGATION = CDDA(n_iter=16, n_neighbors=2, share_tolerance=2.5)


@dataclass
class Planner:
    """One fit. Collects `choices` in words, `evidence` in numbers, and the target's `labels`."""

    problem: Problem
    scale: str | None
    rounds: Rounds
    choices: list[dict[str, str]] = field(default_factory=list)
    evidence: dict[str, float] = field(default_factory=dict)
    labels: Array = None

    def fit(self) -> Model:
        plain = scaled(self.problem, self.scale)
        discriminant = self._represent(plain)
        reduced = discriminant.problem
        # Copies of a row are no further evidence, and would pass for near neighbours.
        distinct = reduced.distinct()
        gap = split_mean_gap(distinct.source, distinct.y, distinct.n_classes, distinct.target)
        if not self._finds_shift(distinct, gap):
            return self._stay(plain, reduced)

        moved = reduced.mapped(ByDomain((), (moved_back(gap.offset),)))
        # With few columns CDDA has no spare direction in which to absorb the offset itself.
        for_graph = moved if self.problem.X.shape[1] <= _FEW_COLUMNS else plain
        space = _PROPAGATION._space(for_graph.with_known_as_source())
        near = Neighborhoods.of(space.problem.mapped(result=space.rows))
        accuracy = max(discriminant.source_accuracy, near.source_accuracy)
        if no_better_than_chance(accuracy, reduced.y, reduced.n_classes):
            self._choose("adaptation", "none", "the columns barely predict the labels, even on the source")
            return self._stay(plain, reduced)
        self._choose("adaptation", "adapt", self._shift_in_words())

        trained = discriminant.self_train(moved, self.rounds.sibling("self-training"))
        chosen = self._better_labelling(trained, discriminant.source_accuracy, space, near)
        self.labels = chosen.labels
        self.rounds.adopt(chosen.rounds)
        self.evidence |= {
            "source_accuracy": accuracy,
            "labels_kept": agreement(chosen.labels, chosen.rounds.first_labels),
        }
        expected = expected_accuracy(self.evidence, reduced.n_classes)
        return calibrated(chosen.model(reduced), chosen.scores, expected)

    def _better_labelling(
        self, trained: Candidate, accuracy: float, space: Space, near: Neighborhoods
    ) -> Candidate:
        """Keep self-training's labels, unless propagation's follow the target's neighbours clearly better."""
        chosen, choice = trained, "self-training of a discriminant metric"
        reason = f"on held-out source rows, class means score {accuracy:.0%} and the nearest row "
        reason += f"{near.source_accuracy:.0%}"
        bar = _CUT_RATIO + _CUT_RATIO_SLOPE * (near.source_accuracy - accuracy)
        if bar > _HOPELESS_CUT_RATIO:
            rounds = self.rounds.sibling("propagation")
            spread = Candidate.from_propagation(
                _PROPAGATION._fit_in(space, rounds), len(trained.rows), rounds
            )
            cuts = near.cuts(trained.labels), near.cuts(spread.labels)
            reason += (
                f"; self-training parts {cuts[0]:.1%} of target neighbours and propagation {cuts[1]:.1%}"
            )
            if cuts[1] < bar * cuts[0]:
                chosen, choice = spread, "label propagation (CDDA)"
        self._choose("labeler", choice, reason)
        return chosen

    def _choose(self, decision: str, choice: str, reason: str) -> None:
        self.choices.append({"decision": decision, "choice": choice, "reason": reason})

    def _represent(self, plain: Problem) -> Discriminant:
        """Choose between the scaled columns as they are and the rows' profiles."""
        width = self.problem.X.shape[1]
        rescaled = plain.steps != self.problem.steps
        if self.scale == "auto":
            found = "are few or in mixed units" if rescaled else "are in one unit"
            self._choose("scaling", "standardise the columns" if rescaled else "none", f"the columns {found}")

        def tried(problem: Problem, keeps_length: bool) -> Discriminant:
            return Discriminant.on(with_sources_aligned(on_principal_axes(problem)), keeps_length)

        if width <= _FEW_COLUMNS:
            self._choose("representation", "the columns as they are", f"there are only {width}")
            return tried(plain, True)
        by_profile = tried(profiles(self.problem, rescaled), False)
        if rescaled or width <= _CHEAP_TO_COMPARE:
            as_given = tried(plain, True)
            if as_given.source_accuracy > by_profile.source_accuracy + _CLEAR_LEAD:
                scores = f"{as_given.source_accuracy:.0%}, and row profiles {by_profile.source_accuracy:.0%}"
                self._choose(
                    "representation",
                    "the columns as they are",
                    f"on held-out source rows they score {scores}",
                )
                return as_given
        self._choose(
            "representation",
            "row profiles",
            "a row's pattern carries over to a new domain better than its strength",
        )
        return by_profile

    def _finds_shift(self, reduced: Problem, gap: MeanGap) -> bool:
        if reduced.n_target < _FEWEST_TARGET_ROWS:
            self._choose(
                "adaptation", "none", f"{reduced.n_target} distinct target rows are too few to learn from"
            )
            return False
        mixing = Mixing.of(reduced)
        self.evidence |= {"mixing": mixing.ratio, "mean_gap": gap.significance**0.5}
        # Means far closer than chance allows were centred apart, by someone who knew of a shift.
        centred_apart = reduced.X.shape[1] > _FEW_COLUMNS and 0 < gap.significance < _TOO_CLOSE
        if gap.is_shift or mixing.is_shift or centred_apart:
            return True
        self._choose("adaptation", "none", f"no shift beyond class shares shows: {self._shift_in_words()}")
        return False

    def _shift_in_words(self) -> str:
        return (
            f"the gap between the domains' means is {self.evidence['mean_gap']:.1f} times what chance gives, "
            f"and target rows have {self.evidence['mixing']:.0%} of the source neighbours that chance gives"
        )

    def _stay(self, plain: Problem, reduced: Problem) -> Model:
        best = best_source_only(plain, reduced)
        self._choose(
            "labeler",
            f"source only: {best.name}",
            f"it does best on held-out source rows, {best.accuracy:.0%}",
        )
        self.evidence["source_accuracy"] = best.accuracy
        rows = apply_steps(best.model.steps[len(self.problem.steps) :], double(self.problem.target), TARGET)
        kept = Candidate(best.model.steps, rows, best.model.rule(rows), best.model.rule, self.rounds)
        self.labels = kept.labels
        self.rounds.record(self.labels)
        model = kept.model(reduced) if (reduced.known >= 0).any() else best.model
        return calibrated(model, best.held_out_scores, min(best.accuracy, 1 - 0.5 / len(reduced.y)))
