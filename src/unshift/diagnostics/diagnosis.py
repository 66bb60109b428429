"""What `diagnose` returns."""

from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from unshift.core.backend import Array
from unshift.diagnostics.measured import Measured
from unshift.diagnostics.verdict import HEADLINES, Verdict, close_call

_SHOWN = 5


@dataclass(frozen=True)
class ColumnShift:
    """A column whose values differ between the domains.

    Attributes
    ----------
    name : str
        The column's name.
    size : float
        The size of the shift, in standard deviations.
    direction : {"higher", "lower", "wider", "narrower"}
        How the target's values compare with the source's.
    """

    name: str
    size: float
    direction: str


@dataclass(frozen=True, eq=False)
class Picture:
    """Two-dimensional coordinates of some rows of each domain, and those rows' positions in the input."""

    source: Array
    target: Array
    source_rows: Array
    target_rows: Array


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """How far to trust a model's target labels. Print it for a summary.

    Attributes
    ----------
    verdict : {"good", "check", "poor"}
        The overall judgement. `headline` says it in a sentence.
    warnings : tuple of str
        Signs of trouble, such as that the predictions have collapsed onto few classes.
    accuracy : float
        The estimated accuracy on the rows whose label the fit was not given.
    accuracy_interval : tuple of float
        (low, high), which holds the true accuracy four times in five.
    plain_accuracy : float
        The same estimate for a source-only model.
    majority_share : float
        The share of the target's commonest class.
    new_class_share : float
        The share of target rows that seem to be of classes that the source lacks.
    measured : Measured or None
        The model's scores against `y_target`: `rows`, `accuracy`, `balanced_accuracy`, `recalls`, `shares`
        and `auc`.
    plain_measured_accuracy : float or None
        The source-only model's accuracy against `y_target`.
    distance_before : float
        How far apart the domains are, from 0 (mixed) to 1 (apart).
    distance_after : float or None
        The same in the adapted features, or None for a model from another library.
    shifted_columns : tuple of ColumnShift
        At most ten columns, the largest shift first.
    classes : ndarray of shape (n_classes,)
        The class labels.
    source_shares, target_shares : ndarray of shape (n_classes,)
        Each class's share of the source, and its estimated share of the target.
    changed : float
        The share of labels that differ from a source-only model's.
    unfamiliar_rows : ndarray of int
        The positions of target rows that resemble no source class, the most unfamiliar first.
    rows_to_label : ndarray of int
        The positions of at most twenty target rows worth labelling by hand, the best first.
    n_disputed : int
        In a close call, about how many predictions depend on it. It is 0 if you stated the shift, gave ten
        labels, or the evidence is clear.
    n_source, n_target : int
        The number of rows in each domain.
    n_checked : int
        The number of target rows that were checked. The two lists of rows come from these.
    before : Picture
        A sample of both domains in a plane.
    after : Picture or None
        The same in the adapted features. It is None when `distance_after` is.
    """

    verdict: Verdict
    warnings: tuple[str, ...]
    accuracy: float
    accuracy_interval: tuple[float, float]
    plain_accuracy: float
    majority_share: float
    new_class_share: float
    measured: Measured | None
    plain_measured_accuracy: float | None
    distance_before: float
    distance_after: float | None
    shifted_columns: tuple[ColumnShift, ...]
    classes: Array
    source_shares: Array
    target_shares: Array
    changed: float
    unfamiliar_rows: Array
    rows_to_label: Array
    n_disputed: int
    n_source: int
    n_target: int
    n_checked: int
    before: Picture
    after: Picture | None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def headline(self) -> str:
        return HEADLINES[self.verdict] + close_call(self.n_disputed, self.n_target)

    @property
    def accuracy_text(self) -> str:
        """The estimate with its interval. Show this, not the bare number."""
        low, high = self.accuracy_interval
        return f"about {self.accuracy:.0%} ({low:.0%} to {high:.0%}, four times in five)"

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the pictures, in types that `json.dumps` takes."""
        return without_pictures(self, "headline", "accuracy_text")

    def __repr__(self) -> str:
        found = self.measured
        after = "" if self.distance_after is None else f" before, {self.distance_after:.2f} after"
        moved = np.argsort(-abs(self.target_shares - self.source_shares), kind="stable")[:3]
        shares = (
            f"{self.classes[c]}: {self.source_shares[c]:.0%} to {self.target_shares[c]:.0%}" for c in moved
        )
        table = {
            "Estimated accuracy": self.accuracy_text,
            **({"Measured accuracy": f"{found.accuracy:.1%} of {found.rows:,} rows"} if found else {}),
            "For comparison": f"about {self.plain_accuracy:.0%} without adapting, "
            f"{self.majority_share:.0%} for the commonest class",
            "Domain distance": f"{self.distance_before:.2f}{after} (0 is mixed, 1 is apart)",
            "Most shifted columns": listed_shifts(self.shifted_columns),
            "Most changed shares": ", ".join(shares),
            "Labels changed": f"{self.changed:.0%}, against a source-only model",
            "Unfamiliar rows": _listed(self.unfamiliar_rows),
            "Rows worth labelling": _listed(self.rows_to_label),
        }
        if self.n_checked < self.n_target:
            table["Rows checked"] = f"{self.n_checked:,} of the target's {self.n_target:,}"
        return summary(self.headline, self.warnings, table)


def without_pictures(diagnosis: Any, *properties: str) -> dict[str, Any]:
    names = [field.name for field in fields(diagnosis) if field.name not in ("before", "after")]
    return {name: as_builtin(getattr(diagnosis, name)) for name in (*properties, *names)}


def summary(headline: str, warnings: tuple[str, ...], table: dict[str, str]) -> str:
    lines = (f"  {name:<22}{text}" for name, text in table.items())
    return "\n".join([headline, *(f"Warning: {warning}" for warning in warnings), *lines])


def listed_shifts(shifts: tuple[ColumnShift, ...]) -> str:
    return ", ".join(f"{s.name} ({s.size:.1f} sd {s.direction})" for s in shifts[:3]) or "none"


def _listed(rows: Array) -> str:
    more = ", ..." if len(rows) > _SHOWN else ""
    return f"{len(rows):,} (at {', '.join(map(str, rows[:_SHOWN]))}{more})" if len(rows) else "none"


def as_builtin(value: Any) -> Any:
    if isinstance(value, np.ndarray | tuple):
        return [as_builtin(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return as_builtin(asdict(value))
    if isinstance(value, dict):
        return {str(key): as_builtin(item) for key, item in value.items()}
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else str(value)
