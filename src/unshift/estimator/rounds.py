"""The record of a fit's rounds, and its progress bar."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, pairwise, repeat
from typing import Any

from tqdm import tqdm

from unshift.core.backend import Array, to_numpy


class Rounds:
    def __init__(self, name: str = "", verbose: bool = False, tolerance: float = 0.0) -> None:
        self._tolerance = tolerance
        self._name = name
        self._verbose = verbose
        self._labels: list[Any] = []
        self._figures: list[dict[str, Any]] = []

    def __call__(self, n_rounds: int) -> Iterable[int]:
        """Count from 1 to `n_rounds`."""
        numbers = range(1, n_rounds + 1)
        return tqdm(numbers, desc=self._name, unit="round") if self._verbose else numbers

    def until_settled(self, n_rounds: int) -> Iterator[int]:
        """Count until a round changes no more than the tolerated share of labels. Later rounds repeat it."""
        for number in self(n_rounds):
            if self.changed <= self._tolerance:
                self.record(self._labels[-1], **self._figures[-1])
            else:
                yield number

    def record(self, labels: Array | None, **figures: Any) -> None:
        """Keep a round's target labels and figures. They stay on their device until the fit ends.

        `labels` is None for a method that labels the target only at the end.
        """
        self._labels.append(labels)
        self._figures.append(figures)

    def relabelled(self, classes: Array) -> "Rounds":
        """Return the record with each label replaced by its entry in `classes`."""
        copy = Rounds(self._name, self._verbose)
        copy._labels, copy._figures = [classes[labels] for labels in self._labels], self._figures
        return copy

    @property
    def first_labels(self) -> Array:
        return self._labels[0]

    @property
    def changed(self) -> float:
        """The share of the labels that the last round changed. It is 1 for the first."""
        if len(self._labels) < 2:
            return 1.0
        return int((self._labels[-1] != self._labels[-2]).sum()) / len(self._labels[-1])

    def labels(self) -> list[Array]:
        return [to_numpy(labels) for labels in self._labels if labels is not None]

    def history(self) -> list[dict[str, float]]:
        """Return a record a round. "changed" is 1 in the first, and 0 in later ones that label nothing."""
        labels = self.labels()
        changed = [1.0, *((new != old).mean() for old, new in pairwise(labels))]
        return [
            {"round": number, "changed": float(share)}
            | {name: float(value) for name, value in figures.items()}
            for number, figures, share in zip(count(1), self._figures or [{}], chain(changed, repeat(0)))
        ]
