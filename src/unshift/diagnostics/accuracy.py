"""The estimate of accuracy, with an interval that holds the truth four times in five.

`benchmarks/accuracy_estimate.py` measures both, and checks the width with each family of data left out.
"""

from dataclasses import dataclass
from math import ceil, floor
from typing import Self

import numpy as np
from scipy.special import xlog1py, xlogy
from scipy.stats import norm, t

from unshift.core.backend import Array
from unshift.diagnostics.reference_models import ReferencePredictions

COVERAGE = 0.8
# The interval's half-width, in standard deviations of one row's outcome: always, and for each unit of
# disagreement between adapting and not adapting.
WIDTHS = (0.2, 0.3)
# From this share of rows on, it matters whether the gap is an offset.
SHARES_IN_DOUBT = 0.1
# The estimate is now and then far off. With such heavy tails, a few labels can overrule it.
_DEGREES_OF_FREEDOM = 3
_GRID = np.linspace(0.0005, 0.9995, 1000)


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    low: float
    high: float

    @classmethod
    def of(cls, reference: ReferencePredictions, labels: Array, n_source: int) -> Self:
        """Estimate the accuracy of `labels`, which are class indices for the rows of `reference`."""
        accuracy = reference.accuracy(labels)
        # Even a perfect score on few rows leaves doubt.
        n_rows = min(len(labels), n_source)
        shrunk = (accuracy * n_rows + 1) / (n_rows + 2)
        by_chance = norm.ppf((1 + COVERAGE) / 2) / n_rows**0.5
        half = (shrunk * (1 - shrunk)) ** 0.5 * np.hypot(
            WIDTHS[0] + WIDTHS[1] * reference.disagreement, by_chance
        )
        doubted = reference.strangeness * (labels < reference.consensus.shape[1])
        ends = [accuracy - half, accuracy + half, accuracy * (1 - doubted.mean())]
        if reference.shares_in_doubt >= SHARES_IN_DOUBT:
            ends += [reference.accuracy(labels, side) for side in (reference.plain, reference.rival)]
        return cls(accuracy, max(float(min(ends)), 0.0), min(float(max(ends)), 1.0))

    @property
    def mean_error(self) -> float:
        """The mean absolute error of a normal estimate with this interval."""
        return float((self.high - self.low) / 2 / norm.ppf((1 + COVERAGE) / 2) * (2 / np.pi) ** 0.5)

    def given(self, n_right: float, n_scored: float, n_rows: float = np.inf) -> Self:
        """Update by Bayes' rule with the score on some of the `n_rows` rows."""
        if not n_scored:
            return self
        tails = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
        scale = max(self.high - self.low, 0.02) / 2 / t.ppf(tails[1], _DEGREES_OF_FREEDOM)
        logs = t.logpdf(_GRID, _DEGREES_OF_FREEDOM, self.accuracy, scale)
        logs += xlogy(n_right, _GRID) + xlog1py(n_scored - n_right, -_GRID)
        weights = np.exp(logs - logs.max())
        weights /= weights.sum()
        rest = np.array([weights @ _GRID, *np.interp(tails, weights.cumsum(), _GRID)])
        scored = n_scored / n_rows
        accuracy, low, high = (scored * n_right / n_scored + (1 - scored) * rest).tolist()
        # Outwards to whole points, so that a perfect score can lie inside.
        return type(self)(
            accuracy, floor(100 * min(low, accuracy)) / 100, ceil(100 * max(high, accuracy)) / 100
        )
