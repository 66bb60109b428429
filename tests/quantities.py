"""Small seeded tasks with a quantity to predict."""

import numpy as np
import pandas as pd


def spectra(n_rows=150, seed=0, offset=0.0, level=0.0, spread=1.0):
    """Mixtures of three substances, the first of which is the label. `offset` is an instrument's."""
    rng, waves = np.random.default_rng(seed), np.linspace(0, 1, 30)
    bands = np.exp(-(((waves - np.array([[0.2], [0.5], [0.8]])) / 0.2) ** 2))
    amounts = rng.normal(size=(n_rows, 3)) * [spread, 1, 1] + [level, 0, 0]
    X = amounts @ bands + 0.02 * rng.normal(size=(n_rows, 30)) + offset * (bands[0] + np.cos(40 * waves))
    return X, 50 + 5 * amounts[:, 0] + 0.2 * rng.normal(size=n_rows)


def houses(n_rows=300, seed=0, boom=1.0):
    """A frame with a category, a flag and gaps, and whole prices that are not linear in it."""
    rng = np.random.default_rng(seed)
    area, age = rng.uniform(40, 200, n_rows).round(1), rng.uniform(0, 80, n_rows).round(1)
    frame = pd.DataFrame(
        {"area": area, "age": age, "district": rng.choice(["north", "port", "old town"], n_rows)}
    )
    frame["garden"] = rng.random(n_rows) < 0.4
    price = area * np.where(frame["district"] == "port", 3000, 2000) + 40 * (age - 40) ** 2
    frame.loc[rng.random(n_rows) < 0.05, "age"] = np.nan
    return frame, (boom * price + 8000 * rng.normal(size=n_rows)).round()


def rmse(predictions, truth):
    return float(np.mean((np.asarray(predictions) - truth) ** 2) ** 0.5)


def some(values, count, seed=0):
    return np.where(np.random.default_rng(seed).permutation(len(values)) < count, values, np.nan)
