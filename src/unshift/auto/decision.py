"""How far to adapt, as docs/decision.md tells it. The source-only model keeps what weight no evidence takes.

Each measurement costs time, so it is taken only where the decision reaches it. `benchmarks/decision.py`
varies the ramps.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import prod
from typing import Literal, NamedTuple, Self

import numpy as np

from unshift.auto.candidates import Candidates
from unshift.auto.evidence import (
    Evidence,
    boundaries,
    controls_moved,
    displacement,
    domains_differ,
    effect_on_quantity,
    try_self_training,
    units_changed,
    without_adapting,
)
from unshift.core.parallel import own_threads
from unshift.estimator.scaling import NARROW_UP_TO

Action = Literal["source-only", "self-train", "recalibrate", "controls"]
Shift = Literal["measurement", "population", "unclear", "none"]

# With fewer, a domain's means and clusters are mostly noise.
FEWEST_ROWS = 10
# Self-training's weight where nothing but a lack of labels speaks for it. More gains more, and risks more.
_FOR_FEW_LABELS = 2 / 3
# A smaller share of neighbours with different labels is noise.
_FEWEST_CUTS = 0.03
# A candidate that weighs less is not worth its time on every row to come.
LEAST_WEIGHT = 0.05


class Ramps(NamedTuple):
    """For each measurement, where its sign begins to count and where it counts in full."""

    kappa: tuple[float, float] = 0.7, 0.9  # around the customary start of "almost perfect" agreement
    error_ratio: tuple[float, float] = 0.9, 0.7
    boundary_ratio: tuple[float, float] = 0.7, 0.9
    labels_changed: tuple[float, float] = 0.0, 0.02
    cut_ratio: tuple[float, float] = 1.5, 1.1
    excess_variance: tuple[float, float] = 0.1, 0.25
    shares_moved: tuple[float, float] = 0.3, 0.1
    harm: tuple[float, float] = 1.5, 2.5
    variance_ratio: tuple[float, float] = 0.4, 0.6  # around half, which a class of two would keep at most
    cluster_ratio: tuple[float, float] = 0.2, 0.4
    classes_found: tuple[float, float] = 0.15, 0.3
    class_ratio: tuple[float, float] = 0.85, 0.95
    overlap: tuple[float, float] = 0.3, 0.1
    overlap_recalibrated: tuple[float, float] = 0.7, 0.9
    gap_anomaly: tuple[float, float] = 1.0, 3.0  # 1 is what choosing other rows gives
    controls_moved: tuple[float, float] = 0.25, 0.75
    spread_change: tuple[float, float] = 1.35, 1.15
    level_moved: tuple[float, float] = 5.0, 15.0  # in deviations of the labels: no population moves so far


RAMPS = Ramps()


@dataclass(frozen=True)
class Decision:
    """The candidates' `weights`, which sum to 1. The first leads: it says whether the fit adapts.

    It `is_sure` where the user, the labels or the evidence leave no room for another reading of the target.
    """

    weights: dict[Action, float]
    shift: Shift
    reason: str
    is_sure: bool = True

    @classmethod
    def of(cls, weights: dict[Action, float], shift: Shift, reason: str, is_sure: bool = True) -> Self:
        kept = [(action, float(weight)) for action, weight in weights.items() if weight >= LEAST_WEIGHT]
        # Half the weight keeps the source-only model first, and less does not.
        kept.sort(key=lambda own: own[1] >= 0.5 if own[0] == "source-only" else own[1], reverse=True)
        total = sum(weight for _, weight in kept)
        return cls({action: weight / total for action, weight in kept}, shift, reason, is_sure)

    @property
    def action(self) -> Action:
        return next(iter(self.weights))

    @property
    def adapts(self) -> bool:
        return self.action != "source-only"

    def overruled_by_labels(self, weights: dict[Action, float]) -> "Decision":
        """Return the decision that these weights stand for, where they turn this one around."""
        other = Decision.of(weights, "measurement", "the given labels favour adapting")
        if other.adapts == self.adapts:
            return self
        reason = "the given labels favour the source-only model"
        return other if other.adapts else Decision(other.weights, "population", reason)


class Sign(NamedTuple):
    """How far a condition holds, from 0 to 1, and the test in words for either outcome."""

    strength: float
    holds: str
    fails: str


@own_threads()
def decide(
    candidates: Candidates, ramps: Ramps = RAMPS, shift: str | None = None
) -> tuple[Decision, Evidence]:
    """Return the decision, and the measurements that were taken on the way. `shift` replaces the user's."""
    signs, shift = _Signs(candidates, ramps), shift or candidates.settings.shift
    if shift == "population":
        decision = Decision({"source-only": 1.0}, "population", "you said so")
    elif not candidates.landmarks.has_target:
        decision = Decision({"source-only": 1.0}, "none", "there are no target rows")
    elif (distinct := distinct_rows(candidates)) < FEWEST_ROWS:
        reason = f"{distinct} distinct rows are too few to compare the domains"
        decision = Decision({"source-only": 1.0}, "unclear", reason)
    elif candidates.landmarks.is_quantity:
        stated = Decision({"recalibrate": 1.0}, "measurement", "you said so")
        decision = stated if shift == "measurement" else _for_quantity(signs)
    else:
        decision = _as_stated(signs) if shift == "measurement" else _for_classes(signs)
        decision = decision if candidates.controls is None else _with_controls(decision, signs)
    return decision, signs.found


