"""
A quantity, with prediction intervals
=====================================

:class:`~unshift.AutoAdapterRegressor` predicts a number for each target row, with an interval. Here house
prices are learnt in one town and predicted in another, where the same house costs more. Nothing in the
features reveals that, so only a few target labels can correct it.
"""

# %%
import warnings

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt

from unshift import AutoAdapterRegressor

rng = np.random.default_rng(0)


def houses(mean_area, price_level):
    X = pd.DataFrame({"area": rng.normal(mean_area, 25, 600), "age": rng.uniform(0, 80, 600)})
    return X, price_level * (60 + 2 * X["area"] - 0.6 * X["age"]).to_numpy() + rng.normal(0, 15, 600)


X_source, y_source = houses(mean_area=110, price_level=1.0)
X_target, y_target = houses(mean_area=125, price_level=1.15)

# %%
# The second model is also given the prices of 30 random target houses. NaN marks the unknown ones.
is_given = rng.permutation(600) < 30
known = np.where(is_given, y_target, np.nan)
models = {
    "No target labels": AutoAdapterRegressor().adapt(X_source, y_source, X_target),
    "30 target labels": AutoAdapterRegressor().adapt(X_source, y_source, X_target, y_target=known),
}

# %%
# Without target labels, ``predict_interval`` warns that its intervals carry no guarantee. The plot shows why.
X_rest, y_rest = X_target[~is_given], y_target[~is_given]
figure, axes = plt.subplots(1, 2, figsize=(9, 4.2), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        low, high = model.predict_interval(X_rest, coverage=0.9).T
    predicted = model.predict(X_rest)
    order = predicted.argsort()
    ax.fill_between(predicted[order], low[order], high[order], color="C0", alpha=0.25, label="90% interval")
    ax.scatter(predicted, y_rest, s=6, color="0.3", label="target house")
    covered = np.mean((low <= y_rest) & (y_rest <= high))
    ax.set(title=f"{name}: {covered:.0%} inside the interval", xlabel="Predicted price")
axes[0].set_ylabel("True price")
axes[0].legend()
plt.show()

# %%
# The 90% is an average over random samples of labels, so one sample may give more or less.
# See :doc:`/regression`.
