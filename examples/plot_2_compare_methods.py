"""
Comparing methods
=================

Every method has the same interface, so comparing them takes one loop. The task is to read handwritten
digits from a simulated new scanner, given labelled digits from the old one.
"""

# %%
# The new scanner blurs the images, lowers their contrast and casts a shadow.
from matplotlib import pyplot as plt

from unshift import CDDA, CORAL, JDA, KMM, TCA, AutoAdapter, LinearOT, NearestNeighbor, SubspaceAlignment
from unshift.datasets import load_demo

task = load_demo()
figure, axes = plt.subplots(2, 10, figsize=(8, 1.9), layout="constrained")
for row, name, X, y in [
    (axes[0], "Source", task.X_source, task.y_source),
    (axes[1], "Target", task.X_target, task.y_target),
]:
    row[0].set_ylabel(name)
    for digit, ax in enumerate(row):
        ax.imshow(X[y == digit][0].reshape(8, 8), cmap="gray_r", vmin=0, vmax=task.X_source.max())
        ax.set(xticks=[], yticks=[])

# %%
# The first two models do not adapt. All use their default settings, and none sees a target label.
baselines = {
    "Source-only model": AutoAdapter(shift="population"),
    "Nearest source row": NearestNeighbor(normalize=True),
}
methods = [KMM(), SubspaceAlignment(), CORAL(), LinearOT(), TCA(), JDA(), CDDA(), AutoAdapter()]
models = baselines | {type(method).__name__: method for method in methods}

accuracy = {}
for name, model in models.items():
    model.adapt(task.X_source, task.y_source, task.X_target)
    accuracy[name] = 100 * model.score(task.X_target, task.y_target)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
colors = ["0.6" if name in baselines else "C0" for name in accuracy]
ax.bar_label(ax.barh(list(accuracy), list(accuracy.values()), color=colors), fmt="%.1f", padding=3)
ax.set(xlabel="Accuracy on the target, %", xlim=(0, 105))
ax.invert_yaxis()
plt.show()

# %%
# The ranking on one task says little about another. :doc:`/results` compares all methods on real data.

# sphinx_gallery_thumbnail_number = 2
