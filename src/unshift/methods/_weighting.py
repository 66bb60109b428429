"""What the reweighting methods share. They differ in `_ratio`, an estimate of p_target(x) / p_source(x)."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from scipy.optimize import brentq

from unshift.core.backend import Array, double, like, require_memory, to_numpy
from unshift.core.kernels import distances_to, gaussian, median_gamma
from unshift.core.sampling import evenly_spaced, folds
from unshift.estimator.adapter import Aligner
from unshift.estimator.parameters import Classifier, number
from unshift.estimator.problem import Problem
from unshift.estimator.rounds import Rounds
from unshift.model.steps import Chain, KernelRows, Linear, Step

# No row drops out altogether, so that a class that the target seems to lack can still be predicted.
_LEAST_WEIGHT = 1e-3
# The source ends at this quantile of its ratios. The few rows past it can stand for only so many.
_EDGE, _PROBES = 0.995, 500
# Kernel widths to choose from, as multiples of 1 / the median squared distance.
_GAMMAS = (0.25, 1.0, 2.0, 4.0, 16.0)
# More rows and folds choose the kernel's width more steadily, and every width costs that much more.
_ROWS_TO_CHOOSE, _FOLDS = 2000, 3


@dataclass(repr=False, eq=False, kw_only=True)
class Weighting(Aligner):
    """After a fit, `source_weights_` has each source row's weight, and `effective_sample_size_` Kish's."""

    max_weight: Annotated[float, number("a number above 1", lambda v: 1 < v < np.inf)] = 10.0
    classifier: Classifier = None

    _landmarks: ClassVar[int] = 50_000
    _ends_linearly: ClassVar[bool] = True

    @abstractmethod
    def _ratio(self, source: Array, target: Array, rounds: Rounds) -> tuple[Step, Array]:
        """Return the step that gives rows their ratio, up to a factor, as a column; and the source's."""

    def _align(self, problem: Problem, rounds: Rounds) -> Problem:
        rows = to_numpy(problem.X)
        source, target = rows[: problem.n_source], rows[problem.n_source :]
        step, ratios = self._ratio(source, target, rounds)
        # Weights cannot reach target rows that lie beyond the source. Their share is spread evenly, or
        # it would pile up on the few source rows at the edge.
        probes = step(double(target[evenly_spaced(problem.n_target, _PROBES)]))
        edge = np.quantile(ratios, _EDGE) + ratios.std() / 4  # or the ripples of a flat peak would count
        beyond = float(np.mean(probes > edge)) - (1 - _EDGE) * self.max_weight
        bound = Bounded.with_mean_one(ratios, max(beyond, _LEAST_WEIGHT), self.max_weight)
        return replace(problem, weights=like(bound(ratios), problem.X), weigher=Chain((step, bound)))


@dataclass(frozen=True)
class Bounded:
    """Weights from ratios: `least` plus a multiple of the ratio, and at most `most`."""

    factor: float
    least: float
    most: float

    @classmethod
    def with_mean_one(cls, ratios: Array, least: float, most: float) -> "Bounded":
        positive = ratios[ratios > 1e-200]
        if not positive.size or least >= 1:
            return cls(0.0, 1.0, most)
        # Where too few rows have a positive ratio, the others must make up the mean.
        if (share := positive.size / ratios.size) * most < 1:
            least = max(least, (1 - share * most) / (1 - share))

        def excess(log_factor: float) -> float:
            return float(cls(np.exp(log_factor), least, most)(ratios).mean() - 1)

        low, high = np.log((1 - least) / 2 / positive.max()), np.log(most / positive.min())
        return cls(float(np.exp(high if excess(high) <= 0 else brentq(excess, low, high))), least, most)

    def __call__(self, ratios: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.minimum(self.least + self.factor * ratios.clip(min=0), self.most)


class KernelBasis:
    """Both domains' squared distances to evenly spaced target rows, on which Gaussian kernels are centred."""

    def __init__(self, source: Array, target: Array, n_anchors: int | None) -> None:
        n_target = target.shape[0]
        self.anchors = double(target[evenly_spaced(n_target, n_anchors or n_target)])
        require_memory(
            24 * (source.shape[0] + n_target) * self.anchors.shape[0],
            "The kernel",
            "Lower n_anchors.",
            source,
        )
        self.source, self.target = (distances_to(rows, self.anchors) for rows in (source, target))
        self._own_rows = evenly_spaced(n_target, self.anchors.shape[0])

    def gammas(self, gamma: float | Literal["auto"]) -> Array:
        """Return the widths to choose from."""
        some = self.target[evenly_spaced(len(self.target), 200)]
        return median_gamma(some) * np.array(_GAMMAS) if gamma == "auto" else np.array([gamma])

    def folds(self, gamma: float) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Yield kernel values of a sample: the source's and the target's to fit on, and those held out."""
        rows = [evenly_spaced(len(part), _ROWS_TO_CHOOSE) for part in (self.source, self.target)]
        source, target = (
            gaussian(part[own], gamma) for part, own in zip((self.source, self.target), rows, strict=True)
        )
        for fold in range(_FOLDS * (min(len(source), len(target), len(self._own_rows)) >= _FOLDS)):
            in_source, in_target = (folds(np.arange(len(own)), 0 * own, _FOLDS) == fold for own in rows)
            # A kernel on a held-out row would vouch for that row, the more the narrower it is.
            kept = ~np.isin(self._own_rows, rows[1][in_target])
            if kept.any():
                own, other = source[:, kept], target[:, kept]
                yield own[~in_source], other[~in_target], own[in_source], other[in_target]

    def kernels(self, gamma: float) -> tuple[Array, Array]:
        return gaussian(self.source, gamma), gaussian(self.target, gamma)

    def step(self, gamma: float, coefficients: Array) -> Step:
        return Chain((KernelRows(self.anchors, gamma), Linear(coefficients[:, None])))
