"""The measurements that the decision to adapt rests on. None uses a target label."""

from dataclasses import dataclass

import numpy as np

from unshift.auto.validation import Neighborhoods, chance_agreement
from unshift.core.backend import Array, double
from unshift.core.discriminant import discriminant
from unshift.core.rows import softmax, squared_distances
from unshift.core.shares import class_shares


@dataclass(frozen=True)
class Unadapted:
    """How a model that does not adapt fares, on held-out source rows and on the target.

    Its doubt is the mean probability that it gives to classes other than its answer. The two counts
    are a linear model's errors on the same source rows, without and with having trained on them.
    """

    accuracy: float
    kappa: float
    source_doubt: float
    target_doubt: float
    held_out_errors: int
    training_errors: int
    n_checked: int

    @classmethod
    def of(
        cls, y: Array, labels: Array, doubted: tuple[Array, Array], linear: tuple[Array, Array]
    ) -> "Unadapted":
        """`labels` are for held-out rows of the classes `y`. The pairs of probabilities follow the fields."""
        accuracy, n_classes = float(np.mean(labels == y)), doubted[0].shape[1]
        chance = float(class_shares(labels, n_classes) @ class_shares(y, n_classes))
        # Doubt below one error in all held-out rows was never measured.
        source, target = (float(1 - scores.max(axis=1).mean()) + 1 / len(y) for scores in doubted)
        held_out, training = (int(np.sum(scores.argmax(axis=1) != y)) for scores in linear)
        return cls(
            accuracy, (accuracy - chance) / max(1 - chance, 1e-9), source, target, held_out, training, len(y)
        )


@dataclass(frozen=True)
class Boundaries:
    """The errors that Gaussian classes with the source's means and spread would give, and the true number.

    Classes that are ranges of one quantity meet at sharp boundaries in the thick of the rows. They give
    far fewer errors than that, while clusters give as many or more.
    """

    gaussian_errors: float
    discriminant_errors: int

    @classmethod
    def of(cls, rows: Array, y: Array, n_classes: int) -> "Boundaries":
        whiten, means, _ = discriminant(rows, y, n_classes)
        centres = double(means @ whiten)
        span = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2][: n_classes - 1].T
        Z, centres = double(rows @ whiten) @ span, centres @ span
        # The first whitening was shrunk, which would overstate the overlap.
        variances, axes = np.linalg.eigh((Z - centres[y]).T @ (Z - centres[y]) / len(y))
        exact = axes / (variances.clip(min=0) + 1e-9) ** 0.5
        log_counts = np.log(np.bincount(y, minlength=n_classes) + 1e-9)
        probabilities = softmax(log_counts - squared_distances(Z @ exact, centres @ exact) / 2)
        return cls(
            float((1 - probabilities.max(axis=1)).sum()), int((probabilities.argmax(axis=1) != y).sum())
        )


@dataclass(frozen=True)
class Trial:
    """What adapting did to the target's labels.

    Raw cuts are the share of neighbouring rows with different labels; cuts are that over the share among
    rows drawn at random. `shares_moved` is the net share of rows that changed class, beyond chance.
    """

    plain_cuts: float
    adapted_cuts: float
    plain_raw_cuts: float
    adapted_raw_cuts: float
    shares_moved: float
    n_rows: int

    @property
    def cut_counts(self) -> tuple[float, float]:
        """The cuts with and without adapting, as numbers of rows."""
        return self.adapted_cuts * self.n_rows, self.plain_cuts * self.n_rows

    @classmethod
    def of(cls, plain: Array, adapted: Array, near: Neighborhoods) -> "Trial":
        before, after = near.cuts(plain), near.cuts(adapted)
        unlike = [1 - chance_agreement(labels, near.n_classes) for labels in (plain, adapted)]
        changed = plain != adapted
        left, joined = (np.bincount(labels[changed], minlength=near.n_classes) for labels in (plain, adapted))
        by_chance = np.sqrt(2 / np.pi * (left + joined))
        moved = max(float((abs(joined - left) - by_chance).sum()) / (2 * len(plain)), 0.0)
        return cls(before, after, before * unlike[0], after * unlike[1], moved, len(near.of_target))


@dataclass(frozen=True)
class Displacement:
    """The target's `overlap` with the source, before and after recalibrating it, and its `gap_anomaly`."""

    overlap: float
    overlap_recalibrated: float
    gap_anomaly: float
