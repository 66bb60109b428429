"""Run any methods on any suites."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from tqdm import tqdm

from unshift.benchmark.cache import CellCache
from unshift.benchmark.contenders import check_contender, make_contender
from unshift.benchmark.results import Results
from unshift.benchmark.trial import Outcome, Trial, run_trial
from unshift.datasets import FAMILIES, SUITES, Task, load_suite


@dataclass(frozen=True)
class Runner:
    """How trials are run. See `run_benchmark` for the fields."""

    cache: str | os.PathLike[str] | None = None
    fresh: bool = False
    n_jobs: int = 1
    progress: bool = True

    def run(self, trials: Sequence[Trial], description: str = "Fitting") -> pd.DataFrame:
        """Return one row a trial, in their order."""
        outcomes: dict[int, Outcome] = {}
        store = None if self.cache is None else CellCache(Path(self.cache))
        paths = [store.path(trial) for trial in trials] if store else []
        if store and not self.fresh:
            outcomes = {index: kept for index, path in enumerate(paths) if (kept := store.read(path))}
        pending = [index for index in range(len(trials)) if index not in outcomes]
        finished = joblib.Parallel(self.n_jobs, return_as="generator_unordered", batch_size=1)(
            joblib.delayed(_run_numbered)(index, trials[index]) for index in pending
        )
        # disable=None shows the bar only on a terminal.
        shown = None if self.progress else True
        for index, outcome in tqdm(
            finished, description, len(trials), initial=len(outcomes), unit="fit", disable=shown
        ):
            outcomes[index] = outcome
            if store:
                store.write(paths[index], outcome)
        return pd.DataFrame(
            {"suite": trial.suite, "task": trial.task.name, "method": trial.method, "seed": trial.seed}
            | asdict(outcomes[index])
            for index, trial in enumerate(trials)
        )


def _run_numbered(index: int, trial: Trial) -> tuple[int, Outcome]:
    return index, run_trial(trial)


def seed_range(seeds: int | None) -> Sequence[int | None]:
    if seeds is not None and not (isinstance(seeds, int) and seeds >= 1):
        raise ValueError(f"seeds is the number of runs of each cell, at least 1; got {seeds!r}.")
    return [None] if seeds is None else range(seeds)


def partial_suite_notes(tasks: Mapping[str, Sequence[Task]]) -> list[str]:
    return [
        f"Only {len(tasks[name])} of the {len(SUITES[name].pairs)} tasks of {name} were run."
        for name in tasks
        if name in SUITES and len(tasks[name]) < len(SUITES[name].pairs)
    ]


def run_benchmark(
    suites: str | Iterable[str] | Mapping[str, Sequence[Task]],
    methods: Any = "auto",
    *,
    seeds: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    fresh: bool = False,
    n_jobs: int = 1,
    progress: bool = True,
) -> Results:
    """Fit every method on every task, and score it on the target's labels.

    A fit that raises is recorded as failed, and the run goes on.

    Parameters
    ----------
    suites : str, list of str, or dict
        Names from `unshift.datasets.SUITES` or `FAMILIES`, or a dict from a name to a list of your own tasks.
    methods : str, estimator, list of them, or dict, default="auto"
        Methods or baselines by name, "module:object" or estimators; in a dict, the keys
        label the columns. An estimator with ``adapt(X_source, y_source, X_target)``, or whose ``fit`` takes
        ``sample_domain``, sees the target's rows. Any other is fitted on the source alone.
    seeds : int, optional
        Run each cell this many times, with every ``random_state`` set to 0, 1, ...
        By default each runs once, as it is configured.
    cache : path, optional
        A folder that keeps finished cells. A cell is reused only for the same data, settings and code.
    fresh : bool, default=False
        Compute every cell again, whatever the cache holds.
    n_jobs : int, default=1
        The number of cells fitted at once, each in its own process; -1 is one per core.
    progress : bool, default=True
        Show a progress bar when standard error is a terminal.
    """
    estimators, seed_values = _by_label(methods), seed_range(seeds)
    if not isinstance(suites, Mapping):
        names = [suites] if isinstance(suites, str) else suites
        suites = {suite: load_suite(suite) for name in names for suite in FAMILIES.get(name, [name])}
    for name, tasks in suites.items():
        if len({task.name for task in tasks}) < len(tasks):
            raise ValueError(f"The tasks of {name} need names that differ.")
    trials = [
        Trial(name, task, label, estimator, seed)
        for name, tasks in suites.items()
        for task in tasks
        for label, estimator in estimators.items()
        for seed in seed_values
    ]
    if not trials:
        raise ValueError("There is nothing to run: give at least one task and one method.")
    return Results(Runner(cache, fresh, n_jobs, progress).run(trials), partial_suite_notes(suites))


def _by_label(methods: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        methods = {method if isinstance(method, str) else type(method).__name__: method for method in listed}
        if len(methods) < len(listed):
            raise ValueError("Two methods have the same name. Pass a dict from your own labels to methods.")
    estimators = {
        str(label): make_contender(method) if isinstance(method, str) else method
        for label, method in methods.items()
    }
    for label, estimator in estimators.items():
        check_contender(label, estimator)
    return estimators
