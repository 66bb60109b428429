"""Intervals for a share or a mean of all rows, from a labelled random sample.

A share's estimate is that of prediction-powered inference with a tuned weight, which surveys call the
regression estimator. Its interval is Korn and Graubard's: Clopper-Pearson's, at the effective sample size.
"""

import math

import numpy as np
from scipy.special import betaincinv, stdtrit
from scipy.stats import ks_2samp

from unshift.core.backend import Array
from unshift.core.sampling import evenly_spaced

# The slope starts at 1, with the weight of this sum of squares. More helps rare classes, and costs
# precision where the predictions are useless.
_SLOPE_PRIOR = 0.25
# A small sample can miss every error of the predictions, so the variance that they explain counts by
# half at this sum of squares of the outcomes. More gives wider intervals that hold more often.
_HALF_TRUST = 2.0
# More bootstrap draws steady the interval's ends. A larger sample than the second is not resampled, as that
# would cost much and change little.
_RESAMPLES, _MOST_RESAMPLED = 2000, 2000
FALSE_ALARMS = 1e-4  # how often a sample that is random is said not to be


def share_interval(
    outcomes: Array,
    predicted: Array,
    mean_predicted: float,
    n_rows: int,
    coverage: float = 0.95,
    effect: float = 1.0,
) -> tuple[float, float, float]:
    """Return (estimate, low, high) for the share of all `n_rows` rows whose outcome is true.

    `outcomes` are true or false, on rows drawn at random without replacement. `predicted` has those rows'
    predicted chances of being true, and `mean_predicted` is the mean over all rows. The predictions need
    not be calibrated, but must not have been fitted to these outcomes. `effect` is the number of
    sampled rows that are worth one, where they are related.
    """
    outcomes, predicted = np.asarray(outcomes, float), np.asarray(predicted, float)
    n_sampled, n_true = len(outcomes), float(outcomes.sum())
    if not 0 < n_sampled <= n_rows:
        raise ValueError(f"A sample of {n_rows:,} rows cannot have {n_sampled:,} outcomes.")
    if not 0 < coverage < 1:
        raise ValueError(f"coverage should be between 0 and 1, such as 0.95, but is {coverage}.")
    least, most = n_true / n_rows, (n_true + n_rows - n_sampled) / n_rows
    if n_sampled == n_rows:
        return least, least, least

    sample_share, sample_predicted = n_true / n_sampled, float(predicted.mean())
    y, x = outcomes - sample_share, predicted - sample_predicted
    slope = min(max(float((x @ y + _SLOPE_PRIOR) / (x @ x + _SLOPE_PRIOR)), 0.0), 1.0)
    estimate = min(max(sample_share + slope * (float(mean_predicted) - sample_predicted), least), most)

    residuals = y - slope * x
    explained = max(y @ y - residuals @ residuals, 0.0) / (y @ y + effect * _HALF_TRUST)
    size = n_sampled / effect / (1 - explained) / (1 - n_sampled / n_rows)
    true, false, tail = estimate * size, (1 - estimate) * size, (1 - coverage) / 2
    # An outcome that the sample never shows may not occur at all, whatever is predicted.
    low = betaincinv(true, false + 1, tail) if n_true else 0.0
    high = betaincinv(true + 1, false, 1 - tail) if n_true < n_sampled else 1.0
    # Whole rows, rounded outwards: with most rows labelled, the interval could fall between two counts.
    return (
        estimate,
        max(math.floor(low * n_rows) / n_rows, least),
        min(math.ceil(high * n_rows) / n_rows, most),
    )


def mean_interval(
    values: Array, n_rows: int, coverage: float = 0.95, effect: float = 1.0
) -> tuple[float, float, float]:
    """Return (estimate, low, high) for the mean of all `n_rows` rows, from those of a random sample.

    The interval spans Student's and the bootstrap-t's. The second follows a skew, as of squared errors.
    `effect` is as in `share_interval`.
    """
    count, mean, tail = len(values), float(values.mean()), (1 - coverage) / 2
    if count < 2 or count >= n_rows or not np.ptp(values):
        return mean, mean, mean
    variance = values.var(ddof=1) * effect * (1 / count - 1 / n_rows)
    count = max(round(count / effect), 2)
    ends = stdtrit(count - 1, np.array([tail, 1 - tail]))
    if count <= _MOST_RESAMPLED:
        draws = np.random.default_rng(0).choice(np.sort(values), (_RESAMPLES, count))
        # A draw of a few equal values has no spread, and would make the interval endless.
        spreads = draws.std(axis=1, ddof=1).clip(min=values.std() / 20)
        resampled = np.quantile((draws.mean(axis=1) - mean) * count**0.5 / spreads, [tail, 1 - tail])
        ends = np.array([min(ends[0], resampled[0]), max(ends[1], resampled[1])])
    high, low = mean - ends * variance**0.5
    return mean, float(low), float(high)


def looks_picked(sampled: Array, values: Array, effect: float = 1.0) -> bool:
    """Tell whether a sample of the values is unlike them all. `effect` is as in `share_interval`."""
    sampled = np.sort(sampled)[evenly_spaced(len(sampled), round(len(sampled) / effect))]
    return len(sampled) > 1 and bool(ks_2samp(sampled, values, method="asymp").pvalue <= FALSE_ALARMS)


def sampling_doubts(sampled: Array, confidence: Array, effect: float = 1.0) -> tuple[str, ...]:
    """Return a warning if the model's confidence on the sampled rows is unlike that on all."""
    if not looks_picked(sampled, confidence, effect):
        return ()
    return (
        "The labelled rows do not look like a random sample, so their accuracy may not be the target's. "
        f"Their mean confidence is {sampled.mean():.1%}, and that of all rows is {confidence.mean():.1%}.",
    )
