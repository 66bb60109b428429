"""The shares that classes have of the target."""

from dataclasses import dataclass

from unshift.core.backend import Array, cast, double, group_counts, namespace, single
from unshift.core.discriminant import discriminant
from unshift.core.principal import descending_eigh
from unshift.core.rows import at_least, reciprocal, to_shares

# Class shares explain a gap only beyond this many times what an aimless shift would put in their span.
_DOUBT = 2.0
# Belief in other class priors falls to zero when they would need this much negative probability.
_IMPOSSIBLE_MASS = 0.5
# A lower ratio finds smaller shifts, and mistakes more sampling noise for one.
_BEYOND_CHANCE = 4.0


def class_shares(labels: Array, n_classes: int) -> Array:
    return group_counts(labels, n_classes) / len(labels)


def shares_near(expected: Array, observed: Array, factor: float) -> Array:
    """Clip each expected share to within `factor` of the observed one, and make them sum to 1."""
    xp = namespace(expected)
    shares = xp.minimum(xp.maximum(expected, observed / factor), observed * factor)
    return shares / shares.sum()


def rescale_to_shares(scores: Array, shares: Array) -> Array:
    """Scale each class's column so that its total is in proportion to its share.

    The level that a class has on every row goes first. On a graph with no clear clusters that level is
    most of the score, and the largest class would win every row.
    """
    floor = namespace(scores).min(scores, axis=0)
    scores = scores - 0.99 * floor
    return to_shares(scores * (cast(shares, scores.dtype) * reciprocal(scores.sum(axis=0) + 1e-12)))


@dataclass(frozen=True)
class MeanGap:
    """The target's mean less the source's, split into other class `shares` and a remaining `offset`.

    `significance` is the gap's squared size off the class means, over what sampling alone would give.
    """

    shares: Array
    offset: Array
    significance: float

    @property
    def is_shift(self) -> bool:
        return self.significance > _BEYOND_CHANCE


def split_mean_gap(source: Array, y: Array, n_classes: int, target: Array) -> MeanGap:
    """Split the gap between the domains' means, for float32 rows of length about 1 on principal axes.

    Other class shares move the mean within the span of the class means; a new sensor moves it anywhere.
    So the part inside that span is put down to shares only as far as it outweighs the part outside.
    """
    xp, centre, shares = namespace(y), source.mean(axis=0), class_shares(y, n_classes)
    gap = target.mean(axis=0) - centre
    whiten, means, scatter = discriminant(source - centre, y, n_classes)
    centres, whitened = double(means @ whiten), double(gap @ whiten)
    noise = double(whiten).T @ scatter @ double(whiten)
    values, span = descending_eigh(centres.T @ centres, n_classes - 1)
    inside = whitened @ span
    inside_size, outside_size = float(inside @ inside), float(whitened @ whitened - inside @ inside)
    inside_noise = float((span * (noise @ span)).sum())
    outside_noise = float(xp.linalg.trace(noise)) - inside_noise
    if outside_noise <= 1e-6 * max(inside_noise, 1.0) or inside_size <= 0:
        return MeanGap(shares, gap, 0.0)
    belief = max(1 - _DOUBT * max(outside_size, 0.0) * inside_noise / (outside_noise * inside_size), 0.0)
    change = centres @ (span @ (inside * reciprocal(values)))
    # A gap that needs negative shares has another cause.
    belief *= max(1 - float(at_least(-shares - change, 0.0).sum()) / _IMPOSSIBLE_MASS, 0.0)
    shares = at_least(shares + belief * change, 0.0)
    shares /= shares.sum()
    sampling = outside_noise / len(source) * (1 / len(source) + 1 / len(target))
    return MeanGap(shares, gap - single(shares) @ means, outside_size / sampling)
