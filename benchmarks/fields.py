"""AutoAdapter on the field suites, and on tasks made from them, beside the best plain model of each suite.

python benchmarks/fields.py [FAMILY ...] [--seed N]
"""

import pandas as pd
from field_tasks import FIELD_FAMILIES, scores, usual_models
from harness import few, inputs, run, timed

from unshift import AutoAdapter


def measure(task, seed):
    model, seconds = timed(AutoAdapter(random_state=seed).adapt, *inputs(task))
    record = dict(zip(("accuracy", "auc"), scores(task, model.target_proba_), strict=True))
    record["adapted"] = any(item["choice"] == "adapt" for item in model.choices_)
    record["overconfidence"] = 100 * model.target_proba_.max(axis=1).mean() - record["accuracy"]
    (source, target), models = usual_models(task)
    for name, plain in models.items():
        own_seconds = timed(plain.fit, source, task.y_source)[1]
        record[f"accuracy of {name}"], record[f"auc of {name}"] = scores(task, plain.predict_proba(target))
        if name == "source-forest":
            record["time over forest"] = seconds / own_seconds
    return record


def summarise(tasks):
    """Compare with the suite's best plain model, picked with hindsight and separately for each figure."""
    best = {}
    for figure in ("accuracy", "auc"):
        plain = tasks.filter(like=f"{figure} of")
        best[figure] = plain[plain.mean().fillna(0).idxmax()]
    gain = tasks.accuracy - best["accuracy"]
    return {
        "tasks": len(tasks),
        "adapted": tasks.adapted.sum(),
        "plain": best["accuracy"].mean(),
        "auto": tasks.accuracy.mean(),
        "gain": gain.mean(),
        "AUC gain": (tasks.auc - best["auc"]).mean(),
        "over 3 below": (gain < -3).sum(),
        "overconfidence": tasks.overconfidence.mean(),
        "estimate's error": tasks.overconfidence.abs().mean(),
        "most time over forest": tasks.get("time over forest", pd.Series(dtype=float)).max(),
    }


def main(*families, seed=0):
    for family in families or few(FIELD_FAMILIES, 3):
        rows = {
            name: summarise(pd.DataFrame(measure(task, seed) for task in own))
            for name, own in FIELD_FAMILIES[family]().items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index")
        totals = dict.fromkeys(("tasks", "adapted", "over 3 below"), "sum") | {"most time over forest": "max"}
        table.loc["all"] = table.agg({column: totals.get(column, "mean") for column in table})
        print(f"\n{family}\n{table.to_markdown(floatfmt='.2f')}", flush=True)


if __name__ == "__main__":
    run(main)
