"""One fitted member of the plain ensemble, with calibrated probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from unshift.core.backend import Array, double, one_hot
from unshift.core.sampling import evenly_spaced
from unshift.model.rules import Rule, Tempered, temper


@dataclass(frozen=True)
class Member:
    """`held_out` has the probabilities of the examples' `checked` rows, from fits that left them out."""

    name: str
    rule: Rule
    held_out: Array

    @classmethod
    def calibrated(cls, name: str, rule: Rule, held_out: Array, y: Array) -> "Member":
        power = calibrating_power(held_out, y)
        return cls(name, Tempered(rule, power), temper(double(held_out), power))


def calibrating_power(probabilities: Array, y: Array) -> float:
    """Temperature scaling. As in Platt's method the labels are softened, so that no error is no certainty."""
    n_classes, doubt = probabilities.shape[1], 1 / (len(y) + 2)
    rows = evenly_spaced(len(y), max(20_000 // n_classes, 500))
    wanted, sample = (
        (1 - doubt) * one_hot(y[rows], n_classes, float) + doubt / n_classes,
        double(probabilities[rows]),
    )

    def loss(log_power: float) -> float:
        return -float((wanted * np.log(temper(sample, np.exp(log_power)))).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-1.5, 1.5), options={"xatol": 0.02}).x))


def likelihoods(probabilities: Array, y: Array) -> Array:
    # The floor keeps one mislabelled row from deciding a choice.
    return probabilities[np.arange(len(y)), y] + 1e-3


def described(names: list[str], shares: list[float]) -> str:
    parts = [f"{name} ({share:.0%})" for name, share in zip(names, shares, strict=True)]
    return names[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
