"""Measure the default in situations that real batches bring, on the families left out of its development.

    python benchmarks/situations.py [SITUATION ...] [--development] [--stability] [--labels]

Gains are over shift="population". --stability varies the seed and a column's unit on whole tasks, and
--labels compares the first ten rows to label with random rows.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from harness import each, few, inputs, run
from situation_tasks import DEVELOPMENT, LEFT_OUT, QUANTITIES, in_other_unit, situations

from unshift import AutoAdapter, AutoAdapterRegressor, diagnose


def score(task, labels=None, judged=slice(None), **settings):
    model = AutoAdapter(**settings).adapt(*inputs(task), labels)
    return 100 * np.mean((model.target_labels_ == task.y_target)[judged])


def for_classes(situation, task, given):
    model = AutoAdapter().adapt(*inputs(task), **given)
    found, judged = (
        diagnose(model, *inputs(task)),
        pd.isna(given.get("y_target", [None] * len(task.y_target))),
    )
    accuracy, (low, high) = np.mean((model.target_labels_ == task.y_target)[judged]), found.accuracy_interval
    base, own = score(task, judged=judged, shift="population"), 100 * accuracy
    record = {
        "accuracy": own,
        "gain": own - base,
        "loses 10": 100 * (own < base - 10),
        "estimate": 100 * found.accuracy,
        "interval holds": 100 * (low - 0.005 <= accuracy <= high + 0.005),
        "good but 10 high": 100 * (found.accuracy > accuracy + 0.1) if found.verdict == "good" else np.nan,
        "close call": 100 * (found.n_disputed > 0),
    }
    if "y_target" in given:
        record["over no labels"] = own - score(task, judged=judged)
    if situation == "whole":
        lost = max(base, score(task, shift="measurement"), own) - own
        record |= {"lost": lost, "lost in close calls": lost * (found.n_disputed > 0)}
    return record


def for_quantities(situation, task, given):
    model = AutoAdapterRegressor().adapt(*inputs(task), **given)
    found, (low, high) = diagnose(model, *inputs(task)), model.predict_interval(task.X_target).T
    plain = AutoAdapterRegressor(shift="population").adapt(*inputs(task))
    own, base = (np.mean((one.target_predictions_ - task.y_target) ** 2) ** 0.5 for one in (model, plain))
    return {
        "RMSE over source-only": own / base,
        "interval holds": 100 * (found.rmse_interval[0] <= own <= found.rmse_interval[1]),
        "90% intervals cover": 100 * np.mean((low <= task.y_target) & (task.y_target <= high)),
        "close call": 100 * (found.n_disputed > 0),
    }


def steadiness(situation, task, given):
    seeds = [score(task, random_state=seed) for seed in few(range(5), 2)]
    changed = in_other_unit(task)
    unit = abs(score(replace(task, X_source=changed[0], X_target=changed[1])) - seeds[0]) if changed else 0
    return {"seed moves 10": 100 * (np.ptp(seeds) > 10), "unit moves 10": 100 * (unit > 10)}


def worth_of_labels(situation, task, given):
    """Every row is scored, so that the rows to label gain nothing by leaving easier ones behind."""
    model, rows = AutoAdapter().adapt(*inputs(task)), np.arange(len(task.y_target))
    is_known = np.isin(task.y_target, task.y_source)

    def with_labels(chosen):
        return score(task, np.where(np.isin(rows, chosen) & is_known, task.y_target, None))

    base = 100 * np.mean(model.target_labels_ == task.y_target)
    random = np.mean(
        [with_labels(np.random.default_rng(seed).permutation(rows)[:10]) for seed in few(range(2))]
    )
    chosen = with_labels(diagnose(model, *inputs(task)).rows_to_label[:10])
    return {"ten random rows": random - base, "ten rows to label": chosen - base}


def measured(measure, family, name, situation, task, given):
    try:
        record = measure(situation, task, given)
    except ValueError as error:  # a small sample can make a column of codes ambiguous
        print(f"{name}, {situation}: {error}")
        record = {}
    return {"family": family, "suite": name, "situation": situation} | record


def report(measure, families, names, tasks, jobs):
    cases = ((measure, *case) for case in situations(families, names, tasks))
    if records := each(measured, cases, jobs):
        records = pd.DataFrame(records)
        by_suite = records.groupby(["situation", "family", "suite"], sort=False).mean()
        table = by_suite.groupby("situation", sort=False).mean()
        table.insert(0, "tasks", records.groupby("situation").size())
        print(table.to_markdown(floatfmt=".1f"), "\n", flush=True)
        if "gain" in by_suite:
            gains = by_suite.gain.groupby(["situation", "family"], sort=False).mean().unstack()
            print(gains.to_markdown(floatfmt=".1f"), "\n", flush=True)


def main(*names, development=False, stability=False, labels=False, tasks=6, jobs=-1):
    families = DEVELOPMENT if development else LEFT_OUT
    classes = dict(few(item for item in families.items() if item[0] not in QUANTITIES))
    if stability or labels:
        report(steadiness if stability else worth_of_labels, classes, names or ["whole"], tasks, jobs)
    else:
        report(for_classes, classes, names, tasks, jobs)
        report(
            for_quantities, {key: families[key] for key in QUANTITIES if key in families}, names, tasks, jobs
        )


if __name__ == "__main__":
    run(main)
