"""What some target labels add on the other rows, and how honest the estimate then is.

python benchmarks/target_labels.py [FAMILY ...] [--labels N] [--by-class] [--seed N] [--jobs N]

`--by-class` labels as many rows of each class, not a random sample.
"""

import numpy as np
import pandas as pd
from field_tasks import natural_tasks
from harness import each, inputs, run, timed

from unshift import AutoAdapter, diagnose


def measure(family, suite, task, n_labels, by_class, seed):
    data, truth = inputs(task), pd.Series(task.y_target)
    shuffled = truth[truth.isin(task.y_source)].sample(frac=1, random_state=seed)
    drawn = (
        shuffled.groupby(shuffled).head(max(n_labels // shuffled.nunique(), 1))
        if by_class
        else shuffled[:n_labels]
    )
    is_other = ~truth.index.isin(drawn.index)
    record = {"family": family, "suite": suite}
    for name, given in {"without": None, "with": truth.astype(object).mask(is_other)}.items():
        model, record[f"seconds {name}"] = timed(AutoAdapter().adapt, *data, given)
        record[name] = 100 * np.mean((model.target_labels_ == task.y_target)[is_other])
        shares = truth.value_counts(normalize=True).reindex(model.classes_, fill_value=0)
        record[f"shares' error {name}"] = 50 * abs(shares - model.target_shares_).sum()
    found = diagnose(model, *data)
    low, high = found.accuracy_interval
    return record | {
        "gain": record["with"] - record["without"],
        "loses over 2": 100 * (record["with"] < record["without"] - 2),
        "estimate's bias": 100 * found.accuracy - record["with"],
        "its error": abs(100 * found.accuracy - record["with"]),
        "interval holds": 100 * (low <= record["with"] / 100 <= high),
    }


def main(*families, labels=50, by_class=False, seed=0, jobs=1):
    families = families or ("populations", "measurements")
    cases = [(*task, labels, by_class, seed) for task in natural_tasks() if task[0] in families]
    records = each(measure, cases, jobs)
    suites = pd.DataFrame(records).groupby(["family", "suite"], sort=False).mean()
    print(suites.gain.round(1).to_string())
    print(suites.groupby("family", sort=False).mean().T.to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    run(main)
