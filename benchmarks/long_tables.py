"""The default on long tables: accuracy beside gradient boosting, and memory with many categories.

python benchmarks/long_tables.py
"""

import numpy as np
import pandas as pd
from harness import isolated, peak_bytes, run, scored, size, timed
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

from unshift import AutoAdapter
from unshift.datasets import Task


def clusters(n_rows, n_target):
    return make_classification(n_rows, 20, n_informative=12, n_clusters_per_class=8, random_state=0)


def interactions(n_rows, n_target):
    """Three classes from steps and products of a few columns. The last rows are a little shifted."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 30))
    X[-n_target:, :3] += 0.4
    score = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + (X[:, 3] > 0.5) * X[:, 4] + 0.3 * X[:, 5:15].sum(axis=1)
    return X, np.digitize(score + 0.5 * rng.normal(size=n_rows), [-0.8, 0.8])


def million_rows(make):
    n_source, n_target = size((1_000_000, 100_000), (200, 100))
    X, y = make(n_source + n_target, n_target)
    task = Task(make.__name__, X[:n_source], y[:n_source], X[n_source:], y[n_source:])
    models = {"AutoAdapter": "auto", "gradient boosting": HistGradientBoostingClassifier(random_state=0)}
    cells = scored({"long": [task]}, models).itertuples()
    return ", ".join(f"{cell.method} {cell.accuracy:.2f}% in {cell.seconds:.0f} s" for cell in cells)


def many_categories():
    rng, n = np.random.default_rng(0), size(100_000, 100)
    codes = rng.integers(90, size=(2 * n, 20))
    y = rng.normal(size=(20, 90))[np.arange(20), codes].sum(axis=1) + rng.normal(size=len(codes)) > 0
    words = np.array([f"value {number}" for number in range(90)])
    frame = pd.DataFrame({f"column {j}": pd.Series(words[codes[:, j]], dtype="str") for j in range(20)})
    model, seconds = timed(AutoAdapter().adapt, frame[:n], y[:n], frame[n:])
    accuracy = np.mean(model.target_labels_ == y[n:])
    return f"{accuracy:.2%} in {seconds:.0f} s, with a peak of {peak_bytes() / 1e6:.0f} MB"


def main():
    print("100,000 rows a domain, 20 columns of 90 categories:", isolated(many_categories))
    for make in (clusters, interactions):
        print(f"A million rows of {make.__name__}:", isolated(million_rows, make))


if __name__ == "__main__":
    run(main)
