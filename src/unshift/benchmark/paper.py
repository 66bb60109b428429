"""What it takes to rerun a paper: its suites, its table's columns, its figures and its published results."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

SuiteAndTask = tuple[str, str]


@dataclass(frozen=True)
class Variation:
    """An experiment: some of the table's columns, run again with other values of one parameter.

    Each entry of `panels` lists tasks, of which the first at hand is used. With no panels, every task is.
    """

    parameter: str
    values: Sequence[Any]
    columns: Sequence[str]
    panels: Sequence[Sequence[SuiteAndTask]] = ()

    def choose_panels(self, at_hand: Collection[SuiteAndTask]) -> Collection[SuiteAndTask]:
        usable = ([task for task in panel if task in at_hand] for panel in self.panels)
        return [tasks[0] for tasks in usable if tasks] if self.panels else at_hand


@dataclass(frozen=True)
class Paper:
    """A paper's protocol.

    `columns(suite, task)` gives the estimator of each column, by a label whose first word is the paper's
    own heading. `stand_ins` names the suite to run when one of `suites` is not all at hand.
    `draw(table, experiments, titles)` returns the figures that those cells allow, by name.
    """

    name: str
    suites: Sequence[str]
    stand_ins: Mapping[str, str]
    columns: Callable[[str, str], dict[str, Any]]
    variations: Sequence[Variation]
    draw: Callable[[pd.DataFrame, pd.DataFrame | None, Mapping[str, str]], dict[str, Figure]]
    notes: Sequence[str]

    def published(self) -> dict[tuple[str, str, str], float]:
        """Return the paper's accuracy for each (suite, task, heading)."""
        with files(__package__).joinpath(f"published-{self.name}.csv").open("rb") as table:
            return pd.read_csv(table, index_col=["suite", "task"]).stack().to_dict()
