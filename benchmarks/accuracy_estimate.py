"""Measure the estimate, its interval and the verdict of `diagnose`.

python benchmarks/accuracy_estimate.py [--others] [--seed N] [--jobs N] [--records FILE]

`--others` runs other classifiers in place of AutoAdapter, on every third task. `--records` writes
each task's figures as CSV.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from field_tasks import natural_tasks
from harness import each, inputs, run

from unshift import diagnose
from unshift.benchmark.contenders import make_contender
from unshift.benchmark.trial import as_matrices
from unshift.diagnostics.accuracy import COVERAGE
from unshift.encoding.encoder import is_frame

OTHERS = ["cdda", "nn", "source-logistic", "source-forest"]


def measure(family, suite, task, method, seed):
    if method != "auto" and is_frame(task.X_source):
        source, target = as_matrices(task.X_source, task.X_target)
        task = replace(task, X_source=source, X_target=target)
    data, model = inputs(task), make_contender(method)
    if hasattr(model, "adapt"):
        labels = model.set_params(random_state=seed).adapt(*data).target_labels_
    else:
        labels = model.fit(task.X_source, task.y_source).predict(task.X_target)
    found = diagnose(model, *data, random_state=seed)
    return {
        "family": family,
        "suite": suite,
        "task": task.name,
        "method": method,
        "accuracy": np.mean(labels == task.y_target),
        "estimate": found.accuracy,
        "low": found.accuracy_interval[0],
        "high": found.accuracy_interval[1],
        "verdict": found.verdict,
        "warnings": found.warnings,
    }


def summarise(fits):
    error, is_good = 100 * (fits.estimate - fits.accuracy), fits.verdict == "good"
    return pd.Series(
        {
            "tasks": len(fits),
            "error": error.abs().mean(),
            "error by suite": error.abs().groupby(fits.suite).mean().mean(),
            "bias": error.mean(),
            "worst": error.abs().max(),
            "interval holds": 100 * fits.accuracy.between(fits.low, fits.high).mean(),
            "with its family left out": 100 * fits.holds_left_out.mean(),
            "width": 100 * (fits.high - fits.low).mean(),
            "good": is_good.sum(),
            "good, over 10 too high": (is_good & (error > 10)).sum(),
            "95% accurate": (fits.accuracy >= 0.95).sum(),
            "of them good": is_good[fits.accuracy >= 0.95].sum(),
            "warns of new classes": fits.warnings.map(lambda found: "new classes" in " ".join(found)).sum(),
        }
    )


def holds_left_out(fits):
    """Whether each interval holds, if its width is fitted to the other families. Nothing else is fitted."""
    error = fits.accuracy - fits.estimate
    needed = error / (fits.high.where(error > 0, fits.low) - fits.estimate)
    stretch = {family: needed[fits.family != family].quantile(COVERAGE) for family in fits.family.unique()}
    print(
        "Best stretch of the interval without",
        {family: round(float(value), 2) for family, value in stretch.items()},
    )
    return needed <= fits.family.map(stretch)


def main(*, others=False, seed=0, jobs=1, records=None):
    methods, step, by = (OTHERS, 3, "method") if others else (["auto"], 1, "family")
    cases = [(*task, method, seed) for task in list(natural_tasks())[::step] for method in methods]
    fits = pd.DataFrame(each(measure, cases, jobs))
    if records:
        fits.to_csv(records, index=False)
    fits["holds_left_out"] = holds_left_out(fits)
    table = fits.groupby(by, sort=False)[fits.columns].apply(summarise)
    table.loc["all"] = summarise(fits)
    print(table.T.to_markdown(floatfmt=".1f"))
    print(fits.groupby("verdict").accuracy.describe(percentiles=[0.05, 0.5, 0.95]).round(2))


if __name__ == "__main__":
    run(main)
