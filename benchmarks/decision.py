"""Check the bars of AutoAdapter's decision: vary each one, and choose them again with each family left out.

    python benchmarks/decision.py

Gains are over the package's own plain learner, so they measure the decision alone.
"""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
from field_tasks import FIELD_FAMILIES, NINE, scores
from harness import each, few, run, suites

from unshift import AutoAdapter
from unshift.auto.candidates import Candidates, Settings
from unshift.auto.choices import Choices
from unshift.auto.decision import Bars, decide
from unshift.auto.fitting import averaged
from unshift.auto.survey import Survey
from unshift.estimator.rounds import Rounds
from unshift.model.steps import TARGET

OTHER_VALUES = {
    "separated": (0.7, 0.9),
    "learnable": (0.2, 0.6),
    "margin": (0.1, 0.3),
    "factor": (1.5, 3.0),
    "deviations": (1.0, 3.0),
}


def outcomes(family, name, task):
    """Return all the evidence on a task, and the accuracy of each answer that the decision can give."""
    training = AutoAdapter()._training(task.X_source, task.y_source, task.X_target, None)
    settings = Settings("auto", None, None, "auto", None, budget=10_000, seed=0)
    fits = Candidates(training, settings, Rounds("", False))
    names = ("unadapted", "has_like_columns", "finds_shift", "boundaries", "trial", "displacement")
    names += ("recalibration_undoes_shift",)
    survey = Survey(fits)
    evidence = SimpleNamespace(**{name: getattr(survey, name) for name in names})
    models = {"plain": fits.plain()[0], "recalibrate": fits.recalibrated(None)[0]}
    models |= {shift: averaged(fits, Choices(), shift == "unclear") for shift in ("measurement", "unclear")}
    rows = training.target.with_gaps(np.arange(len(training.target)))
    accuracy = {key: scores(task, model.probabilities(rows, TARGET))[0] for key, model in models.items()}
    return family, name, evidence, accuracy


def gains(records, bars):
    """Return each family's mean gain over its suites, and the number of tasks that lose over 3 points."""
    rows = []
    for family, name, evidence, accuracy in records:
        verdict = decide(evidence, bars)
        answer = verdict.shift if verdict.action == "self-train" else verdict.action
        rows.append((family, name, accuracy[answer] - accuracy["plain"]))
    tasks = pd.DataFrame(rows, columns=["family", "suite", "gain"])
    means = tasks.groupby(["family", "suite"], sort=False).gain.mean()
    return means.groupby("family", sort=False).mean(), int((tasks.gain < -3).sum())


def main():
    families = {name: make() for name, make in FIELD_FAMILIES.items()}
    families["nine suites"] = suites(NINE)
    cases = [(family, name, task) for family, own in families.items() for name in own for task in own[name]]
    records = each(outcomes, cases, jobs=-1)
    usual = Bars()
    varied = {"as they are": usual} | {
        f"{name} = {value}": replace(usual, **{name: value})
        for name, values in OTHER_VALUES.items()
        for value in values
    }
    results = {label: gains(records, bars) for label, bars in varied.items()}
    table = pd.DataFrame(
        {label: {**means, "tasks that lose 3": lost} for label, (means, lost) in results.items()}
    )
    print(f"{len(records)} tasks\n{table.T.to_markdown(floatfmt='.1f')}\n")

    options = [(getattr(usual, name), *values) for name, values in OTHER_VALUES.items()]
    grid = pd.DataFrame(
        {values: gains(records, Bars(*values))[0] for values in few(itertools.product(*options), 3)}
    ).T
    chosen = {family: grid.drop(columns=family).mean(axis=1).idxmax() for family in grid}
    left_out = {
        family: {
            "as they are": grid[family].iloc[0],
            "chosen without it": grid.loc[values, family],
            "bars": " ".join(map(str, values)),
        }
        for family, values in chosen.items()
    }
    print(pd.DataFrame(left_out).T.to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    run(main)