def distinct_rows(candidates: Candidates) -> int:
    """Count the target's rows without their copies, or for a quantity those of the smaller domain."""
    landmarks = candidates.landmarks
    compared = (landmarks.source, landmarks.target) if landmarks.is_quantity else (landmarks.target,)
    return min(int((~rows.repeats).sum()) for rows in compared)


def _for_classes(signs: "_Signs") -> Decision:
    clusters = _all(
        signs.can_self_train,
        signs.has_gaps,
        signs.differ,
        signs.matters,
        signs.is_whole,
        signs.finds_classes,
        signs.keeps_neighbours,
        signs.is_safe,
    )
    if clusters.strength == 1:
        return Decision({"self-train": 1.0}, "measurement", clusters.holds)
    if signs.found.get("domains_differ") == 0:
        return Decision({"source-only": 1.0}, "none", clusters.fails)
    offset = _all(signs.is_outside, signs.breaks_correlations, signs.is_whole)
    weights = _in_turn(clusters.strength, offset.strength)
    if weights["source-only"] >= 0.5:
        shift: Shift = "population" if weights["source-only"] > 1 - LEAST_WEIGHT else "unclear"
        return Decision.of(weights, shift, clusters.fails, is_sure=False)
    reason = (clusters if weights["self-train"] >= weights["recalibrate"] else offset).holds
    is_clear = weights["source-only"] <= 1 - _FOR_FEW_LABELS - LEAST_WEIGHT
    return Decision.of(weights, "measurement" if is_clear else "unclear", reason, is_sure=False)


def _as_stated(signs: "_Signs") -> Decision:
    """Choose the correction. Where classes are separated, a target of one class shows, and gets none."""
    clusters, overfits = signs.is_separated().strength, signs.overfits().strength
    if overfits > clusters:
        clusters = max(clusters, overfits * (1 - _all(signs.is_outside, signs.breaks_correlations).strength))
    if not clusters:
        return Decision({"recalibrate": 1.0}, "measurement", "you said so")
    whole = signs.is_whole()
    weights = _in_turn(clusters * whole.strength, 0.0)
    weights["recalibrate"], weights["source-only"] = (1 - clusters) * whole.strength, 1 - whole.strength
    reason = "you said so" if whole.strength > 0.5 else f"you said so, but {whole.fails}"
    return Decision.of(weights, "measurement", reason)


def _with_controls(decision: Decision, signs: "_Signs") -> Decision:
    """Hand the source-only model's weight to the controls, as far as they show an offset."""
    signs.found["controls_moved"] = moved = controls_moved(signs.candidates)
    rest, strength = decision.weights.get("source-only", 0.0), signs.ramp("controls_moved")
    weights = dict(decision.weights)
    weights["source-only"], weights["controls"] = rest * (1 - strength), rest * strength
    reason = f"the controls lie up to {moved:.1f} standard deviations from their class in the source"
    pinned = Decision.of(weights, "measurement", reason, is_sure=strength == 1)
    return pinned if pinned.action == "controls" else replace(decision, weights=pinned.weights)


