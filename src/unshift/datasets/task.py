"""One adaptation problem with known answers."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Task:
    """A labelled source domain and a target domain whose labels serve only to score.

    Samples are rows, of a matrix or a data frame. The tasks of a suite share their arrays,
    so copy one before changing it.
    """

    name: str
    X_source: Any = field(repr=False)
    y_source: NDArray[Any] = field(repr=False)
    X_target: Any = field(repr=False)
    y_target: NDArray[Any] = field(repr=False)
