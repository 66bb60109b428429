"""Check that a change to the code leaves the answers alone, against an earlier commit.

python benchmarks/same_answers.py [--commit e40f1cb] [--tasks N] [--records FOLDER] [FAMILY ...]

For the first N tasks of each suite it compares the predictions, `choices_` and the diagnosis. On each
family's first suite it also tries target labels, several targets and the other options, and `adapt --json`.
`--records` keeps the commit's answers between runs. `--write` is for the script's own use.
"""

import json
import pickle
import tempfile
from contextlib import chdir
from pathlib import Path

import harness
import numpy as np
import pandas as pd
from click.testing import CliRunner
from harness import ROOT, few, inputs, python, run, size, unpacked
from sklearn.linear_model import LogisticRegression, Ridge

import unshift
from unshift.cli import main as command_line
from unshift.datasets import FAMILIES

STANDARD = ("digits", "coil20", "surf", "pie-rebuilt", "office31-resnet50", "office-caltech-resnet50")
SUITES = {"standard": (*STANDARD, "amazon-reviews", "gas-drift", "reuters"), **FAMILIES}


def options(task, is_quantity):
    """Return the estimator's parameters and `adapt`'s arguments, for each way to use the default."""
    rows, classes = np.arange(len(task.y_target)), np.unique(task.y_source)
    is_given = np.random.default_rng(0).permutation(rows) < 30
    is_given &= is_quantity or np.isin(task.y_target, classes)
    own = {"regressor": Ridge()} if is_quantity else {"classifier": LogisticRegression(max_iter=50)}
    found = {
        "measurement": ({"shift": "measurement"}, {}),
        "population": ({"shift": "population"}, {}),
        "landmarks": ({"max_rows": 150}, {}),
        "own learner": (own, {}),
        "target labels": ({}, {"y_target": np.where(is_given, task.y_target, None)}),
        "two targets": ({}, {"target_domain": rows % 2}),
        "two sources": ({}, {"source_domain": np.arange(len(task.y_source)) % 2}),
    }
    if not is_quantity:
        found["class shares"] = ({"class_shares": dict.fromkeys(classes.tolist(), 1 / len(classes))}, {})
        found["unknown"] = ({"unknown_label": "other" if isinstance(classes[0], str) else -7}, {})
    return found


def answers(task, is_quantity, parameters, arguments):
    data = inputs(task)
    kind = unshift.AutoAdapterRegressor if is_quantity else unshift.AutoAdapter
    model = kind(**parameters).adapt(*data, **arguments)
    diagnosis = unshift.diagnose(model, *data, source_domain=arguments.get("source_domain"))
    if is_quantity:
        predictions = model.target_predictions_
        score, estimate = np.mean((predictions - task.y_target) ** 2) ** 0.5, diagnosis.rmse
        low, high = diagnosis.rmse_interval
    else:
        predictions, score = model.target_proba_, np.mean(model.target_labels_ == task.y_target)
        estimate, (low, high) = diagnosis.accuracy, diagnosis.accuracy_interval
    figures = {"score": score, "error": abs(estimate - score), "holds": low <= score <= high}
    return {"predictions": predictions, "choices": model.choices_, "diagnosis": diagnosis.to_dict()} | figures


def summary(task, is_quantity):
    """Return what `unshift adapt --json` prints for the task as files."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        task.X_source.assign(label=task.y_source).to_csv("source.csv", index=False)
        task.X_target.to_csv("target.csv", index=False)
        command = ["adapt", "source.csv", "target.csv", "--label", "label", "-o", "out.csv", "--json"]
        command += ["--task", "regress" if is_quantity else "classify"]
        command += ["--text", task.X_source.columns[0]] * (task.X_source.shape[1] == 1)
        result = CliRunner().invoke(command_line, command)
    return {"json": result.stderr if result.exit_code else json.loads(result.stdout)}


def record(family, n_tasks):
    records, is_quantity = {}, family == "regressions"
    for suite in few(SUITES[family]):
        tasks = harness.suite(suite, download=True)
        for task in tasks[:n_tasks]:
            records[suite, task.name, "default"] = answers(task, is_quantity, {}, {})
        if suite == SUITES[family][0]:
            for name, option in few(options(tasks[0], is_quantity).items()):
                records[suite, tasks[0].name, name] = answers(tasks[0], is_quantity, *option)
            if isinstance(tasks[0].X_source, pd.DataFrame):
                records[suite, tasks[0].name, "command line"] = summary(tasks[0], is_quantity)
    return records


def recorded(checkout, family, n_tasks, path):
    """Return the records of the package of that checkout, made in a process of their own."""
    if not path.exists():
        python(__file__, family, "--tasks", n_tasks, "--write", path, checkout=checkout)
    return pickle.loads(path.read_bytes())


def differences(then, now, path=""):
    """Yield the path of each entry that differs by more than rounding."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then | now:
            yield from differences(then.get(key), now.get(key), f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list):
        yield from [path] * (
            len(then) != len(now)
            or any(any(differences(*pair, path)) for pair in zip(then, now, strict=True))
        )
    elif isinstance(then, np.ndarray | float) and isinstance(now, np.ndarray | float):
        yield from [path] * (not np.allclose(then, now, atol=1e-9, equal_nan=True))
    elif then != now:
        yield path


def compare(family, then, now):
    changed = pd.Series([path for key in now for path in differences(then[key], now[key])]).value_counts()
    print(f"\n{family}: {len(now)} fits; entries that differ, and in how many: {changed.to_dict()}")
    for key in now:
        for name in ("predictions", "choices"):
            if any(differences(then[key].get(name), now[key].get(name), name)):
                print(f"  other {name}: {key}, score {then[key]['score']:.4g} to {now[key]['score']:.4g}")
    keys = [key for key in now if key[2] == "default"]
    for name, records in (("then", then), ("now", now)):
        table = pd.DataFrame([records[key] for key in keys], [key[0] for key in keys])
        means = table[["score", "error", "holds"]].groupby(level=0).mean().mean()
        print(f"  {name}: " + ", ".join(f"{figure} {mean:.4f}" for figure, mean in means.items()))


def main(*families, commit="e40f1cb", tasks=1, records=None, write=None):
    if write:
        Path(write).write_bytes(pickle.dumps(record(families[0], tasks)))
        return
    with unpacked(commit) as folder:
        for family in families or size(SUITES, ["populations"]):
            kept = Path(size(records, None) or folder, f"{commit}-{family}-{tasks}.pickle")
            then = recorded(folder, family, tasks, kept)
            compare(family, then, recorded(ROOT, family, tasks, folder / family))


if __name__ == "__main__":
    run(main)