def _for_quantity(signs: "_Signs") -> Decision:
    outside, found = signs.is_outside(), signs.found
    found |= effect_on_quantity(signs.candidates)
    if outside.strength > 0.5 and units_changed(signs.candidates):
        return Decision({"recalibrate": 1.0}, "measurement", "a few columns seem to be in other units")
    offset = _all(signs.is_outside, signs.breaks_correlations)
    same = _all(lambda: offset, signs.is_same_population)
    # A part of a wrong correction can cost a quantity many times its error, so the readings are not mixed.
    if same.strength > 0.5:
        return Decision({"recalibrate": 1.0}, "measurement", same.holds, signs.ramp("level_moved") > 0.5)
    return Decision(
        {"source-only": 1.0}, "unclear" if offset.strength > 0.5 else "population", same.fails, False
    )


def _in_turn(self_train: float, recalibrate: float) -> dict[Action, float]:
    """Each candidate takes its share of the weight that the ones before it leave."""
    rest = 1 - self_train
    return {
        "self-train": self_train,
        "recalibrate": rest * recalibrate,
        "source-only": rest * (1 - recalibrate),
    }


def _all(*conditions: Callable[[], Sign]) -> Sign:
    """Multiply the signs' strengths. Those after one of 0 are not measured."""
    signs: list[Sign] = []
    for condition in conditions:
        if all(sign.strength for sign in signs):
            signs.append(condition())
    holds = "; ".join(sign.holds for sign in signs if sign.holds)
    return Sign(prod(sign.strength for sign in signs), holds, min(signs, key=lambda own: own.strength).fails)


