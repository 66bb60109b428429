"""Vary each threshold of AutoAdapter's decision, and choose them again with each family left out.

    python benchmarks/decision.py

Gains are over the package's own source-only model, so they measure the decision alone.
"""

import itertools
from dataclasses import replace
from functools import cache

import pandas as pd
from field_tasks import FIELD_FAMILIES, NINE, scores
from harness import each, few, run, suites

from unshift import AutoAdapter
from unshift.auto.candidates import Candidates, Settings
from unshift.auto.decision import THRESHOLDS, Decision, Thresholds, decide
from unshift.auto.fit import answer
from unshift.model.steps import TARGET

OTHER_VALUES = {
    "separated": (0.7, 0.9),
    "learnable": (0.2, 0.6),
    "margin": (0.1, 0.3),
    "factor": (1.5, 3.0),
    "deviations": (1.0, 3.0),
}


def outcomes(family, name, task, grid):
    """Return a task's gain over the source-only model under each of the thresholds."""
    training = AutoAdapter()._training(task.X_source, task.y_source, task.X_target, None)
    candidates, rows = Candidates(training, Settings(10_000, 0)), training.target.unfilled(slice(None))

    @cache
    def accuracy(action, shift):
        return scores(task, answer(candidates, Decision(action, shift, "")).model.outputs(rows, TARGET))[0]

    decisions = {thresholds: decide(candidates, thresholds)[0] for thresholds in grid}
    base = accuracy("source-only", "population")
    return family, name, {key: accuracy(own.action, own.shift) - base for key, own in decisions.items()}


def gains(records, thresholds):
    """Return each family's mean gain over its suites, and the number of tasks that lose over 3 points."""
    rows = [(family, name, own[thresholds]) for family, name, own in records]
    tasks = pd.DataFrame(rows, columns=["family", "suite", "gain"])
    means = tasks.groupby(["family", "suite"], sort=False).gain.mean()
    return means.groupby("family", sort=False).mean(), int((tasks.gain < -3).sum())


def main():
    families = {name: make() for name, make in FIELD_FAMILIES.items()}
    families["nine suites"] = suites(NINE)
    usual = THRESHOLDS
    varied = {"as they are": usual} | {
        f"{name} = {value}": replace(usual, **{name: value})
        for name, values in OTHER_VALUES.items()
        for value in values
    }
    options = [(getattr(usual, name), *values) for name, values in OTHER_VALUES.items()]
    combinations = few(itertools.product(*options), 3)
    tried = [*varied.values(), *(Thresholds(*values) for values in combinations)]
    cases = [
        (family, name, task, tried) for family, own in families.items() for name in own for task in own[name]
    ]
    records = each(outcomes, cases, jobs=-1)
    results = {label: gains(records, thresholds) for label, thresholds in varied.items()}
    table = pd.DataFrame(
        {label: {**means, "tasks that lose 3": lost} for label, (means, lost) in results.items()}
    )
    print(f"{len(records)} tasks\n{table.T.to_markdown(floatfmt='.1f')}\n")

    grid = pd.DataFrame({values: gains(records, Thresholds(*values))[0] for values in combinations}).T
    chosen = {family: grid.drop(columns=family).mean(axis=1).idxmax() for family in grid}
    left_out = {
        family: {
            "as they are": grid[family].iloc[0],
            "chosen without it": grid.loc[values, family],
            "thresholds": " ".join(map(str, values)),
        }
        for family, values in chosen.items()
    }
    print(pd.DataFrame(left_out).T.to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    run(main)
