"""Measure a regressor's errors, and a quantity's mean, from the true values of a random sample."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from unshift.core.backend import Array
from unshift.core.specimens import design_effect
from unshift.diagnostics.diagnosis import as_builtin
from unshift.diagnostics.intervals import looks_picked, mean_interval, share_interval
from unshift.estimator.predictions import Predictions

# Fewer errors say too little about their own spread to give an interval.
_FEWEST_ROWS = 5


def figure(value: float) -> str:
    """Return a number in a label's units, to four digits and without an exponent for prices."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


@dataclass(frozen=True)
class MeasuredErrors:
    """Errors on rows with a true value. `bias` is the mean of prediction less truth.

    `covered` is the share of true values within the predictions' intervals, if they have any.
    """

    rows: int
    rmse: float
    mae: float
    bias: float
    deviation: float  # of the true values: the RMSE of answering with their mean
    covered: float | None

    @classmethod
    def of(cls, truth: Array, predictions: Predictions) -> "MeasuredErrors | None":
        """Score the rows whose `truth` is not NaN, and was not given. Return None if there is none."""
        if not (known := ~np.isnan(truth) & ~predictions.is_given).any():
            return None
        truth, errors, intervals = truth[known], (predictions.values - truth)[known], predictions.intervals
        covered = None if intervals is None else float(_are_within(truth, intervals[known]).mean())
        sizes = float(np.mean(errors**2) ** 0.5), float(abs(errors).mean()), float(errors.mean())
        return cls(len(truth), *sizes, float(truth.std()), covered)


@dataclass(frozen=True, eq=False, repr=False)
class RegressionAudit:
    """What `audit` measured for a regressor. Print it for a summary.

    Each interval is a 95% interval, as (low, high). The errors and `covered` are of the rows whose label the
    fit was not given.

    Attributes
    ----------
    rmse, mae : float
        The root mean squared error and the mean absolute error.
    bias : float
        The mean of the predictions minus the true values.
    mean, predicted_mean : float
        The quantity's mean over the whole target, and the predictions' mean.
    covered : float or None
        The share of true values within the predictions' 90% intervals, or None without any.
    rmse_interval, mae_interval, bias_interval, mean_interval : tuple of float
        The intervals of those estimates.
    covered_interval : tuple of float or None
        The interval of `covered`.
    n_rows, n_given, n_scored : int
        The number of target rows, of those whose label the fit was given, and of those that were scored.
    warnings : tuple of str
        Reasons to doubt that the sample is random.
    """

    rmse: float
    rmse_interval: tuple[float, float]
    mae: float
    mae_interval: tuple[float, float]
    bias: float
    bias_interval: tuple[float, float]
    mean: float
    mean_interval: tuple[float, float]
    predicted_mean: float
    covered: float | None
    covered_interval: tuple[float, float] | None
    n_rows: int
    n_given: int
    n_scored: int
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain numbers, text and lists."""
        return as_builtin(asdict(self))

    def __repr__(self) -> str:
        names = {"rmse": "RMSE", "mae": "Mean absolute error", "bias": "Bias", "mean": "The target's mean"}
        lines = [
            f"{title}: {figure(getattr(self, name))} "
            f"(95% interval: {' to '.join(map(figure, getattr(self, f'{name}_interval')))})."
            for name, title in names.items()
        ]
        lines[-1] += f" The predictions' mean is {figure(self.predicted_mean)}."
        if self.covered_interval:
            low, high = self.covered_interval
            lines.append(f"Within low and high: {self.covered:.0%} (95% interval: {low:.0%} to {high:.0%}).")
        lines.append(f"The sample has {self.n_scored:,} of {self.n_rows - self.n_given:,} rows.")
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])


def audit_values(found: Predictions, truth: Array, groups: Array | None = None) -> RegressionAudit:
    """Audit predictions without their model. `truth` is NaN outside the sample."""
    predictions, intervals, is_given = found.values, found.intervals, found.is_given
    sample, n_open = ~np.isnan(truth) & ~is_given, int((~is_given).sum())
    if sample.sum() < min(_FEWEST_ROWS, max(n_open, 1)):
        raise ValueError(
            f"An audit of a quantity needs at least {_FEWEST_ROWS} true values that the fit was not given, "
            f"and there are {sample.sum()}. Label a new random sample of the target's rows."
        )
    errors, predicted = (predictions - truth)[sample], float(predictions.mean())
    effect = design_effect(groups, sample, ~is_given)
    rmse, mae = (
        np.clip(mean_interval(sizes, n_open, effect=effect), 0, None) for sizes in (errors**2, abs(errors))
    )
    bias = np.array(mean_interval(errors, n_open, effect=effect))
    # Prediction-powered inference: the predictions' mean, less their bias on the sample.
    mean = (predicted - bias * n_open / len(predictions))[[0, 2, 1]]
    fields: dict[str, Any] = {"covered": None, "covered_interval": None}
    estimates = {"rmse": rmse**0.5, "mae": mae, "bias": bias, "mean": mean}
    if intervals is not None:
        within = _are_within(truth[sample], intervals[sample])
        estimates["covered"] = np.array(
            share_interval(within, np.zeros(len(within)), 0.0, n_open, effect=effect)
        )
    for name, (estimate, low, high) in estimates.items():
        fields |= {name: float(estimate), f"{name}_interval": (float(low), float(high))}
    is_biased = looks_picked(predictions[sample], predictions[~is_given], effect)
    doubt = "The labelled rows do not look like a random sample, so their errors may not be the target's."
    fields |= {"n_rows": len(predictions), "n_given": len(predictions) - n_open, "n_scored": len(errors)}
    return RegressionAudit(**fields, predicted_mean=predicted, warnings=(doubt,) * int(is_biased))


def _are_within(truth: Array, intervals: Array) -> Array:
    return (intervals[:, 0] <= truth) & (truth <= intervals[:, 1])
