"""Whether to adapt, as docs/decision.md tells it. The source-only model stands unless evidence is against it.

Each measurement costs time, so it is taken only where the decision reaches it. `benchmarks/decision.py`
varies the thresholds, and checks them with whole families of data left out.
"""

from dataclasses import dataclass
from typing import Literal

from unshift.auto.candidates import Candidates
from unshift.auto.evidence import (
    Evidence,
    boundaries,
    displacement,
    domains_differ,
    effect_on_quantity,
    recalibration_undoes_shift,
    try_self_training,
    units_changed,
    without_adapting,
)
from unshift.core.parallel import own_threads
from unshift.core.shares import class_shares

Action = Literal["source-only", "self-train", "recalibrate"]

# With fewer, a domain's means and clusters are mostly noise.
FEWEST_ROWS = 10
# In deviations of the source's labels. A population hardly moves this far, so an instrument did.
_IMPLAUSIBLE_MOVE = 10.0


@dataclass(frozen=True)
class Thresholds:
    """Lower ones adapt more often: they gain on more sensors, and erase real change in more populations."""

    # Cohen's kappa on the source: customarily "almost perfect" from the first, "moderate" from the second.
    separated: float = 0.8
    learnable: float = 0.4
    # One quantity is clearly less than another when it is less by this share, and far less by this factor.
    margin: float = 0.2
    factor: float = 2.0
    # A count is beyond chance at this many standard errors.
    deviations: float = 2.0

    def is_clearly_less(self, value: float, other: float) -> bool:
        return value < (1 - self.margin) * other

    def is_far_less(self, value: float, other: float) -> bool:
        return self.factor * value < other

    def are_fewer(self, count: float, other: float) -> bool:
        return other - count > self.deviations * other**0.5

    def are_clearly_fewer(self, count: float, other: float) -> bool:
        return self.are_fewer(count, other) and self.is_clearly_less(count, other)


THRESHOLDS = Thresholds()


@dataclass(frozen=True)
class Decision:
    action: Action
    shift: Literal["measurement", "population", "unclear", "none"]
    reason: str


@own_threads()
def decide(candidates: Candidates, thresholds: Thresholds = THRESHOLDS) -> tuple[Decision, Evidence]:
    """Return the decision, and the measurements that were taken on the way to it."""
    landmarks, found = candidates.landmarks, Evidence()
    compared = (landmarks.source, landmarks.target) if landmarks.is_quantity else (landmarks.target,)
    if candidates.settings.shift == "population":
        decision = Decision("source-only", "population", "you said so")
    elif not landmarks.has_target:
        decision = Decision("source-only", "none", "there are no target rows")
    elif (distinct := min(int((~rows.repeats).sum()) for rows in compared)) < FEWEST_ROWS:
        decision = Decision(
            "source-only", "unclear", f"{distinct} distinct rows are too few to compare the domains"
        )
    else:
        decision = (_for_quantity if landmarks.is_quantity else _for_classes)(candidates, found, thresholds)
    return decision, found


def _for_classes(candidates: Candidates, found: Evidence, thresholds: Thresholds) -> Decision:
    found |= without_adapting(candidates)[0]
    is_separated, lacks_labels = (
        found["kappa"] >= thresholds.separated,
        _overfits(candidates, found, thresholds),
    )
    if is_separated or lacks_labels:
        found |= boundaries(candidates)
        if _are_ranges(found, thresholds):
            is_separated = lacks_labels = False

    if candidates.settings.shift == "measurement":
        has_clusters = is_separated or (lacks_labels and not _offset(candidates, found, thresholds))
        return Decision("self-train" if has_clusters else "recalibrate", "measurement", "you said so")
    if not (is_separated or lacks_labels):
        reason = (
            f"the classes do not form separate clusters (the source-only model labels "
            f"{found['accuracy']:.0%} of held-out source rows rightly), so a changed measurement cannot be "
            "told from real change"
        )
        return _offset(candidates, found, thresholds) or Decision("source-only", "population", reason)
    if not domains_differ(candidates):
        return Decision(
            "source-only", "none", "the domains differ no more than chance and class shares explain"
        )

    def is_unreliable() -> bool:
        """Whether the source-only model is far more uncertain, or its confidence there means nothing."""
        is_uncertain = thresholds.is_far_less(found["source_uncertainty"], found["target_uncertainty"])
        return is_uncertain or (is_separated and _lies_outside(candidates, found, thresholds))

    found |= try_self_training(candidates)
    keeps_shares = found["shares_moved"] < thresholds.margin
    cut_counts = found["adapted_cuts"] * found["n_rows"], found["source_only_cuts"] * found["n_rows"]
    raw_cuts, cuts_less = (
        (found["adapted_raw_cuts"], found["source_only_raw_cuts"]),
        thresholds.are_clearly_fewer(*cut_counts),
    )
    cuts = f"adapting gives different labels to {raw_cuts[0]:.1%} of neighbouring target rows, "
    cuts += f"against {raw_cuts[1]:.1%} without it"

    # 1. Clusters. Labels with other shares can lower the relative cuts alone. Only real gaps lower both.
    cuts_far_less = thresholds.is_far_less(*cut_counts) and thresholds.is_far_less(*raw_cuts)
    is_hurt = thresholds.is_clearly_less(found["source_uncertainty"], found["target_uncertainty"])
    if is_separated and cuts_less and (cuts_far_less or (is_hurt and keeps_shares) or is_unreliable()):
        return Decision("self-train", "measurement", f"the classes are well separated, and {cuts}")

    cuts_more = thresholds.is_clearly_less(found["source_only_cuts"], found["adapted_cuts"])
    helps_to_learn = lacks_labels and not cuts_more and (keeps_shares or is_unreliable())
    if not (is_separated and helps_to_learn):
        # 2a. Recalibration removes the shift.
        if is_separated and keeps_shares and _may_recalibrate(candidates, thresholds):
            reason = (
                "the classes are well separated, and once each column is recalibrated no difference is left"
            )
            return Decision("recalibrate", "measurement", reason)
        # 2b. An offset.
        if offset := _offset(candidates, found, thresholds):
            return offset
    # 3. Few labels.
    if helps_to_learn:
        reason = "the source has few labels for its many columns, so the target's own rows help to learn"
        return Decision("self-train", "unclear", reason)

    if not keeps_shares:
        reason = f"adapting would move the class shares by {found['shares_moved']:.0%}, "
        reason += "and so might erase real change"
    elif cuts_less:
        reason = (
            "the shift does not clearly hurt the source-only model: it expects "
            f"{found['target_uncertainty']:.1%} errors on the target and "
            f"{found['source_uncertainty']:.1%} on the source"
        )
    else:
        reason = f"any gain from adapting is too small to be sure of: {cuts}"
    return Decision("source-only", "population", reason)


