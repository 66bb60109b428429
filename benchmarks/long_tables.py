"""The default on long tables: accuracy beside gradient boosting, and memory with many categories.

python benchmarks/long_tables.py
"""

import time

import numpy as np
import pandas as pd
from isolated import isolated, peak_bytes
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

from unshift import AutoAdapter

_TARGET_ROWS = 100_000


def clusters(n_rows):
    return make_classification(n_rows, 20, n_informative=12, n_clusters_per_class=8, random_state=0)


def interactions(n_rows):
    """Three classes from steps and products of a few columns. The last rows are a little shifted."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 30))
    X[-_TARGET_ROWS:, :3] += 0.4
    score = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + (X[:, 3] > 0.5) * X[:, 4] + 0.3 * X[:, 5:15].sum(axis=1)
    return X, np.digitize(score + 0.5 * rng.normal(size=n_rows), [-0.8, 0.8])


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def million_rows(make):
    X, y = make(1_000_000 + _TARGET_ROWS)
    (source, target), (labels, truth) = (np.split(part, [-_TARGET_ROWS]) for part in (X, y))
    boosting = HistGradientBoostingClassifier(random_state=0)
    results = {
        "AutoAdapter": timed(lambda: AutoAdapter().adapt(source, labels, target).target_labels_),
        "gradient boosting": timed(lambda: boosting.fit(source, labels).predict(target)),
    }
    return ", ".join(f"{name} {np.mean(p == truth):.2%} in {s:.0f} s" for name, (p, s) in results.items())


def many_categories():
    rng = np.random.default_rng(0)
    codes = rng.integers(90, size=(200_000, 20))
    y = rng.normal(size=(20, 90))[np.arange(20), codes].sum(axis=1) + rng.normal(size=len(codes)) > 0
    words = np.array([f"value {number}" for number in range(90)])
    frame = pd.DataFrame({f"column {j}": pd.Series(words[codes[:, j]], dtype="str") for j in range(20)})
    model, seconds = timed(lambda: AutoAdapter().adapt(frame[:100_000], y[:100_000], frame[100_000:]))
    accuracy = np.mean(model.target_labels_ == y[100_000:])
    return f"{accuracy:.2%} in {seconds:.0f} s, with a peak of {peak_bytes() / 1e6:.0f} MB"


if __name__ == "__main__":
    print("100,000 rows a domain, 20 columns of 90 categories:", isolated(many_categories))
    for make in (clusters, interactions):
        print(f"A million rows of {make.__name__}:", isolated(million_rows, make))
