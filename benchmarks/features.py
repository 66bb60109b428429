"""Time each feature around the default, through Python and the command line, on a small and a large table.

python benchmarks/features.py [--table NAME]... [--rows N]...

Rows are counted in each domain. Commands include starting Python, and `adapt` includes the diagnosis.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import few, python, run, size, timed
from tabulate import tabulate

from unshift import AutoAdapter, AutoAdapterRegressor, audit, diagnose
from unshift.report import render_report

AUDITED = 100


def categories(n_rows, is_target, rng):
    """Ten numbers with gaps and five categories. The target is an older population."""
    numbers = rng.normal(size=(n_rows, 10)) + 0.5 * is_target * (np.arange(10) < 2)
    codes = rng.integers(20, size=(n_rows, 5))
    score = numbers[:, 0] * numbers[:, 1] + numbers[:, 2:6].sum(axis=1) + np.sin(codes).sum(axis=1)
    frame = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.03, np.nan, numbers).round(3)).add_prefix("x")
    frame = frame.assign(**{f"kind{j}": np.char.add("k", codes[:, j].astype(str)) for j in range(5)})
    return frame, score + rng.normal(size=n_rows)


def classes(n_rows, is_target, rng):
    frame, score = categories(n_rows, is_target, rng)
    return frame, np.where(score > 0, "ill", "well")


def sensors(n_rows, is_target, rng):
    """Eight classes in 64 columns, to which the target's sensor adds an offset."""
    fixed, y = np.random.default_rng(1), rng.integers(8, size=n_rows)
    X = (
        0.6 * fixed.normal(size=(8, 64))[y]
        + rng.normal(size=(n_rows, 64))
        + is_target * fixed.normal(size=64)
    )
    return pd.DataFrame(X.round(3)).add_prefix("x"), np.char.add("class ", y.astype(str))


def text(n_rows, is_target, rng):
    """Sentences of 20 words with Zipf's frequencies. Some words mark the class, and others the domain."""
    y, words = rng.integers(4, size=n_rows), rng.zipf(1.3, size=(n_rows, 20)) % 20_000
    words[:, :3] = 100 + 4 * (words[:, :3] % 200) + y[:, None]
    words[:, 3:6] += 20_000 * is_target
    sentences = [" ".join(row) for row in np.char.add("w", rng.permuted(words, axis=1).astype(str))]
    return pd.DataFrame({"note": sentences}), np.char.add("topic ", y.astype(str))


TABLES = {"categories": classes, "sensors": sensors, "text": text, "quantity": categories}


def in_python(model, data, truth):
    sample = pd.Series(truth, dtype=object).where(np.arange(len(truth)) < AUDITED, None)
    best = partial(timed, repeat_within=1)
    fit = best(model.adapt, *data)[1]
    diagnosis, diagnosing = best(diagnose, model, *data)
    return {
        "Fit": fit,
        "predict": best(model.predict, data[2])[1],
        "diagnose": diagnosing,
        "Report": best(render_report, model, *data, diagnosis=diagnosis)[1],
        "audit": best(audit, model, sample)[1],
    }


def in_commands(folder, data, truth, options):
    def command(line):
        return timed(python, "-m", "unshift", *line.split(), cwd=folder)[1]

    data[0].assign(label=data[1]).to_csv(folder / "source.csv", index=False)
    data[2].to_csv(folder / "target.csv", index=False)
    times = {
        "unshift adapt": command(
            f"adapt source.csv target.csv --label label --output p.csv --save m {options}"
        ),
        "unshift predict": command("predict m target.csv --output again.csv"),
    }
    command(f"sample p.csv --rows {AUDITED} --output sheet.csv")
    sheet = pd.read_csv(folder / "sheet.csv")
    sheet.assign(label=truth[sheet["row"] - 1]).to_csv(folder / "sheet.csv", index=False)
    return times | {"unshift audit": command("audit p.csv sheet.csv")}


def main(*, table=tuple(TABLES), rows=(300, 100_000)):
    results = []
    for name in few(table):
        for n_rows in size(rows, [150]):
            rng = np.random.default_rng(0)
            (source, y), (target, truth) = (TABLES[name](n_rows, is_target, rng) for is_target in (0, 1))
            model, data = (AutoAdapterRegressor if name == "quantity" else AutoAdapter)(), (source, y, target)
            with tempfile.TemporaryDirectory() as folder:
                commands = in_commands(Path(folder), data, truth, "--text note" * (name == "text"))
            results.append({"Table": name, "Rows": n_rows} | in_python(model, data, truth) | commands)
    print(tabulate(results, "keys", "github", floatfmt=".2f", intfmt=","))


if __name__ == "__main__":
    run(main, table=TABLES)