def _for_quantity(candidates: Candidates, found: Evidence, thresholds: Thresholds) -> Decision:
    if candidates.settings.shift == "measurement":
        return Decision("recalibrate", "measurement", "you said so")
    is_outside = _lies_outside(candidates, found, thresholds)
    found |= effect_on_quantity(candidates)
    if is_outside and units_changed(candidates):
        return Decision("recalibrate", "measurement", "a few columns seem to be in other units")
    if not (offset := _offset(candidates, found, thresholds)):
        reason = (
            f"{found['overlap']:.0%} of the target lies among the source's rows; nothing marks the shift as "
            "an instrument's, and undoing it might erase real change"
        )
        return Decision("source-only", "population", reason)
    # Recalibrating gives the target the source's mean label. That is right only for the same population.
    keeps_spread = not thresholds.is_clearly_less(*sorted([found["spread_ratio"], 1.0]))
    if keeps_spread or found["level_moved"] >= _IMPLAUSIBLE_MOVE:
        return offset
    reason = (
        "the measurement seems to have changed, but so has the spread of the quantity, and recalibrating "
        "might erase real change. A few true labels would settle it"
    )
    return Decision("source-only", "unclear", reason)


def _overfits(candidates: Candidates, found: Evidence, thresholds: Thresholds) -> bool:
    """Whether the columns could tell the classes apart better, given more rows to learn from."""
    encoder = candidates.training.source.encoder
    # Categories or notes beside numbers overfit any small table.
    has_like_columns = encoder is None or len(encoder.used) in (len(encoder.numeric), len(encoder.texts))
    can_learn = has_like_columns and found["kappa"] >= thresholds.learnable
    return can_learn and thresholds.are_clearly_fewer(found["training_errors"], found["held_out_errors"])


def _are_ranges(found: Evidence, thresholds: Thresholds) -> bool:
    """Whether the classes are ranges of one quantity. Only a linear model that does well can tell."""
    errors = (1 - found["accuracy"]) * found["n_checked"], found["held_out_errors"]
    is_linear = not (thresholds.is_far_less(*errors) and thresholds.are_fewer(*errors))
    return is_linear and thresholds.are_clearly_fewer(found["discriminant_errors"], found["gaussian_errors"])


def _may_recalibrate(candidates: Candidates, thresholds: Thresholds) -> bool:
    if (n_classes := len(candidates.training.classes)) == 2:  # two halves of one cloud can be made to mix too
        return False
    source, target = (
        class_shares(y, n_classes) for y in (candidates.on_metric_axes()[2], candidates.self_train().labels)
    )
    # Moving the columns would undo other class shares as well.
    return abs(source - target).sum() / 2 < thresholds.margin and recalibration_undoes_shift(candidates)


def _lies_outside(candidates: Candidates, found: Evidence, thresholds: Thresholds) -> bool:
    found |= displacement(candidates)
    return found["overlap"] < thresholds.margin and found["overlap_recalibrated"] > 1 - thresholds.margin


def _offset(candidates: Candidates, found: Evidence, thresholds: Thresholds) -> Decision | None:
    """Return the decision to recalibrate, if the target lies outside and moved against the correlations."""
    if not (
        _lies_outside(candidates, found, thresholds) and thresholds.is_far_less(1.0, found["gap_anomaly"])
    ):
        return None
    reason = (
        f"only {found['overlap']:.0%} of the target lies among the source's rows, but "
        f"{found['overlap_recalibrated']:.0%} once each column is recalibrated, and the columns moved "
        "against their usual correlations"
    )
    return Decision("recalibrate", "measurement", reason)
