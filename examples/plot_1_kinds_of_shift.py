"""
A changed measurement or a changed population
=============================================

Two data sets can differ because the instrument changed, or because the things being measured changed.
Adapting repairs the first and damages the second. This example simulates both, and shows what
:class:`~unshift.AutoAdapter` decides without seeing a target label.
"""

# %%
# In the first task, a new sensor adds an offset to three well-separated classes. In the second, the sensor
# is the same, but the target's patients are older and so more of them are ill.
import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import make_blobs

from unshift import AutoAdapter

rng = np.random.default_rng(0)


def readings(offset, seed):
    X, y = make_blobs(600, centers=[[0, 0], [4, 0], [2, 3.5]], cluster_std=0.6, random_state=seed)
    return X + offset, y


def patients(mean):
    X = rng.multivariate_normal(mean, [[1, 0.5], [0.5, 1]], 600)
    return X, (2 * X.sum(axis=1) + rng.logistic(size=600) > 1).astype(int)


tasks = {
    "Changed measurement": (*readings([0, 0], seed=0), *readings([2.5, 1], seed=1)),
    "Changed population": (*patients([0, 0]), *patients([1.2, 0.8])),
}

# %%
# Each task is fitted three times: never adapting, always adapting, and leaving the decision to the default.
# The target's true labels only score the result.
shifts = {"population": "Never adapt", "measurement": "Always adapt", "auto": "The default"}
figure, axes = plt.subplots(2, 3, figsize=(10, 6), sharex="row", sharey="row", layout="constrained")
for row, (name, (X_source, y_source, X_target, y_target)) in zip(axes, tasks.items(), strict=True):
    row[0].set_ylabel(name)
    for ax, (shift, title) in zip(row, shifts.items(), strict=True):
        model = AutoAdapter(shift=shift).adapt(X_source, y_source, X_target)
        is_right = model.target_labels_ == y_target
        ax.scatter(*X_source.T, s=8, color="0.8", label="source")
        ax.scatter(*X_target[is_right].T, s=8, color="C0", label="target, labelled correctly")
        ax.scatter(*X_target[~is_right].T, s=14, color="C1", marker="x", label="target, labelled wrongly")
        ax.set_title(f"{title}: {is_right.mean():.0%} correct")
    decision = next(item for item in model.choices_ if item["decision"] == "shift")
    print(f"{name}: the default finds the shift {decision['choice']!r}.")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()

# %%
# Neither fixed policy suits both tasks. If you know which kind of shift you have, say so with ``shift=``.
# See :doc:`/shift`.