@dataclass
class _Signs:
    """The conditions. Each adds its measurements to `found`, where those that follow it read them."""

    candidates: Candidates
    ramps: Ramps
    found: Evidence = field(default_factory=dict)

    def ramp(self, name: str, value: float | None = None) -> float:
        start, full = getattr(self.ramps, name)
        return float(np.clip(((self.found[name] if value is None else value) - start) / (full - start), 0, 1))

    def is_separated(self) -> Sign:
        self.found |= without_adapting(self.candidates)[0]
        test = f"the source-only model labels {self.found['accuracy']:.0%} of held-out source rows rightly"
        test += f", a kappa of {self.found['kappa']:.2f}"
        return Sign(
            self.ramp("kappa"),
            f"the classes are well separated ({test})",
            f"the classes do not form separate clusters ({test}), so a changed measurement cannot be told "
            "from real change",
        )

    def overfits(self) -> Sign:
        """Whether the columns could tell the classes apart better, given more rows to learn from."""
        encoder = self.candidates.training.source.encoder
        # Categories or notes beside numbers overfit any small table.
        has_like_columns = encoder is None or len(encoder.used) in (len(encoder.numeric), len(encoder.texts))
        seen, unseen = self.found["training_errors"], self.found["held_out_errors"]
        holds = (
            f"the source has few labels for its many columns (a linear model errs on {seen:,} rows that it "
            f"has seen, and on {unseen:,} when they are held out), so the target's own rows help to learn"
        )
        # The added errors keep a handful from deciding.
        return Sign(has_like_columns * self.ramp("error_ratio", (seen + 2) / (unseen + 2)), holds, "")

    def can_self_train(self) -> Sign:
        separated, overfits = self.is_separated(), self.overfits()
        if (strength := _FOR_FEW_LABELS * overfits.strength) > separated.strength:
            return Sign(strength, overfits.holds, separated.fails)
        return separated

    def has_gaps(self) -> Sign:
        """Whether the classes are more than ranges. Only a good linear model of few columns can tell."""
        found, rows = self.found, self.candidates.landmarks.source
        is_linear = found["held_out_errors"] <= 2 * (1 - found["accuracy"]) * found["n_checked"] + 4
        if rows.width > NARROW_UP_TO or not is_linear:
            return Sign(1.0, "", "")
        found |= boundaries(self.candidates)
        errors, expected = found["discriminant_errors"], found["gaussian_errors"]
        return Sign(
            self.ramp("boundary_ratio", (errors + expected**0.5 + 1) / (expected + 1)),
            "",
            f"the classes are ranges of one quantity, with no gaps to find: {errors:,} source rows lie "
            f"across a linear boundary, where clusters would put {expected:,.0f}",
        )

    def differ(self) -> Sign:
        self.found["domains_differ"] = differ = float(domains_differ(self.candidates))
        return Sign(differ, "", "the domains differ no more than chance and class shares explain")

    def matters(self) -> Sign:
        self.found |= try_self_training(self.candidates)
        changed = f"adapting would change only {self.found['labels_changed']:.1%} of the labels"
        return Sign(self.ramp("labels_changed"), "", changed)

    def is_whole(self) -> Sign:
        """A lower gain narrows the target too, but then its clusters remain. Given shares settle it."""
        self.found |= try_self_training(self.candidates)
        is_known = self.candidates.settings.shares is not None
        return Sign(
            max(self.ramp("variance_ratio"), self.ramp("cluster_ratio"), is_known),
            "",
            f"the target has only {self.found['variance_ratio']:.0%} of the source's variance and no "
            "clusters like the source's, so it seems to hold few classes, which adapting would split",
        )

    def finds_classes(self) -> Sign:
        """The parts of a class that was split lie otherwise than the classes that they are named after."""
        ratio, cosine = self.found["class_ratio"], self.found["layout_cosine"]
        is_known = self.candidates.settings.shares is not None
        return Sign(
            max(self.ramp("classes_found", ratio * cosine), self.ramp("class_ratio"), is_known),
            "",
            f"adapting finds {ratio:.0%} as many classes as the source has, and their layout has a cosine of "
            f"{cosine:.2f} with the source's, so the target seems to lack most classes",
        )

    def keeps_neighbours(self) -> Sign:
        """Splitting one class can lower the relative cuts, so in a narrow target the raw ones count too."""
        found = self.found
        before, after = found["source_only_cuts"], found["adapted_cuts"]
        strength = self.ramp("cut_ratio", after / before)
        test = f"{after:.0%} as often as random rows, against {before:.0%} without it"
        before, after = found["source_only_raw_cuts"], found["adapted_raw_cuts"]
        raw = max(self.ramp("cut_ratio", after / max(before, _FEWEST_CUTS)), self.ramp("excess_variance"))
        if raw < strength:
            strength, test = raw, f"in {after:.1%} of cases, against {before:.1%} without it"
        words = f"with adapting, neighbouring target rows get different labels {test}"
        return Sign(strength, words, f"{words}, so it seems to split rows that belong together")

    def is_safe(self) -> Sign:
        """Other class shares may be real, unless the model that finds them is plainly out of its depth."""
        found = self.found
        moved = f"adapting moves the class shares by {found['shares_moved']:.0%}"
        doubt = found["target_uncertainty"] / found["source_uncertainty"]
        cuts = found["source_only_cuts"] / found["adapted_cuts"]
        harm = (
            f"the source-only model expects {doubt:.1f} times as many errors on the target as on the source"
            if doubt > cuts
            else f"the source-only model cuts through the target's clusters {cuts:.1f} times as much"
        )
        keeps, is_hurt = self.ramp("shares_moved"), self.ramp("harm", max(doubt, cuts))
        if max(keeps, is_hurt) < 1:  # a model's confidence means nothing outside the rows that it knows
            outside = self.is_outside()
            is_hurt, harm = max((is_hurt, harm), (outside.strength * self.ramp("kappa"), outside.holds))
        fails = f"{moved}, which might erase real change, and the shift does not clearly hurt without it"
        return Sign(max(keeps, is_hurt), harm if is_hurt > keeps else f"{moved} only", fails)

    def is_outside(self) -> Sign:
        self.found |= displacement(self.candidates)
        test = (
            f"{self.found['overlap']:.0%} of the target lies among the source's rows, and "
            f"{self.found['overlap_recalibrated']:.0%} once each column is recalibrated"
        )
        fails = f"{test}; nothing marks the shift as an instrument's, and undoing it might erase real change"
        return Sign(self.ramp("overlap") * self.ramp("overlap_recalibrated"), test, fails)

    def breaks_correlations(self) -> Sign:
        return Sign(
            self.ramp("gap_anomaly"),
            "the columns moved against their usual correlations",
            "the columns moved along their usual correlations, as other rows would move them, and undoing "
            "that might erase real change",
        )

    def is_same_population(self) -> Sign:
        """Recalibrating gives the target the source's mean label, which is right only then."""
        ratio = max(self.found["spread_ratio"], 1e-9)
        return Sign(
            max(self.ramp("spread_change", max(ratio, 1 / ratio)), self.ramp("level_moved")),
            "",
            "the measurement seems to have changed, but so has the spread of the quantity, and recalibrating "
            "might erase real change. A few true labels would settle it",
        )
