"""Rerun a paper's table and experiments."""

import contextlib
import importlib.util
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sklearn import clone

from unshift.benchmark.paper import Paper
from unshift.benchmark.paper_cdda import CDDA_PAPER
from unshift.benchmark.paper_fglsf import FGLSF_PAPER
from unshift.benchmark.results import SUFFIXES, Results
from unshift.benchmark.runner import Runner, partial_suite_notes, seed_range
from unshift.benchmark.trial import Trial
from unshift.datasets import SUITES, DataWarning, MissingDataError, Task, load_suite
from unshift.io.atomic import atomic_write

PAPERS = {paper.name: paper for paper in (CDDA_PAPER, FGLSF_PAPER)}

_NEED_TORCH = ("DAN", "JAN")


@dataclass(frozen=True, repr=False, eq=False)
class Reproduction:
    """A paper's table, the further fits behind its figures (None if there were none), and the figures."""

    table: Results
    experiments: Results | None
    figures: Mapping[str, Figure]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the table in every format, the experiments as CSV and each figure as PNG."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for suffix in SUFFIXES:
            self.table.save(folder / f"table{suffix}")
        if self.experiments:
            self.experiments.save(folder / "experiments.csv")
        for name, figure in self.figures.items():
            with atomic_write(folder / f"{name}.png") as draft:
                figure.savefig(draft, dpi=120)

    def __repr__(self) -> str:
        return self.table.render()


def reproduce(
    paper: str,
    *,
    suites: Iterable[str] = (),
    skip: Iterable[str] = (),
    plots: bool = True,
    seeds: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    n_jobs: int = 1,
    progress: bool = True,
) -> Reproduction:
    """Rerun a paper's table under its protocol, each cell beside the published figure, and its experiments.

    Where a suite of the paper's is not all at hand, its stand-in is run too, and labelled as one.

    Parameters
    ----------
    paper : {"cdda", "fglsf"}
        The paper to reproduce.
    suites : list of str, optional
        Run only these of the paper's suites and stand-ins.
    skip : list of str, optional
        Leave out the columns that have one of these as their label or as a word of it: "TSL", "printed".
    plots : bool, default=True
        Whether to run the experiments and draw the figures.
    seeds, cache, fresh, n_jobs, progress
        As in `run_benchmark`.
    """
    if paper not in PAPERS:
        raise ValueError(f"Unknown paper {paper!r}. Choose from: {', '.join(PAPERS)}.")
    protocol, seed_values = PAPERS[paper], seed_range(seeds)
    labels, notes = _chosen_columns(protocol, _listed(skip))
    tasks = _load(protocol, _listed(suites))
    original = {stand_in: suite for suite, stand_in in protocol.stand_ins.items() if stand_in in tasks}
    titles = {stand_in: f"{stand_in} (stand-in for {suite})" for stand_in, suite in original.items()}
    trials = [
        Trial(suite, task, label, estimator, seed)
        for suite in tasks
        for task in tasks[suite]
        for label, estimator in protocol.columns(suite, task.name).items()
        if label in labels
        for seed in seed_values
    ]
    runner = Runner(cache, fresh, n_jobs, progress)
    cells = _beside_published(runner.run(trials, "Table"), protocol, original)
    notes += _data_notes(protocol, tasks, original)
    table = Results(cells, [*notes, *protocol.notes], titles)
    if not plots:
        return Reproduction(table, None, {})
    experiments = _run_experiments(protocol, trials, runner)
    return Reproduction(
        table,
        None if experiments is None else Results(experiments, notes, titles),
        protocol.draw(cells, experiments, titles),
    )


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _chosen_columns(paper: Paper, skip: list[str]) -> tuple[list[str], list[str]]:
    """Return the labels of the columns to run, and a note if some cannot be."""
    every = labels = list(paper.columns(paper.suites[0], ""))
    for word in skip:
        matching = [label for label in every if word.lower() in (label.lower(), *label.lower().split())]
        if not matching:
            raise ValueError(f"No column is called {word!r}. The columns are: {', '.join(every)}.")
        labels = [label for label in labels if label not in matching]
    notes = []
    if set(labels) & set(_NEED_TORCH) and importlib.util.find_spec("torch") is None:
        labels = [label for label in labels if label not in _NEED_TORCH]
        notes.append('DAN and JAN were left out: they need PyTorch. In a clone, run pip install ".[torch]".')
    if not labels:
        raise ValueError(" ".join(["No column is left to run.", *notes]))
    return labels, notes


def _load(paper: Paper, chosen: list[str]) -> dict[str, list[Task]]:
    known = [*paper.suites, *paper.stand_ins.values()]
    if unknown := [name for name in chosen if name not in known]:
        raise ValueError(f"The {paper.name} table has no suite {unknown[0]!r}. It has: {', '.join(known)}.")
    tasks: dict[str, list[Task]] = {}
    advice = []
    for suite in dict.fromkeys(chosen or paper.suites):
        try:
            tasks[suite] = load_suite(suite)
        except MissingDataError as error:
            advice.append(str(error))
        stand_in = paper.stand_ins.get(suite)
        if stand_in and not chosen and len(tasks.get(suite, [])) < len(SUITES[suite].pairs):
            # Stand-ins have no download, so there is no advice to give about a missing one.
            with contextlib.suppress(MissingDataError):
                tasks[stand_in] = load_suite(stand_in)
    if not tasks:
        raise MissingDataError("\n".join(advice))
    for message in advice:
        warnings.warn(message, DataWarning, stacklevel=3)
    return tasks


def _beside_published(cells: pd.DataFrame, paper: Paper, original: Mapping[str, str]) -> pd.DataFrame:
    published = paper.published()
    measured_on = cells["suite"].replace(original)
    keys = zip(measured_on, cells["task"], cells["method"].str.split().str[0], strict=True)
    figures = pd.Series([published.get(key) for key in keys], dtype=float)
    return cells.assign(published=figures, published_on=measured_on.where(figures.notna()))


def _data_notes(paper: Paper, tasks: Mapping[str, Sequence[Task]], original: Mapping[str, str]) -> list[str]:
    notes = partial_suite_notes(tasks)
    if absent := [suite for suite in paper.suites if suite not in tasks]:
        notes.append(f"Not run, of the paper's suites: {', '.join(absent)}.")
    notes += [
        f"{stand_in} is a stand-in, not the paper's data. Its results are not the paper's; any published "
        f"figure beside them was measured on {suite}."
        for stand_in, suite in original.items()
    ]
    return notes


def _run_experiments(paper: Paper, table: Sequence[Trial], runner: Runner) -> pd.DataFrame | None:
    """Run each variation on the table's own trials, and return the cells with their "series" and "value"."""
    at_hand = {(trial.suite, trial.task.name) for trial in table}
    trials, details = [], []
    for variation in paper.variations:
        panels = variation.choose_panels(at_hand)
        for trial in table:
            if trial.method in variation.columns and (trial.suite, trial.task.name) in panels:
                for value in variation.values:
                    estimator = clone(trial.estimator).set_params(**{variation.parameter: value})
                    label = f"{trial.method}, {variation.parameter}={value}"
                    trials.append(replace(trial, method=label, estimator=estimator))
                    details.append({"series": trial.method, "parameter": variation.parameter, "value": value})
    return runner.run(trials, "Experiments").join(pd.DataFrame(details)) if trials else None
