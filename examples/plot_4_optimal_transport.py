"""
Optimal transport
=================

Optimal transport moves the source rows onto the target rows along the shortest total path, and then trains
a classifier on the moved rows. Here the target is a rotated and displaced version of the source.
"""

# %%
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.colors import ListedColormap
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

from unshift import LinearOT, NearestNeighbor, OptimalTransport

X_source, y_source = make_moons(300, noise=0.06, random_state=0)
X_target, y_target = make_moons(300, noise=0.06, random_state=1)
angle = np.radians(25)
X_target = X_target @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + [0.8, 0.6]

# %%
# :class:`~unshift.LinearOT` moves all rows by one linear map, while :class:`~unshift.OptimalTransport`
# moves each row on its own. ``transform`` with ``sample_domain=1`` shows where the source rows went, and
# ``scale=None`` keeps them in the original units.
models = {
    "No adaptation": NearestNeighbor(scale=None),
    "LinearOT": LinearOT(scale=None, classifier=KNeighborsClassifier(1)),
    "OptimalTransport": OptimalTransport(scale=None),
}
figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    model.adapt(X_source, y_source, X_target)
    moved = model.transform(X_source, sample_domain=1)
    ax.scatter(*model.transform(X_target).T, s=10, color="0.75")
    ax.scatter(*moved.T, s=10, c=y_source, cmap=ListedColormap(["C0", "C1"]))
    ax.set_title(f"{name}: {model.score(X_target, y_target):.0%} correct")
figure.supxlabel("Source rows are coloured by class. Target rows are grey.", fontsize="medium")
plt.show()

# %%
# Transport assumes that both domains have the same class shares, and does harm when they do not.
# See :doc:`/methods/transport`.
