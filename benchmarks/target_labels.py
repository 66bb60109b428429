"""What some target labels add on the other rows, and how honest the estimate then is.

python benchmarks/target_labels.py [FAMILY ...] [--labels N] [--by-class] [--seed N] [--jobs N]
"""

import argparse
import time
import warnings

import joblib
import numpy as np
import pandas as pd
from field_tasks import natural_tasks

from unshift import AutoAdapter, diagnose


def measure(family, suite, task, n_labels, by_class, seed):
    warnings.simplefilter("ignore")
    data, truth = (task.X_source, task.y_source, task.X_target), pd.Series(task.y_target)
    shuffled = truth[truth.isin(task.y_source)].sample(frac=1, random_state=seed)
    drawn = (
        shuffled.groupby(shuffled).head(max(n_labels // shuffled.nunique(), 1))
        if by_class
        else shuffled[:n_labels]
    )
    is_other = ~truth.index.isin(drawn.index)
    record = {"family": family, "suite": suite}
    for name, given in {"without": None, "with": truth.astype(object).mask(is_other)}.items():
        start = time.perf_counter()
        model = AutoAdapter().adapt(*data, given)
        record[f"seconds {name}"] = time.perf_counter() - start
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=["populations", "measurements"])
    parser.add_argument("--labels", type=int, default=50)
    parser.add_argument("--by-class", action="store_true", help="as many of each class, not a random sample")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    records = joblib.Parallel(arguments.jobs)(
        joblib.delayed(measure)(*task, arguments.labels, arguments.by_class, arguments.seed)
        for task in natural_tasks()
        if task[0] in arguments.families
    )
    suites = pd.DataFrame(records).groupby(["family", "suite"], sort=False).mean()
    print(suites.gain.round(1).to_string())
    print(suites.groupby("family", sort=False).mean().T.to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
